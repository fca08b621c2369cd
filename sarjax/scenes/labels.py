"""Ground-truth boxes from geometry, without simulating a second image.

Each pulse's echo from each scatterer is focused to a known position, so a ship's image is a
weighted point cloud.
"""

import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sarjax import boxes
from sarjax._backend.batching import stored
from sarjax.boxes import Boxes
from sarjax.physics.geometry import (
    crossing_pulse,
    doppler_offset_hz,
    footprint,
    landing,
    lit_pulses,
    passing_pulses,
    sight,
)
from sarjax.physics.radar import Sensor
from sarjax.physics.ship import Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Scene

ENERGY = 0.95
"""The central part of a ship's energy, on each axis, that its box holds."""

LEAST_VISIBLE = 0.02
"""A ship with less of its energy in the image has no label."""

SAMPLE_RATE_HZ, TIMES = 4.0, (32, 512)
"""How often the motion is sampled while a ship is lit, and the fewest and most samples."""

BINS = 256

LEAST_FOLDED, COURSE_WEIGHT = 0.15, 2.0
"""Another PRF band than that of a ship's course is its image only with so much of its energy, and
so many times that band's. Anything fainter is an azimuth ambiguity."""

JOINED_M = 300.0
"""Images of one ship that lie closer than a large hull's length run into one another."""

BYTES_PER_SAMPLE = 64


def label(acquisition: Acquisition, scene: Scene, *, cropped: bool = True) -> Boxes:
    """A box for each ship: for its part in the image or, if not `cropped`, for all of it.

    A box is the central energy joined with the displaced hull, padded by a resolution cell, and
    its class is the ship's state. A ship whose Doppler aliases is boxed where that puts it. The
    fields are:

    - `hulls`: the box of the hull's outline, moved to where its energy lands on average;
    - `visible`: the fraction of the ship's energy that lands in the image, ambiguities apart, and
      under a steered beam within the kept band;
    - `energy`: that fraction, as the expected sum of intensity over pixels;
    - `moving`: the class, as a boolean.
    """
    chex.assert_rank(scene.ships.speed, 1)
    return jax.vmap(lambda ship: _label(acquisition, scene, ship, cropped))(scene.ships)


def label_bytes(acquisition: Acquisition, scatterers: int) -> int:
    """Estimated peak memory to label a scene with this many scatterers in all."""
    return BYTES_PER_SAMPLE * _sampling(acquisition)[0] * scatterers


