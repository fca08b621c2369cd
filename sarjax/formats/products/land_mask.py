"""Laying a mask's shapes or pixels over a raster.

Called on a raster, each gives a function from a window to whether each of its pixels is marked.
"""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.features
import shapely
import shapely.affinity
from rasterio.transform import Affine

from sarjax.detection.raster import Pair, Raster, Read
from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.grey_image import read_grey
from sarjax.formats.products.geotiff import WGS84, converted, georeference
from sarjax.formats.products.shapes import Layer, read_layers
from sarjax.formats.rasters import dataset

NODE_PX = 32
"""Places in the mask are worked out so far apart, and interpolated between."""

MOST_PIXELS = 2**24
"""The most of a mask that is read at once."""

Locate = Callable[[np.ndarray], np.ndarray]
"""From points on one map or image to the same points on another."""

PIECES = 256
"""An edge that crosses a scene is cut into so many, since it is not straight in pixels."""


class LandShapes:
    """Polygons, and circles about points, in any coordinate system."""

    def __init__(self, path: Path) -> None:
        self.path, self._layers = path, read_layers(path)
        self.senses = f"inside the shapes of {path.name}", f"outside the shapes of {path.name}"
        self.has_coast = not all(layer.buffered for layer in self._layers)

    def __call__(self, product: Raster) -> Read:
        if (geolocation := product.geolocation) is None:
            raise InputError(
                f"it is not georeferenced, so {self.path} cannot be laid over it. Give a raster "
                "mask of the same size."
            )
        frame = shapely.box(0, 0, *product.shape[::-1]).segmentize(max(product.shape) / 32)
        outline = geolocation.to_ground(shapely.get_coordinates(frame))
        pieces = [
            part
            for layer in self._layers
            for part in _in_pixels(layer, outline, geolocation.to_pixels)
        ]
        land = shapely.STRtree(pieces)

        def is_land(corner: Pair, shape: Pair) -> np.ndarray:
            (y, x), (rows, columns) = corner, shape
            window = shapely.box(x, y, x + columns, y + rows)
            if not len(within := _clipped(land.geometries[land.query(window)], window)):
                return np.zeros(shape, bool)
            place = Affine.translation(x, y)
            return rasterio.features.rasterize(within, shape, transform=place, dtype="uint8") > 0

        return is_land


def _in_pixels(layer: Layer, outline: np.ndarray, to_scene: Locate) -> list[Any]:
    """The parts of a layer that lie over a scene, whose outline is in longitude and latitude."""

    def to_pixels(mapped: np.ndarray) -> np.ndarray:
        places = converted(mapped, layer.system, WGS84)
        return to_scene((places + np.array([[180, 90]])) % 360 - [[180, 90]])

    pieces = []
    # Cut to the scene first, since far from it the mapping to pixels has no meaning.
    for area in _footprints(converted(outline, WGS84, layer.system), layer.system.is_geographic):
        step = np.ptp(np.reshape(area.bounds, (2, 2)), axis=0).max() / PIECES
        if len(near := _clipped(shapely.make_valid(layer.near(area.bounds)), area)):
            pieces += [
                *shapely.make_valid(shapely.transform(shapely.segmentize(near, step), to_pixels))
            ]
    return pieces


def _footprints(outline: np.ndarray, in_degrees: bool) -> list[Any]:
    """Areas of a map that hold a scene with this outline. The map's edge may cut it in two."""
    outline = outline[np.isfinite(outline).all(1)]
    if len(outline) < 3:  # Too far off for the map's projection.
        return []
    if in_degrees:
        outline[:, 0] = np.unwrap(outline[:, 0], period=360)
    steps = np.linalg.norm(np.diff(outline, axis=0), axis=1)
    usual = np.median(steps)
    if in_degrees:  # Either of the two may run on past the antimeridian.
        area = shapely.multipoints(outline).convex_hull.buffer(usual / 8)
        return [shapely.affinity.translate(area, turn) for turn in (0, -360, 360)]
    side = np.r_[0, np.cumsum(steps > PIECES * usual)] % 2
    parts = (shapely.multipoints(outline[side == which]) for which in np.unique(side))
    return [part.convex_hull.buffer(2 * usual if side.any() else usual / 8) for part in parts]


def _clipped(shapes: np.ndarray, area: Any) -> np.ndarray:
    """The polygons that are left of `shapes` within `area`."""
    parts = shapely.get_parts(shapely.get_parts(shapely.intersection(shapes, area)))
    return parts[shapely.area(parts) > 0]


class LandRaster:
    """A raster on any map's grid, or pixel for pixel over one input."""

    has_coast = True

    def __init__(self, path: Path) -> None:
        self.path, self._geolocation = path, None
        self.senses = f"where {path.name} is not zero", f"where {path.name} is zero"
        if path.suffix.lower() == ".png":
            grey = read_grey(path)
            self._shape, self._read = grey.shape, lambda rows, columns: grey[rows, columns]
            return
        with naming(path):
            raster = dataset.Raster(path)
            self._shape, self._read = raster.shape, functools.partial(raster.read, 1)
            self._geolocation = georeference(raster.dataset)

    def __call__(self, product: Raster) -> Read:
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
