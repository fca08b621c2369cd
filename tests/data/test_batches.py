from collections import Counter

import pytest

from sarjax.data.batches import Quota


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
