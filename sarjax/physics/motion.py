"""A ship's six-degree-of-freedom (6-DOF) motion over time."""

import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from sarjax._backend.batching import stored
from sarjax.physics.phasor import cosine_and_sine, phasor
from sarjax.physics.sea import SWELL_WAVES, Sea, swell_waves, wave_amplitudes
from sarjax.physics.seakeeping import encounter_ratio, response
from sarjax.physics.ship import Seaway, Ship

Vector = tuple[Array, Array, Array]


@jax.jit  # Placing, labelling and the echo then share one trace.
def wave_response(
    ship: Ship, seaway: Seaway, sea: Sea
) -> tuple[Complex[Array, "6 wave"], Float[Array, " wave"]]:
    """Each wave's complex amplitude in the six motions, and its encounter frequency in rad/s."""
    waves = seaway.waves
    parts = [
        waves.frequency,
        sea.direction + waves.spread,
        wave_amplitudes(sea, waves),
        waves.phase,
    ]
    if sea.swell is not None:
        # It borrows the phases of the longest wind waves, which are too weak to matter.
        swell = *swell_waves(sea.swell), jnp.resize(waves.phase, (SWELL_WAVES,))
        parts = [jnp.concatenate(pair) for pair in zip(parts, swell, strict=True)]
    frequency, direction, amplitude, phase = parts
    bearing = direction - ship.heading
    elevation = seaway.gain * amplitude * phasor(phase / (2 * jnp.pi))
    operators = response(seaway.hull, frequency, bearing, ship.speed)
    if (table := seaway.table) is not None:
        operators = jnp.where(table.used > 0, table(frequency, bearing), operators)
    return operators * elevation[None], frequency * encounter_ratio(frequency, bearing, ship.speed)


def oscillation(
    ship: Ship, sea: Sea, time: Float[Array, " time"], step: float | None = None
) -> Float[Array, "6 time"]:
    """Surge, sway and heave in metres, and roll, pitch and yaw in radians, at times in seconds.

    If the times are evenly spaced, giving their `step` saves work.
    """
    chex.assert_rank([ship.speed, time], [0, 1])
    total = jnp.zeros((6, time.size), time.dtype)
    if (terms := ship.oscillations) is not None:
        start = terms.phase[..., None] / (2 * jnp.pi)
        cosine, _ = cosine_and_sine(start + time[None, None] / terms.period[..., None])
        total += jnp.sum(terms.amplitude[..., None] * cosine, axis=1)
    if (seaway := ship.seaway) is not None:
        shares, encounter = wave_response(ship, seaway, sea)
        total += _sum_of_waves(shares, encounter / (2 * jnp.pi), time - seaway.waves.epoch, step)
    if ship.recording is not None:
        total += ship.recording(time)
    return total


def _sum_of_waves(shares: Array, frequency_hz: Array, time: Array, step: float | None) -> Array:
    """Evenly spaced times are taken in runs, which differ only by each wave's phase at their start.
    That leaves about the square root of the sines and cosines to work out.
    """
    offsets, real, imaginary = time, shares.real, shares.imag
    if step is not None:
        run = min(2 * math.isqrt(time.size), time.size)
        offsets = jnp.asarray(step * np.arange(run), time.dtype)
        starts = cosine_and_sine(jnp.outer(time[::run], frequency_hz))
        cosine, sine = (stored(part)[None] for part in starts)
        real, imaginary = (stored(part)[:, None] for part in (real, imaginary))
        real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine
    cosine, sine = cosine_and_sine(jnp.outer(frequency_hz, offsets))
    # TF32, a GPU's default, would err by radians of phase in a metre of heave.
    total = jnp.dot(real, cosine, precision="highest")
    total -= jnp.dot(imaginary, sine, precision="highest")
    return total.reshape(len(shares), -1)[:, : time.size]


def into_turned_axes(vector: Vector, axis: int, angle: Array) -> Vector:
    """A vector's components in axes rotated, right-handed, by `angle` about `axis`."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    cosine, sine = stored(jnp.cos(angle)), stored(jnp.sin(angle))
    turned = list(vector)
    turned[first] = cosine * vector[first] + sine * vector[second]
    turned[second] = cosine * vector[second] - sine * vector[first]
    return turned[0], turned[1], turned[2]


def into_body_axes(vector: Vector, roll: Array, pitch: Array, yaw: Array) -> Vector:
    """Undo `Rz(yaw) Ry(pitch) Rx(roll)`."""
    for axis, angle in ((2, yaw), (1, pitch), (0, roll)):
        vector = into_turned_axes(vector, axis, angle)
    return vector
