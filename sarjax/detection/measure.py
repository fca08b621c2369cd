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

LEAST_RECORDED = 0.05
"""A shift is considered only if it leaves this share of a ship's energy in the recording."""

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
    recorded: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Each ship's place, length and motion, by the names of detections.csv. NaN is unknown.

    Args:
        raster: What the ships were found in.
        boxes: Their boxes, in its pixels.
        moving: Whether to measure each one's radial speed.
        padding_px: How far each box stands outside its ship, along x and y.
        incidence: In radians. It gives lengths to an SLC that is not georeferenced.
        recorded: For each ship, which parts of a PRF of Doppler were recorded. By default, all.
    """
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = boxes[:, 2:] - boxes[:, :2] - 2 * padding_px
    longitude, latitude = _on_ground(raster, middles).round(7).T
    length = lengths(sides * _ground_spacing_m(raster, middles, incidence)).round(1)
    motion = np.full((len(_MOTION), len(boxes)), np.nan)
    if moving.any() and raster.doppler_response[0] >= LEAST_DOPPLER_GAIN:
        # In order down the image, as files are read.
        for index in sorted(np.flatnonzero(moving), key=lambda index: boxes[index, 1]):
            own = None if recorded is None else recorded[index]
            motion[:, index] = _motion(raster, boxes[index], own)
    rounded = {name: row.round(_MOTION[name]) for name, row in zip(_MOTION, motion, strict=True)}
    return {"longitude": longitude, "latitude": latitude, "length_m": length} | rounded


def range_of_m(raster: Raster, box: np.ndarray) -> float:
    """The slant range of a box's middle."""
    return float(raster.grid.origin_m[1] + (box[::2].mean() - 0.5) * raster.grid.step_m[1])


def doppler_of(raster: Raster, box: np.ndarray, recorded: np.ndarray | None) -> tuple[float, float]:
    """The `doppler_shift_hz` of the ship in a box of a raster, and its `centroid_phase`."""
    radar, band = raster.radar, raster.doppler_response[1]
    x, y = (box[:2].astype(int) - SEA_MARGIN).tolist()
    columns, rows = ((box[2:] - box[:2]).astype(int) + 2 * SEA_MARGIN).tolist()
    pixels = np.asarray(raster.image((y, x), (rows, columns)).pixels)
    phase = centroid_phase(pixels, box - [x, y, x, y], radar)
    return doppler_shift_hz(phase, radar, range_of_m(raster, box), band, recorded), phase


def _motion(raster: Raster, box: np.ndarray, recorded: np.ndarray | None) -> np.ndarray:
    radar, grid, (gain, band) = raster.radar, raster.grid, raster.doppler_response
    middle, range_m = (box[:2] + box[2:]) / 2, range_of_m(raster, box)
    speed = radial_speed_mps(doppler_of(raster, box, recorded)[0] / gain, radar)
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


def centroid_phase(
    pixels: Complex[np.ndarray, "rows columns"], box: Float[np.ndarray, " 4"], radar: Radar
) -> float:
    """The Doppler centroid of the ship in `box`, from the radar's, in radians a row.

    It is the phase of `sum z[n + 1] conj(z[n])`, less the sea's share of that sum.
    """
    pixels = pixels / (np.abs(pixels).max() or 1)
    products = pixels[1:] * pixels[:-1].conj()
    x, y = np.arange(products.shape[1]) + 0.5, np.arange(len(products)) + 1.0
    ship = np.outer((box[1] <= y) & (y <= box[3]), (box[0] <= x) & (x <= box[2]))
    total, around = products[ship].sum(), products[~ship & (products != 0)]
    if around.size:
        sea = around[np.abs(around) <= SEA_BELOW * np.median(np.abs(around))]
        total -= np.count_nonzero(products[ship]) * sea.mean()
    return float(np.angle(total * np.exp(-2j * np.pi * radar.doppler_centroid_hz / radar.prf_hz)))


def doppler_shift_hz(
    phase: float,
    radar: Radar,
    range_m: float,
    band: float = 1.0,
    recorded: np.ndarray | None = None,
) -> float:
    """How far a ship's spectrum lies from a still one's, given its `centroid_phase`.

    The centroid falls short of the shift, since the part of a shifted spectrum that leaves the
    processed `band` of the PRF is imaged elsewhere, and a part may not have been `recorded`. So the
    result is the shift, within half a PRF, that would give what is left of the beam that phase.
    """
    frequency = band * ((np.arange(_BINS) + 0.5) / _BINS - 0.5)
    shifts = np.linspace(-band / 2, band / 2, _TRIALS)
    power = beam_power(radar, range_m, frequency[None] - shifts[:, None])
    whole = power.sum(1)
    if recorded is not None:
        power = power * recorded[((frequency + 0.5) * len(recorded)).astype(int)][None]
    # Where only a sidelobe is left, the phase no longer rises with the shift.
    if not (seen := power.sum(1) > LEAST_RECORDED * whole).any():
        return 0.0
    expected = np.angle(power[seen] @ np.exp(2j * np.pi * frequency))
    return float(np.interp(phase, expected, shifts[seen])) * radar.prf_hz


def beam_power(radar: Radar, range_m: float, frequency: np.ndarray) -> np.ndarray:
    """The two-way power of the beam, at frequencies from its middle in parts of the PRF."""
    off_beam = frequency * radar.prf_hz / radar.doppler_bandwidth_hz(range_m)
    if radar.integration_s is None:
        return np.sinc(off_beam) ** 4
    return (np.abs(off_beam) <= 0.5).astype(float)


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
