"""Measures of a fully simulated complex image, averaged over speckle, clutter and waves.

The gradient of one coherent image mostly follows its speckle. Two things that leave the mean as it
is take some of that away: the ship is moved so that its image stays put, and each scatterer's
random phase is drawn as its phase in that image, which then does not turn as a parameter varies.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from sarjax.analysis.subject import Body, Subject, Values
from sarjax.formats.scenes.file import SceneFile
from sarjax.imaging.image import Image, power
from sarjax.physics.geometry import Sight, crossing_pulse, landing, sight
from sarjax.physics.radar import Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import clutter_level, sea_level
from sarjax.scenes.labels import label
from sarjax.scenes.scene import Clutter, Scene
from sarjax.scenes.simulation import Layers, combine, layers

STEP = 1.0
"""A finite difference's step, in typical changes. A smaller one would show only speckle."""

LONGEST_PULSE_S = 2e-6
"""The image is the same as with a longer pulse, which would be most of the raw block."""

SAMPLE_RATE_HZ, TIMES = 4.0, (17, 513)
"""How often the motion is sampled to find the image, and the fewest and most samples."""


@dataclasses.dataclass(frozen=True)
class Sampled:
    """A function of a complex image of `shape` pixels, with the ship alone in its middle."""

    function: Callable[[Image], Any]
    shape: tuple[int, int] = (256, 256)


class Average:
    """One sampled measure. Each draw has its own phases, clutter and, if the ship rides any, waves.

    The clutter keeps the level that it has in the scene as written.
    """

    step = STEP

    def __init__(self, subject: Subject, name: str, measure: Sampled, draws: int) -> None:
        self.subject, self.names, self.draws = subject, (name,), draws
        written, function = subject.written, measure.function
        scene = written.scene.replace(ships=None, clutter=steady_clutter(written))
        # A pytree, such as a network with its weights, is an argument and not a constant.
        is_pytree = isinstance(function, struct.PyTreeNode)
        traced = function if is_pytree else jax.tree_util.Partial(function)
        self.acquisition = _acquisition(written.acquisition, measure.shape)
        self.function, self._scene = traced, scene

    def measure(self, values: Values, draw: int) -> Float[np.ndarray, " measure"]:
        parts, _ = self.simulated(values, draw)
        return np.array([_measured(self.acquisition, self.function, parts)], float)

    def gradients(self, values: Values, draw: int) -> list[Values]:
        drawn = self._scene, self.subject.in_sea(draw), values, self._key(draw)
        return [jax.device_get(_gradient(self.acquisition, self.function, *drawn))]

    def simulated(self, values: Values, draw: int) -> tuple[Layers, Array]:
        body = self.subject.in_sea(draw)
        return _simulated(self.acquisition, self._scene, body, values, self._key(draw))

    def _key(self, draw: int) -> PRNGKeyArray:
        return jax.random.fold_in(self.subject.written.key, 2**22 + draw)


def steady_clutter(written: SceneFile) -> Clutter | None:
    """The scene's clutter by its sigma-nought. By a ratio, it would dim as a ship is smeared."""
    clutter = written.scene.clutter
    if clutter is None or clutter.scr_db is None:
        return clutter
    return clutter.replace(scr_db=None, sigma0_db=_sigma0_db(written.acquisition, written.scene))


@functools.partial(jax.jit, static_argnums=0)
def _sigma0_db(acquisition: Acquisition, scene: Scene) -> Array:
    assert scene.clutter is not None
    shown, whole = (label(acquisition, scene, cropped=cropped) for cropped in (True, False))
    labels = jax.tree.map(functools.partial(jnp.where, shown.valid.any()), shown, whole)
    level = clutter_level(acquisition, scene.clutter, labels)
    return 10 * jnp.log10(level / sea_level(acquisition, 0.0))


def _acquisition(given: Acquisition, shape: tuple[int, int]) -> Acquisition:
    radar = given.sensor.radar
    pulse_s = min(radar.pulse_s, LONGEST_PULSE_S)
    rate = radar.chirp_rate_hz_per_s * (radar.pulse_s / pulse_s)
    radar = dataclasses.replace(radar, pulse_s=pulse_s, chirp_rate_hz_per_s=rate)
    extent_m = shape[0] * radar.azimuth_step_m, shape[1] * radar.range_step_m
    return Acquisition(dataclasses.replace(given.sensor, radar=radar), extent_m, given.reach_m)


