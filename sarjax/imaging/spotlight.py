"""Spotlight echoes by the two-step method (Lanari and others, 2001).

Taking the scene centre's chirp off the echo leaves a signal whose bandwidth is set by the scene's
length, not by the aperture, so few pulses sample it. Convolving with that chirp costs one FFT and
gives it back at the full line rate, where chirp scaling takes over.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex
from scipy.fft import next_fast_len

from sarjax._backend import fourier
from sarjax.imaging.image import Grid
from sarjax.physics.block import Spot
from sarjax.physics.radar import Radar

GUARD_FRACTION, GUARD_CELLS = 0.06, 24
"""Beyond each end of the image, the least room for energy that is simulated."""

GUARD_ZONES = 5.5
"""The least room in smear zones, for which the fade diffracts under -50 dB into the image."""


def spot_for(radar: Radar, grid: Grid, spare_m: float = 0.0) -> tuple[int, Spot]:
    """The fewest pulses, and their sampling, that focus onto `grid` with nothing wrapped round.

    The image repeats, and what leaves it at one end has until the next copy to fade out. A further
    `spare_m` before that copy is kept free.
    """
    range_m, step = grid.middle_range_m, radar.azimuth_step_m
    rate, aperture_s = radar.azimuth_rate_hz_per_s(range_m), radar.aperture_s(range_m)
    half, guard = float(np.abs(grid.azimuth_m).max()), _guard_m(radar, grid)
    # One chirp rate cannot deramp the pulse's whole band, nor the whole swath, nor the ends of a
    # hyperbola, and what is left of the ramp spreads the signal.
    band, swath = radar.bandwidth_hz / radar.carrier_hz, grid.shape[1] * grid.step_m[1] / range_m
    curve = (radar.velocity_mps * aperture_s / range_m) ** 2 / 8
    left = (band + swath + curve) * radar.velocity_mps * aperture_s
    room = max(2 * guard + left, guard / 2 + GUARD_ZONES * radar.smear_zone_m(range_m))
    lines = 2 * next_fast_len(math.ceil((half + (room + spare_m) / 2) / step) + 2, real=True)
    # The pulse's band blurs where an alias lands, and the line rate must hold its Doppler.
    before_copy = lines * step * (1 - band / 2) - spare_m - half - guard / 2
    in_band = (radar.prf_hz / (1 + band / 2) / rate - aperture_s) * radar.velocity_mps / 2
    limit = max(half + guard, min(before_copy, in_band))
    pulses = round(rate * lines / radar.prf_hz * aperture_s)
    return pulses, Spot(
        pulses / aperture_s, lines, limit, min(limit - half - guard / 2, 2 * (limit - half) / 3)
    )


def doppler_span_hz(radar: Radar, grid: Grid) -> float:
    """The Doppler bandwidth of the whole image: a point's, and the drift from end to end."""
    range_m = grid.middle_range_m
    length_s = (grid.shape[0] * grid.step_m[0] + 2 * _guard_m(radar, grid)) / radar.velocity_mps
    span = radar.azimuth_rate_hz_per_s(range_m) * (radar.aperture_s(range_m) + length_s)
    return span * (1 + radar.bandwidth_hz / (2 * radar.carrier_hz))


def unfolded_spectrum(
    samples: Complex[Array, "pulse sample"], radar: Radar, spot: Spot
) -> Complex[Array, "doppler sample"]:
    """The azimuth FFT that the echo would have had at the radar's full line rate.

    With `g(t) = exp(j pi k t^2)`, the convolution `(s * g)(u) = g(u) FT[s g](k u)` is an FFT for
    `k = PRF x pulse rate / lines`. Its spectrum is that of `s` times that of `g`.
    """
    pulses, lines = samples.shape[0], spot.lines
    k = radar.prf_hz * spot.prf_hz / lines
    pulse, line = np.arange(pulses), np.arange(lines) - lines // 2
    middle = (pulses - 1) / 2
    # Alternate signs put the scene's centre in the middle line.
    deramp = np.exp(1j * np.pi * (k * ((pulse - middle) / spot.prf_hz) ** 2 + pulse))
    reramp = np.exp(1j * np.pi * (k * (line / radar.prf_hz) ** 2 + 2 * line * middle / lines))
    doppler = np.fft.fftfreq(lines, 1 / radar.prf_hz)
    divide = math.sqrt(k) / spot.prf_hz * np.exp(1j * np.pi * (doppler**2 / k - 1 / 4))

    convolved = (
        fourier.fft(samples.T * jnp.asarray(deramp)[None], lines) * jnp.asarray(reramp)[None]
    )
    return (fourier.fft(convolved) * jnp.asarray(divide)[None]).T


def _guard_m(radar: Radar, grid: Grid) -> float:
    cell = radar.azimuth_resolution_m(grid.middle_range_m)
    return GUARD_FRACTION * grid.shape[0] * grid.step_m[0] + GUARD_CELLS * cell
