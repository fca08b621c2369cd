"""Range, phase, Doppler and amplitude of each scatterer at each pulse.

One float32 step in slant range is many wavelengths. So the range to a ship's straight track is
computed in float64, once per pulse, and its scatterers are float32 offsets from that track.
"""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from sarjax._backend.batching import stored
from sarjax.physics.motion import into_body_axes, into_turned_axes, oscillation
from sarjax.physics.phasor import cosine_and_sine
from sarjax.physics.radar import FASTEST_SHIP_MPS, Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Scatterers, Ship

PATTERN_NULLS = 2
"""The antenna pattern is kept to its second null, which includes the first azimuth ambiguities."""

EDGE_M = 1e-3
"""A pulse exactly on the edge of a uniform beam is lit, whichever way its position rounds."""


class Sight(struct.PyTreeNode):
    """The range history and amplitude of one ship's scatterers, by pulse and scatterer."""

    flown: Array
    """The radar's along-track position, `V t`."""
    range: Float[Array, "*samples"]
    """Slant range, less that of the scene's centre at closest approach."""
    turns: Float[Array, "*samples"]
    """The echo's phase `-2 R / lambda` plus the scatterer's own, modulo whole turns."""
    ahead: Float[Array, "*samples"]
    """How far along the track the scatterer is ahead of the radar."""
    range_rate: Float[Array, "*samples"]
    amplitude: Float[Array, "*samples"]
    """The root of the cross-section at this aspect, times the two-way illumination."""


def illumination(radar: Radar, off_beam: Array) -> Array:
    """Two-way amplitude at `off_beam` apertures from the beam's centre."""
    if radar.integration_s is not None:
        return (jnp.abs(off_beam) <= _edge(radar)).astype(off_beam.dtype)
    centred = jnp.abs(off_beam) < 1e-3
    safe = jnp.where(centred, 1.0, off_beam)
    one_way = jnp.where(centred, 1.0, cosine_and_sine(safe / 2)[1] / (jnp.pi * safe))
    return jnp.where(jnp.abs(off_beam) < PATTERN_NULLS, one_way**2, 0.0)


def _rounded_beam(radar: Radar, off_beam: Array, prf_hz: float, edge_pulses: float) -> Array:
    """A uniform beam, low-pass filtered in slow time by `105 (1 - x^2)^2 (1 - 3 x^2) / 64`.

    A point's azimuth profile is the transform of its illumination. This kernel has no second
    moment, so it leaves the near sidelobes as they are, and takes out the far ones.
    A stripmap's edges lie between two pulses, and a steered beam's wherever they fall.
    """
    assert radar.integration_s is not None
    inside = (_edge(radar) - jnp.abs(off_beam)) * (radar.integration_s * prf_hz)
    x = jnp.clip((inside if radar.steered else jnp.floor(inside) + 0.5) / edge_pulses, -1, 1)
    return 0.5 + x * (105 - x**2 * (175 - x**2 * (147 - 45 * x**2))) / 64


def _edge(radar: Radar) -> float:
    assert radar.integration_s is not None
    return 0.5 + EDGE_M / (radar.velocity_mps * radar.integration_s)


def lit_pulses(sensor: Sensor) -> float:
    """For how long a stationary point is illuminated, in intervals of `1 / prf_hz`."""
    radar = sensor.radar
    apertures = 1 if radar.integration_s is not None else 2 * PATTERN_NULLS
    return apertures * radar.aperture_s(sensor.range_m) * radar.prf_hz


def passing_pulses(sensor: Sensor, reach_m: float) -> float:
    """How much longer than a point a ship is lit, whose scatterers reach so far from its track."""
    radar = sensor.radar
    if radar.steered:  # A slow footprint stays much longer on a ship that runs with it.
        reach_m += FASTEST_SHIP_MPS * lit_pulses(sensor) / radar.prf_hz / 2
    return sensor.doppler_gain * 2 * reach_m / radar.azimuth_step_m


def crossing_pulse(sensor: Sensor, ship: Ship, pointing_hz: Float[Array, ""]) -> Float[Array, ""]:
    """The ship's beam-centre crossing time, in intervals of `1 / prf_hz` from t = 0."""
    radar = sensor.radar
    if radar.spotlight:
        return jnp.zeros_like(ship.speed)
    closest = jnp.hypot(sensor.ground_range_m + ship.position[1], sensor.altitude_m)
    closing = radar.velocity_mps - ship.speed * jnp.cos(ship.heading)

    def still_ahead(time: Array | float) -> Array:
        sine = beam_sine(radar, pointing_hz, time)
        return ship.position[0] - closing * time - closest * sine / jnp.sqrt(1 - sine**2)

    if not radar.steered:
        return still_ahead(0.0) / closing * radar.prf_hz
    sweep = closest * radar.steering_hz_per_s * radar.wavelength_m / (2 * radar.velocity_mps)
    time = still_ahead(0.0) / (closing + sweep)
    return (time + still_ahead(time) / (closing + sweep)) * radar.prf_hz


