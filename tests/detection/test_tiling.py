import numpy as np
import pytest
from scipy import ndimage

from sarjax.detection.tiling import OVERLAP, distinct, join_tiles, multilook, scaled, tile_corners

TILE = 64


def found_in_tiles(ships, shape):
    """What a perfect detector that sees one tile at a time reports, after joining."""
    picture = np.zeros(shape, bool)
    for x0, y0, x1, y1 in ships:
        picture[y0:y1, x0:x1] = True
    boxes, tiles = [], []
    for row, column in tile_corners(shape, TILE):
        blobs, _ = ndimage.label(picture[row : row + TILE, column : column + TILE])
        for rows, columns in ndimage.find_objects(blobs):
            box = np.array([columns.start, rows.start, columns.stop, rows.stop])
            boxes.append(box + np.tile([column, row], 2))
            tiles.append([column, row, column + TILE, row + TILE])
    joined, _ = join_tiles(np.array(boxes, float), np.full(len(boxes), 0.9), np.array(tiles, float))
    return sorted(joined.astype(int).tolist())


@pytest.mark.parametrize("shift", range(0, 60, 3))
def test_a_ship_on_four_tiles_and_two_ships_3_px_apart_give_three_boxes(shift):
    ships = np.array([[30, 28, 62, 66], [75, 40, 83, 60], [86, 40, 94, 60]]) + shift
    assert found_in_tiles(ships, (170, 170)) == ships.tolist()


def test_a_smear_across_many_tiles_is_one_box():
    assert found_in_tiles([[50, 7, 62, 590]], (600, 120)) == [[50, 7, 62, 590]]


@pytest.mark.parametrize("length", [1, 63, 64, 65, 118, 119, 1000])
def test_tiles_cover_the_image_with_their_overlap(length):
    starts = tile_corners((length, 10), TILE)[:, 0]
    assert starts[0] == 0
    assert starts[-1] == max(length - TILE, 0)
    assert (np.diff(starts) <= np.ceil(TILE * (1 - OVERLAP))).all()


def test_multilook_is_the_mean_of_each_block_also_at_the_edges():
    intensity = np.random.default_rng(0).random((11, 7), np.float32)
    expected = [[intensity[r : r + 4, c : c + 3].mean() for c in (0, 3, 6)] for r in (0, 4, 8)]
    np.testing.assert_allclose(multilook(intensity, (4, 3)), expected, rtol=1e-5)


def test_scaling_ignores_calibration_and_missing_data():
    tile = np.random.default_rng(1).exponential(size=(32, 32)).astype(np.float32)
    np.testing.assert_allclose(scaled(tile * 1e-8), scaled(tile), atol=1e-5)
    bordered = np.asarray(scaled(np.pad(tile, 8)))
    np.testing.assert_allclose(bordered[8:-8, 8:-8], scaled(tile), atol=1e-5)
    assert not bordered[:8].any()


def test_a_part_of_a_better_box_is_dropped_and_a_neighbour_kept():
    boxes = np.array([[0, 0, 10, 20], [0, 0, 10, 100], [8, 0, 18, 100]], float)
    assert distinct(boxes, np.array([0.5, 0.9, 0.7]), 0.7).tolist() == [1, 2]
