"""Land as a raster: on any map's grid, or pixel for pixel over one input."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.grey_image import read_grey
from sarjax.formats.products.geotiff import georeference
from sarjax.formats.products.land_mask import IsLand
from sarjax.formats.products.product import Pair, Product
from sarjax.formats.products.raster import Raster

NODE_PX = 32
"""Places in the mask are worked out so far apart, and interpolated between."""

MOST_PIXELS = 2**24
"""The most of a mask that is read at once."""

Locate = Callable[[np.ndarray], np.ndarray]
"""From x and y in a product to x and y in the mask."""


class LandRaster:
    def __init__(self, path: Path) -> None:
        self.path, self._geolocation = path, None
        if path.suffix.lower() == ".png":
            grey = read_grey(path)
            self._shape, self._read = grey.shape, lambda rows, columns: grey[rows, columns]
            return
        with naming(path):
            raster = Raster(path)
            self._shape, self._read = raster.shape, functools.partial(raster.read, 1)
            self._geolocation = georeference(raster.dataset)

    def __call__(self, product: Product) -> IsLand:
        theirs, ours = product.geolocation, self._geolocation
        if theirs is not None and ours is not None:
            return functools.partial(self._is_land, lambda at: ours.to_pixels(theirs.to_ground(at)))
        if self._shape != product.input_shape:
            (rows, columns), (tall, wide) = product.input_shape, self._shape
            raise InputError(
                f"it is {columns} x {rows} pixels, and the land mask {self.path} is {wide} x "
                f"{tall}. Give a mask of the same size, unless both are georeferenced."
            )
        return functools.partial(self._is_land, lambda at: product.to_input(np.tile(at, 2))[:, :2])

    def _is_land(self, locate: Locate, corner: Pair, shape: Pair) -> np.ndarray:
        nodes = [np.linspace(0, side - 1, side // NODE_PX + 3) for side in shape]
        grid = np.stack(np.meshgrid(nodes[1] + corner[1], nodes[0] + corner[0]), -1) + 0.5
        places = locate(grid.reshape(-1, 2))
        if not np.isfinite(places).all():  # Too far off for the mask's projection.
            return np.zeros(shape, bool)
        low = np.clip(places.min(0), 0, self._shape[::-1]).astype(int)
        high = np.clip(places.max(0) + 1, 0, self._shape[::-1]).astype(int)
        if (high <= low).any():
            return np.zeros(shape, bool)
        # Places jump at the edge of a map of the world, and between a product's bursts.
        places = places.reshape(grid.shape)
        bend = max(np.abs(np.diff(places, 2, axis)).max() for axis in (0, 1))
        if max(shape) > 1 and (bend > NODE_PX or math.prod(high - low) > MOST_PIXELS):
            return self._in_halves(locate, corner, shape)
        with naming(self.path):
            patch = np.abs(self._read(slice(low[1], high[1]), slice(low[0], high[0]))) > 0
        if not patch.any():
            return np.zeros(shape, bool)
        patch = np.pad(patch, 1)  # This rim of sea takes the pixels that lie beyond the mask.
        down, across = (_weights(side, len(at)) for side, at in zip(shape, nodes, strict=True))
        x, y = (down @ (places[..., axis] - low[axis] + 1) @ across.T for axis in (0, 1))
        rows, columns = np.clip(y, 0, len(patch) - 1), np.clip(x, 0, patch.shape[1] - 1)
        return patch[rows.astype(np.int32), columns.astype(np.int32)]

    def _in_halves(self, locate: Locate, corner: Pair, shape: Pair) -> np.ndarray:
        (y, x), (rows, columns), half = corner, shape, max(shape) // 2
        if rows > columns:
            halves = (corner, (half, columns)), ((y + half, x), (rows - half, columns))
        else:
            halves = (corner, (rows, half)), ((y, x + half), (rows, columns - half))
        return np.concatenate([self._is_land(locate, *h) for h in halves], int(rows <= columns))


def _weights(length: int, nodes: int) -> np.ndarray:
    """The matrix that interpolates evenly spread nodes to each of `length` pixels."""
    places = np.linspace(0, nodes - 1, length)[:, None]
    return np.maximum(1 - np.abs(places - np.arange(nodes)[None]), 0)