@functools.partial(jax.jit, static_argnames=("sensor", "prf_hz"))
def sight(
    sensor: Sensor,
    ship: Ship,
    sea: Sea,
    pointing_hz: Float[Array, ""],
    pulse: Float[Array, " pulse"],
    prf_hz: float,
) -> Sight:
    """One ship's range history at the times `pulse / prf_hz`, as `[pulse, scatterer]`.

    Args:
        sensor: The radar and its geometry.
        ship: One ship, with no batch axis.
        sea: The sea state that drives its motion.
        pointing_hz: True Doppler centroid minus the nominal one.
        pulse: Pulse numbers, counted from t = 0. They may be fractional.
        prf_hz: The rate at which they are counted.
    """
    points = jax.tree.map(lambda values: stored(values)[None], ship.scatterers)
    terms = poses(sensor, ship, sea, pulse, prf_hz)
    return sight_from(sensor, points, terms[..., None], pointing_hz, prf_hz)


def poses(
    sensor: Sensor,
    ship: Ship,
    sea: Sea,
    pulse: Float[Array, " pulse"],
    prf_hz: float,
    consecutive: bool = False,
) -> Float[Array, "term pulse"]:
    """What a ship's scatterers share of `sight`. The waves are cheaper for `consecutive` pulses."""
    chex.assert_rank([ship.speed, pulse], [0, 1])
    pose, change = jax.jvp(
        lambda pulse: _pose(sensor, ship, sea, pulse, prf_hz, consecutive),
        (pulse,),
        (jnp.full_like(pulse, prf_hz),),
    )
    rates = change.range, change.shift, *change.look
    return stored(jnp.stack([pulse, *pose[:4], *pose.look, *pose.flight, *rates]))


def sight_from(
    sensor: Sensor,
    points: Scatterers,
    terms: Float[Array, "term _ _"],
    pointing_hz: Float[Array, ""],
    prf_hz: float,
    edge_pulses: float = 0.0,
) -> Sight:
    """`sight` from its `poses`, with pulses along one of two axes and `points` along the other.

    A scatterer at `d` from a track that is at `u` from the radar is further than the track by
    `n / (|u + d| + |u|)`, with `n = d.d + 2 u.d`. That form has no cancellation in float32.
    `edge_pulses` is the half-width of the smoothing of a uniform beam's edges, or 0 for none.
    """
    radar, (pulse, *shared, range_rate, shift_rate, x_rate, y_rate, z_rate) = sensor.radar, terms
    pose = _Pose(shared[0], shared[1], shared[2], shared[3], tuple(shared[4:7]), tuple(shared[7:]))
    body = tuple(points.position[..., axis] for axis in range(3))
    n = 2 * _dot(pose.look, body) + (pose.shift + _dot(body, body))
    track = sensor.range_m + pose.range
    distance = jnp.sqrt(track**2 + n)
    offset = n / (distance + track)
    rate = (track * range_rate + _dot((x_rate, y_rate, z_rate), body) + shift_rate / 2) / distance
    turns = -2 / radar.wavelength_m * offset
    ahead = pose.ahead + _dot(pose.flight, body)

    if radar.spotlight:
        aspect, lit = ahead / sensor.range_m, jnp.ones(())
    else:
        aspect = ahead / distance - beam_sine(radar, pointing_hz, 0.0)
        sine = beam_sine(radar, pointing_hz, pulse / prf_hz)
        off = _apertures_off_beam(sensor, ahead, distance, sine)
        if edge_pulses:
            lit = _rounded_beam(radar, off, prf_hz, edge_pulses)
        else:
            lit = illumination(radar, off)
    beat = 2 / radar.wavelength_m * points.fade_length * aspect
    swing, _ = cosine_and_sine(beat + points.fade_phase / (2 * jnp.pi))
    mean = points.amplitude / jnp.sqrt(1 + points.fade_depth**2 / 2)
    return Sight(
        flown=radar.velocity_mps / prf_hz * pulse,
        range=pose.range + offset,
        turns=pose.turns + (turns - jnp.round(turns)) + points.phase / (2 * jnp.pi),
        ahead=ahead,
        range_rate=rate,
        amplitude=lit * mean * (1 + points.fade_depth * swing),
    )


def doppler_offset_hz(sensor: Sensor, seen: Sight) -> Float[Array, "*samples"]:
    """`-2 R' / lambda`, from the nominal Doppler centroid.

    Under a steered beam, that is the centroid of the place where the energy is imaged.
    """
    radar = sensor.radar
    offset = -2 * seen.range_rate / radar.wavelength_m - radar.doppler_centroid_hz
    if not radar.steered:
        return offset
    return sensor.doppler_gain * (
        offset - radar.steering_hz_per_s / radar.velocity_mps * seen.flown
    )


