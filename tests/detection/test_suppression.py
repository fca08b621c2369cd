import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sarjax.detection.suppression import suppress
from sarjax.errors import InputError

keep = functools.partial(suppress, threshold=0.25, iou_threshold=0.5)


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


@pytest.mark.parametrize("limit", [5, 80])
@pytest.mark.slow
def test_a_batch_matches_the_textbook_loop(limit):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 30, (6, 60, 2))
    boxes = np.float32(np.dstack([corners, corners + random.uniform(15, 25, corners.shape)]))
    scores = random.random((6, 60, 2), np.float32) ** 2
    found = jax.device_get(jax.jit(jax.vmap(functools.partial(keep, limit=limit)))(boxes, scores))
    for image, (candidates, best) in enumerate(zip(boxes, scores.max(-1), strict=True)):
        kept = []
        for i in np.argsort(-best):
            if best[i] >= 0.25 and all(overlap(candidates[i], candidates[j]) <= 0.5 for j in kept):
                kept.append(i)
        kept = kept[:limit]
        assert_array_equal(found.valid[image], np.arange(limit) < len(kept))
        assert_array_equal(found.boxes[image, : len(kept)], candidates[kept])
        assert_array_equal(found.scores[image], np.pad(best[kept], (0, limit - len(kept))))
        assert_array_equal(found.classes[image, : len(kept)], scores[image, kept].argmax(-1))


def test_an_empty_box_is_kept_once_and_nan_never():
    boxes = np.float32([[3, 3, 3, 3], [0, 0, np.nan, 9], [0, 0, 9, 9], [0, 0, 9, 9]])
    scores = np.float32([[0.9], [0.8], [np.nan], [0.25]])
    found = jax.jit(functools.partial(keep, limit=3))(boxes, scores)
    assert_array_equal(found.boxes, [boxes[0], boxes[3], [0, 0, 0, 0]])
    assert_array_equal(found.valid, [True, True, False])


def test_no_anchors_give_no_detections_even_at_threshold_zero():
    run = jax.jit(functools.partial(keep, threshold=0.0, limit=2))
    assert not run(np.zeros((0, 4)), np.zeros((0, 1))).valid.any()


def test_a_limit_of_zero_is_refused():
    with pytest.raises(InputError, match="limit"):
        keep(np.zeros((1, 4)), np.zeros((1, 1)), limit=0)
