"""Scenes written by hand in YAML or JSON. docs/files.md describes every key."""

import dataclasses
import math
import os
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Integer, PRNGKeyArray

from sarjax.errors import InputError
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.formats.scene_schema import (
    FORMAT_VERSION,
    Prescribed,
    Rotation,
    SceneEntry,
    SeaEntry,
    ShipEntry,
)
from sarjax.physics.geometry import lit_pulses
from sarjax.physics.hulls import CLASS_NAMES, draw_hull
from sarjax.physics.radar import Sensor
from sarjax.physics.sea import Sea, Waves, draw_waves
from sarjax.physics.seakeeping import MOTIONS, Particulars
from sarjax.physics.ship import Oscillations, Scatterers, Seaway, Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Clutter, Scene

LEEWAY_M = 20.0
"""Added to the reach, for the surge and sway that waves cause."""

_SILENT = ShipEntry.model_validate({"scatterers": [[0, 0, 0, 0]], "position_m": [0, 0]})


@dataclasses.dataclass(frozen=True, eq=False)
class SceneFile:
    """The arguments of `simulate`. The fleet keeps the file's order."""

    acquisition: Acquisition
    scene: Scene
    seed: int

    @property
    def key(self) -> PRNGKeyArray:
        """Draws the clutter."""
        return jax.random.key(self.seed)


def read_scene(path: str | os.PathLike[str], *, seed: int | None = None) -> SceneFile:
    """Reads a scene file. `seed`, which draws hulls, waves and clutter, replaces the file's."""
    if seed is not None and not 0 <= seed < 2**31:
        raise InputError(f"seed is {seed}. Give a whole number from 0 to {2**31 - 1}.")
    document = read_document(path)
    with naming(path):
        refuse_newer(document, FORMAT_VERSION)
        entry = SceneEntry.checked(document)
        seed = entry.seed if seed is None else seed
        acquisition = Acquisition(entry.radar, entry.extent_m)
        _refuse_racing(acquisition.sensor, entry.ships)
    scene = _scene(entry, seed)
    reach_m = _reach_m(acquisition.sensor, scene.ships)
    return SceneFile(dataclasses.replace(acquisition, reach_m=reach_m), scene, seed)


def _refuse_racing(sensor: Sensor, ships: list[ShipEntry]) -> None:
    """A beam never gets past a ship that keeps pace with it."""
    fastest = sensor.radar.velocity_mps / 2
    for index, ship in enumerate(ships):
        if ship.speed_mps > fastest:
            raise InputError(
                f"ships.{index}.speed_mps is {ship.speed_mps:g}. Give at most {fastest:g}, "
                "half the radar's velocity_mps."
            )


def _scene(entry: SceneEntry, seed: int) -> Scene:
    sea = entry.sea or SeaEntry(wind_mps=0.0)
    ships = entry.ships or [_SILENT]
    clutter = None if entry.clutter is None else Clutter(**entry.clutter.model_dump())
    wind, direction, pointing = _arrays(sea.wind_mps, math.radians(sea.direction_deg), 0.0)
    scene = Scene(_fleet(ships, seed), Sea(wind, direction), clutter, pointing)
    scene = jax.device_put(jax.tree.map(np.asarray, scene))
    # Over a long aperture, float32 would round a track by a good part of a wavelength.
    fleet = scene.ships.at(np.array([ship.position_m for ship in ships]))
    heading = np.radians([ship.heading_deg for ship in ships])
    return scene.replace(ships=fleet.on_course(heading, np.array([s.speed_mps for s in ships])))


def _arrays(*values: Any) -> list[Any]:
    """NumPy arrays, to stand in a pytree until the whole of it is put on the device."""
    return [np.asarray(value) for value in values]


