"""A ship's range history as its own image sees it, and the moments of where its energy lands.

Nothing here is cropped to a scene's extent, and every edge in time is smooth, so that the
integration time has a derivative.
"""

import dataclasses
import math

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from sarjax.physics.geometry import PATTERN_NULLS, Sight, crossing_pulse, landing, sight
from sarjax.physics.radar import Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship

MOMENTS = ("azimuth_width_m", "azimuth_shift_m", "doppler_centroid_hz", "doppler_bandwidth_hz")

FEWEST_TIMES = 257
EDGE_SAMPLES = 2
"""A window rises over so many samples on each side of its edge."""

SPARE = 1.06
"""The time that is sampled, over the time that is lit, which leaves room for the edges."""

OUT_OF_BAND = 1e-3
"""What is kept of an echo beyond the PRF, so that a ship with no other still has moments."""


@dataclasses.dataclass(frozen=True)
class Sampling:
    """Evenly spaced times about the middle of a ship's illumination."""

    sensor: Sensor
    aperture_s: float
    """The longest integration time that they hold."""
    reach_m: float
    rate_hz: float = 0.0

    @property
    def span_s(self) -> float:
        radar = self.sensor.radar
        lit = self.aperture_s * (SPARE if radar.integration_s else 2 * PATTERN_NULLS)
        return lit + (not radar.spotlight) * 2 * self.reach_m / radar.velocity_mps

    @property
    def count(self) -> int:
        return max(2 * math.ceil(self.rate_hz * self.span_s / 2) + 1, FEWEST_TIMES)

    @property
    def step_s(self) -> float:
        return self.span_s / (self.count - 1)

    @property
    def times(self) -> Float[np.ndarray, " time"]:
        return self.step_s * (np.arange(self.count) - self.count // 2)

    @property
    def metres_per_hz(self) -> float:
        """How far along the track focusing moves energy for each hertz of Doppler."""
        radar = self.sensor.radar
        return radar.velocity_mps / radar.azimuth_rate_hz_per_s(self.sensor.range_m)


class History(struct.PyTreeNode):
    """Each scatterer's range, less the migration of a still point at the ship's energy centroid."""

    delay: Float[Array, "time scatterer"]
    rate: Float[Array, "time scatterer"]
    amplitude: Float[Array, "time scatterer"]
    middle_s: Float[Array, " scatterer"]
    half_s: Float[Array, " scatterer"]
    """The middle of the time for which a uniform beam lights it, and half the length."""

    def window(self, time: Float[ArrayLike, " when"], step_s: float) -> Float[Array, "when _"]:
        return _window(time, step_s, self.middle_s, self.half_s)

    def energy(self, sampling: Sampling) -> Float[Array, "time scatterer"]:
        return self.amplitude**2 * self.window(sampling.times, sampling.step_s)

    def landing(self, sampling: Sampling) -> tuple[Array, Array]:
        """Azimuth and range from the centroid: `-R r' / V` and `r - t r'`."""
        doppler = -2 * self.rate / sampling.sensor.radar.wavelength_m
        return doppler * sampling.metres_per_hz, self.delay - sampling.times[:, None] * self.rate


def range_history(
    sampling: Sampling, ship: Ship, sea: Sea, integration_s: Float[Array, ""]
) -> tuple[Float[Array, " moment"], History]:
    """The `MOMENTS`, and the history from which the ship's expected image is formed.

    They are the standard deviation of where the energy lands; its centroid, less that of the hull
    at rest on its track; and the mean of the Doppler and `sqrt(12)` times its deviation, which
    for a still point is `Ka T`.
    """
    sensor, radar = sampling.sensor, sampling.sensor.radar
    crossing_s = crossing_pulse(sensor, ship, jnp.zeros(())) / radar.prf_hz
    seen = _unbounded_sight(sensor, ship, sea, crossing_s + sampling.times)
    middle_s, half_s = _lit(sampling, seen, integration_s)
    doppler = -2 * seen.range_rate / radar.wavelength_m - radar.doppler_centroid_hz
    amplitude = seen.amplitude * radar.aperture_s(sensor.range_m) / integration_s
    if not radar.spotlight:
        sample_hz = radar.azimuth_rate_hz_per_s(sensor.range_m) * sampling.step_s
        amplitude *= jnp.maximum(_edge((radar.prf_hz / 2 - abs(doppler)) / sample_hz), OUT_OF_BAND)
    weight = amplitude**2 * _window(sampling.times, sampling.step_s, middle_s, half_s)
    weight /= weight.sum()

    def moments(values: Array) -> tuple[Array, Array]:
        mean = jnp.sum(weight * values)
        # The floor gives a still point's width, which is zero, a gradient.
        return mean, jnp.sqrt(jnp.sum(weight * (values - mean) ** 2) + 1e-12)

    azimuth, slant = landing(sensor, seen)
    (centroid, width), (centre_hz, spread_hz) = moments(azimuth), moments(doppler)
    bow, port, _ = ship.scatterers.position.T
    along = (bow + ship.speed * crossing_s) * jnp.cos(ship.heading) - port * jnp.sin(ship.heading)
    shift = centroid - ship.position[0] - jnp.sum(weight * along[None])

    # A migration for each scatterer's own range, since a long aperture's depth of focus is short.
    closest, ahead = sensor.range_m + slant.mean(0, keepdims=True), centroid - seen.flown
    distance = jnp.sqrt(closest**2 + ahead**2)
    delay = seen.range - ahead**2 / (distance + closest) - jnp.sum(weight * slant)
    rate = seen.range_rate + radar.velocity_mps * ahead / distance
    found = jnp.stack([width, shift, centre_hz, math.sqrt(12) * spread_hz])
    return found, History(delay, rate, amplitude, middle_s, half_s)


def _unbounded_sight(sensor: Sensor, ship: Ship, sea: Sea, time: Array) -> Sight:
    """`sight` without a uniform beam's sharp edges, which is how a spotlight sees."""
    radar, points = sensor.radar, ship.scatterers
    if radar.integration_s is not None:
        staring = dataclasses.replace(radar, mode="spotlight", doppler_centroid_hz=0.0)
        sensor = dataclasses.replace(sensor, radar=staring)
        # A spotlight counts aspect from broadside, and a stripmap from its beam's centre.
        turned = 4 * np.pi / radar.wavelength_m * math.tan(radar.squint()) * points.fade_length
        ship = ship.replace(scatterers=points.replace(fade_phase=points.fade_phase - turned))
    return sight(sensor, ship, sea, jnp.zeros(()), time, 1.0)


def _lit(sampling: Sampling, seen: Sight, integration_s: Array) -> tuple[Array, Array]:
    sensor, radar = sampling.sensor, sampling.sensor.radar
    zero = jnp.zeros_like(seen.range[0])
    if radar.integration_s is None:
        return zero, zero + sampling.span_s
    if radar.spotlight:
        return zero, zero + integration_s / 2
    off_beam = seen.ahead - (sensor.range_m + seen.range) * math.sin(radar.squint())
    closing = (off_beam[0] - off_beam[-1]) / sampling.span_s
    return off_beam[sampling.count // 2] / closing, radar.velocity_mps * integration_s / 2 / closing


def _window(time: ArrayLike, step_s: float, middle_s: Array, half_s: Array) -> Array:
    return _edge((half_s[None] - jnp.abs(jnp.asarray(time)[:, None] - middle_s[None])) / step_s)


def _edge(inside: Array) -> Array:
    """From zero to one. Its slope is a triangle, whose samples sum to one wherever they fall."""
    z = jnp.clip(inside / EDGE_SAMPLES, -1, 1)
    return 0.5 + z * (1 - jnp.abs(z) / 2)
