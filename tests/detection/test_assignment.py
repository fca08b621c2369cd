import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sarjax.errors import InputError
from sarjax.models.losses import AssignmentSettings, assign

PLAIN = AssignmentSettings(least_side=0.0, least_overlap=0.0)
ANCHORS = np.mgrid[4:64:8, 4:64:8][::-1].reshape(2, -1).T.astype(np.float32)
run = jax.jit(assign, static_argnames="settings")


def assigned(truth, settings, boxes=None, scores=None):
    """By default every anchor predicts a 120-pixel square, as an untrained YOLOv8 does."""
    if boxes is None:
        boxes = np.hstack([ANCHORS - 60, ANCHORS + 60])
    if scores is None:
        scores = np.full((64, 2), 1e-3)
    truth, slots = np.float32(truth), np.arange(len(truth))
    boxes, scores = np.float32(boxes), np.float32(scores)
    result = run(ANCHORS, boxes, scores, truth, slots % 2, slots >= 0, settings)
    return np.asarray(result.slots), np.asarray(result.scores)


def test_the_ten_best_aligned_anchors_inside_a_box_are_its_positives():
    random = np.random.default_rng(0)
    scale, scores = random.uniform(0.7, 0.95, 64), random.uniform(0.1, 0.9, (64, 2))
    boxes = 32 + 24 * scale[:, None] * [-1, -1, 1, 1]  # Concentric squares: CIoU is scale^2.
    alignment = np.sqrt(scores[:, 0]) * scale**12 * (np.abs(ANCHORS - 32) < 24).all(1)
    best = np.argsort(alignment)[-10:]
    expected = np.zeros(64)
    expected[best] = alignment[best] / alignment.max() * scale[best].max() ** 2
    for settings in (PLAIN, AssignmentSettings()):
        assert_allclose(assigned([[8, 8, 56, 56]], settings, boxes, scores)[1], expected, rtol=1e-4)


def test_a_contested_anchor_goes_to_the_box_that_it_overlaps_most():
    truth = np.array([[0, 0, 24, 24], [8, 0, 32, 24]])
    slots, scores = assigned(truth, PLAIN, boxes=np.tile(truth[1], (64, 1)))
    assert_array_equal(slots.reshape(8, 8)[:3, :4], [[0, 1, 1, 1]] * 3)
    assert np.count_nonzero(scores) == 12


def test_a_box_between_anchors_gets_positives_only_with_the_remedies():
    assert not assigned([[5, 5, 11, 11]], PLAIN)[1].any()
    scores = assigned([[5, 5, 11, 11]], AssignmentSettings())[1]
    assert_array_equal(ANCHORS[scores > 0.05], [[4, 4], [12, 4], [4, 12], [12, 12]])


def test_neighbouring_tiny_boxes_each_keep_a_positive():
    slots, scores = assigned([[5, 5, 8, 8], [11, 5, 14, 8]], AssignmentSettings())
    assert set(slots[scores > 0.05]) == {0, 1}


def test_any_box_in_the_image_gets_a_positive_of_real_weight():
    random = np.random.default_rng(1)
    for _ in range(200):
        sides = np.exp(random.uniform(0, np.log(64), 2))
        corner = random.uniform(0, 64 - sides)
        assert assigned([[*corner, *corner + sides]], AssignmentSettings())[1].max() >= 0.075


@pytest.mark.parametrize(
    "field", [{"positives": 0}, {"least_side": -1.0}, {"least_overlap": float("nan")}]
)
def test_bad_settings_are_refused_by_name(field):
    with pytest.raises(InputError, match=next(iter(field))):
        AssignmentSettings(**field)
