"""Land-like clutter and its azimuth ambiguities, as hard negatives for a detector.

It is a statistical look-alike, not a terrain model: a fractal coast, rough ground, and built-up
districts with streets and heavy-tailed point scatterers.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from sarjax import boxes
from sarjax._backend import fourier
from sarjax.boxes import Boxes
from sarjax.imaging.image import doppler_offsets_hz
from sarjax.physics.phasor import phasor
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import coloured, range_offsets_hz, system_gain, white
from sarjax.scenes.scene import Land

COAST_M, GROUND_M = 2500.0, 300.0
STREET_M = (8.0, 60.0)
"""The width and the length of the streaks in built-up districts."""

BERTH_M = 80.0
"""The open water that is kept round each ship's box."""

BRIGHTEST_DB = 42.0
"""The most by which a pixel of a city outshines open land."""


def land_echo(
    key: PRNGKeyArray,
    acquisition: Acquisition,
    land: Land,
    labels: Boxes,
    pointing_hz: Float[Array, ""],
) -> Complex[Array, "rows columns"]:
    """The image of the land, in units of the sea and noise's amplitude."""
    terrain_key, speckle_key, side_key = jax.random.split(key, 3)
    height, level_db = _terrain(terrain_key, acquisition)
    ground = 10 ** ((land.level_db + level_db) / 20) * white(speckle_key, height.shape)
    ashore = _dry(height - 3 * _berths(acquisition, labels), land.cover)
    gain = system_gain(acquisition, pointing_hz)
    spectrum = fourier.fft2(ground * ashore) * gain

    radar, range_m = acquisition.sensor.radar, acquisition.sensor.range_m
    if radar.integration_s is None:
        # An ambiguity lands PRF / Ka away, and Ka changes across the pulse's band: a smear.
        offsets = jnp.asarray(doppler_offsets_hz(radar, height.shape[0]))[:, None]
        delay_s = radar.ambiguity_m(range_m) / radar.velocity_mps
        smear = offsets * delay_s * range_offsets_hz(acquisition) / radar.carrier_hz
        ghost = jnp.where(
            jax.random.bernoulli(side_key),
            system_gain(acquisition, pointing_hz, 1) * phasor(-smear),
            system_gain(acquisition, pointing_hz, -1) * phasor(smear),
        )
        # Turned about, the same terrain serves as another.
        spectrum += fourier.fft2(jnp.flip(ground * _dry(height, land.ghost_cover))) * ghost
    return fourier.ifft2(spectrum) / jnp.sqrt(jnp.mean(gain**2))


def _terrain(key: PRNGKeyArray, acquisition: Acquisition) -> tuple[Array, Array]:
    """A standard normal height that decides what is dry, and brightness in decibels."""
    coast_key, ground_key, street_key, point_key, style_key = jax.random.split(key, 5)
    grid = acquisition.grid
    along = jnp.fft.fftfreq(grid.shape[0], grid.step_m[0])[:, None]
    across = jnp.fft.fftfreq(grid.shape[1], grid.step_m[1])[None]
    turn, built, rough, regular = jax.random.uniform(style_key, (4,))

    def fractal(key: PRNGKeyArray, size_m: float, slope: float) -> Array:
        return math.sqrt(2) * coloured(key, (along**2 + across**2 + size_m**-2) ** (-slope / 2))

    coast, ground = fractal(coast_key, COAST_M, 2.1), fractal(ground_key, GROUND_M, 1.2)
    street = (along + 1j * across) * phasor(turn)
    streak = jnp.exp(-2 * ((STREET_M[0] * street.real) ** 2 + (STREET_M[1] * street.imag) ** 2))
    streets = math.sqrt(2) * coloured(street_key, streak).real

    city = jax.nn.sigmoid(3 * (coast.imag + 0.3 * ground.imag + 3 * built - 2))
    points = jax.random.exponential(point_key, grid.shape)
    urban_db = 3 + (1 + 4 * regular) * streets + 2.5 * ground.imag + 3.3 * (points - 1)
    level_db = (1 + 2.5 * rough) * ground.real + city * urban_db
    return coast.real + 0.03 * streets * city, jnp.minimum(level_db, BRIGHTEST_DB)


def _dry(height: Array, cover: Array) -> Array:
    shore = jax.scipy.special.ndtri(jnp.clip(1 - cover, 1e-6, 1 - 1e-6))
    return (height > shore) & (cover > 0)


def _berths(acquisition: Acquisition, labels: Boxes) -> Array:
    """How far to lower the terrain so that ships stay in water. It is most on each box."""
    grid = acquisition.grid
    centre, half = boxes.centre(labels.boxes), boxes.size(labels.boxes) / 2

    def gap_m(axis: int) -> Array:
        place = jnp.arange(grid.shape[axis])[None] + 0.5
        beyond = jnp.abs(place - centre[:, 1 - axis, None]) - half[:, 1 - axis, None]
        return jnp.maximum(beyond, 0) * grid.step_m[axis]

    squared = gap_m(0)[:, :, None] ** 2 + gap_m(1)[:, None] ** 2
    depth = 1 / (1e-2 + squared / BERTH_M**2)
    return jnp.max(depth, axis=0, where=labels.valid[:, None, None], initial=0.0)
