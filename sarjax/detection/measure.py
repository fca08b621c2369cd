"""From a product's boxes to each ship's place, length and radial speed."""

import math
from typing import Any

import numpy as np

from sarjax.detection import kinematics
from sarjax.detection.metrics import coco_boxes
from sarjax.detection.survey import Survey
from sarjax.formats.products.product import Product
from sarjax.formats.results.ships import Sighting
from sarjax.inference import Found
from sarjax.physics.ship import STATES

SEA_MARGIN = 32
"""The sea's Doppler is taken from so many pixels on each side of a box."""

LEAST_DOPPLER_GAIN = 0.1
"""Below this, as in a staring spotlight, a ship has the Doppler of the place where it appears."""


def sightings(
    survey: Survey, found: Found, image_id: int, file_name: str, incidence: float | None = None
) -> list[Sighting]:
    """`incidence` gives lengths to a complex product that is not georeferenced."""
    product, ships = survey.product, found.ships
    if not len(ships.boxes):
        return []
    boxes = ships.boxes.astype(float)
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = boxes[:, 2:] - boxes[:, :2] - 2 * np.array([found.padding_px])
    lengths = kinematics.lengths(sides * _ground_spacing_m(product, middles, incidence))
    places, own = _on_ground(product, middles), coco_boxes(product.to_input(boxes)).round(3)

    states = ["unknown" if found.classes else STATES[index] for index in ships.classes]
    # In order down the image, as files are read.
    order = np.argsort(boxes[:, 1]).tolist()
    motions = {i: _motion(survey, boxes[i]) if states[i] == "moving" else {} for i in order}
    return [
        Sighting(
            image_id=image_id,
            file_name=file_name,
            part=product.part,
            ship=index + 1,
            score=round(float(ships.scores[index]), 4),
            state=states[index],
            category=found.classes[ships.classes[index]] if found.classes else "ship",
            x=x,
            y=y,
            width=width,
            height=height,
            weights=found.weights,
            longitude=_rounded(places[index, 0], 7),
            latitude=_rounded(places[index, 1], 7),
            length_m=_rounded(lengths[index], 1),
            **motions[index],
        )
        for index, (x, y, width, height) in enumerate(own.tolist())
    ]


def _motion(survey: Survey, box: np.ndarray) -> dict[str, Any]:
    product, focusing = survey.product, survey.product.focusing
    if (gain := focusing.doppler_gain) < LEAST_DOPPLER_GAIN:
        return {}
    radar, grid, middle = focusing.radar, focusing.grid, (box[:2] + box[2:]) / 2
    range_m = grid.origin_m[1] + (middle[0] - 0.5) * grid.step_m[1]
    x, y = (box[:2].astype(int) - SEA_MARGIN).tolist()
    columns, rows = ((box[2:] - box[:2]).astype(int) + 2 * SEA_MARGIN).tolist()
    pixels = survey.windows().read((y, x), (rows, columns))
    band = 1.0 if focusing.weighting[0] is None else min(focusing.weighting[0].band, 1.0)
    shift = kinematics.doppler_shift_hz(pixels, box - [x, y, x, y], radar, range_m, band)
    speed = kinematics.radial_speed_mps(shift / gain, radar)

    displaced = np.divide(kinematics.displacement_m(speed, radar, range_m), grid.step_m)
    true = (middle - displaced[::-1])[None]
    (place,), (own,) = _on_ground(product, true), product.to_input(np.tile(true, 2))
    limit = kinematics.radial_speed_mps(-band * radar.prf_hz / 2 / gain, radar)
    return {
        "radial_speed_mps": _rounded(speed, 2),
        "unambiguous_speed_mps": _rounded(limit, 2),
        "corrected_x": _rounded(own[0], 1),
        "corrected_y": _rounded(own[1], 1),
        "corrected_longitude": _rounded(place[0], 7),
        "corrected_latitude": _rounded(place[1], 7),
    }


def _on_ground(product: Product, pixels: np.ndarray) -> np.ndarray:
    if product.geolocation is None:
        return np.full(pixels.shape, np.nan)
    return product.geolocation.to_ground(pixels)


def _ground_spacing_m(product: Product, pixels: np.ndarray, incidence: float | None) -> np.ndarray:
    if product.geolocation is not None:
        return product.geolocation.spacing_m(pixels)
    if incidence is None or not product.has_phase:
        return np.full((1, 2), np.nan)
    azimuth, slant = product.grid.step_m
    return np.array([[slant / math.sin(incidence), azimuth]])


def _rounded(value: float, digits: int) -> float | None:
    return round(float(value), digits) if math.isfinite(value) else None
