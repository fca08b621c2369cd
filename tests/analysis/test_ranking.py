"""Ranks and intervals from draws whose true means are known."""

import numpy as np
import pytest
from scipy import stats

from sarjax.analysis.ranking import half_width, ranks, settled


def draws(count, means, spreads, seed=0):
    return np.random.default_rng(seed).normal(means, spreads, (count, len(means)))


def test_an_interval_is_students():
    samples = draws(7, [3.0], [2.0])
    low, high = stats.ttest_1samp(samples[:, 0], 0).confidence_interval(0.95)
    assert half_width(samples)[0] == pytest.approx((high - low) / 2)


def test_a_noisy_effect_ties_until_the_draws_tell_it_apart():
    few, many = (draws(count, [2.0, -3.0, 0.1], [0.1, 6.0, 0.0]) for count in (8, 4096))
    assert ranks(few, 1e-4).tolist()[:2] == [1, 1] and not settled(few, 1e-4)
    assert ranks(many, 1e-4).tolist() == [2, 1, 3] and settled(many, 1e-4)


def test_a_wrong_leader_is_seldom_settled():
    cases = (draws(16, [2.0, 2.3], [0.1, 3.0], seed) for seed in range(200))
    assert sum(ranks(effects, 1e-4)[1] > 1 for effects in cases) <= 1


def test_what_all_parameters_share_in_a_sea_does_not_hide_their_order():
    effects = draws(16, [10.0], [3.0]) + draws(16, [0.0, 1.0], [0.1, 0.1], 1)
    assert ranks(effects, 1e-4).tolist() == [2, 1]


@pytest.mark.parametrize("effects", [[[1.0, -1.0]], [[0.0, 0.0]] * 16])
def test_equal_effects_are_a_settled_tie(effects):
    assert ranks(np.array(effects), 1e-4).tolist() == [1, 1] and settled(np.array(effects), 1e-4)
