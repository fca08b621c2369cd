"""The ships of a run as a table, in CSV, and as points on a map, in GeoJSON (RFC 7946)."""

import csv
import dataclasses
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from sarjax.formats.files import atomic
from sarjax.formats.table import inert

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Sighting:
    """One ship. docs/detecting.md explains the fields. None is what the input cannot tell."""

    image_id: int
    file_name: str
    part: str
    ship: int
    score: float
    state: str
    category: str
    x: float
    y: float
    width: float
    height: float
    weights: str
    longitude: float | None = None
    latitude: float | None = None
    length_m: float | None = None
    radial_speed_mps: float | None = None
    unambiguous_speed_mps: float | None = None
    corrected_x: float | None = None
    corrected_y: float | None = None
    corrected_longitude: float | None = None
    corrected_latitude: float | None = None


def write_csv(path: str | os.PathLike[str], sightings: Sequence[Sighting]) -> None:
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([*(field.name for field in dataclasses.fields(Sighting)), "version"])
        writer.writerows([*map(inert, vars(s).values()), FORMAT_VERSION] for s in sightings)


def write_geojson(path: str | os.PathLike[str], sightings: Sequence[Sighting]) -> None:
    """A point where each ship appears in its image. Those with no place are left out."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [ship.longitude, ship.latitude]},
            "properties": vars(ship),
        }
        for ship in sightings
        if ship.longitude is not None
    ]
    collection = {"type": "FeatureCollection", "version": FORMAT_VERSION, "features": features}
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(collection, indent=1) + "\n", encoding="utf-8")
