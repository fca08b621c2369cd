"""A config for labelled images as typed, frozen values, and telling it from a cascade's."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarjax.data.augmentation import Augmentation
from sarjax.data.catalogue import DataSettings
from sarjax.detection.losses import LossSettings
from sarjax.errors import InputError
from sarjax.formats.config import read_config, typed
from sarjax.formats.documents import naming
from sarjax.models.yolo import Architecture
from sarjax.training.config import (
    Experiment,
    architecture_from,
    experiment_from,
    is_for_images,
)
from sarjax.training.optimiser import Schedule


@dataclass(frozen=True)
class _Keys:
    seed: int
    size: int
    """The side of the network's input."""
    batch: int
    epochs: int
    data: DataSettings
    augmentation: Augmentation
    model: dict[str, Any]
    schedule: dict[str, Any]
    loss: LossSettings
    checkpoint_every: int
    initial_weights: str = ""
    """A bundled name, a weights file or a run's folder to start from."""

    def __post_init__(self) -> None:
        limits = {"seed": range(2**31), "batch": range(1, 1025), "epochs": range(1, 10**5 + 1)}
        for name, allowed in limits.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} is {value}; give {allowed[0]} to {allowed[-1]}")
        if self.size not in range(64, 4097, 32):
            raise InputError(f"size is {self.size}; give a multiple of 32 from 64 to 4096")
        if self.batch * self.size**2 >= 2**30:
            raise InputError("batch x size x size must be under 2^30; lower batch")
        if self.augmentation.crop > self.size:
            raise InputError(f"augmentation.crop is over size; give at most {self.size}")
        if "steps" in self.schedule:
            raise InputError("schedule.steps follows from the data; set epochs in its place")


@dataclass(frozen=True, kw_only=True)
class Recipe(_Keys):
    """One network, the labelled images that it learns from, and how."""

    name: str
    architecture: Architecture
    config: dict[str, Any] = dataclasses.field(compare=False, repr=False)
    """The plain values that all the above were made from, as a run records them."""

    def schedule_of(self, steps: int) -> Schedule:
        """Unless the config says otherwise, gradients are scaled by the batch's size."""
        values = {"loss_scale": self.batch} | self.schedule | {"steps": steps}
        return typed(Schedule, values, "schedule")


def load_config(
    config: str | os.PathLike[str], overrides: Mapping[str, str] | None = None
) -> Experiment | Recipe:
    """A config of either kind by name or path, with overrides such as `{"epochs": "50"}`."""
    name, values = read_config(config, overrides or {})
    return config_from(name, values, source=str(config))


def config_from(name: str, values: dict[str, Any], source: str) -> Experiment | Recipe:
    return (recipe_from if is_for_images(values) else experiment_from)(name, values, source)


def recipe_from(name: str, values: dict[str, Any], source: str) -> Recipe:
    """Checks a config's plain values. A mistake is reported with `source` and its key."""
    with naming(source):
        keys = typed(_Keys, values)
        if root := keys.data.root:  # So that a run can be scored from any folder.
            root = os.path.abspath(Path(root).expanduser())  # noqa: PTH100
            values = values | {"data": values["data"] | {"root": root}}
            keys = typed(_Keys, values)
        architecture = architecture_from(keys.model, "model", keys.size, 1, len(keys.data.classes))
        recipe = Recipe(**vars(keys), name=name, architecture=architecture, config=values)
        recipe.schedule_of(1)
    return recipe
