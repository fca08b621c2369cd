"""K-distributed sea clutter, a Gamma texture times Gaussian speckle, and thermal noise."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from sarjax import boxes
from sarjax._backend import fourier
from sarjax.boxes import Boxes
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.labels import ENERGY
from sarjax.scenes.scene import Clutter
from sarjax.scenes.speckle import coloured, system_gain, white

TEXTURE_CELLS = (3.0, 1.5)
"""The standard deviations of the texture's Gaussian kernel, in azimuth and range cells."""

NEGLIGIBLE = 3e-3

SHAPES = (0.1, 1000.0)
_LOG_SHAPES = np.log(np.geomspace(*SHAPES, 161))
_DEVIATES = np.linspace(-6.0, 6.0, 241)


def sea_level(acquisition: Acquisition, sigma0_db: Float[ArrayLike, ""]) -> Float[Array, ""]:
    """The mean intensity of a surface: sigma-nought times a cell's area on the ground."""
    sensor = acquisition.sensor
    area = math.prod(sensor.cell_m) / math.sin(sensor.incidence)
    effective = 1.0 if sensor.radar.integration_s is not None else 2 / 3  # the integral of sinc^4
    return effective * area * jnp.power(10.0, sigma0_db / 10)


def box_intensity(labels: Boxes) -> Float[Array, " ships"]:
    """Each ship's expected mean intensity within its box."""
    return ENERGY * labels.energy / jnp.where(labels.valid, boxes.area(labels.boxes), 1.0)


def clutter_level(acquisition: Acquisition, clutter: Clutter, labels: Boxes) -> Float[Array, ""]:
    """The clutter's mean intensity. With a ratio and no ship in the image, it is one."""
    if clutter.sigma0_db is not None:
        return sea_level(acquisition, clutter.sigma0_db)
    assert clutter.scr_db is not None, "one of scr_db and sigma0_db sets the clutter's level"
    dimmest = jnp.min(box_intensity(labels), where=labels.valid, initial=jnp.inf)
    any_ship = labels.valid.any()
    return jnp.where(any_ship, jnp.where(any_ship, dimmest, 1) / 10 ** (clutter.scr_db / 10), 1.0)


def texture(
    key: PRNGKeyArray, acquisition: Acquisition, shape: Float[Array, ""]
) -> Float[Array, "rows columns"]:
    """A correlated field of mean one with a Gamma marginal: a smoothed Gaussian field, passed
    through its own distribution function and the Gamma quantile function.
    """
    rows, columns = acquisition.grid.shape
    tall, wide = np.multiply(TEXTURE_CELLS, acquisition.sensor.cell_pixels)
    along = np.exp(-2 * (np.pi * tall * np.fft.fftfreq(rows)) ** 2)
    across = np.exp(-2 * (np.pi * wide * np.fft.rfftfreq(columns)) ** 2)
    # Only the lowest frequencies pass the kernel, so only they are drawn and transformed.
    passed, across = np.flatnonzero(along > NEGLIGIBLE), across[across > NEGLIGIBLE]
    variance = np.sum(along[passed] ** 2) * 2 * (np.sum(across**2) - 0.5)
    across[0] *= math.sqrt(2)  # The real transform drops this column's imaginary half.
    gain = jnp.outer(jnp.asarray(across), jnp.asarray(along[passed] / math.sqrt(variance)))
    drawn, rising = white(key, gain.shape) * gain, int(np.sum(passed <= rows // 2))
    gap = jnp.zeros((across.size, rows - passed.size), drawn.dtype)
    spectrum = jnp.concatenate([drawn[:, :rising], gap, drawn[:, rising:]], axis=1)
    gaussian = fourier.irfft(fourier.ifft(spectrum, norm="forward").T, columns, norm="forward")
    quantiles = _look_up(jnp.asarray(_log_quantiles()), _LOG_SHAPES, jnp.log(shape))
    return jnp.exp(_look_up(quantiles, _DEVIATES, gaussian))


def sea_and_noise(
    key: PRNGKeyArray, acquisition: Acquisition, clutter: Clutter, pointing_hz: Float[Array, ""]
) -> Complex[Array, "rows columns"]:
    """Clutter of mean intensity one, plus noise. The speckle has a stationary target's spectrum,
    but for a spotlight's drift.
    """
    texture_key, speckle_key, noise_key = jax.random.split(key, 3)
    radar, noise = acquisition.sensor.radar, 10 ** (-clutter.cnr_db / 10)
    if clutter.doppler_hz is not None:
        pointing_hz = pointing_hz + clutter.doppler_hz
    gain = system_gain(acquisition, pointing_hz)
    if radar.integration_s is None:
        # The sea's own ambiguities come from more sea, and so only fill in its spectrum.
        gain = _root(gain**2 + sum(system_gain(acquisition, pointing_hz, k) ** 2 for k in (-1, 1)))
    power, speckle = texture(texture_key, acquisition, clutter.shape), coloured(speckle_key, gain)
    if radar.spotlight:
        # Noise is received only while the scene is lit, which gives it the speckle's spectrum.
        return _root(power + noise) * speckle
    return _root(power) * speckle + jnp.sqrt(noise) * white(noise_key, speckle.shape)


def _root(power: ArrayLike) -> Array:
    return jnp.sqrt(power + 1e-20)


@functools.cache
def _log_quantiles() -> np.ndarray:
    """The logarithm of the unit-mean Gamma quantile, by shape and standard normal deviate."""
    shape = np.exp(_LOG_SHAPES)[:, None]
    return np.log(scipy.special.gammaincinv(shape, scipy.special.ndtr(_DEVIATES)) / shape)


def _look_up(table: Array, axis: np.ndarray, value: Array) -> Array:
    """Linear interpolation down a table's evenly spaced first axis."""
    place = jnp.clip((value - axis[0]) / (axis[1] - axis[0]), 0, axis.size - 1.001)
    below = jnp.floor(place)
    index = below.astype(int)
    return table[index] + (place - below) * (table[index + 1] - table[index])
