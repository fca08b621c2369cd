"""A config as typed, frozen values: the regimes that scenes come from, and the two stages."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sarjax.data.batches import Quota
from sarjax.data.stream import Stream
from sarjax.detection.losses import LossSettings
from sarjax.detection.view import View
from sarjax.errors import InputError
from sarjax.formats.config import read_config, section, typed
from sarjax.formats.documents import known, naming
from sarjax.formats.radar_file import sensor_from
from sarjax.imaging.features import ChipSettings
from sarjax.models.parts import PRESETS
from sarjax.models.yolo import Architecture
from sarjax.physics.ship import STATES
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.distribution import Distribution
from sarjax.training.optimiser import Schedule

STAGES = ("screening", "classifying")


@dataclass(frozen=True)
class Regime:
    """One radar with its scenes, the cascade's view of them, and its share of each batch."""

    acquisition: Acquisition
    distribution: Distribution
    training_distribution: Distribution
    view: View
    screening: Quota
    classifying: Quota

    @property
    def name(self) -> str:
        return self.view.name

    def stream(self, seed: int) -> Stream:
        """The scenes that are exported and scored."""
        return Stream(self.acquisition, self.distribution, seed)

    def training_stream(self, seed: int) -> Stream:
        return Stream(self.acquisition, self.training_distribution, seed)


@dataclass(frozen=True)
class Stage:
    architecture: Architecture
    schedule: Schedule
    loss: LossSettings
    checkpoint_every: int


@dataclass(frozen=True)
class Experiment:
    name: str
    seed: int
    regimes: tuple[Regime, ...]
    screening: Stage
    classifying: Stage
    initial_weights: str
    config: dict[str, Any] = dataclasses.field(compare=False, repr=False)
    """The plain values that all the above were made from, as a run records them."""

    @property
    def tile(self) -> int:
        return self.regimes[0].view.tile

    @property
    def chip(self) -> int:
        return self.regimes[0].view.chips.size


@dataclass(frozen=True)
class _RegimeKeys:
    radar: str | dict[str, Any]
    extent_m: tuple[float, float]
    scenes: dict[str, Any]
    training_scenes: dict[str, Any]
    looks: tuple[tuple[int, int], ...]
    chips: dict[str, Any]
    screening: Quota
    classifying: Quota
    moving_odds: float = 1.0
    score_power: float = 1.0


@dataclass(frozen=True)
class _StageKeys:
    model: dict[str, Any]
    schedule: Schedule
    loss: LossSettings
    checkpoint_every: int


@dataclass(frozen=True)
class _Keys:
    seed: int
    tile: int
    chip: int
    regimes: dict[str, _RegimeKeys]
    screening: _StageKeys
    classifying: _StageKeys
    initial_weights: str = ""
    extras: tuple[str, ...] = ()
    screening_states: bool = False


def load_experiment(
    config: str | os.PathLike[str], overrides: Mapping[str, str] | None = None
) -> Experiment:
    """A config by name or path, with overrides such as `{"screening.schedule.steps": "500"}`."""
    name, values = read_config(config, overrides or {})
    return experiment_from(name, values, source=str(config))


def experiment_from(name: str, values: dict[str, Any], source: str) -> Experiment:
    """Checks a config's plain values. A mistake is reported with `source` and its key."""
    with naming(source):
        if is_for_images(values):
            raise InputError("it is for labelled images; give one that simulates, as short_cpi")
        keys = typed(_Keys, values)
        if not keys.regimes:
            raise InputError("regimes is empty; give at least one")
        for key, side in (("tile", keys.tile), ("chip", keys.chip)):
            if side < 64 or side % 32:
                raise InputError(f"{key} is {side}; give a multiple of 32 from 64 up")
        channels = len(ChipSettings(extras=keys.extras).channels)
        regimes = tuple(_regime(name, regime, keys) for name, regime in keys.regimes.items())
        regimes[0].stream(keys.seed)
        classes = len(STATES) if keys.screening_states else 1
        screening = _stage("screening", keys.screening, keys.tile, 1, classes)
        classifying = _stage("classifying", keys.classifying, keys.chip, channels, len(STATES))
        if classifying.architecture.complex_stem and "complex" not in keys.extras:
            raise InputError("classifying.model.complex_stem needs extras to hold 'complex'")
    return Experiment(
        name, keys.seed, regimes, screening, classifying, keys.initial_weights, values
    )


def is_for_images(values: Any) -> bool:
    """Whether a config trains one network on labelled images, and not a cascade on scenes."""
    return isinstance(values, dict) and "data" in values


def architecture_from(
    model: dict[str, Any], at: str, side: int, channels: int, classes: int
) -> Architecture:
    """A config's `model`: the fields of an `Architecture`, over those of any `preset`."""
    fields = {"nominal_side": side} | model
    with section(at):
        preset = PRESETS[known(fields.pop("preset", "yolov8"), PRESETS, "preset")]
    return typed(Architecture, preset | fields | {"channels": channels, "classes": classes}, at)


def _regime(name: str, keys: _RegimeKeys, whole: _Keys) -> Regime:
    at = f"regimes.{name}"
    with section(f"{at}.radar"):
        sensor = sensor_from(keys.radar)
    scenes = typed(Distribution, keys.scenes, f"{at}.scenes")
    training = typed(Distribution, keys.scenes | keys.training_scenes, f"{at}.training_scenes")
    common = {"size": whole.chip, "extras": whole.extras}
    for key, setting in ("size", "chip"), ("extras", "extras"):
        if key in keys.chips:
            raise InputError(f"{at}.chips.{key} cannot differ between regimes; set {setting}")
    chips = typed(ChipSettings, keys.chips | common, f"{at}.chips")
    with section(at):
        acquisition = Acquisition(sensor, keys.extent_m, max(scenes.reach_m, training.reach_m))
        judging = keys.moving_odds, keys.score_power
        view = View(name, sensor.radar, sensor.range_m, keys.looks, whole.tile, chips, *judging)
        if keys.screening.examples < len(keys.looks):
            raise InputError("screening.examples must give each scale in looks a tile; raise it")
    return Regime(acquisition, scenes, training, view, keys.screening, keys.classifying)


def _stage(name: str, keys: _StageKeys, side: int, channels: int, classes: int) -> Stage:
    architecture = architecture_from(keys.model, f"{name}.model", side, channels, classes)
    return Stage(architecture, keys.schedule, keys.loss, keys.checkpoint_every)