@functools.partial(jax.jit, static_argnums=0)
def _simulated(
    acquisition: Acquisition, scene: Scene, body: Body, values: Values, key: PRNGKeyArray
) -> tuple[Layers, Array]:
    """The ship with its image in the middle, and the mean intensity of the sea round it."""
    sensor, (phase_key, clutter_key) = acquisition.sensor, jax.random.split(key)
    ship, sea = body.varied(values)
    ship = imaged_at(sensor, moved(sensor, ship, jnp.zeros(2)), sea, jnp.zeros(2))
    fleet = jax.tree.map(lambda array: array[None], _with_phases(sensor, ship, sea, phase_key))
    parts = layers(acquisition, scene.replace(ships=fleet, sea=sea), clutter_key)
    floor = jnp.zeros(()) if parts.sea is None else power(parts.sea).mean()
    return parts, floor


@functools.partial(jax.jit, static_argnums=0)
def _measured(acquisition: Acquisition, function: Callable[[Image], Any], parts: Layers) -> Array:
    return function(combine(acquisition, parts).image)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.grad, argnums=4)
def _gradient(
    acquisition: Acquisition,
    function: Callable[[Image], Any],
    scene: Scene,
    body: Body,
    values: Values,
    key: PRNGKeyArray,
) -> Array:
    return _measured(acquisition, function, _simulated(acquisition, scene, body, values, key)[0])


def rcs_mean(values: Float[Array, "time scatterer"], rcs: Float[Array, " scatterer"]) -> Array:
    return jnp.sum(values.mean(0) * rcs) / rcs.sum()


def aperture(sensor: Sensor, ship: Ship, sea: Sea) -> Sight:
    radar, aperture_s = sensor.radar, sensor.radar.aperture_s(sensor.range_m)
    times = int(np.clip(SAMPLE_RATE_HZ * aperture_s, *TIMES))
    offsets = aperture_s * radar.prf_hz * np.linspace(-0.5, 0.5, times)
    return sight(sensor, ship, sea, jnp.zeros(()), _crossing(sensor, ship) + offsets, radar.prf_hz)


def _crossing(sensor: Sensor, ship: Ship) -> Array:
    return crossing_pulse(sensor, ship, jnp.zeros(()))


def image_place(sensor: Sensor, ship: Ship, sea: Sea) -> Float[Array, " 2"]:
    """About where the middle of a ship's image is, in azimuth and range from the scene's centre."""
    places = landing(sensor, aperture(sensor, ship, sea))
    return jnp.stack([rcs_mean(place, ship.scatterers.amplitude**2) for place in places])


def imaged_at(sensor: Sensor, ship: Ship, sea: Sea, place: Float[Array, " 2"]) -> Ship:
    """The ship moved so that its image is about there."""
    miss = place - image_place(sensor, ship, sea)
    return moved(sensor, ship, ship.position + miss / np.array([1, math.sin(sensor.incidence)]))


def moved(sensor: Sensor, ship: Ship, position: Float[Array, " 2"]) -> Ship:
    """The ship at another place, oscillating just as it did when the beam crosses it."""
    placed = ship.replace(position=position)
    delay_s = (_crossing(sensor, placed) - _crossing(sensor, ship)) / sensor.radar.prf_hz
    if (terms := ship.oscillations) is not None:
        phase = terms.phase - 2 * jnp.pi * delay_s / terms.period
        placed = placed.replace(oscillations=terms.replace(phase=phase))
    if (seaway := ship.seaway) is not None:
        waves = seaway.waves.replace(epoch=seaway.waves.epoch + delay_s)
        placed = placed.replace(seaway=seaway.replace(waves=waves))
    if (record := ship.recording) is not None:
        record = record.replace(start=record.start + delay_s, end=record.end + delay_s)
        placed = placed.replace(recording=record)
    return placed


def _with_phases(sensor: Sensor, ship: Ship, sea: Sea, key: PRNGKeyArray) -> Ship:
    """Uniformly random phases, counted at mid-aperture from that of the image's middle pixel."""
    radar, points = sensor.radar, ship.scatterers
    seen = sight(sensor, ship, sea, jnp.zeros(()), _crossing(sensor, ship)[None], radar.prf_hz)
    migration = seen.flown**2 / (jnp.hypot(seen.flown, sensor.range_m) + sensor.range_m)
    turns = (seen.turns + 2 / radar.wavelength_m * migration % 1)[0]
    phase = points.phase + 2 * jnp.pi * (jax.random.uniform(key, turns.shape) - turns)
    return ship.replace(scatterers=points.replace(phase=phase))
