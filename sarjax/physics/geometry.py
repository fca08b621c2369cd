"""What the radar sees of each scatterer at each pulse: range, phase, Doppler and brightness.

One float32 step in a slant range is many wavelengths. So a ship's straight track is ranged in
float64, once per pulse, and its scatterers in float32 as small offsets from that track.
"""

import math

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from sarjax.physics.motion import Vector, into_body_axes, into_turned_axes, oscillation
from sarjax.physics.phasor import cosine_and_sine
from sarjax.physics.radar import Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship

PATTERN_NULLS = 2
"""An antenna lights a scatterer out to its second null, which takes in the first ambiguities."""

EDGE_M = 1e-3
"""A pulse exactly on the edge of a uniform beam is lit, whichever way its position rounds."""


@struct.dataclass
class Sight:
    """A ship as the radar sees it."""

    range: Float[Array, "pulse scatterer"]
    """Slant range, less that of the scene's centre at closest approach."""
    turns: Float[Array, "pulse scatterer"]
    """The echo's phase `-2 R / lambda` plus the scatterer's own, modulo whole turns."""
    ahead: Float[Array, "pulse scatterer"]
    """How far along the track the scatterer is ahead of the radar."""
    range_rate: Float[Array, "pulse scatterer"]
    amplitude: Float[Array, "pulse scatterer"]
    """The root of the cross-section at this aspect, times the two-way illumination."""


def illumination(radar: Radar, off_beam: Array) -> Array:
    """Two-way amplitude at `off_beam` apertures from the beam's centre."""
    if radar.integration_s is not None:
        edge = 0.5 + EDGE_M / (radar.velocity_mps * radar.integration_s)
        return (jnp.abs(off_beam) <= edge).astype(off_beam.dtype)
    centred = jnp.abs(off_beam) < 1e-3
    safe = jnp.where(centred, 1.0, off_beam)
    one_way = jnp.where(centred, 1.0, cosine_and_sine(safe / 2)[1] / (jnp.pi * safe))
    return jnp.where(jnp.abs(off_beam) < PATTERN_NULLS, one_way**2, 0.0)


def lit_pulses(sensor: Sensor) -> float:
    """For how many pulses a stationary point is lit at all."""
    radar = sensor.radar
    apertures = 1 if radar.integration_s is not None else 2 * PATTERN_NULLS
    return apertures * radar.aperture_s(sensor.range_m) * radar.prf_hz


def crossing_pulse(sensor: Sensor, ship: Ship, pointing_hz: Float[Array, ""]) -> Float[Array, ""]:
    """The pulse, counted from t = 0, at which the beam's centre crosses the ship."""
    ground = sensor.ground_range_m + ship.position[1]
    lead = jnp.hypot(ground, sensor.altitude_m) * _squint_slope(sensor.radar, pointing_hz)
    closing = sensor.radar.velocity_mps - ship.speed * jnp.cos(ship.heading)
    return (ship.position[0] - lead) / closing * sensor.radar.prf_hz


def sight(
    sensor: Sensor,
    ship: Ship,
    sea: Sea,
    pointing_hz: Float[Array, ""],
    pulse: Float[Array, " pulse"],
) -> Sight:
    """The ship at the times `pulse / PRF`, from a beam `pointing_hz` off its nominal centroid."""
    radar, points = sensor.radar, ship.scatterers
    (slant, turns, ahead), (per_pulse, _, _) = jax.jvp(
        lambda pulse: _ranges(sensor, ship, sea, pulse), (pulse,), (jnp.ones_like(pulse),)
    )
    slope = _squint_slope(radar, pointing_hz)
    distance = sensor.range_m + slant
    off_beam_m = ahead - distance * slope / jnp.sqrt(1 + slope**2)
    if radar.integration_s is not None:
        aperture_m: Array | float = radar.velocity_mps * radar.integration_s
    else:
        aperture_m = radar.velocity_mps * radar.aperture_s(1.0) * distance / jnp.sqrt(1 + slope**2)

    aspect = off_beam_m / sensor.range_m
    beat = 2 * points.fade_length[None] * aspect / radar.wavelength_m
    swing, _ = cosine_and_sine(beat + points.fade_phase[None] / (2 * jnp.pi))
    mean = points.amplitude / jnp.sqrt(1 + points.fade_depth**2 / 2)
    faded = mean[None] * (1 + points.fade_depth[None] * swing)
    return Sight(
        range=slant,
        turns=turns + points.phase[None] / (2 * jnp.pi),
        ahead=ahead,
        range_rate=per_pulse * radar.prf_hz,
        amplitude=faded * illumination(radar, off_beam_m / aperture_m),
    )


