from collections import Counter

import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.boxes import Boxes
from sarjax.data.batches import Dataset, as_batch
from sarjax.data.simulated import ROUND, Passes, Sampling


@pytest.mark.parametrize(("reuse", "pool"), [(1, 4), (4, 4), (3, 8), (16, 2)])
def test_each_scene_serves_its_number_of_steps_and_none_overlap(reuse, pool):
    sampling = Sampling(scenes=3, examples=1, reuse=reuse, pool=pool)
    uses = Counter(sampling.first_scene(step) for step in range(10 * reuse * pool))
    assert all(first % 3 == 0 for first in uses)
    assert max(uses.values()) == reuse
    assert sum(count != reuse for count in uses.values()) <= 2 * pool


def test_refreshes_are_spread_over_the_steps():
    sampling = Sampling(scenes=1, examples=1, reuse=4, pool=4)
    fresh = [sampling.first_scene(step) != sampling.first_scene(step - 4) for step in range(4, 68)]
    assert all(sum(fresh[start : start + 4]) == 1 for start in range(0, 64, 4))


def test_an_example_is_cut_once_and_then_seen_each_way_round():
    cuts, zero = [], jnp.zeros((1, 1))
    truth = {"heading_deg": zero + 30, "radial_speed_mps": zero + 2}
    ship = Boxes(jnp.zeros((1, 1, 4)), zero.astype(int), zero == 0, None, truth)

    class Counted(Dataset):
        def batch(self, index):
            cuts.append(index)
            return as_batch(jnp.arange(4.0).reshape(1, 2, 2, 1) + 4 * index, ship)

    passes = Passes(Counted(), 4, ("SAR",))
    seen = [np.asarray(passes[index]["image"]).tobytes() for index in range(5 * ROUND)]
    assert cuts == list(range(2 * ROUND))
    assert len(set(seen)) == len(seen)
    assert np.asarray(passes[ROUND + 3]["image"]).tobytes() == seen[ROUND + 3], "as on a resume"
    courses = {tuple(passes[turn * ROUND][key].item() for key in truth) for turn in range(4)}
    assert courses == {(30, 2), (330, 2), (150, -2), (210, -2)}
