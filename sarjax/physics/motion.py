"""A ship's six-degree-of-freedom (6-DOF) motion over time."""

import chex
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from sarjax.physics.phasor import cosine_and_sine, phasor
from sarjax.physics.sea import SWELL_WAVES, Sea, swell_waves, wave_amplitudes
from sarjax.physics.seakeeping import encounter_ratio, response
from sarjax.physics.ship import Seaway, Ship

Vector = tuple[Array, Array, Array]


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


def oscillation(ship: Ship, sea: Sea, time: Float[Array, " time"]) -> Float[Array, "6 time"]:
    """Surge, sway and heave in metres, and roll, pitch and yaw in radians, at times in seconds."""
    chex.assert_rank([ship.speed, time], [0, 1])
    total = jnp.zeros((6, time.size), time.dtype)
    if (terms := ship.oscillations) is not None:
        start = terms.phase[..., None] / (2 * jnp.pi)
        cosine, _ = cosine_and_sine(start + time[None, None] / terms.period[..., None])
        total += jnp.sum(terms.amplitude[..., None] * cosine, axis=1)
    if (seaway := ship.seaway) is not None:
        shares, encounter = wave_response(ship, seaway, sea)
        turns = jnp.outer(encounter / (2 * jnp.pi), time - seaway.waves.epoch)
        cosine, sine = cosine_and_sine(turns)
        # TF32, a GPU's default, would err by radians of phase in a metre of heave.
        total += jnp.matmul(shares.real, cosine, precision="highest")
        total -= jnp.matmul(shares.imag, sine, precision="highest")
    if ship.recording is not None:
        total += ship.recording(time)
    return total


def into_turned_axes(vector: Vector, axis: int, angle: Array) -> Vector:
    """A vector's components in axes rotated, right-handed, by `angle` about `axis`."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    cosine, sine = jnp.cos(angle), jnp.sin(angle)
    turned = list(vector)
    turned[first] = cosine * vector[first] + sine * vector[second]
    turned[second] = cosine * vector[second] - sine * vector[first]
    return turned[0], turned[1], turned[2]


def into_body_axes(vector: Vector, roll: Array, pitch: Array, yaw: Array) -> Vector:
    """Undo `Rz(yaw) Ry(pitch) Rx(roll)`."""
    for axis, angle in ((2, yaw), (1, pitch), (0, roll)):
        vector = into_turned_axes(vector, axis, angle)
    return vector
