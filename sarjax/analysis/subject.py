"""The ship under study, as a differentiable function of its scene file's parameters."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.formats.scene_file import SceneFile
from sarjax.formats.scenes.schema import GainsEntry, Prescribed
from sarjax.formats.scenes.ships import PARTICULARS, with_response_gain
from sarjax.formats.scenes.truth import MOTION_UNITS, UNITS_PER_SI
from sarjax.physics.hulls import resized
from sarjax.physics.sea import Sea, Swell, Waves, draw_waves
from sarjax.physics.seakeeping import MOTIONS, Particulars
from sarjax.physics.ship import Oscillations, Ship
from sarjax.physics.vessels import HULL_NAMES, usual_particulars

Values = dict[str, Any]
"""Arrays of parameters by group. They have the same shapes for every ship of a scene, so that one
compiled program serves them all."""

INTEGRATION = "radar.integration_s"

TYPICAL_PART, TYPICAL_ANGLE_DEG = 0.1, 10.0
TYPICAL_AT_ZERO = {"m": 0.1, "deg": 1.0, "m/s": 1.0, "1": 0.1}


@dataclass(frozen=True)
class Parameter:
    """A number that a study can vary, and its place among the `Values`."""

    name: str
    unit: str
    value: float
    group: str
    index: tuple[int, ...] = ()

    @property
    def is_angle(self) -> bool:
        return self.name.endswith(("heading_deg", "direction_deg", "phase_deg"))

    @property
    def typical(self) -> float:
        """The step by which parameters are compared: 10 % of the value, or 10 degrees."""
        if self.is_angle:
            return TYPICAL_ANGLE_DEG
        return TYPICAL_PART * abs(self.value) or TYPICAL_AT_ZERO[self.unit]


class Body(struct.PyTreeNode):
    """A ship as the scene file gives it, with the parameter values that it was built from."""

    ship: Ship
    built: Values

    def varied(self, values: Values) -> tuple[Ship, Sea]:
        """The ship and the sea that a file with these values would give."""
        length, beam = values["particulars"][:2] / self.built["particulars"][:2]
        ship = self.ship.replace(
            scatterers=resized(self.ship.scatterers, length, beam),
            speed=values["speed"],
            heading=jnp.radians(values["heading"]),
        )
        if ship.oscillations is not None:
            amplitude, period, phase = values["terms"]
            terms = Oscillations(amplitude / UNITS_PER_SI[:, None], period, jnp.radians(phase))
            ship = ship.replace(oscillations=terms)
        if (record := ship.recording) is not None:
            gain = (values["deviation"] / self.built["deviation"])[None, :, None]
            ship = ship.replace(recording=record.replace(coefficients=gain * record.coefficients))
        if (seaway := ship.seaway) is not None:
            (gain, phase), waves = values["waves"], seaway.waves
            waves = waves.replace(
                bandwidth=waves.bandwidth * gain**2, phase=waves.phase + jnp.radians(phase)
            )
            seaway = seaway.replace(hull=Particulars(*values["particulars"]), waves=waves)
            ship = with_response_gain(ship.replace(seaway=seaway), values["rao_gain"])
        return ship, _sea(values["sea"])


def _sea(numbers: Float[Array, " number"]) -> Sea:
    wind, direction, *swell = numbers
    long_waves = Swell(swell[0], swell[1], jnp.radians(swell[2])) if swell else None
    return Sea(wind, jnp.radians(direction), long_waves)


class Subject:
    """The ship at `index` in a scene file, with its parameters by name."""

    def __init__(self, written: SceneFile, index: int) -> None:
        if not 0 <= index < (count := len(written.entry.ships)):
            fix = f"Give a number from 0 to {count - 1}." if count else "Add one under ships."
            raise InputError(f"there is no ship {index} to study. {fix}")
        self.written, self.index, self.entry = written, index, written.entry.ships[index]
        self.sensor, self.rides = written.acquisition.sensor, self.entry.motion == "waves"
        self.ship = jax.tree.map(lambda array: _wide(array)[index], written.scene.ships).replace(
            position=np.array(self.entry.position_m), position_remainder=None, course_remainder=None
        )
        if not self.ship.scatterers.amplitude.any():
            raise InputError(f"ships.{index} has no echo to study. Give a scatterer some RCS.")
        self.values = self._values()
        self.parameters = self._named(self._keys())
        self.wave_components = self._named(self._wave_keys())
        """Each wave's amplitude as a factor, and a change of its phase. No file has these keys."""

    def parameter(self, name: str) -> Parameter:
        if name in self.wave_components:
            return self.wave_components[name]
        return self.parameters[known(name, self.parameters, f"parameter of ships.{self.index}")]

    def changed(self, changes: Mapping[str, float]) -> Values:
        """The file's values, with some set by name."""
        values = {group: array.copy() for group, array in self.values.items()}
        for name, value in changes.items():
            parameter = self.parameter(name)
            values[parameter.group][parameter.index] = value
        return values

    def in_sea(self, draw: int) -> Body:
        """The ship in one realisation of the waves. The first is the scene's own."""
        if not (draw and self.rides):
            return Body(self.ship, self.values)
        seaway = self.ship.seaway.replace(waves=_other_waves(self.written.seed, self.index, draw))
        return Body(self.ship.replace(seaway=seaway), self.values)

    def _values(self) -> Values:
        entry, ship, sea = self.entry, self.ship, self.written.entry.sea
        values: Values = {
            "speed": entry.speed_mps,
            "heading": entry.heading_deg,
            "integration": self.sensor.radar.aperture_s(self.sensor.range_m),
            "sea": [0, 0] if sea is None else [sea.wind_mps, sea.direction_deg],
            "particulars": self._particulars(),
            "rao_gain": list((entry.rao_gain or GainsEntry()).model_dump().values()),
            "deviation": [self._deviation(motion) or 1.0 for motion in MOTIONS],
        }
        if sea is not None and sea.swell is not None:
            values["sea"] += sea.swell.model_dump().values()
        if ship.seaway is not None:
            values["waves"] = np.outer([1, 0], np.ones_like(ship.seaway.waves.phase))
        if ship.oscillations is not None:
            values["terms"] = np.multiply.outer([0, 1, 0], np.ones_like(ship.oscillations.period))
            for axis, (motion, unit) in enumerate(zip(MOTIONS, MOTION_UNITS, strict=True)):
                for place, term in enumerate(getattr(entry.motion, motion, ())):
                    amplitude = getattr(term, f"amplitude_{unit}")
                    values["terms"][:, axis, place] = amplitude, term.period_s, term.phase_deg
        return {group: np.array(numbers, float) for group, numbers in values.items()}

    def _particulars(self) -> list[float]:
        seaway, given = self.ship.seaway, dict(self.entry.particulars or ())
        usual = usual_particulars(self.entry.hull or HULL_NAMES[0], given.get("length_m"))
        if seaway is not None:
            usual = *usual[:-1], float(seaway.hull.roll_period)
        return [given.get(key) or value for key, value in zip(PARTICULARS, usual, strict=True)]

    def _deviation(self, motion: str) -> float:
        random = self.entry.motion.random if isinstance(self.entry.motion, Prescribed) else None
        unit = MOTION_UNITS[MOTIONS.index(motion)]
        return getattr(getattr(random, motion, None), f"deviation_{unit}", 0.0)

    def _keys(self) -> Iterator[tuple[str, str, str, tuple[int, ...]]]:
        """The name, unit, group and index of each number that bears on this ship's echo."""
        yield "speed_mps", "m/s", "speed", ()
        yield "heading_deg", "deg", "heading", ()
        for axis, (motion, unit) in enumerate(zip(MOTIONS, MOTION_UNITS, strict=True)):
            keys = {f"amplitude_{unit}": unit, "period_s": "s", "phase_deg": "deg"}
            for place in range(len(getattr(self.entry.motion, motion, ()))):
                for part, key in enumerate(keys):
                    yield f"motion.{motion}.{place}.{key}", keys[key], "terms", (part, axis, place)
            if self._deviation(motion):
                yield f"motion.random.{motion}.deviation_{unit}", unit, "deviation", (axis,)
        if self.rides:
            keys = {"wind_mps": "m/s", "direction_deg": "deg"}
            keys |= {"swell.height_m": "m", "swell.period_s": "s", "swell.direction_deg": "deg"}
            for place, key in enumerate(list(keys)[: self.values["sea"].size]):
                yield f"sea.{key}", keys[key], "sea", (place,)
            for axis, motion in enumerate(MOTIONS):
                yield f"rao_gain.{motion}", "1", "rao_gain", (axis,)
        if self.entry.hull is not None:
            # Length and beam size the scatterers. The rest act only through the hull's response.
            units = ("m", "m", "m", "1", "s") if self.rides and not self.entry.rao else ("m", "m")
            for place, (key, unit) in enumerate(zip(PARTICULARS, units, strict=False)):
                yield f"particulars.{key}", unit, "particulars", (place,)
        # A record is cut to the aperture, so there is no motion for a longer one to see.
        recorded = self.ship.recording is not None and self.ship.recording.coefficients.any()
        if self.sensor.radar.integration_s is not None and not recorded:
            yield INTEGRATION, "s", "integration", ()

    def _wave_keys(self) -> Iterator[tuple[str, str, str, tuple[int, ...]]]:
        for wave in range(self.values["waves"].shape[1] if self.rides else 0):
            yield f"waves.{wave}.gain", "1", "waves", (0, wave)
            yield f"waves.{wave}.phase_deg", "deg", "waves", (1, wave)

    def _named(self, keys: Iterator[tuple[str, str, str, tuple[int, ...]]]) -> dict[str, Parameter]:
        return {
            name: Parameter(name, unit, float(self.values[group][index]), group, index)
            for name, unit, group, index in keys
        }


def _wide(array: Any) -> Any:
    array = np.asarray(array)
    return array.astype(np.result_type(array, float)) if array.dtype.kind in "fc" else array


@functools.lru_cache(1024)
def _other_waves(seed: int, index: int, draw: int) -> Waves:
    with jax.enable_x64(False):  # As the scene's own are, whoever asks.
        return jax.tree.map(_wide, _drawn_waves(seed, index, draw))


@jax.jit
def _drawn_waves(seed: Any, index: Any, draw: Any) -> Waves:
    # Numbered from beyond the keys that draw the file's own hulls and waves.
    ship_key = jax.random.fold_in(jax.random.key(seed), 2**21 + index)
    return draw_waves(jax.random.fold_in(ship_key, draw))
