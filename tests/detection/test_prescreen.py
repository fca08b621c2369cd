"""The pre-screen, and a scene's search with it, by a stand-in network that boxes bright patches."""

import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special

from sarjax.boxes import Boxes
from sarjax.detection import detector
from sarjax.detection.letterbox import Framing
from sarjax.detection.prescreen import CELL, standing_out
from sarjax.detection.raster import as_raster
from sarjax.detection.tiling import TileDetector


def sea(shape, looks=4, seed=0):
    power = np.random.default_rng(seed).standard_gamma(looks, shape, np.float32) / looks
    return np.sqrt(power)


@pytest.mark.parametrize("looks", [1, 4, 16])
@pytest.mark.parametrize("side", [1, 2, 3, 6, 12])
def test_a_patch_that_an_ideal_detector_could_be_sure_of_passes_and_plain_sea_does_not(side, looks):
    """Speckle is as bright as that patch once in 1e8, after 3 dB is taken off it."""
    count, amplitude = looks * side**2, sea((600, 700), looks, side)
    places = np.random.default_rng(looks).integers(0, 16, (6, 2)) + 96 * np.arange(6)[:, None] + 40
    for y, x in places:
        amplitude[y : y + side, x : x + side] = np.sqrt(
            2 * special.gammainccinv(count, 1e-8) / count
        )
    cells = standing_out(as_raster(1e-6 * amplitude, "amplitude"), (1, 1))
    for y, x in places // CELL:
        assert cells[y : y + 2, x : x + 2].any()
        cells[y - 1 : y + 3, x - 1 : x + 3] = False
    assert cells.sum() <= 3


def test_rough_land_hides_no_boat_and_masked_land_is_passed_over():
    amplitude = sea((512, 512))
    land = np.ones(amplitude.shape, bool)
    land[:, 240:300] = False
    amplitude[land] *= 3 * np.exp(np.random.default_rng(1).normal(0, 0.7, land.sum()))
    amplitude[300:303, 259:262] = 5
    raster = as_raster(amplitude, "amplitude")
    assert standing_out(raster, (1, 1))[300 // CELL, 260 // CELL]
    cells = standing_out(raster.masked(lambda corner, shape: land), (1, 1))
    assert cells[300 // CELL, 260 // CELL] and cells.sum() <= 4


def test_data_with_too_little_sea_to_compare_pass_whole():
    amplitude = np.zeros((300, 300), np.float32)
    amplitude[32:96, 32:96], amplitude[200, 200] = sea((64, 64)), 1
    cells = standing_out(as_raster(amplitude, "amplitude"), (1, 1))
    assert cells[2:6, 2:6].all() and cells[12, 12] and cells.sum() == 17


@pytest.mark.parametrize("looks", [(1, 1), (3, 2)])
def test_the_same_pass_gives_the_overview_and_no_seam_hides_a_ship(monkeypatch, looks):
    monkeypatch.setattr("sarjax.detection.survey.BLOCK", (400, 500))
    monkeypatch.setattr("sarjax.detection.survey.OVERVIEW_SIDES", (16, 200))
    amplitude = np.pad(sea((790, 950)), [(3, 0), (30, 7)])
    amplitude[392:404, 476:488] = 2.5
    raster = as_raster(amplitude, "amplitude")
    cells = standing_out(raster, looks)
    assert cells[398 // (CELL * looks[0]), 482 // (CELL * looks[1])] and cells.sum() < 12
    monkeypatch.setattr(raster, "read", None)
    power = np.square(amplitude[:790, :985]).reshape(158, 5, 197, 5)
    expected = np.sqrt(power.sum((1, 3)) / np.maximum((power > 0).sum((1, 3)), 1))
    assert_allclose(raster.overview.amplitude[:158, :197], expected, rtol=1e-5)
    assert raster.inside.tolist() == [30, 3, 980, 793]


SHIPS = [[100, 90, 108, 120], [550, 545, 570, 551], [1200, 9, 1206, 500], [1385, 1190, 1400, 1200]]


@pytest.fixture
def search(monkeypatch):
    """Gives the ships of a scene of nine tiles, and the side of each square that was searched."""
    monkeypatch.setattr(detector, "FEW_TILES", 4)
    amplitude = sea((1200, 1400))
    for x0, y0, x1, y1 in SHIPS:
        amplitude[y0:y1, x0:x1] = 9
    raster = as_raster(np.pad(amplitude, [(21, 0), (50, 0)]), "amplitude")

    def run(threshold=0.25, classes=("ship",), in_a_window=0.9, **options):
        sides = []

        def find(squares, threshold, scale):
            boxes, scores = np.zeros((len(squares), 4, 4)), np.zeros((len(squares), 4))
            sides.append(side := squares.shape[1])
            for index, square in enumerate(squares):
                for slot, (y, x) in enumerate(ndimage.find_objects(ndimage.label(square > 140)[0])):
                    boxes[index, slot] = x.start, y.start, x.stop, y.stop
                    scores[index, slot] = 0.9 if side == detector.SIDE else in_a_window
            return Boxes(scale * boxes, np.zeros(scores.shape, int), scores >= threshold, scores)

        made = detector.Detector(nnx.Sequential(), classes, Framing(256, 256, 256, 256))
        made._find_in_scene = find
        boxes = made.detect(raster, threshold, **options).boxes - [50, 21, 50, 21]
        return sorted(boxes.tolist()), sides.count(detector.SIDE)

    run.raster = raster
    return run


def test_windows_find_the_small_ships_and_only_a_long_one_takes_tiles(search):
    assert search() == (SHIPS, 2)


def test_a_tile_decides_where_a_window_just_misses_the_threshold(search):
    ships, tiles = search(in_a_window=0.2)
    assert ships == SHIPS and 2 < tiles < 9


@pytest.mark.parametrize(
    "options", [{"prescreen": False}, {"threshold": 0.05}, {"classes": ["oil"]}]
)
def test_every_tile_is_searched_on_request_for_weak_boxes_and_for_other_things(search, options):
    assert search(**options) == (SHIPS, 9)


def test_a_users_own_tile_detector_sees_all_the_sea(search):
    seen = []
    TileDetector(lambda tile: seen.append(tile.all()) or Boxes.of(), 256).detect(search.raster)
    assert_array_equal(seen, np.ones(6 * 7, bool))
