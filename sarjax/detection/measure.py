"""Measuring a detected ship: its place, length and radial speed, and where it truly is."""

import math

import numpy as np
from jaxtyping import Complex, Float

from sarjax.detection.raster import Raster
from sarjax.physics.radar import Radar

SEA_MARGIN = 32
"""The sea's Doppler is taken from so many pixels on each side of a box."""

LEAST_DOPPLER_GAIN = 0.1
"""Below this, as in a staring spotlight, a ship has the Doppler of the place where it appears."""

BEAM = 1 / 7
"""A usual ship's, over its length."""

SEA_BELOW = 20.0
"""Pixels with more than so many times the median's power are not taken for the sea."""

_BINS, _TRIALS = 1024, 257
_MOTION = {
    "radial_speed_mps": 2,
    "unambiguous_speed_mps": 2,
    "corrected_x": 1,
    "corrected_y": 1,
    "corrected_longitude": 7,
    "corrected_latitude": 7,
}
"""Each field of a moving ship, and the decimals that it keeps."""


def measure(
    raster: Raster,
    boxes: Float[np.ndarray, "ships 4"],
    moving: np.ndarray,
    padding_px: np.ndarray | float = 0.0,
    incidence: float | None = None,
) -> dict[str, np.ndarray]:
    """Each ship's place, length and motion, by the names of detections.csv. NaN is unknown.

    Args:
        raster: What the ships were found in.
        boxes: Their boxes, in its pixels.
        moving: Whether to measure each one's radial speed.
        padding_px: How far each box stands outside its ship, along x and y.
        incidence: In radians. It gives lengths to an SLC that is not georeferenced.
    """
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = boxes[:, 2:] - boxes[:, :2] - 2 * padding_px
    longitude, latitude = _on_ground(raster, middles).round(7).T
    length = lengths(sides * _ground_spacing_m(raster, middles, incidence)).round(1)
    motion = np.full((len(_MOTION), len(boxes)), np.nan)
    if moving.any() and raster.doppler_response[0] >= LEAST_DOPPLER_GAIN:
        # In order down the image, as files are read.
        for index in sorted(np.flatnonzero(moving), key=lambda index: boxes[index, 1]):
            motion[:, index] = _motion(raster, boxes[index])
    rounded = {name: row.round(_MOTION[name]) for name, row in zip(_MOTION, motion, strict=True)}
    return {"longitude": longitude, "latitude": latitude, "length_m": length} | rounded


def _motion(raster: Raster, box: np.ndarray) -> np.ndarray:
    radar, grid, (gain, band) = raster.radar, raster.grid, raster.doppler_response
    middle = (box[:2] + box[2:]) / 2
    range_m = grid.origin_m[1] + (middle[0] - 0.5) * grid.step_m[1]
    x, y = (box[:2].astype(int) - SEA_MARGIN).tolist()
    columns, rows = ((box[2:] - box[:2]).astype(int) + 2 * SEA_MARGIN).tolist()
    pixels = np.asarray(raster.image((y, x), (rows, columns)).pixels)
    shift = doppler_shift_hz(pixels, box - [x, y, x, y], radar, range_m, band)
    speed = radial_speed_mps(shift / gain, radar)
    limit = radial_speed_mps(-band * radar.prf_hz / 2 / gain, radar)
    true = (middle - np.divide(displacement_m(speed, radar, range_m), grid.step_m)[::-1])[None]
    return np.r_[
        speed, limit, raster.to_input(np.tile(true, 2))[0, :2], _on_ground(raster, true)[0]
    ]


def _on_ground(raster: Raster, pixels: np.ndarray) -> np.ndarray:
    if raster.geolocation is None or not len(pixels):
        return np.full(pixels.shape, np.nan)
    return raster.geolocation.to_ground(pixels)


def _ground_spacing_m(raster: Raster, pixels: np.ndarray, incidence: float | None) -> np.ndarray:
    if len(pixels) and raster.geolocation is not None:
        return raster.geolocation.spacing_m(pixels)
    if not len(pixels) or incidence is None or not raster.has_phase:
        return np.full((1, 2), np.nan)
    azimuth, slant = raster.grid.step_m
    return np.array([[slant / math.sin(incidence), azimuth]])


def lengths(sides: Float[np.ndarray, "ships 2"]) -> Float[np.ndarray, " ships"]:
    """The length of a hull whose box has these sides, whatever its heading.

    A rectangle of `L` by `r L` at an angle has `w + h = L (1 + r) (cos + sin)` and
    `w - h = L (1 - r) (cos - sin)`, and the squares of the two last factors add up to 2.
    """
    width, height = np.maximum(sides, 0).T
    return np.hypot((width + height) / (1 + BEAM), (width - height) / (1 - BEAM)) / math.sqrt(2)


def doppler_shift_hz(
    pixels: Complex[np.ndarray, "rows columns"],
    box: Float[np.ndarray, " 4"],
    radar: Radar,
    range_m: float,
    band: float = 1.0,
) -> float:
    """How far the Doppler centroid of the ship in `box` lies from that of a still one.

    The centroid is the phase of `sum z[n + 1] conj(z[n])`, less the sea's share of that sum. It
    falls short of the shift, since the part of a shifted spectrum that leaves the processed `band`
    of the PRF is imaged elsewhere. So the result is the shift, within half a PRF, that would give
    the beam's spectrum that phase.
    """
    pixels = pixels / (np.abs(pixels).max() or 1)
    products = pixels[1:] * pixels[:-1].conj()
    x, y = np.arange(products.shape[1]) + 0.5, np.arange(len(products)) + 1.0
    ship = np.outer((box[1] <= y) & (y <= box[3]), (box[0] <= x) & (x <= box[2]))
    total, around = products[ship].sum(), products[~ship & (products != 0)]
    if around.size:
        sea = around[np.abs(around) <= SEA_BELOW * np.median(np.abs(around))]
        total -= np.count_nonzero(products[ship]) * sea.mean()
    phase = np.angle(total * np.exp(-2j * np.pi * radar.doppler_centroid_hz / radar.prf_hz))

    frequency = band * ((np.arange(_BINS) + 0.5) / _BINS - 0.5)
    shifts = np.linspace(-band / 2, band / 2, _TRIALS)
    beam = radar.doppler_bandwidth_hz(range_m) / radar.prf_hz
    off_beam = (frequency[None] - shifts[:, None]) / beam
    power = np.sinc(off_beam) ** 4 if radar.integration_s is None else np.abs(off_beam) <= 0.5
    expected = np.angle(power @ np.exp(2j * np.pi * frequency))
    return float(np.interp(phase, expected, shifts)) * radar.prf_hz


def radial_speed_mps(doppler_hz: float, radar: Radar) -> float:
    """`v = -lambda f / 2`, positive away from the radar."""
    return -radar.wavelength_m * doppler_hz / 2


def displacement_m(speed_mps: float, radar: Radar, range_m: float) -> tuple[float, float]:
    """Where a ship's image at `range_m` lies from the ship, in azimuth and slant range.

    Focusing takes Doppler for an angle. So the image keeps the ship's distance, and is turned from
    the beam's squint `a` to `sin(b) = sin(a) - v / V`. At broadside that is `-R v / V` in azimuth.
    """
    true = radar.squint()
    seen = math.asin(math.sin(true) - speed_mps / radar.velocity_mps)
    distance = range_m / math.cos(seen)
    return distance * (math.sin(seen) - math.sin(true)), range_m - distance * math.cos(true)
