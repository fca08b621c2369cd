"""Areas in GeoJSON, a shapefile or a GeoPackage: polygons, and points or lines with a radius."""

import functools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import shapely.errors
import shapely.geometry
from rasterio.crs import CRS

from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.files import read_bytes
from sarjax.formats.products.geolocation import earth_centred
from sarjax.formats.products.geotiff import WGS84, converted
from sarjax.formats.rasters.dataset import GDAL_ERRORS

MOST_BYTES, MOST_POINTS, MOST_RADIUS_M = 2**28, 100_000, 100_000.0
RADIUS = ("radius_m", "radius")
"""The names of the field that holds a radius in metres, in any case."""

_SIGNATURES = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}
_DAMAGE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
_FIX = "Give the land as GeoJSON polygons in WGS84 (EPSG:4326)."
Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Layer:
    """Polygons in one coordinate reference system (CRS)."""

    system: Any
    near: Callable[[Bounds], np.ndarray]
    """Those that may reach into a box, in that system."""
    buffered: bool = False
    """Whether they were made from points or lines."""


def read_layers(path: Path) -> list[Layer]:
    """All the file's areas. Errors name it, also those that `Layer.near` raises later."""
    if (signature := _SIGNATURES.get(path.suffix.lower())) is None:
        contents = read_bytes(path, MOST_BYTES, "Clip it to your area, or save it as a GeoPackage.")
        with naming(path):
            return _geojson(contents)
    try:
        with path.open("rb") as file:
            start = file.read(len(signature))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    # GDAL goes by content, and some of its formats can name any other file or address.
    if start != signature:
        raise InputError(f"{path}: it is empty, damaged or no {path.suffix} file. Get it again.")
    if "!" in str(path.absolute()):
        raise InputError(f"{path}: pyogrio takes a path with ! for an archive's. Rename it.")
    import pyogrio

    with _through_gdal(path):
        listed = pyogrio.list_layers(path.absolute())
        return [part for name, kind in listed if kind for part in _layer(path, name)]


@contextmanager
def _through_gdal(path: Path) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    with naming(path):
        try:
            yield
        except (
            DataLayerError,
            DataSourceError,
            UnicodeError,
            shapely.errors.ShapelyError,
        ) as error:
            beside = ", with its .shx, .dbf and .prj" * (path.suffix.lower() == ".shp")
            raise InputError(f"it is damaged or incomplete. Get it again{beside}.") from error


def _layer(path: Path, name: str) -> list[Layer]:
    import pyogrio.raw

    about = pyogrio.read_info(path.absolute(), name, force_total_bounds=True)
    if not about["features"]:
        return []
    bounds = np.reshape(about["total_bounds"] or (), (-1, 2))
    undefined = about["crs"] is None or re.match(r'\w+\["Undefined', about["crs"])
    if undefined and _wild(bounds).size:
        raise InputError(
            f"{name} states no CRS, and is not in degrees. Set its CRS, which a shapefile has in "
            "the .prj file beside it."
        )
    system = _system(WGS84 if undefined else about["crs"])
    read = functools.partial(pyogrio.raw.read, path.absolute(), name, force_2d=True)

    def near(box: Bounds) -> np.ndarray:
        with _through_gdal(path):
            return _parts(shapely.from_wkb(read(columns=[], bbox=box)[2], on_invalid="fix"))[0]

    if re.search("Polygon|Surface", about["geometry_type"]):  # It may cover the world.
        _require_degrees(bounds, system)
        return [Layer(system, near)]
    if about["features"] > MOST_POINTS:
        raise InputError(
            f"{name} has {about['features']:,} features, and the limit is {MOST_POINTS:,} unless "
            "it is a layer of polygons. Clip it to your area."
        )
    meta, _, shapes, columns = read(columns=[f for f in about["fields"] if f.lower() in RADIUS])
    fields = [dict(zip(meta["fields"], row, strict=True)) for row in zip(*columns, strict=True)]
    return _held(shapely.from_wkb(shapes, on_invalid="fix"), fields or [{}] * len(shapes), system)


def _geojson(contents: bytes) -> list[Layer]:
    try:
        document = json.loads(contents)
        features = list(_features(document, {}))
        shapes = np.array([shapely.geometry.shape(shape) for shape, _ in features], object)
        # RFC 7946 has only WGS84, but GDAL and QGIS still name another CRS in this member.
        named = (document.get("crs") or {"properties": {"name": WGS84}})["properties"]["name"]
        code = re.search(r"EPSG\b.*?(\d+)$", WGS84 if named.endswith("CRS84") else named, re.I)
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text. Save it as GeoJSON in UTF-8.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: {error.msg}. {_FIX}") from error
    except (*_DAMAGE, shapely.errors.ShapelyError) as error:
        raise InputError(f"it is not GeoJSON. {_FIX}") from error
    if code is None:
        raise InputError(f"its crs {named[:60]!r} has no EPSG code. {_FIX}")
    return _held(shapes, [fields for _, fields in features], _system(f"EPSG:{code[1]}"))


