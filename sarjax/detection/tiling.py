"""Cutting an image's intensity into tiles for the first stage, and joining what it finds."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

OVERLAP = 0.15
SAME_SHIP_IOU = 0.4
EDGE = 2.0
"""A box within so many pixels of its tile's edge may have been cut by it."""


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


def join_tiles(
    boxes: Float[np.ndarray, "found 4"],
    scores: Float[np.ndarray, " found"],
    tiles: Float[np.ndarray, "found 4"],
) -> tuple[Float[np.ndarray, "ships 4"], Float[np.ndarray, " ships"]]:
    """One box for each ship, from boxes and the tiles that they were found in, all in one frame.

    Boxes from two tiles are one ship if they agree where both tiles can see, however long the
    ship is beyond. Its box is the best that no tile's edge cut, or else the union of the pieces.
    """
    if not len(boxes):
        return boxes, scores
    touching = (boxes[:, None, :2] < boxes[None, :, 2:]).all(-1)
    first, second = np.nonzero(touching & touching.T & (tiles[:, None] != tiles[None]).any(-1))
    common = _shared(tiles[first], tiles[second])
    a, b = _shared(boxes[first], common), _shared(boxes[second], common)
    both = _area(_shared(a, b))
    same = both > SAME_SHIP_IOU * (_area(a) + _area(b) - both)
    links = coo_array((np.ones(same.sum()), (first[same], second[same])), (len(boxes),) * 2)
    count, ship = connected_components(links, directed=False)

    whole = (np.abs(boxes - tiles) > EDGE).all(-1)
    joined, best = np.empty((count, 4)), np.empty(count)
    for index in range(count):
        pieces = np.flatnonzero(ship == index)
        best[index] = scores[pieces].max()
        if (uncut := pieces[whole[pieces]]).size:
            joined[index] = boxes[uncut[scores[uncut].argmax()]]
        else:
            joined[index] = [*boxes[pieces, :2].min(0), *boxes[pieces, 2:].max(0)]
    return joined, best


def distinct(
    boxes: Float[np.ndarray, "found 4"], scores: Float[np.ndarray, " found"], most_shared: float
) -> Int[np.ndarray, " kept"]:
    """Indices by falling score, less each box that shares with a better one more than
    `most_shared` of the smaller of the two. Unlike IoU, that also drops a part of a ship.
    """
    kept: list[int] = []
    for index in np.argsort(-scores, kind="stable"):
        smaller = np.minimum(_area(boxes[kept]), _area(boxes[[index]]))
        if not (_area(_shared(boxes[kept], boxes[index])) > most_shared * smaller).any():
            kept.append(index)
    return np.array(kept, int)


# In NumPy, unlike sarjax.boxes, since JAX would compile anew for each number of boxes.
def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([low, np.maximum(high, low)], axis=-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
