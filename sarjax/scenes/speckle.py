"""Random fields, and the spectrum through which the radar sees a distributed target."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from sarjax._backend import fourier
from sarjax.imaging.image import doppler_offsets_hz
from sarjax.physics.geometry import illumination
from sarjax.physics.phasor import phasor
from sarjax.scenes.acquisition import Acquisition


def white(key: PRNGKeyArray, shape: tuple[int, ...]) -> Complex[Array, "..."]:
    """Circular Gaussian noise of unit power, by Box and Muller's method."""
    # Random bits are most of the cost, so one word gives both: 22 bits of radius, 10 of phase.
    bits = jax.random.bits(key, shape, jnp.uint32)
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
    length = math.sqrt(2 * radar.azimuth_rate_hz_per_s(range_m)) * radar.integration_s
    sine, cosine = jax.scipy.special.fresnel(length * jnp.stack([apertures - 0.5, apertures + 0.5]))
    return jnp.hypot(sine[1] - sine[0], cosine[1] - cosine[0]) / math.sqrt(2)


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
    """The amplitude spectrum of a stationary point's image, or of one of its ambiguities."""
    radar = acquisition.sensor.radar
    offsets = doppler_offsets_hz(radar, acquisition.grid.shape[0]) + ambiguity * radar.prf_hz
    in_band = jnp.abs(range_offsets_hz(acquisition)) <= radar.bandwidth_hz / 2
    return doppler_gain(acquisition, offsets - pointing_hz)[:, None] * in_band


def drifted(acquisition: Acquisition, field: Complex[Array, "rows columns"]) -> Array:
    """A field as the radar images it: in a spotlight, with its Doppler centroid at `Ka x / V`."""
    radar = acquisition.sensor.radar
    if not radar.spotlight:
        return field
    seconds = acquisition.grid.azimuth_m / radar.velocity_mps
    turns = radar.azimuth_rate_hz_per_s(acquisition.sensor.range_m) * seconds**2 / 2
    return field * jnp.asarray(np.exp(2j * np.pi * turns))[:, None]