def landing(sensor: Sensor, seen: Sight, folded_hz: Array | float = 0.0) -> tuple[Array, Array]:
    """Where focusing images each pulse's energy, in metres from the scene's centre.

    That is azimuth `V t - R R' / V` and slant range `R sqrt(1 - (R' / V)^2)`, with `R'` as it
    seems once sampling has taken `folded_hz` off the Doppler.
    """
    rate = seen.range_rate + folded_hz * sensor.radar.wavelength_m / 2
    return _closest_approach(sensor, seen, -rate / sensor.radar.velocity_mps)


def footprint(sensor: Sensor, seen: Sight) -> tuple[Array, Array]:
    """Where each scatterer would be imaged if it stopped where it is."""
    return _closest_approach(sensor, seen, seen.ahead / (sensor.range_m + seen.range))


def _closest_approach(sensor: Sensor, seen: Sight, sine: Array) -> tuple[Array, Array]:
    distance = sensor.range_m + seen.range
    nearer = distance * sine**2 / (1 + jnp.sqrt(1 - sine**2))
    return seen.flown + distance * sine, seen.range - nearer


def beam_sine(radar: Radar, pointing_hz: Array, time: Array | float) -> Array:
    """The sine of the beam's squint, ahead of broadside."""
    doppler = radar.doppler_centroid_hz + pointing_hz
    if radar.steered:
        doppler = doppler + radar.steering_hz_per_s * time
    return doppler * radar.wavelength_m / (2 * radar.velocity_mps)


def _apertures_off_beam(sensor: Sensor, ahead: Array, distance: Array, sine: Array) -> Array:
    radar = sensor.radar
    if radar.integration_s is None:
        return (ahead / distance - sine) * radar.antenna_m / radar.wavelength_m
    width_m = radar.velocity_mps * radar.integration_s / sensor.doppler_gain
    return (ahead - distance * sine) / width_m


class _Pose(NamedTuple):
    """The terms of the geometry that a ship's scatterers share, at each pulse."""

    range: Array
    turns: Array
    ahead: Array
    shift: Array
    """The part of `n` that comes from surge, sway and heave."""
    look: tuple[Array, ...]
    flight: tuple[Array, ...]
    """From the radar to the ship, and the direction of flight, in body axes. Turning these two
    into the ship's axes spares turning every scatterer out of them."""


def _pose(
    sensor: Sensor, ship: Ship, sea: Sea, pulse: Array, prf_hz: float, consecutive: bool
) -> _Pose:
    ahead, ground, track, turns = _track(sensor, ship, pulse, prf_hz)
    step = 1 / prf_hz if consecutive else None
    surge, sway, heave, *angles = oscillation(ship, sea, pulse / prf_hz, step)
    zero, shift = jnp.zeros_like(ahead), (surge, sway, heave)
    look = into_turned_axes((ahead, ground, zero - sensor.altitude_m), 2, ship.heading)
    flight = into_turned_axes((zero + 1, zero, zero), 2, ship.heading)
    return _Pose(
        range=track,
        turns=turns,
        ahead=ahead + _dot(flight, shift),
        shift=_dot(shift, shift) + 2 * _dot(look, shift),
        look=into_body_axes((look[0] + surge, look[1] + sway, look[2] + heave), *angles),
        flight=into_body_axes(flight, *angles),
    )


def _dot(a: tuple[Array, ...], b: tuple[Array, ...]) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _track(sensor: Sensor, ship: Ship, pulse: Array, prf_hz: float) -> tuple[Array, ...]:
    """The straight track's lead, ground range, relative slant range and phase at each pulse.

    Values come from float64. Derivatives need no such care, and come from the same formulas in
    the working precision.
    """

    def ranged(course: Array, pulse: Array) -> tuple[Array, ...]:
        (x, y, heading, speed), time = course, pulse / prf_hz
        ahead = x + (speed * jnp.cos(heading) - sensor.radar.velocity_mps) * time
        ground = sensor.ground_range_m + y + speed * jnp.sin(heading) * time
        distance = jnp.sqrt(ahead**2 + ground**2 + sensor.altitude_m**2)
        turns = -2 * distance / sensor.radar.wavelength_m
        return ahead, ground, distance - sensor.range_m, turns - jnp.round(turns)

    course = jnp.concatenate([ship.position, jnp.stack([ship.heading, ship.speed])])
    parts = ship.position_remainder, ship.course_remainder
    remainder = jnp.concatenate([jnp.zeros(2) if part is None else part for part in parts])
    frozen = jax.lax.stop_gradient((course, remainder, pulse))
    with jax.enable_x64(True):
        rounded, rest, wide_pulse = (value.astype(jnp.float64) for value in frozen)
        exact = [value.astype(pulse.dtype) for value in ranged(rounded + rest, wide_pulse)]
    return tuple(
        value + (rough - jax.lax.stop_gradient(rough))
        for value, rough in zip(exact, ranged(course, pulse), strict=True)
    )
