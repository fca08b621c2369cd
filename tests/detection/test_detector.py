"""Letterboxing and tiling, with a stand-in for the network that boxes every bright patch."""

import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from scipy import ndimage

from sarjax.boxes import Boxes
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.models.yolo import Architecture


def detector(score=0.9):
    def find(square, threshold):
        assert square.shape == (256, 256)
        patches = ndimage.find_objects(ndimage.label(square > 140)[0])
        boxes = np.reshape([[x.start, y.start, x.stop, y.stop] for y, x in patches], (-1, 4))
        count = len(boxes)
        return Boxes(boxes * 1.0, np.zeros(count, int), np.ones(count, bool), np.full(count, score))

    network = nnx.Sequential()
    network.architecture = Architecture()
    made = Detector(network, ["ship"], Framing(256, 100, 128, 160))
    made._find = find
    return made


def scene(shape, boxes):
    pixels = np.full(shape, 20, np.uint8)
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 255
    return pixels


def in_order(boxes):
    return sorted(np.asarray(boxes).round().tolist())


@pytest.mark.parametrize("shape", [(90, 150), (199, 61), (40, 37), (33, 900)])
def test_boxes_come_back_in_the_images_own_pixels(shape):
    ships = detector()(scene(shape, [[7, 11, 30, 19]]), 0.25)
    assert_allclose(ships.boxes, [[7, 11, 30, 19]], atol=0.6)


def test_a_small_image_is_not_magnified_beyond_those_of_the_training():
    framing = Framing.of(256, [(100, 80), (90, 128), (160, 160)])
    assert [framing.window((side, 10)) for side in (20, 150, 200, 201)] == [100, 150, 200, 128]


@pytest.mark.parametrize("score", [0.9, 0.01])
@pytest.mark.parametrize("offset", range(0, 100, 9))
def test_three_ships_give_three_boxes_wherever_the_tiles_fall(offset, score):
    boxes = np.array([[60, 60, 72, 70], [150, 100, 160, 112], [163, 100, 173, 112]]) + offset
    ships = detector(score)(scene((330, 330), boxes), 0.001)
    assert in_order(ships.boxes) == in_order(boxes)


def test_a_border_of_zeros_changes_nothing_and_an_image_of_zeros_has_no_ships():
    pixels = scene((90, 150), [[7, 11, 30, 19]])
    bordered = detector()(np.pad(pixels, [(300, 5), (40, 70)]), 0.25)
    assert_allclose(bordered.boxes - [40, 300, 40, 300], detector()(pixels, 0.25).boxes)
    assert not len(detector()(0 * pixels, 0.25).boxes)
