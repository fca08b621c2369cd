"""Land-like clutter and its azimuth ambiguities, as hard negatives for a detector.

It is a statistical look-alike, not a terrain model: a fractal coast, rough ground, and built-up
districts with streets and heavy-tailed point scatterers.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, PRNGKeyArray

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

BERTH_M = 20.0
"""The least open water round a ship's box."""

PLACINGS = 64
"""Places that are tried for a coast, until one leaves every ship afloat."""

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
    shore = _shore(land.cover)
    shift, deepest = _afloat(jax.random.fold_in(key, 3), acquisition, height, shore, labels)
    ashore = jnp.roll(ground * (height > jnp.maximum(shore, deepest)), -shift, (0, 1))
    gain = system_gain(acquisition, pointing_hz)
    spectrum = fourier.fft2(ashore) * gain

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
        spectrum += fourier.fft2(jnp.flip(ground * (height > _shore(land.ghost_cover)))) * ghost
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


def _shore(cover: Array) -> Array:
    height = jax.scipy.special.ndtri(jnp.clip(1 - cover, 1e-6, 1 - 1e-6))
    return jnp.where(cover > 0, height, jnp.inf)


def _afloat(
    key: PRNGKeyArray, acquisition: Acquisition, height: Array, shore: Array, labels: Boxes
) -> tuple[Array, Array]:
    """A circular shift of the terrain, and its greatest height under a ship after that.

    The coast keeps its own shape, and is never cut away round a ship, which would give the labels
    away. If no shift leaves all ships in the water, the tide must rise over the whole scene.
    """
    shape, step = jnp.array(height.shape), acquisition.grid.step_m
    berth = jnp.array([[BERTH_M / step[0], BERTH_M / step[1]]])
    low, high = labels.boxes[:, 1::-1] - berth, labels.boxes[:, :1:-1] + berth
    shifts = jax.random.randint(key, (PLACINGS, 2), 0, shape[None])
    points = low[:, None] + (high - low)[:, None] * jnp.linspace(0, 1, 5)[None, :, None]
    rows, columns = (
        (points[None, ..., axis].astype(int) + shifts[:, axis, None, None]) % shape[axis]
        for axis in (0, 1)
    )
    under = height[rows[..., None], columns[:, :, None]].max((2, 3))
    worst = jnp.max(under, axis=1, where=labels.valid[None], initial=-jnp.inf)
    shift = shifts[jnp.maximum(worst, jnp.minimum(shore, 1e3)).argmin()]

    def spanned(axis: int) -> Array:
        place = ((jnp.arange(height.shape[axis]) - shift[axis]) % shape[axis])[None] + 0.5
        return (place > low[:, axis, None]) & (place < high[:, axis, None]) & labels.valid[:, None]

    covered = (spanned(0)[:, :, None] & spanned(1)[:, None]).any(0)
    return shift, jnp.max(height, where=covered, initial=-jnp.inf)
