"""Raw echoes of point scatterers: `sqrt(rcs) exp(-j 4 pi R / lambda)` times the delayed pulse.

The sum over scatterers is a non-uniform FFT (NUFFT) along range, whose spectrum is then multiplied
by the pulse's. So the cost is pulses x scatterers, plus FFTs.
"""

import math
from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Complex, Float

from sarjax._backend import fourier
from sarjax._backend.batching import accumulate, stored
from sarjax.physics import gridding
from sarjax.physics.geometry import (
    Sight,
    crossing_pulse,
    doppler_offset_hz,
    landing,
    lit_pulses,
    passing_pulses,
    poses,
    sight_from,
)
from sarjax.physics.phasor import cosine_and_sine
from sarjax.physics.radar import Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship

REACH_M = 220.0
"""By default, how far along the flight a scatterer may be from its ship's track."""

RUN_IMPULSES = 12_288
"""A ship's pulses are taken in runs of about so many impulses, whose taps stay in a CPU's cache."""

STEERED_EDGE = 1.55
"""Half-width in pulses of a uniform steered beam's edges, which is about the least that the pulses
sample without aliasing."""


@dataclass(frozen=True)
class Spot:
    """Azimuth sampling of a spotlight's echo, or of a uniform steered beam's.

    The PRF need only sample the deramped signal, so it is far below the Doppler bandwidth. Each
    range line is stored modulo its length.

    Attributes:
        prf_hz: The reduced PRF.
        lines: Rows of the focused image, at the radar's full PRF.
        limit_m: Energy that would be imaged beyond this azimuth is dropped.
        fade_m: Length of the taper that ends at `limit_m`.
    """

    prf_hz: float
    lines: int
    limit_m: float
    fade_m: float


