"""K-distributed sea clutter (Gamma texture times Gaussian speckle) and thermal noise."""

import functools
import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray
from numpy.polynomial import chebyshev

from sarjax import boxes
from sarjax._backend import fourier
from sarjax._backend.batching import stored
from sarjax._backend.threefry import random_words
from sarjax.boxes import Boxes
from sarjax.imaging.image import doppler_offsets_hz, doppler_ramp
from sarjax.physics.geometry import illumination
from sarjax.physics.phasor import phasor
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.labels import ENERGY
from sarjax.scenes.scene import Clutter

TEXTURE_CELLS = (3.0, 1.5)
"""The standard deviations of the texture's Gaussian kernel, in azimuth and range cells."""

NEGLIGIBLE = 3e-3

SHAPES = (0.1, 1000.0)
_LOG_SHAPES = np.log(np.geomspace(*SHAPES, 161))
_FURTHEST, _DEGREE = 6.0, 28
"""Of the series that maps a Gaussian deviate to a Gamma one. It is good to 0.1 % at any shape."""


def white(key: PRNGKeyArray, shape: tuple[int, ...]) -> Complex[Array, "..."]:
    """Circular Gaussian noise of unit power, by Box and Muller's method."""
    # Random bits are most of the cost, so one word gives both: 22 bits of radius, 10 of phase.
    bits = random_words(key, shape)
    radius, turn = ((bits >> 10).astype(float) + 0.5) / 2**22, (bits & 1023).astype(float) / 1024
    return jnp.sqrt(-jnp.log(radius)) * phasor(turn)


def coloured(
    key: PRNGKeyArray, gain: Float[Array, "rows columns"]
) -> Complex[Array, "rows columns"]:
    """A circular Gaussian field of unit power whose amplitude spectrum follows `gain`."""
    spectrum = white(key, gain.shape) * (gain / jnp.sqrt(jnp.mean(gain**2)))
    return fourier.ifft2(spectrum, norm="ortho")


def doppler_gain(
    acquisition: Acquisition, offset_hz: Float[Array, " rows"]
) -> Float[Array, " rows"]:
    """The amplitude spectrum of a stationary point, at `offset_hz` from the beam's centre."""
    radar, range_m = acquisition.sensor.radar, acquisition.sensor.range_m
    apertures = offset_hz / radar.doppler_bandwidth_hz(range_m)
    if radar.integration_s is None:
        return illumination(radar, apertures)
    # A chirp that is cut off sharply in time has Fresnel's ripples and skirts in frequency.
    rate = radar.azimuth_rate_hz_per_s(range_m) / _scale(acquisition)
    length = math.sqrt(2 * rate) * radar.integration_s
    sine, cosine = jax.scipy.special.fresnel(length * jnp.stack([apertures - 0.5, apertures + 0.5]))
    return jnp.hypot(sine[1] - sine[0], cosine[1] - cosine[0]) / math.sqrt(2)


def _scale(acquisition: Acquisition) -> float:
    """What is left of a Doppler, or of the azimuth chirp, once a steered beam's ramp is off."""
    return acquisition.sensor.doppler_gain if acquisition.sensor.radar.steered else 1.0


def range_offsets_hz(acquisition: Acquisition) -> Float[Array, "rows columns"]:
    """Each bin's range frequency, from the band's centre, which squint moves to `f0 (D - 1)`."""
    radar, (rows, columns) = acquisition.sensor.radar, acquisition.grid.shape
    doppler = radar.doppler_centroid_hz + doppler_offsets_hz(radar, rows)
    cosine = np.sqrt(1 - (radar.wavelength_m * doppler / (2 * radar.velocity_mps)) ** 2)
    centre = jnp.asarray(radar.carrier_hz * (cosine - 1) / radar.sample_rate_hz)
    turns = jnp.fft.fftfreq(columns)[None] - centre[:, None]
    return (turns - jnp.round(turns)) * radar.sample_rate_hz


def system_gain(
    acquisition: Acquisition, pointing_hz: Float[Array, ""], ambiguity: int = 0
) -> Float[Array, "rows columns"]:
    """The amplitude spectrum of a stationary point's image, or of one of its ambiguities, without
    any Doppler ramp.
    """
    radar, pointing_hz = acquisition.sensor.radar, pointing_hz * _scale(acquisition)
    offsets = doppler_offsets_hz(radar, acquisition.grid.shape[0]) + ambiguity * radar.prf_hz
    in_band = jnp.abs(range_offsets_hz(acquisition)) <= radar.bandwidth_hz / 2
    return doppler_gain(acquisition, offsets - pointing_hz)[:, None] * in_band


def drifted(
    acquisition: Acquisition, field: Complex[Array, "rows columns"], *, undo: bool = False
) -> Array:
    """Give a field the image's Doppler ramp, or `undo` it. Stripmap has none."""
    radar = acquisition.sensor.radar
    if radar.mode == "stripmap":
        return field
    ramp = doppler_ramp(radar, acquisition.grid)
    return field * jnp.asarray(ramp.conj() if undo else ramp)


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
    series = stored(_look_up(jnp.asarray(_log_quantiles()), _LOG_SHAPES, jnp.log(shape)))
    return jnp.exp(_chebyshev(series, jnp.clip(gaussian / _FURTHEST, -1, 1)))


def sea_and_noise(
    key: PRNGKeyArray, acquisition: Acquisition, clutter: Clutter, pointing_hz: Float[Array, ""]
) -> Complex[Array, "rows columns"]:
    """Clutter of unit mean intensity, plus noise.

    The speckle has a stationary target's spectrum. `drifted` adds any Doppler ramp.
    """
    chex.assert_rank([clutter.shape, clutter.cnr_db, pointing_hz], 0)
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
    """The logarithm of the unit-mean Gamma quantile at each shape, as a Chebyshev series in the
    standard normal deviate. A CPU sums that in vectors, as it cannot look up a table.
    """
    shape, nodes = np.exp(_LOG_SHAPES), chebyshev.chebpts1(_DEGREE + 1)
    quantiles = scipy.special.gammaincinv(shape, scipy.special.ndtr(_FURTHEST * nodes)[:, None])
    return chebyshev.chebfit(nodes, np.log(quantiles / shape), _DEGREE).T


def _chebyshev(series: Array, x: Array) -> Array:
    """By Clenshaw's recurrence."""
    twice, last, before = 2 * x, series[-1], jnp.zeros(())
    for coefficient in series[-2:0:-1]:
        last, before = coefficient + twice * last - before, last
    return series[0] + x * last - before


def _look_up(table: Array, axis: np.ndarray, value: Array) -> Array:
    """Linear interpolation down a table's evenly spaced first axis."""
    place = jnp.clip((value - axis[0]) / (axis[1] - axis[0]), 0, axis.size - 1.001)
    below = jnp.floor(place)
    index = below.astype(int)
    return table[index] + (place - below) * (table[index + 1] - table[index])
