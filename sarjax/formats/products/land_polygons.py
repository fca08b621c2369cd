"""Land as GeoJSON polygons, which RFC 7946 puts in WGS84 longitude and latitude."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.features
import shapely
import shapely.affinity
import shapely.errors
import shapely.geometry
from rasterio.transform import Affine

from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.files import read_bytes
from sarjax.formats.products.land_mask import IsLand
from sarjax.formats.products.product import Pair, Product

MOST_BYTES = 2**28
PIECES = 256
"""An edge that crosses a scene is cut into so many, since it is not straight in pixels."""

_FIX = "Give the land as GeoJSON polygons in WGS84 (EPSG:4326)."
_DAMAGE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class LandPolygons:
    def __init__(self, path: Path) -> None:
        self.path = path
        contents = read_bytes(path, MOST_BYTES, "Clip it to your area.")
        with naming(path):
            self._polygons = _polygons(contents)

    def __call__(self, product: Product) -> IsLand:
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