@dataclass(frozen=True)
class Block:
    """The place of a block of raw data in slow and fast time.

    Attributes:
        first_pulse: Row `i` is the pulse sent at `(first_pulse + i) / PRF`.
        near_range_m: Slant range of an echo whose leading edge is in column 0.
        shape: Pulses, and samples in each.
        spot: A spotlight's reduced azimuth sampling, or None if the pulses are the radar's own.
        burst_prf_hz: The rate of a steered beam's own pulses. Each gives one line of the image.
    """

    first_pulse: int | float
    near_range_m: float
    shape: tuple[int, int]
    spot: Spot | None = None
    burst_prf_hz: float | None = None

    def prf_hz(self, radar: Radar) -> float:
        return self.burst_prf_hz or radar.prf_hz if self.spot is None else self.spot.prf_hz

    @property
    def lines(self) -> tuple[int | float, int]:
        """The first of its image's lines, counted from t = 0, and their number."""
        if self.spot is None:
            return self.first_pulse, self.shape[0]
        return -(self.spot.lines // 2), self.spot.lines

    def crossing_row(self, sensor: Sensor, ship: Ship, pointing_hz: Float[Array, ""]) -> Array:
        """The fractional row at which the beam's centre crosses a ship."""
        per_line = self.prf_hz(sensor.radar) / sensor.radar.prf_hz
        return crossing_pulse(sensor, ship, pointing_hz) * per_line - self.first_pulse


@dataclass(frozen=True, kw_only=True)
class FoldedBlock(Block):
    """A stripmap block stored modulo its rows, so that its image is periodic in azimuth.

    Attributes:
        middle_m: Azimuth of the centre of the period. Energy imaged outside the period is dropped.
        edge_pulses: Half-width of the smoothing of the beam's edges, which suppresses the far
            sidelobes that would wrap around.
    """

    middle_m: float
    edge_pulses: float


class Echo(struct.PyTreeNode):
    """Raw data, real or simulated, as `[pulse, range sample]`, with its radar and timing."""

    samples: Complex[Array, "*batch pulse sample"]
    radar: Radar = struct.field(pytree_node=False)
    block: Block = struct.field(pytree_node=False)


class Gridded(struct.PyTreeNode):
    """A simulated echo before its transforms along range, as the NUFFT's lines."""

    lines: Complex[Array, "pulse place"]
    radar: Radar = struct.field(pytree_node=False)
    block: Block = struct.field(pytree_node=False)

    def shaped(self, spectra: Complex[Array, "row place"]) -> Complex[Array, "row frequency"]:
        """The echo's range spectra from the lines', before or after a transform along azimuth."""
        return gridding.in_band(spectra, pulse_spectrum(self.radar, self.block.shape[1]))

    def echo(self) -> Echo:
        return Echo(fourier.ifft(self.shaped(fourier.fft(self.lines))), self.radar, self.block)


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
    """The most pulses of the block that can illuminate one ship."""
    radar = sensor.radar
    if radar.spotlight:
        return block.shape[0]
    lines = lit_pulses(sensor) + passing_pulses(sensor, reach_m)
    lit = math.ceil(lines * (block.prf_hz(radar) / radar.prf_hz) + 2 * _edge(radar, block)) + 2
    return lit if isinstance(block, FoldedBlock) else min(block.shape[0], lit)


def _edge(radar: Radar, block: Block) -> float:
    """Half-width in pulses of the smoothing of a uniform beam's edges."""
    if isinstance(block, FoldedBlock):
        return block.edge_pulses
    return STEERED_EDGE if radar.steered and radar.integration_s is not None else 0.0


def gridded_echo(
    sensor: Sensor,
    block: Block,
    ships: Ship,
    sea: Sea,
    pointing_hz: Float[Array, ""],
    reach_m: float = REACH_M,
) -> Gridded:
    """Simulate the raw echo of a fleet. Energy outside the block is tapered off, never wrapped.

    Args:
        sensor: The radar and its geometry.
        block: The pulses and range samples to compute.
        ships: A fleet, with one leading axis on each array.
        sea: The sea state that drives the ships' motion.
        pointing_hz: True Doppler centroid minus the nominal one.
        reach_m: The furthest that a scatterer lies from its ship's track, along the flight.
    """
    chex.assert_rank([ships.speed, ships.scatterers.position, pointing_hz], [1, 3, 0])
    radar, (pulses, samples) = sensor.radar, block.shape
    lit, prf_hz = pulses_per_ship(sensor, block, reach_m), block.prf_hz(radar)
    edge_pulses, folded = _edge(radar, block), isinstance(block, FoldedBlock)
    places = gridding.places_for(samples, radar.bandwidth_hz / radar.sample_rate_hz)
    count, scatterers = ships.scatterers.amplitude.shape
    run = 16 * math.ceil(lit / math.ceil(lit * scatterers / RUN_IMPULSES) / 16)
    runs = math.ceil(lit / run)

    def in_runs(ship: Ship) -> tuple[Array, Array]:
        centre = block.crossing_row(sensor, ship, pointing_hz)
        first = jnp.round(centre).astype(int) - lit // 2
        first = first if folded else jnp.clip(first, 0, pulses - lit)
        row = first + jnp.arange(runs * run)
        pulse = row.astype(centre.dtype) + block.first_pulse
        terms = poses(sensor, ship, sea, pulse, prf_hz, consecutive=True)
        return (row % pulses).reshape(runs, 1, run), terms.reshape(-1, runs, 1, run).swapaxes(0, 1)

    rows, terms = (jax.lax.collapse(part, 0, 2) for part in jax.vmap(in_runs)(ships))
    points = jax.tree.map(lambda values: stored(values)[:, :, None], ships.scatterers)

    def impulses(item: tuple[Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        (ship, turn), row, own_terms = item
        own = jax.tree.map(lambda values: values[ship], points)
        seen = sight_from(sensor, own, own_terms, pointing_hz, prf_hz, edge_pulses)
        since = turn * run + jnp.arange(run)[None]
        amplitude = stored(jnp.where(since < lit, seen.amplitude * _held(sensor, block, seen), 0))
        cosine, sine = cosine_and_sine(seen.turns)
        place = _column(sensor, block, seen.range) * (places / samples)
        return row, place, amplitude * cosine, amplitude * sine

    lines = accumulate(
        lambda lines, found: gridding.spread(lines, *found),
        gridding.empty_lines(pulses, places, ships.speed.dtype),
        impulses,
        (jnp.asarray(np.argwhere(np.ones((count, runs)))), rows, terms),
        needed=jnp.repeat(ships.present, runs),
    )
    return Gridded(gridding.periodic(lines), radar, block)


def _column(sensor: Sensor, block: Block, relative_range: Array) -> Array:
    return (relative_range + (sensor.range_m - block.near_range_m)) / sensor.radar.range_step_m


def _held(sensor: Sensor, block: Block, seen: Sight) -> Array:
    """A taper that is one where the block can hold an echo, and falls to zero at its limits."""
    radar, slant, held = sensor.radar, seen.range, jnp.ones(())
    # These tapers act well outside the image. Differentiating them would be a quarter of a
    # gradient's cost, and would only change the sidelobes of energy that is not shown.
    azimuth, landed = jax.lax.stop_gradient(landing(sensor, seen))
    if block.spot is not None:
        held, slant = _ramp((block.spot.limit_m - jnp.abs(azimuth)) / block.spot.fade_m), landed
    if not (radar.aliases or radar.spotlight):
        offset = jnp.abs(doppler_offset_hz(sensor, seen)) / radar.prf_hz
        held *= _ramp((0.5 - offset) / 0.01)
    if isinstance(block, FoldedBlock):
        along = (azimuth - block.middle_m) / radar.azimuth_step_m
        held *= _ramp((0.5 - jnp.abs(along) / block.shape[0]) / 0.05)
    column, last = _column(sensor, block, slant), block.shape[1] - radar.pulse_samples
    return held * _ramp(jnp.minimum(column, last - column) / 4)


def _ramp(x: Array) -> Array:
    x = jnp.clip(x, 0.0, 1.0)
    return x * x * (3 - 2 * x)
