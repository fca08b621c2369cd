import numpy as np
import pytest
from scipy import ndimage

from sarjax.boxes import Boxes
from sarjax.detection.raster import as_raster
from sarjax.detection.tiling import (
    OVERLAP,
    TileDetector,
    distinct,
    join_smears,
    join_tiles,
    merge_tiles,
    tile_corners,
)

TILE = 64


def joined(boxes, scores, tiles):
    found = Boxes.of(np.array(boxes, float), np.zeros(len(boxes), int), np.array(scores))
    return join_tiles(found, np.array(tiles, float)).boxes.tolist()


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
    return sorted(joined(boxes, [0.9] * len(boxes), tiles))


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


def test_a_part_of_a_better_box_is_dropped_and_a_neighbour_kept():
    boxes = np.array([[0, 0, 10, 20], [0, 0, 10, 100], [8, 0, 18, 100]], float)
    assert distinct(boxes, np.array([0.5, 0.9, 0.7]), 0.7).tolist() == [1, 2]


def test_a_smear_goes_on_past_a_piece_that_stops_short_of_its_tiles_edge():
    boxes = np.array([[20, 10, 30, 60], [20, 54, 30, 118], [20, 108, 30, 150]], float)
    tiles = np.array([[0, top, 64, top + 64] for top in (0, 54, 108)], float)
    assert joined(boxes, [0.9, 0.5, 0.5], tiles) == [[20, 10, 30, 150]]


def test_the_stub_of_a_ship_that_another_tile_saw_whole_is_dropped():
    # The bow of a ship that lies at an angle fills little of its box.
    boxes = np.array([[10, 20, 50, 60], [44, 54, 50, 60]], float)
    tiles = np.array([[0, 0, 64, 64], [0, 54, 64, 118]], float)
    assert joined(boxes, [0.9, 0.4], tiles) == [[10, 20, 50, 60]]


@pytest.mark.parametrize("seed", range(3))
def test_distinct_is_the_greedy_choice_over_all_pairs(seed):
    random = np.random.default_rng(seed)
    corners, scores = random.integers(0, 60, (150, 2)), random.random(150)
    boxes, kept = np.hstack([corners, corners + random.integers(1, 15, (150, 2))]), []
    cells = [{(x, y) for x in range(a, c) for y in range(b, d)} for a, b, c, d in boxes]
    for i in np.argsort(-scores):
        shares = [len(cells[i] & cells[k]) / min(len(cells[i]), len(cells[k])) for k in kept]
        kept += [i] * (max(shares, default=0) <= 0.53)
    assert distinct(boxes.astype(float), scores, 0.53).tolist() == kept


def test_pieces_of_two_classes_are_one_ship_of_the_better():
    boxes = np.array([[10.0, 60, 20, 100], [10, 80, 20, 150], [50, 5, 60, 15]])
    tiles = np.array([[0.0, 0, 100, 100], [0, 80, 100, 180], [0, 0, 100, 100]])
    found = Boxes.of(boxes, np.array([0, 1, 0]), np.array([0.5, 0.8, 0.05]))
    ships = merge_tiles(found, tiles)
    assert ships.boxes.tolist() == [[10, 60, 20, 150], [50, 5, 60, 15]]
    assert (ships.scores.tolist(), ships.classes.tolist()) == ([0.8, 0.05], [1, 0])


def perfect(tiles):
    """Boxes each bright blob of each tile."""
    boxes, valid = np.zeros((len(tiles), 8, 4)), np.zeros((len(tiles), 8), bool)
    for index, tile in enumerate(tiles):
        for slot, (rows, columns) in enumerate(ndimage.find_objects(ndimage.label(tile > 2)[0])):
            boxes[index, slot] = columns.start, rows.start, columns.stop, rows.stop
            valid[index, slot] = True
    return Boxes(boxes, np.zeros(valid.shape, int), valid, 0.9 * valid)


@pytest.mark.parametrize(
    ("batch", "looks"), [(None, (1, 1)), (1, (1, 1)), (3, (1, 1)), (2, (4, 2))]
)
def test_a_scan_boxes_each_ship_once_past_a_border_and_a_hole(batch, looks):
    ships = np.array([[12, 8, 16, 560], [40, 44, 70, 80], [100, 300, 110, 320]])
    pixels = np.ones((600, 200))
    for x0, y0, x1, y1 in ships:
        pixels[y0:y1, x0:x1] = 10
    pixels[350:, 40:] = 0
    find = perfect if batch else lambda tile: perfect(tile[None])[0]
    found = TileDetector(find, 64, batch, looks).detect(as_raster(np.pad(pixels, 37)))
    assert sorted((found.boxes - 37).tolist()) == ships.tolist()


@pytest.mark.parametrize(
    ("second", "score", "moving", "expected"),
    [
        ([21, 380, 29, 450], 0.6, True, [[20, 100, 30, 400]]),  # On its end.
        ([21, 150, 29, 200], 0.9, True, [[20, 100, 30, 400]]),  # A part that scores higher.
        ([20, 300, 31, 700], 0.6, True, [[20, 100, 31, 700]]),  # Its other half.
        ([20, 300, 31, 700], 0.1, True, [[20, 100, 30, 400]]),
        ([20, 403, 30, 700], 0.6, True, None),  # Another smear, 3 px on.
        ([33, 100, 43, 400], 0.6, True, None),
        ([21, 390, 29, 410], 0.6, False, None),  # A still ship under it.
    ],
)
def test_a_smear_keeps_one_box_and_its_neighbours_theirs(second, score, moving, expected):
    boxes = [[20.0, 100, 30, 400], second]
    found = join_smears(Boxes.of(boxes, scores=[0.8, score]), np.array([True, moving]), 80, 0.25)
    assert found.boxes.tolist() == (expected or boxes)
