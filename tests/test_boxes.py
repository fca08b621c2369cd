import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sarjax import boxes


def whole_pixel_boxes(seed, count):
    corners = np.sort(np.random.default_rng(seed).integers(0, 20, (count, 2, 2)), axis=1)
    return corners.reshape(count, 4)


def painted(box):
    canvas = np.zeros((20, 20), bool)
    canvas[box[1] : box[3], box[0] : box[2]] = True
    return canvas


def test_areas_and_overlaps_equal_counted_pixels():
    a, b = whole_pixel_boxes(0, 30), whole_pixel_boxes(1, 20)
    shared = np.array([[(painted(i) & painted(j)).sum() for j in b] for i in a])
    either = np.array([[(painted(i) | painted(j)).sum() for j in b] for i in a])
    assert_array_equal(boxes.area(a), [painted(box).sum() for box in a])
    assert_array_equal(boxes.intersection(a[:, None], b), shared)
    assert_allclose(boxes.iou(a[:, None], b), shared / np.maximum(either, 1), rtol=1e-6)


def test_centre_and_size_rebuild_the_box():
    box = np.array([2.0, 3.0, 8.0, 4.0])
    assert_array_equal(boxes.centre(box), [5, 3.5])
    assert_array_equal(boxes.size(box), [6, 1])
    assert_array_equal(boxes.from_centre(boxes.centre(box), boxes.size(box)), box)


def test_clip_takes_height_then_width():
    clipped = boxes.clip(np.array([[-5.0, -5, 50, 50], [40, 2, 60, 4]]), 10, 30)
    assert_array_equal(clipped, [[0, 0, 30, 10], [30, 2, 30, 4]])


def test_complete_iou_of_a_worked_example():
    distance = (0.5**2 + 1**2) / (4**2 + 4**2)
    shape = 4 / np.pi**2 * (np.arctan(4 / 2) - np.arctan(1.5 / 4)) ** 2
    wide, tall = np.array([0.0, 0, 4, 2]), np.array([1.75, 0, 3.25, 4])
    overlap = 3 / (8 + 6 - 3)
    expected = overlap - distance - shape**2 / (1 - overlap + shape)
    assert_allclose(boxes.complete_iou(wide, tall), expected, rtol=1e-5)
    assert_allclose(boxes.complete_iou(tall, wide), expected, rtol=1e-5)
    assert boxes.complete_iou(wide, wide) == 1


@pytest.mark.parametrize("measure", [boxes.iou, boxes.complete_iou])
def test_empty_boxes_have_finite_values_and_gradients(measure):
    point, line, reversed_, speck = [0, 0, 0, 0], [1, 1, 1, 5], [4, 4, 2, 2], [0, 0, 1e-20, 1e-20]
    awkward = jnp.array([point, line, reversed_, speck, [0, 0, 3, 3]])
    total = jax.value_and_grad(lambda a, b: measure(a[:, None], b).sum(), argnums=(0, 1))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(jax.jit(total)(awkward, awkward)))


def test_giou_of_worked_pairs():
    others = np.float32([[0, 0, 2, 2], [1, 1, 3, 3], [8, 0, 10, 2], [0, 0, 0, 0]])
    ours = boxes.generalised_iou(np.float32([[0, 0, 2, 2]]), others)
    assert_allclose(ours, [1, 1 / 7 - 2 / 9, -12 / 20, 0], atol=1e-6)
    assert jnp.isfinite(jax.grad(lambda box: boxes.generalised_iou(box, box))(jnp.zeros(4))).all()
