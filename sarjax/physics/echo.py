"""Raw echoes: `sqrt(rcs) exp(-j 4 pi R / lambda)` times the pulse, delayed by `2 R / c`.

The sum over scatterers is a non-uniform Fourier transform. Each scatterer is spread over six
samples of an oversampled range line; the line's spectrum, divided by the kernel's and multiplied
by the pulse's, is the echo's. So the cost is pulses x scatterers, plus FFTs.
"""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Complex, Float

from sarjax.physics.geometry import crossing_pulse, doppler_offset_hz, lit_pulses, sight
from sarjax.physics.phasor import cosine_and_sine
from sarjax.physics.radar import Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship

TAPS = 6
OVERSAMPLING = 2
REACH_M = 220.0
"""By default, how far along the flight a scatterer may be from its ship's track."""


@dataclass(frozen=True)
class Block:
    """Where raw samples lie: row `i` is the pulse sent at `(first_pulse + i) / PRF`, and an echo
    whose leading edge is in column 0 comes from `near_range_m`.
    """

    first_pulse: int
    near_range_m: float
    shape: tuple[int, int]


@struct.dataclass
class Echo:
    """Raw samples, real or simulated, with the radar that took them."""

    samples: Complex[Array, "*batch pulse sample"]
    radar: Radar = struct.field(pytree_node=False)
    block: Block = struct.field(pytree_node=False)


def range_band(radar: Radar, samples: int) -> np.ndarray:
    """`rect(f / B)` on an FFT's bins; the two at its edges count by the part of them inside."""
    inside = radar.bandwidth_hz / radar.sample_rate_hz * samples / 2
    return np.clip(inside - np.abs(np.fft.fftfreq(samples) * samples) + 0.5, 0, 1)


def pulse_spectrum(radar: Radar, samples: int) -> np.ndarray:
    """`rect(f / B) exp(-j pi f^2 / Kr)` with its leading edge at time zero, scaled so that it
    compresses to `sinc(B t)`.
    """
    frequency = np.fft.fftfreq(samples, 1 / radar.sample_rate_hz)
    phase = -np.pi * frequency * (frequency / radar.chirp_rate_hz_per_s + radar.pulse_s)
    gain = radar.sample_rate_hz / radar.bandwidth_hz
    return gain * range_band(radar, samples) * np.exp(1j * phase)


def echo(
    sensor: Sensor,
    block: Block,
    ships: Ship,
    sea: Sea,
    pointing_hz: Float[Array, ""],
    reach_m: float = REACH_M,
) -> Echo:
    """The echo of a fleet. What would not fit in the block is left out, never wrapped round."""
    radar = sensor.radar
    pulses, samples = block.shape
    lit = min(pulses, math.ceil(lit_pulses(sensor) + 2 * reach_m / radar.azimuth_step_m) + 2)
    whole_pulse = samples - radar.pulse_samples

    def impulses(ship: Ship) -> tuple[Array, Array, Array]:
        centre = crossing_pulse(sensor, ship, pointing_hz) - block.first_pulse
        row = jnp.clip(jnp.round(centre).astype(int) - lit // 2, 0, pulses - lit) + jnp.arange(lit)
        seen = sight(sensor, ship, sea, pointing_hz, (row + block.first_pulse).astype(centre.dtype))
        column = (seen.range + (sensor.range_m - block.near_range_m)) / radar.range_step_m
        amplitude = seen.amplitude * _ramp(jnp.minimum(column, whole_pulse - column) / 2 - 1)
        if radar.integration_s is not None:
            # Only a real antenna's echo aliases in Doppler, into its azimuth ambiguities.
            room = 0.5 - jnp.abs(doppler_offset_hz(radar, seen)) / radar.prf_hz
            amplitude *= _ramp(room / 0.01)
        parts = jnp.stack([amplitude * part for part in cosine_and_sine(seen.turns)], axis=-1)
        return jnp.broadcast_to(row[:, None], column.shape), column, parts

    lines = _spread(block.shape, *jax.vmap(impulses)(ships))
    spectrum = jnp.fft.fft(lines)
    positive = (samples + 1) // 2
    in_band = jnp.concatenate([spectrum[:, :positive], spectrum[:, positive - samples :]], axis=1)
    shaping = pulse_spectrum(radar, samples) / _kernel_spectrum(samples)
    return Echo(jnp.fft.ifft(in_band * shaping.astype(in_band.dtype)[None]), radar, block)


def _ramp(x: Array) -> Array:
    return jnp.clip(x, 0.0, 1.0)


def _spread(shape: tuple[int, int], row: Array, column: Array, parts: Array) -> Array:
    """Add impulses, given as real and imaginary parts, to oversampled range lines."""
    pulses, width = shape[0], OVERSAMPLING * shape[1]
    place = jnp.clip(OVERSAMPLING * column.ravel(), TAPS / 2, width - TAPS / 2 - 1)
    first = jnp.ceil(place - TAPS / 2)
    weights = _kernel((first - place)[:, None] + jnp.arange(TAPS, dtype=place.dtype)[None])
    updates = weights[:, :, None] * parts.reshape(-1, 1, 2)
    lines = jax.lax.scatter_add(
        jnp.zeros((pulses, width, 2), parts.dtype),
        jnp.stack([row.ravel(), first.astype(row.dtype)], axis=-1),
        updates,
        jax.lax.ScatterDimensionNumbers((1, 2), (0,), (0, 1)),
        mode="promise_in_bounds",
    )
    return jax.lax.complex(lines[..., 0], lines[..., 1])


def _kernel(distance: Array) -> Array:
    """The exponential of a semicircle (Barnett, Magland and af Klinteberg, 2019)."""
    # The floor keeps the gradient finite at the kernel's ends, where it is 4e-6 anyway.
    height = jnp.sqrt(jnp.maximum(1 - (2 * distance / TAPS) ** 2, 0.01))
    return jnp.exp(2.3 * TAPS * (height - 1))


def _kernel_spectrum(samples: int) -> np.ndarray:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    distance = nodes * TAPS / 2
    with jax.ensure_compile_time_eval():
        values = np.asarray(_kernel(jnp.asarray(distance)))
    waves = np.cos(2 * np.pi * np.outer(np.fft.fftfreq(samples, OVERSAMPLING), distance))
    return waves @ (weights * values) * TAPS / 2