def _features(node: Any, fields: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    if node["type"] in ("FeatureCollection", "GeometryCollection"):
        for member in node["features" if node["type"] == "FeatureCollection" else "geometries"]:
            yield from _features(member, fields)
    elif node["type"] != "Feature":
        yield node, fields
    elif node["geometry"] is not None:
        yield from _features(node["geometry"], dict(node.get("properties") or {}))


def _system(text: str) -> Any:
    try:
        system = CRS.from_user_input(text)
    except GDAL_ERRORS:
        system = None
    if system is None or not (system.is_geographic or system.is_projected):
        raise InputError(f"its CRS {text[:60]!r} is not one of the Earth. Save it in EPSG:4326.")
    return system


def _held(shapes: np.ndarray, fields: Sequence[dict[str, Any]], system: Any) -> list[Layer]:
    """The layers of features that are in memory: their polygons, and what lies round the rest."""
    parts, features = _parts(shapes)
    _require_degrees(shapely.get_coordinates(parts), system)
    flat = shapely.get_dimensions(parts) < 2
    if flat.sum() > MOST_POINTS:
        raise InputError(f"it has over {MOST_POINTS:,} points and lines. Clip it to your area.")
    layers = [Layer(system, functools.partial(_near, parts[~flat]))] * bool((~flat).any())
    if flat.any():
        own = zip(parts[flat], features[flat].tolist(), strict=True)
        radii = [_radius_m(part, number + 1, fields[number]) for part, number in own]
        placed = shapely.transform(parts[flat], lambda at: converted(at, system, WGS84))
        if not np.isfinite(shapely.get_coordinates(placed)).all():
            raise InputError("it has a point that its CRS puts nowhere. Correct its CRS.")
        areas = np.array([*map(_within, placed, radii)], object)
        layers.append(Layer(_system(WGS84), functools.partial(_near, areas), buffered=True))
    return layers


def _parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The single shapes in collections of multiple ones, and the index of each one's source."""
    members, sources = shapely.get_parts(shapes, return_index=True)
    parts, of_member = shapely.get_parts(members, return_index=True)
    kept = ~shapely.is_empty(parts)
    return parts[kept], sources[of_member][kept]


def _near(shapes: np.ndarray, box: Bounds) -> np.ndarray:
    return shapes[shapely.intersects(shapely.envelope(shapes), shapely.box(*box))]


def _wild(places: np.ndarray) -> np.ndarray:
    """Those that are not in degrees. A polygon may pass a pole by a rounding error."""
    return places[~(np.abs(places) <= [[361, 90.001]]).all(1)]


def _require_degrees(places: np.ndarray, system: Any) -> None:
    if system.is_geographic and (wild := _wild(places)).size:
        x, y = wild[0]
        raise InputError(
            f"({x:.9g}, {y:.9g}) is no longitude and latitude, in that order. State the file's "
            "CRS, or save it in WGS84 (EPSG:4326)."
        )


def _radius_m(shape: Any, number: int, fields: dict[str, Any]) -> float:
    stated = {name.lower(): value for name, value in fields.items() if value is not None}
    try:
        radius_m = float(next(stated[name] for name in RADIUS if name in stated))
    except (OverflowError, StopIteration, TypeError, ValueError):
        radius_m = math.nan
    if not 0 < radius_m <= MOST_RADIUS_M:
        raise InputError(
            f"feature {number} is a {shape.geom_type}, which has no inside. Make it a polygon, or "
            f"give it a field radius_m, with metres above 0 and up to {MOST_RADIUS_M:,.0f}."
        )
    return radius_m


def _within(shape: Any, radius_m: float) -> Any:
    """The area within a distance of a point or a line, all in longitude and latitude."""
    middle, step = shapely.get_coordinates(shape.centroid), 1e-4
    moved = earth_centred(middle + step * np.eye(2)) - earth_centred(middle)
    per_degree = np.maximum(np.linalg.norm(moved, axis=1) / step, 1)[None]
    local = shapely.transform(shape, lambda at: (at - middle) * per_degree)
    return shapely.transform(local.buffer(radius_m), lambda at: at / per_degree + middle)
