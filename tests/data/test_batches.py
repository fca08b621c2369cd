from collections import Counter

import numpy as np
import pytest

from sarjax.boxes import Boxes
from sarjax.data.batches import ROUND, Passes, Quota


@pytest.mark.parametrize(("reuse", "pool"), [(1, 4), (4, 4), (3, 8), (16, 2)])
def test_each_scene_serves_its_number_of_steps_and_none_overlap(reuse, pool):
    quota = Quota(scenes=3, examples=1, reuse=reuse, pool=pool)
    uses = Counter(quota.first_scene(step) for step in range(10 * reuse * pool))
    assert all(first % 3 == 0 for first in uses)
    assert max(uses.values()) == reuse
    assert sum(count != reuse for count in uses.values()) <= 2 * pool


def test_refreshes_are_spread_over_the_steps():
    quota = Quota(scenes=1, examples=1, reuse=4, pool=4)
    fresh = [quota.first_scene(step) != quota.first_scene(step - 4) for step in range(4, 68)]
    assert all(sum(fresh[start : start + 4]) == 1 for start in range(0, 64, 4))


def test_an_example_is_cut_once_and_then_seen_each_way_round():
    picture, cuts = np.arange(4.0, dtype=np.float32).reshape(1, 2, 2, 1), []
    none = Boxes(np.zeros((1, 1, 4)), np.zeros((1, 1), int), np.zeros((1, 1), bool))
    passes = Passes(lambda step: cuts.append(step) or (picture + 4 * step, none), 4, ["SAR"])
    seen = [np.asarray(passes(step)[0]).tobytes() for step in range(5 * ROUND)]
    assert cuts == list(range(2 * ROUND))
    assert len(set(seen)) == len(seen)
    assert np.asarray(passes(ROUND + 3)[0]).tobytes() == seen[ROUND + 3], "as on a resume"
