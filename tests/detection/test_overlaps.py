import itertools

import numpy as np
import pytest

from sarjax.detection.overlaps import overlapping


@pytest.mark.parametrize(("count", "extent"), [(0, (9, 9)), (150, (400, 20)), (150, (20, 400))])
def test_the_pairs_are_those_that_share_a_pixel(count, extent):
    random = np.random.default_rng(0)
    corners = random.integers(extent, size=(count, 2))
    boxes = np.hstack([corners, corners + random.integers(1, 12, (count, 2))])
    pixels = [set(itertools.product(range(x0, x1), range(y0, y1))) for x0, y0, x1, y1 in boxes]
    expected = [[a, b] for a, b in itertools.combinations(range(count), 2) if pixels[a] & pixels[b]]
    assert sorted(overlapping(boxes).T.tolist()) == expected
