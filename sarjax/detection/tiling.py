"""Cutting an image's intensity into tiles for the first stage, and joining what it finds."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sarjax.boxes import Boxes

OVERLAP = 0.15
SAME_SHIP_IOU = 0.4
EDGE = 2.0
"""A box within so many pixels of its tile's edge may have been cut by it."""

JOINED_FROM = 0.1
"""Weaker boxes are not joined across tiles, where they would chain ships together."""

STUB = 0.7
"""A cut box with more than this part of it inside a whole one is a piece of that ship."""


def multilook(intensity: Float[ArrayLike, "rows columns"], looks: tuple[int, int]) -> Array:
    """The mean over blocks of `looks` pixels. Those at the far edges may be smaller."""
    intensity = jnp.asarray(intensity)
    for axis, count in enumerate(looks):
        length = intensity.shape[axis]
        sizes = np.minimum(count, length - np.arange(0, length, count))
        widths = [(0, -length % count if other == axis else 0) for other in (0, 1)]
        shape = (*intensity.shape[:axis], sizes.size, count, *intensity.shape[axis + 1 :])
        total = jnp.pad(intensity, widths).reshape(shape).sum(axis + 1)
        intensity = total / np.expand_dims(sizes, 1 - axis)
    return intensity


def scaled(tile: Float[ArrayLike, "rows columns"]) -> Float[Array, "rows columns 1"]:
    """The network's input: intensity in units of 20 dB over the tile's geometric mean, so that
    calibration does not matter. Pixels without data, which are zero, sit at that mean.
    """
    valid = jnp.asarray(tile) > 0
    level = jnp.log10(jnp.where(valid, tile, 1.0))
    mean = level.sum() / jnp.maximum(valid.sum(), 1)
    return jnp.where(valid, jnp.clip((level - mean) / 2, -1.5, 3.5), 0.0)[..., None]


def tile_corners(shape: tuple[int, ...], tile: int) -> Int[np.ndarray, "tiles 2"]:
    """First rows and columns of tiles that cover `shape` evenly, with `OVERLAP` or more."""

    def starts(length: int) -> np.ndarray:
        spare = max(length - tile, 0)
        return np.linspace(0, spare, math.ceil(spare / (tile * (1 - OVERLAP))) + 1).round()

    return np.array(list(itertools.product(starts(shape[0]), starts(shape[1]))), int)


def join_tiles(found: Boxes, tiles: Float[np.ndarray, "found 4"]) -> Boxes:
    """One box for each ship, from boxes and the tiles that they were found in, all in one frame.

    Boxes from two tiles are one ship if they agree where both tiles can see, however long the
    ship is beyond. Its box is the best from a tile that saw all of it, or else the union of the
    pieces. A stub that a tile's edge cut from a ship that another tile saw whole is dropped.
    A ship has its best piece's score and class.
    """
    boxes, ranked = found.boxes, np.argsort(-found.scores, kind="stable")
    if not len(boxes):
        return found
    first, second = _overlapping(boxes)
    apart = (tiles[first] != tiles[second]).any(-1)
    first, second = first[apart], second[apart]
    common = _shared(tiles[first], tiles[second])
    a, b = _shared(boxes[first], common), _shared(boxes[second], common)
    both = _area(_shared(a, b))
    same = both > SAME_SHIP_IOU * (_area(a) + _area(b) - both)
    links = coo_array((np.ones(same.sum()), (first[same], second[same])), (len(boxes),) * 2)
    count, ship = connected_components(links, directed=False)

    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, ship, boxes[:, :2])
    np.maximum.at(high, ship, boxes[:, 2:])
    best = found[ranked[np.unique(ship[ranked], return_index=True)[1]]]
    joined = np.hstack([low, high])
    # A piece may stop short of its tile's edge, and yet the ship go on in the next tile.
    in_sight = ((tiles - joined[ship]) * [[1, 1, -1, -1]] <= EDGE).all(-1)
    whole = in_sight & (np.abs(boxes - tiles) > EDGE).all(-1)
    ranked = ranked[whole[ranked]]
    seen_whole, place = np.unique(ship[ranked], return_index=True)
    joined[seen_whole] = boxes[ranked[place]]

    stub = np.zeros(count, bool)
    for piece, other in (first, second), (second, first):
        extent = joined[ship[piece]]
        within = _area(_shared(extent, boxes[other])) > STUB * _area(extent)
        stub[ship[piece[within & whole[other]]]] = True
    stub[seen_whole] = False
    return Boxes.of(joined, best.classes, best.scores)[~stub]


def join_strong(found: Boxes, tiles: Float[np.ndarray, "found 4"], weak: np.ndarray) -> Boxes:
    """`join_tiles` of the boxes that score `JOINED_FROM` or more, whatever their classes, with
    those of the others that are marked `weak`.
    """
    strong = found.scores >= JOINED_FROM
    joined = join_tiles(found[strong], tiles[strong])
    return Boxes.concatenate([found[weak & ~strong], joined])


def distinct(
    boxes: Float[np.ndarray, "found 4"], scores: Float[np.ndarray, " found"], most_shared: float
) -> Int[np.ndarray, " kept"]:
    """Indices by falling score, less each box that shares with a better one more than
    `most_shared` of the smaller of the two. Unlike IoU, that also drops a part of a ship.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = boxes[order]
    better, worse = np.sort(_overlapping(ranked), axis=0)
    smaller = np.minimum(_area(ranked[better]), _area(ranked[worse]))
    same = _area(_shared(ranked[better], ranked[worse])) > most_shared * smaller
    kept = np.ones(len(order), bool)
    for winner, loser in sorted(zip(better[same].tolist(), worse[same].tolist(), strict=True)):
        kept[loser] &= not kept[winner]
    return order[kept]


def _overlapping(boxes: np.ndarray) -> np.ndarray:
    """Each pair of boxes that overlap, once, as two rows of indices. A sweep down the image
    compares a box only with those that start within its rows, since a scene has too many for all.
    """
    order = np.argsort(boxes[:, 1], kind="stable")
    x0, y0, x1, y1 = boxes[order].T
    ends, active = np.asarray(np.searchsorted(y0, y1)), np.arange(len(boxes))
    pairs = [np.empty((2, 0), int)]
    for step in itertools.count(1):
        if not (active := active[active + step < ends[active]]).size:
            break
        beside = active[(x0[active] < x1[active + step]) & (x0[active + step] < x1[active])]
        pairs.append(np.stack([order[beside], order[beside + step]]))
    return np.hstack(pairs)


# In NumPy, unlike sarjax.boxes, since JAX would compile anew for each number of boxes.
def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([low, np.maximum(high, low)], axis=-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