def _sampling(acquisition: Acquisition) -> tuple[int, float]:
    """How many times a ship is sampled while it is lit, and the pulses between them."""
    radar = acquisition.sensor.radar
    span = lit_pulses(acquisition.sensor) + passing_pulses(acquisition.sensor, acquisition.reach_m)
    fewest: float = TIMES[0]
    if radar.airborne:  # A hull can be many apertures long.
        fewest = min(TIMES[0] * span / lit_pulses(acquisition.sensor), TIMES[1])
    times = 2 * int(np.clip(SAMPLE_RATE_HZ * span / radar.prf_hz, fewest, TIMES[1]) // 2) + 1
    return times, span / times


def _label(acquisition: Acquisition, scene: Scene, ship: Ship, cropped: bool) -> Boxes:
    sensor, grid = acquisition.sensor, acquisition.grid
    radar, (rows, columns) = sensor.radar, grid.shape
    times, step = _sampling(acquisition)
    pulse = crossing_pulse(sensor, ship, scene.pointing_hz) + step * (
        jnp.arange(times) - times // 2
    )
    seen = sight(sensor, ship, scene.sea, scene.pointing_hz, pulse, radar.prf_hz)

    def pixels(azimuth: Array, slant: Array) -> tuple[Array, Array]:
        x = (slant + (sensor.range_m - grid.origin_m[1])) / grid.step_m[1]
        return x + 0.5, (azimuth - grid.origin_m[0]) / grid.step_m[0] + 0.5

    lit = focused = seen.amplitude**2
    offset = doppler_offset_hz(sensor, seen) / radar.prf_hz
    band = jnp.round(offset)
    x, y = pixels(*landing(sensor, seen, _folded_hz(sensor, band) if radar.aliases else 0.0))
    inside = (x > 0) & (x < columns) & (y > 0) & (y < rows)
    if radar.aliases:
        radial = sensor.radial_speed_mps(ship.position[1], ship.heading, ship.speed, jnp)
        doppler = scene.pointing_hz - 2 * radial / radar.wavelength_m
        course = jnp.round(doppler / radar.pulse_rate_hz(sensor.range_m))
        joined = radar.airborne and radar.ambiguity_m(sensor.range_m) < JOINED_M
        focused = lit * _in_own_bands(band, course, lit, inside | (not cropped), joined)
    elif not radar.spotlight:
        focused = lit * (band == 0)
    if radar.steered and scene.kept_band is not None:
        swept = radar.azimuth_rate_hz_per_s(sensor.range_m) * step / radar.prf_hz**2  # By a sample.
        focused *= jnp.clip((scene.kept_band / 2 - jnp.abs(offset - band)) / swept + 0.5, 0, 1)
    shown = focused * inside if cropped else focused

    true = jnp.stack([place[times // 2] for place in pixels(*footprint(sensor, seen))])
    landed, real = jnp.stack([x, y]), ship.scatterers.amplitude != 0
    hull = jax.vmap(_displaced, (0, 0, None, None), 1)(true, landed, focused, real)
    core = jax.vmap(lambda axis: _central(axis, shown), out_axes=1)(landed)
    tall, wide = sensor.cell_pixels
    low = jnp.minimum(hull[0], core[0]) - jnp.array([wide, tall])
    high = jnp.maximum(hull[1], core[1]) + jnp.array([wide, tall])
    box = jnp.concatenate([low, high])

    visible = _ratio(shown.sum(), lit.sum())
    valid = visible > LEAST_VISIBLE
    energy = shown.sum() * step / (radar.aperture_s(sensor.range_m) * radar.prf_hz) * tall * wide
    fields = {"hulls": hull.ravel(), "visible": visible, "energy": energy}
    box = jnp.where(valid, boxes.clip(box, rows, columns) if cropped else box, 0.0)
    return Boxes(box, ship.moving.astype(int), valid, fields=fields | {"moving": ship.moving})


def _folded_hz(sensor: Sensor, band: Array) -> Array:
    """Whole PRFs, as Doppler at the carrier. That differs over the pulse's spectrum, which blurs
    an aliased image, so each sample stands for a frequency of its own.
    """
    radar = sensor.radar
    spread = np.arange(band.size).reshape(band.shape) * (math.sqrt(5) - 1) / 2 % 1 - 0.5
    spread = jnp.asarray(spread * radar.bandwidth_hz / radar.carrier_hz, band.dtype)
    return band * radar.pulse_rate_hz(sensor.range_m) / (1 + spread)


def _in_own_bands(band: Array, course: Array, energy: Array, counted: Array, joined: bool) -> Array:
    """The samples in the PRF band of a ship's image: its `course`'s, unless waves move it out.

    Where the images of neighbouring bands are `joined` into one, the strong ones all count.
    """
    mean = jnp.round(_ratio(jnp.sum(energy * band), energy.sum()))
    within = jnp.stack([band == each for each in (course, mean, mean - 1, mean + 1)])
    shares = _ratio(jnp.sum(within * (energy * counted)[None], axis=(1, 2)), energy.sum())
    strong = shares > LEAST_FOLDED
    own = within[(shares * strong).at[0].set(COURSE_WEIGHT * shares[0]).argmax()]
    return own | (within & strong[:, None, None]).any(axis=0) if joined else own


def _ratio(part: Array, whole: Array) -> Array:
    return part / jnp.where(whole > 0, whole, 1)


def _extremes(values: Array, counted: Array) -> tuple[Array, Array]:
    """The least and greatest of the counted values, or zeros if there are none."""
    least = jnp.min(values, where=counted, initial=jnp.inf)
    greatest = jnp.max(values, where=counted, initial=-jnp.inf)
    return jnp.where(counted.any(), least, 0), jnp.where(counted.any(), greatest, 0)


def _displaced(true: Array, landing: Array, weights: Array, real: Array) -> Array:
    shift = _ratio(jnp.sum(weights * (landing - true[None])), weights.sum())
    least, greatest = _extremes(true, real)
    return jnp.stack([least, greatest]) + shift


@jax.jit
def _central(values: Array, weights: Array) -> Array:
    """The interval that holds the central `ENERGY`, from a histogram, which unlike a sort is
    cheap and moves smoothly with the values.
    """
    least, greatest = _extremes(values, weights > 0)
    width = (greatest - least + 1e-2) / (BINS - 1)
    place = stored(jnp.clip((values.ravel() - least) / width, 0, BINS - 1))
    below = jnp.floor(place)
    share = _ratio(weights.ravel(), weights.sum())
    index = below.astype(int) + 1
    lower, upper = stored(jnp.stack([share * (1 - (place - below)), share * (place - below)]))
    histogram = jnp.zeros(BINS + 2, share.dtype).at[index].add(lower).at[index + 1].add(upper)
    edges = least + width * (jnp.arange(BINS + 2) - 0.5)
    tails = jnp.array([1 - ENERGY, 1 + ENERGY]) / 2
    return jnp.interp(tails, jnp.cumsum(histogram), edges)
