"""Swell and wakes in the image, as a modulation of the sea's mean power.

The patterns have the right geometry and are frozen at the moment the beam crosses them. Their
depth is a setting. The water's own motion, which shifts and blurs real ones, is left out.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from sarjax._backend.batching import accumulate
from sarjax.physics.geometry import crossing_pulse
from sarjax.physics.phasor import cosine_and_sine
from sarjax.physics.sea import GRAVITY, SWELL_WAVES, Swell, swell_waves
from sarjax.physics.ship import Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Scene, Wakes

PER_SLOPE = 12.0
"""The change in the logarithm of power for a unit of the swell's slope."""

WAKE_LIFE_S = 120.0
HALF_WAKE_MPS = 3.0
"""The speed at which a wake has half of its depth."""

KELVIN = 1 / math.sqrt(8)
"""The tangent of the wedge's half-angle, 19.47 degrees."""

_PER_DB = math.log(10) / 10
Cell = tuple[ArrayLike, ArrayLike]


def modulation(
    key: PRNGKeyArray, acquisition: Acquisition, scene: Scene
) -> Float[Array, "rows columns"] | None:
    """The sea's mean power over what it would be without swell and wakes, or None with neither."""
    swell, wakes = scene.sea.swell, scene.wakes
    if swell is None and wakes is None:
        return None
    sensor, grid = acquisition.sensor, acquisition.grid
    ground = np.sqrt(grid.range_m**2 - sensor.altitude_m**2) - sensor.ground_range_m
    x, y = jnp.asarray(grid.azimuth_m), jnp.asarray(ground)
    cell = sensor.cell_m[0], sensor.cell_m[1] / math.sin(sensor.incidence)
    level = jnp.zeros(grid.shape) if swell is None else _swell(key, swell, x, y, cell)
    if wakes is not None:

        def wake(ship: Ship) -> Array:
            lit_s = crossing_pulse(sensor, ship, scene.pointing_hz) / sensor.radar.prf_hz
            return wake_level(wakes, ship, lit_s, x, y, cell)

        level = accumulate(_add, level, wake, scene.ships)
    return jnp.exp(level)


def _add(total: Array, levels: Array) -> Array:
    return total + levels.reshape(-1, *total.shape).sum(axis=0)


def _resolved(kx: Array, ky: Array, cell: Cell) -> Array:
    """How much of a wave is left by a resolution cell: 4 % of one that is two cells long."""
    return jnp.exp(-((kx * cell[0]) ** 2 + (ky * cell[1]) ** 2) / 3)


def _swell(key: PRNGKeyArray, swell: Swell, x: Array, y: Array, cell: Cell) -> Array:
    """`M s - var(M s) / 2` for the slope `s`, which leaves the mean power as it was."""
    frequency, direction, amplitude = swell_waves(swell)
    k = frequency**2 / GRAVITY
    kx, ky = k * jnp.cos(direction), k * jnp.sin(direction)
    depth = PER_SLOPE * k * amplitude * _resolved(kx, ky, cell)
    start = jax.random.uniform(key, (1, SWELL_WAVES))
    # A plane wave is the product of a column and a row, so their sum is a matrix product.
    down = jnp.hstack(cosine_and_sine(jnp.outer(x, kx / (2 * jnp.pi)) + start))
    cosine, sine = cosine_and_sine(jnp.outer(ky / (2 * jnp.pi), y))
    across = jnp.vstack([cosine * depth[:, None], -sine * depth[:, None]])
    return jnp.matmul(down, across, precision="highest") - jnp.sum(depth**2) / 4


def wake_level(wakes: Wakes, ship: Ship, time: Array, x: Array, y: Array, cell: Cell) -> Array:
    """The logarithm of power behind where the ship truly is, which is not where it is imaged."""
    cosine, sine = jnp.cos(ship.heading), jnp.sin(ship.heading)
    dx, dy = (x - ship.position[0])[:, None], (y - ship.position[1])[None]
    ahead, port = dx * cosine + dy * sine - ship.speed * time, dy * cosine - dx * sine
    along, across = (ship.scatterers.position[:, axis] for axis in (0, 1))
    stern, bow, beam = along.min(), along.max(), jnp.maximum(jnp.ptp(across), 4.0)
    speed, blur = jnp.maximum(ship.speed, 0.1), jnp.hypot(cell[0] * sine, cell[1] * cosine) / 2

    astern = jnp.maximum(stern - ahead, 0)
    half_width = jnp.hypot(0.7 * beam * (1 + astern / (4 * beam)) ** 0.2, blur)
    strip = jnp.exp(-((port / half_width) ** 2) - astern / (speed * WAKE_LIFE_S))
    strip *= astern / (astern + beam)

    behind = jnp.maximum(bow - ahead, 0)
    waves = _kelvin(behind + 1e-3, port, GRAVITY / speed**2, (cosine, sine), cell)
    off_arm = (jnp.abs(port) - KELVIN * behind) / jnp.hypot(beam / 4 + 0.015 * behind, blur)
    arms = jnp.exp(-(off_arm**2))
    waves = arms + waves / (1 + jnp.exp(jnp.minimum(2 * off_arm, 30)))
    # Waves spread as the root of the distance.
    waves *= behind / (behind + beam) / jnp.sqrt(1 + behind / (20 * beam))
    waves *= jnp.exp(-behind / (2 * speed * WAKE_LIFE_S))

    strength = (ship.present & ship.moving) * speed**2 / (speed**2 + HALF_WAKE_MPS**2)
    return _PER_DB * strength * (wakes.kelvin_db * waves - wakes.turbulent_db * strip)


def _kelvin(
    behind: Array, port: Array, k0: Array, heading: tuple[Array, Array], cell: Cell
) -> Array:
    """The transverse and the divergent waves, by stationary phase.

    The wave whose normal is at `atan(t)` from the track keeps pace with the ship if its number is
    `k0 (1 + t^2)`, with `k0 = g / U^2`. At `d` behind and `y` aside its phase is
    `k0 sqrt(1 + t^2) (d - y t)`, which is stationary at `t = (1 -+ sqrt(1 - 8 r^2)) / (4 r)`, with
    `r = y / d`. Outside the wedge, both carry on as the one wave at its edge.
    """
    aside, (cosine, sine) = jnp.abs(port), heading
    ratio = jnp.clip(aside / behind, 1e-3, KELVIN)
    root = 1 + jnp.sqrt(jnp.maximum(1 - 8 * ratio**2, 1e-6))
    total = jnp.zeros_like(behind)
    for t, lead in (2 * ratio / root, 1 / 8), (root / (4 * ratio), -1 / 8):
        k_along = k0 * jnp.sqrt(1 + t**2)
        k_port = k_along * t * jnp.sign(port)
        kx, ky = k_along * cosine - k_port * sine, k_along * sine + k_port * cosine
        wave, _ = cosine_and_sine(k_along * (behind - aside * t) / (2 * jnp.pi) + lead)
        total += wave * _resolved(kx, ky, cell) / (2 + t**4 / 16)
    return total
