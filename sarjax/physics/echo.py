"""Raw echoes: `sqrt(rcs) exp(-j 4 pi R / lambda)` times the pulse, delayed by `2 R / c`.

The sum over scatterers is a non-uniform Fourier transform. Each scatterer is spread over a few
samples of an oversampled range line; the line's spectrum, divided by the kernel's and multiplied
by the pulse's, is the echo's. So the cost is pulses x scatterers, plus FFTs.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Complex, Float

from sarjax._backend import fourier
from sarjax._backend.batching import accumulate, stored
from sarjax.physics.block import Block, FoldedBlock
from sarjax.physics.geometry import (
    Sight,
    crossing_pulse,
    doppler_offset_hz,
    landing,
    lit_pulses,
    sight,
)
from sarjax.physics.phasor import cosine_and_sine
from sarjax.physics.radar import Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship
from sarjax.physics.spreading import empty_lines, line_spectra, spread

REACH_M = 220.0
"""By default, how far along the flight a scatterer may be from its ship's track."""


class Echo(struct.PyTreeNode):
    """Raw samples, real or simulated, with the radar that took them."""

    samples: Complex[Array, "*batch pulse sample"]
    radar: Radar = struct.field(pytree_node=False)
    block: Block = struct.field(pytree_node=False)


def pulse_spectrum(radar: Radar, samples: int) -> np.ndarray:
    """`rect(f / B) exp(-j pi f^2 / Kr)` with its leading edge at time zero, scaled so that it
    compresses to `sinc(B t)`. The two bins at the band's edges count by the part of them inside.
    """
    frequency = np.fft.fftfreq(samples, 1 / radar.sample_rate_hz)
    inside = (radar.bandwidth_hz / 2 - np.abs(frequency)) * samples / radar.sample_rate_hz
    phase = -np.pi * frequency * (frequency / radar.chirp_rate_hz_per_s + radar.pulse_s)
    gain = radar.sample_rate_hz / radar.bandwidth_hz
    return gain * np.clip(inside + 0.5, 0, 1) * np.exp(1j * phase)


def pulses_per_ship(sensor: Sensor, block: Block, reach_m: float) -> int:
    """How many of the block's pulses can light some part of one ship."""
    if block.spot is not None:
        return block.shape[0]
    lit = lit_pulses(sensor) + 2 * reach_m / sensor.radar.azimuth_step_m
    if isinstance(block, FoldedBlock):
        return math.ceil(lit + 2 * block.edge_pulses) + 2
    return min(block.shape[0], math.ceil(lit) + 2)


def echo(
    sensor: Sensor,
    block: Block,
    ships: Ship,
    sea: Sea,
    pointing_hz: Float[Array, ""],
    reach_m: float = REACH_M,
) -> Echo:
    """The echo of a fleet. What the block cannot hold is faded out, never wrapped round."""
    radar, (pulses, samples) = sensor.radar, block.shape
    lit, prf_hz = pulses_per_ship(sensor, block, reach_m), block.prf_hz(radar)
    edge_pulses = block.edge_pulses if isinstance(block, FoldedBlock) else 0.0

    def impulses(ship: Ship) -> tuple[Array, Array, Array, Array]:
        centre = crossing_pulse(sensor, ship, pointing_hz) - block.first_pulse
        first = jnp.round(centre).astype(int) - lit // 2
        row = (first if edge_pulses else jnp.clip(first, 0, pulses - lit)) + jnp.arange(lit)
        pulse = row.astype(centre.dtype) + block.first_pulse
        seen = sight(sensor, ship, sea, pointing_hz, pulse, prf_hz, edge_pulses)
        amplitude = stored(seen.amplitude * _held(sensor, block, seen))
        cosine, sine = cosine_and_sine(seen.turns)
        column = _column(sensor, block, seen.range)
        return row % pulses, column, amplitude * cosine, amplitude * sine

    lines = empty_lines(block.shape, ships.speed.dtype)
    lines = accumulate(lambda lines, sums: spread(lines, *sums), lines, impulses, ships)
    spectra = line_spectra(lines, pulse_spectrum(radar, samples))
    return Echo(fourier.ifft(spectra), radar, block)


def _column(sensor: Sensor, block: Block, relative_range: Array) -> Array:
    return (relative_range + (sensor.range_m - block.near_range_m)) / sensor.radar.range_step_m


def _held(sensor: Sensor, block: Block, seen: Sight) -> Array:
    """One for an echo that the block can hold, falling to zero at the limits of what it can."""
    radar, slant, held = sensor.radar, seen.range, jnp.ones(())
    # Fades by landing place act well outside the image. Their slopes would be a quarter of a
    # gradient's cost, for the sidelobes of energy that is not shown.
    azimuth, landed = jax.lax.stop_gradient(landing(sensor, seen))
    if block.spot is not None:
        held, slant = _ramp((block.spot.limit_m - jnp.abs(azimuth)) / block.spot.fade_m), landed
    elif radar.integration_s is not None:
        # Only a real antenna's echo aliases in Doppler, into its azimuth ambiguities.
        held = _ramp((0.5 - jnp.abs(doppler_offset_hz(radar, seen)) / radar.prf_hz) / 0.01)
    if isinstance(block, FoldedBlock):
        along = (azimuth - block.middle_m) / radar.azimuth_step_m
        held *= _ramp((0.5 - jnp.abs(along) / block.shape[0]) / 0.05)
    column, last = _column(sensor, block, slant), block.shape[1] - radar.pulse_samples
    return held * _ramp(jnp.minimum(column, last - column) / 4)


def _ramp(x: Array) -> Array:
    x = jnp.clip(x, 0.0, 1.0)
    return x * x * (3 - 2 * x)
