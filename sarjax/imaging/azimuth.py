"""The transforms along azimuth on each side of chirp scaling: pulses to Doppler, and on to lines.

In stripmap they are an FFT and its inverse. A turning beam sweeps more Doppler than its pulses
sample, and than its image's lines may. Both are unfolded by convolving with a chirp
`g(t) = exp(j pi k t^2)`, which is one FFT: `(s * g)(w) = g(w) FT[s g](k w)`.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex
from scipy.fft import next_fast_len

from sarjax._backend import fourier
from sarjax.imaging.image import doppler_offsets_hz
from sarjax.physics.echo import Block
from sarjax.physics.radar import Radar

SPARE_SAMPLES = 16
"""Zeros on each side of a convolved burst, beyond those for the spread that focusing gives it."""


def doppler_axis(radar: Radar, block: Block) -> tuple[int, float]:
    """The number of Doppler bins in which a block is focused, and the band that they span.

    The band is negative where Doppler falls from bin to bin.
    """
    if not radar.steered:
        return block.lines[1], radar.prf_hz
    (pulses, samples), range_m = block.shape, block.near_range_m
    if (spot := block.spot) is not None:
        drift = abs(radar.centroid_drift_hz_per_s(range_m)) * 2 * spot.limit_m / radar.velocity_mps
        span = (drift + radar.prf_hz) * (1 + radar.bandwidth_hz / (2 * radar.carrier_hz))
        bins = even_fast_length(max(pulses, spot.lines * span / radar.prf_hz))
        return bins, radar.prf_hz * bins / spot.lines
    rate = -radar.steering_hz_per_s * pulses / block.prf_hz(radar)
    lead_s = abs(rate) / radar.azimuth_rate_hz_per_s(range_m)
    spread_s = lead_s * chirp_mismatch(radar, range_m, samples * radar.range_step_m, lead_s) / 2
    return even_fast_length(pulses + abs(rate) * spread_s + 2 * SPARE_SAMPLES), rate


def even_fast_length(least: float) -> int:
    """The next even length whose only factors are 2, 3 and 5."""
    return 2 * next_fast_len(math.ceil(least / 2), real=True)


def chirp_mismatch(radar: Radar, range_m: float, swath_m: float, duration_s: float) -> float:
    """The part of the azimuth chirp that one rate cannot take off, over the pulse's band, the
    swath, and the ends of the hyperbola.
    """
    curve = (radar.velocity_mps * duration_s / range_m) ** 2 / 8
    return radar.bandwidth_hz / radar.carrier_hz + swath_m / range_m + curve


def doppler_hz(radar: Radar, block: Block) -> np.ndarray:
    """The Doppler frequency of each row of `to_doppler`."""
    bins, rate = doppler_axis(radar, block)
    if radar.steered:
        return np.fft.fftfreq(bins, 1 / rate)
    return radar.doppler_centroid_hz + doppler_offsets_hz(radar, bins)


def to_doppler(
    samples: Complex[Array, "pulse sample"], radar: Radar, block: Block
) -> Complex[Array, "doppler sample"]:
    """The echo's azimuth spectrum, without the aliasing that a turning beam gives it.

    This is the two-step method (Lanari and others, 2001). Deramping leaves a band that the pulses
    sample, and the convolution's spectrum is that of the echo times that of the chirp. A `Spot` is
    deramped by the chirp of the scene's centre, and a burst by the beam's steering.
    """
    if block.spot is None and not radar.steered:
        return fourier.fft(samples, axis=0)
    (bins, rate), pulse_rate = doppler_axis(radar, block), block.prf_hz(radar)
    size = len(samples) if block.spot is None else bins
    k, middle = rate * pulse_rate / size, -block.first_pulse
    pulse, line = np.arange(len(samples)), np.arange(bins) - bins // 2
    # Alternate signs put the scene's centre in the middle line.
    deramp = np.exp(1j * np.pi * (k * ((pulse - middle) / pulse_rate) ** 2 + pulse))
    reramp = np.exp(1j * np.pi * (k * (line / rate) ** 2 + 2 * line * middle / size))
    if bins > size:  # Half a PRF lies at both ends of the band, and counts half at each.
        reramp *= np.clip(size / 2 + 0.5 - np.abs(line), 0, 1)
    divide = _inverse_spectrum(k, np.fft.fftfreq(bins, 1 / rate)) / pulse_rate

    deramped = fourier.fft(samples.T * jnp.asarray(deramp)[None], size)
    padded = jnp.pad(deramped, [(0, 0), ((bins - size) // 2,) * 2], "wrap")
    return (fourier.fft(padded * jnp.asarray(reramp)[None]) * jnp.asarray(divide)[None]).T


def to_spectrum(
    samples: Complex[Array, "pulse sample"], radar: Radar, block: Block
) -> Complex[Array, "doppler frequency"]:
    """`to_doppler` and an FFT along range. As one transform, they need no transposes."""
    if block.spot is None and not radar.steered:
        return fourier.fft2(samples)
    return to_doppler(fourier.fft(samples), radar, block)


def to_lines(
    spectrum: Complex[Array, "doppler column"], radar: Radar, block: Block
) -> Complex[Array, "line column"]:
    """The image's lines from its azimuth spectrum. They sample a Doppler ramp, and so alias it.

    A burst's spectrum is too coarsely sampled for its image's length. Without the ramp's own
    chirp the image is short enough, and a last convolution with that chirp spreads it out again.
    """
    if not radar.steered:
        return fourier.ifft(spectrum, axis=0)
    (bins, rate), (first, lines) = doppler_axis(radar, block), block.lines
    if block.spot is not None:
        return fourier.ifft(_wrapped(jnp.fft.fftshift(spectrum.T, 1), lines)).T * (lines / bins)
    drift = radar.steering_hz_per_s * radar.prf_hz / block.prf_hz(radar)
    sample, line = np.arange(bins) - bins // 2, first + np.arange(lines)
    divide = _inverse_spectrum(drift, doppler_hz(radar, block)) * lines / abs(rate)
    deramp = np.exp(1j * np.pi * (drift * (sample / rate) ** 2 + 2 * sample * first / lines))
    ramp = np.exp(1j * np.pi * drift * (line / radar.prf_hz) ** 2)

    short = fourier.ifft(spectrum.T * jnp.asarray(divide)[None]) * jnp.asarray(deramp)[None]
    return (fourier.ifft(_wrapped(short, lines)) * jnp.asarray(ramp)[None]).T


def _inverse_spectrum(k: float, frequency: np.ndarray) -> np.ndarray:
    """One over the Fourier transform of `exp(j pi k t^2)`."""
    return math.sqrt(abs(k)) * np.exp(1j * np.pi * (frequency**2 / k - np.sign(k) / 4))


def _wrapped(values: Complex[Array, "column sample"], period: int) -> Array:
    """The sums of samples that are a `period` apart, starting with that of the middle one."""
    before = -(values.shape[1] // 2) % period
    padded = jnp.pad(values, [(0, 0), (before, -(before + values.shape[1]) % period)])
    return padded.reshape(len(values), -1, period).sum(axis=1)
