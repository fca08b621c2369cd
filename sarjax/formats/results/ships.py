"""Detected ships as a table, in CSV, and as points on a map, in GeoJSON (RFC 7946)."""

import csv
import json
import os
from collections.abc import Iterable
from types import SimpleNamespace

from sarjax.formats.files import atomic
from sarjax.formats.table import inert

FORMAT_VERSION = 1

COLUMNS = (
    *("image_id", "file_name", "part", "ship", "score", "state", "category"),
    *("x", "y", "width", "height", "weights", "longitude", "latitude", "length_m"),
    *("radial_speed_mps", "unambiguous_speed_mps"),
    *("corrected_x", "corrected_y", "corrected_longitude", "corrected_latitude"),
    *("time", "land_share", "land_sense"),
)
"""docs/detecting.md explains them."""


def write_csv(path: str | os.PathLike[str], ships: Iterable[SimpleNamespace]) -> None:
    """Writes a row for each ship of `detect`'s result, or for any such records."""
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([*COLUMNS, "version"])
        writer.writerows([*(inert(getattr(s, c)) for c in COLUMNS), FORMAT_VERSION] for s in ships)


def write_geojson(path: str | os.PathLike[str], ships: Iterable[SimpleNamespace]) -> None:
    """Writes a point where each ship appears in its image. Those with no place are left out."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [ship.longitude, ship.latitude]},
            "properties": _properties(ship),
        }
        for ship in ships
        if ship.longitude is not None
    ]
    collection = {"type": "FeatureCollection", "version": FORMAT_VERSION, "features": features}
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(collection, indent=1) + "\n", encoding="utf-8")


def _properties(ship: SimpleNamespace) -> dict[str, object]:
    """A map's tools take an empty text for a bad time, and null for none."""
    return {column: getattr(ship, column) for column in COLUMNS} | {"time": ship.time or None}
