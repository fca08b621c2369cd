"""Land masks: GeoJSON polygons in WGS84, or a raster in which land is not zero.

Called on a raster, a mask gives a function from a window to whether each of its pixels is land.
"""

import functools
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.features
import shapely
import shapely.affinity
import shapely.errors
import shapely.geometry
from rasterio.transform import Affine

from sarjax.detection.raster import Pair, Raster, Read
from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.files import read_bytes
from sarjax.formats.grey_image import read_grey
from sarjax.formats.products import geotiff

NODE_PX = 32
"""Places in the mask are worked out so far apart, and interpolated between."""

MOST_PIXELS = 2**24
"""The most of a mask that is read at once."""

Locate = Callable[[np.ndarray], np.ndarray]
"""From x and y in a product to x and y in the mask."""

MOST_BYTES = 2**28
PIECES = 256
"""An edge that crosses a scene is cut into so many, since it is not straight in pixels."""

_FIX = "Give the land as GeoJSON polygons in WGS84 (EPSG:4326)."
_DAMAGE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class LandPolygons:
    """Polygons, which RFC 7946 puts in WGS84 longitude and latitude."""

    def __init__(self, path: Path) -> None:
        self.path = path
        contents = read_bytes(path, MOST_BYTES, "Clip it to your area.")
        with naming(path):
            self._polygons = _polygons(contents)

    def __call__(self, product: Raster) -> Read:
        if (geolocation := product.geolocation) is None:
            raise InputError(
                f"it is not georeferenced, so {self.path} cannot be laid over it. Give a raster "
                "mask of the same size."
            )
        frame = shapely.box(0, 0, *product.shape[::-1]).segmentize(max(product.shape) / 32)
        outline = geolocation.to_ground(shapely.get_coordinates(frame))
        outline[:, 0] = np.unwrap(outline[:, 0], period=360)
        step = np.ptp(outline, axis=0).max() / PIECES
        # Cut to the scene first, since far from it the mapping to pixels has no meaning.
        footprint, pieces = shapely.multipoints(outline).convex_hull.buffer(step), []
        for turn in 0, -360, 360:  # Either of the two may run on past the antimeridian.
            area = shapely.affinity.translate(footprint, turn)
            near = self._polygons[shapely.intersects(shapely.envelope(self._polygons), area)]
            pieces += list(_clipped(shapely.make_valid(near), area))

        def to_pixels(places: np.ndarray) -> np.ndarray:
            return geolocation.to_pixels((places + np.array([[180, 90]])) % 360 - [[180, 90]])

        land = shapely.segmentize(np.array(pieces, object), step)
        land = shapely.make_valid(shapely.transform(land, to_pixels)) if pieces else land

        def is_land(corner: Pair, shape: Pair) -> np.ndarray:
            (y, x), (rows, columns) = corner, shape
            if not len(within := _clipped(land, shapely.box(x, y, x + columns, y + rows))):
                return np.zeros(shape, bool)
            place = Affine.translation(x, y)
            return rasterio.features.rasterize(within, shape, transform=place, dtype="uint8") > 0

        return is_land


def _clipped(shapes: np.ndarray, area: Any) -> np.ndarray:
    """The polygons that are left of `shapes` within `area`."""
    parts = shapely.get_parts(shapely.get_parts(shapely.intersection(shapes, area)))
    return parts[shapely.area(parts) > 0]


def _polygons(contents: bytes) -> np.ndarray:
    try:
        document = json.loads(contents)
        shapes = np.array([shapely.geometry.shape(g) for g in _geometries(document)], object)
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text. Save it as GeoJSON in UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: {error.msg}. {_FIX}") from error
    except (*_DAMAGE, shapely.errors.ShapelyError) as error:
        raise InputError(f"it is not GeoJSON. {_FIX}") from error
    shapes = shapes[~shapely.is_empty(shapes)]
    if (flat := shapes[shapely.get_dimensions(shapes) < 2]).size:
        raise InputError(f"it has a {flat[0].geom_type}, which has no inside. {_FIX}")
    places = shapely.get_coordinates(shapes)
    # A polygon that closes at a pole may pass it by a rounding error.
    if (wild := places[~(np.abs(places) <= [[361, 90.001]]).all(1)]).size:
        x, y = wild[0]
        raise InputError(f"({x:.9g}, {y:.9g}) is no longitude and latitude, in that order. {_FIX}")
    return shapely.get_parts(shapes)


def _geometries(node: Any) -> Iterator[Any]:
    if node["type"] in ("FeatureCollection", "GeometryCollection"):
        for member in node["features" if node["type"] == "FeatureCollection" else "geometries"]:
            yield from _geometries(member)
    elif node["type"] != "Feature":
        yield node
    elif node["geometry"] is not None:
        yield from _geometries(node["geometry"])


class LandRaster:
    """A raster on any map's grid, or pixel for pixel over one input."""

    def __init__(self, path: Path) -> None:
        self.path, self._geolocation = path, None
        if path.suffix.lower() == ".png":
            grey = read_grey(path)
            self._shape, self._read = grey.shape, lambda rows, columns: grey[rows, columns]
            return
        with naming(path):
            raster = geotiff.Raster(path)
            self._shape, self._read = raster.shape, functools.partial(raster.read, 1)
            self._geolocation = geotiff.georeference(raster.dataset)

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