def doppler_offset_hz(radar: Radar, seen: Sight) -> Float[Array, "pulse scatterer"]:
    """`-2 R' / lambda`, from the nominal Doppler centroid."""
    return -2 * seen.range_rate / radar.wavelength_m - radar.doppler_centroid_hz


def _squint_slope(radar: Radar, pointing_hz: Array) -> Array:
    """`tan(squint)` of a beam that points `pointing_hz` from the nominal centroid."""
    per_hz = radar.wavelength_m / (2 * radar.velocity_mps)
    sine = math.sin(radar.squint()) + per_hz * pointing_hz
    return sine / jnp.sqrt(1 - sine**2)


def _ranges(sensor: Sensor, ship: Ship, sea: Sea, pulse: Array) -> tuple[Array, Array, Array]:
    """Range, phase and lead of every scatterer, by `|u + d| - |u| = n / (|u + d| + |u|)` with
    `n = d.d + 2 u.d`, for the track at `u` from the radar and a scatterer at `d` from the track.
    """
    ahead, ground, track, track_turns = _track(sensor, ship, pulse)
    surge, sway, heave, roll, pitch, yaw = oscillation(ship, sea, pulse / sensor.radar.prf_hz)
    zero = jnp.zeros_like(ahead)

    look = into_turned_axes((ahead, ground, zero - sensor.altitude_m), 2, ship.heading)
    flight = into_turned_axes((zero + 1, zero, zero), 2, ship.heading)
    shift = (surge, sway, heave)
    shifted_look = (look[0] + surge, look[1] + sway, look[2] + heave)

    # Turning the line of sight into body axes spares turning every scatterer out of them.
    def along_body(vector: Vector) -> Array:
        turned = into_body_axes(vector, roll, pitch, yaw)
        return sum(
            (jnp.outer(turned[axis], ship.scatterers.position[:, axis]) for axis in (1, 2)),
            jnp.outer(turned[0], ship.scatterers.position[:, 0]),
        )

    common = _dot(shift, shift) + 2 * _dot(look, shift)
    own = jnp.sum(ship.scatterers.position**2, axis=-1)
    n = 2 * along_body(shifted_look) + (common[:, None] + own[None])
    distance = (sensor.range_m + track)[:, None]
    offset = n / (jnp.sqrt(distance**2 + n) + distance)

    turns = -2 / sensor.radar.wavelength_m * offset
    lead = (ahead + _dot(flight, shift))[:, None] + along_body(flight)
    return track[:, None] + offset, track_turns[:, None] + (turns - jnp.round(turns)), lead


def _dot(a: Vector, b: Vector) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _track(sensor: Sensor, ship: Ship, pulse: Array) -> tuple[Array, Array, Array, Array]:
    """The straight track's lead, ground range, relative slant range and phase at each pulse.

    Values come from float64. Derivatives need no such care, and come from the same formulas in
    the working precision.
    """
    radar = sensor.radar

    def ranged(*inputs: Array) -> tuple[Array, Array, Array, Array]:
        position, remainder, heading, speed, pulse = inputs
        x, y = position + remainder
        time = pulse / radar.prf_hz
        ahead = x + (speed * jnp.cos(heading) - radar.velocity_mps) * time
        ground = sensor.ground_range_m + y + speed * jnp.sin(heading) * time
        distance = jnp.sqrt(ahead**2 + ground**2 + sensor.altitude_m**2)
        turns = -2 * distance / radar.wavelength_m
        return ahead, ground, distance - sensor.range_m, turns - jnp.round(turns)

    remainder = jnp.zeros(2) if ship.position_remainder is None else ship.position_remainder
    inputs = (ship.position, remainder, ship.heading, ship.speed, pulse)
    frozen = jax.lax.stop_gradient(inputs)
    with jax.enable_x64(True):
        exact = ranged(*(value.astype(jnp.float64) for value in frozen))
        exact = jax.tree.map(lambda value: value.astype(pulse.dtype), exact)
    return jax.tree.map(
        lambda value, rough: value + (rough - jax.lax.stop_gradient(rough)), exact, ranged(*inputs)
    )