def _fleet(entries: list[ShipEntry], seed: int) -> Ship:
    """The ships, padded to the same numbers of scatterers and terms, and stacked."""
    rides = any(entry.motion == "waves" for entry in entries)
    prescribed = any(isinstance(entry.motion, Prescribed) for entry in entries)
    ships = []
    for index, entry in enumerate(entries):
        kind = -1 if entry.hull is None else CLASS_NAMES.index(entry.hull)
        position, speed = _arrays(entry.position_m, entry.speed_mps)
        heading = np.radians(entry.heading_deg)
        gain, kinds = _arrays(float(entry.motion == "waves"), kind)
        if rides or entry.scatterers is None:
            # Beside ships that ride the waves, any other needs a seaway too, with no gain.
            points, hull, waves = jax.device_get(_draw(seed, index, max(kind, 0)))
        if entry.scatterers is not None:
            rows = np.array(entry.scatterers)
            points = Scatterers(*_arrays(rows[:, :3], rows[:, 3] ** 0.5, *np.zeros((4, len(rows)))))
        terms = _oscillations(entry) if prescribed else None
        seaway = Seaway(hull, waves, gain) if rides else None
        ships.append(Ship(points, position, heading, speed, terms, seaway, kinds))
    fleet = jax.tree.map(_stack, *ships)
    if fleet.oscillations is None:
        return fleet
    period = np.where(fleet.oscillations.period > 0, fleet.oscillations.period, 1.0)
    return fleet.replace(oscillations=fleet.oscillations.replace(period=period))


def _stack(*arrays: Any) -> np.ndarray:
    """Stacks arrays, padding each with zeros to the largest shape."""
    shapes = [np.shape(array) for array in arrays]
    largest = [max(sides) for sides in zip(*shapes, strict=True)]
    stacked = np.zeros((len(arrays), *largest), np.result_type(*arrays))
    for index, (array, shape) in enumerate(zip(arrays, shapes, strict=True)):
        stacked[index, ...][tuple(map(slice, shape))] = array
    return stacked


@jax.jit
def _draw(
    seed: Integer[ArrayLike, ""], index: Integer[ArrayLike, ""], kind: Integer[ArrayLike, ""]
) -> tuple[Scatterers, Particulars, Waves]:
    """A ship's hull and waves, which depend only on the seed and its place in the list."""
    # Numbered from beyond any key that the clutter splits from the same seed.
    hull_key, wave_key = jax.random.split(jax.random.fold_in(jax.random.key(seed), 2**20 + index))
    return *draw_hull(hull_key, kind), draw_waves(wave_key)


def _oscillations(entry: ShipEntry) -> Oscillations:
    lists = [getattr(entry.motion, name, []) for name in MOTIONS]
    table = np.zeros((3, len(MOTIONS), max(1, *map(len, lists))))
    for motion, terms in enumerate(lists):
        for place, term in enumerate(terms):
            turns = isinstance(term, Rotation)
            amplitude = math.radians(term.amplitude_deg) if turns else term.amplitude_m
            table[:, motion, place] = amplitude, term.period_s, math.radians(term.phase_deg)
    return Oscillations(*table)


def _reach_m(sensor: Sensor, ships: Ship) -> float:
    """How far along the flight a scatterer gets from where the beam crosses its ship's track."""
    radar = sensor.radar
    offset = np.linalg.norm(np.asarray(ships.scatterers.position), axis=-1).max(axis=-1)
    if ships.oscillations is not None:
        offset += np.abs(np.asarray(ships.oscillations.amplitude)[:, :3]).sum(axis=(1, 2))
    # The beam gains on a ship that runs with it at only `V - speed`.
    speed = np.asarray(ships.speed)
    travel = speed * lit_pulses(sensor) / radar.prf_hz / 2
    reach = (offset / math.cos(radar.squint()) + travel) / (1 - speed / radar.velocity_mps)
    # Rounded, so that scenes which differ a little share one compiled program.
    return LEEWAY_M * (math.ceil(reach.max() / LEEWAY_M) + 1)
