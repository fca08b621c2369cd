"""Training what a config describes in one working folder, which a later call resumes."""

import functools
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from sarjax._backend import devices
from sarjax._backend.memory import require_memory
from sarjax.data import examples
from sarjax.data.batches import Batches, Passes, Source, Supply
from sarjax.detection.cascade import Cascade
from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.weights import RUN_WEIGHTS, weights_path, write_cascade
from sarjax.progress import Deadline
from sarjax.training import checkpoints, loop
from sarjax.training.config import STAGES, Experiment, Regime, Stage
from sarjax.training.recipe import Recipe
from sarjax.training.runs import (
    RUN_FILE,
    begin_or_resume,
    first_network,
    latest_network,
    provenance,
)
from sarjax.training.train_images import train_on_images

Supplier = Callable[[Experiment, Regime, str], Source]
_TILES_WITH_STATES = functools.partial(examples.tiles, states=True)


def supply(experiment: Experiment, regime: Regime, stage: str) -> Source:
    stream = regime.training_stream(experiment.seed)
    if stage == "classifying":
        return Supply(stream, regime.view, regime.classifying, examples.chips)
    states = experiment.screening.architecture.classes > 1
    cutter = _TILES_WITH_STATES if states else examples.tiles
    return Supply(stream, regime.view, regime.screening, cutter)


def batches(experiment: Experiment, stage: str, supplier: Supplier = supply) -> Batches:
    """A stage's training batches, as a function of the step."""

    def source(regime: Regime) -> Source:
        fresh, passes = supplier(experiment, regime, stage), getattr(regime, stage).passes
        return fresh if passes == 1 else Passes(fresh, passes, regime.view.chips.channels)

    return Batches([source(regime) for regime in experiment.regimes])


def train(
    experiment: Experiment | Recipe,
    workdir: str | os.PathLike[str],
    *,
    time_limit_s: float | None = None,
    stage: str | None = None,
) -> Path | None:
    """Trains what is left to train, and returns the weights file once that is nothing.

    A cascade's stages do not depend on each other, so two processes may each take one `stage`.
    """
    deadline, workdir = Deadline(time_limit_s), Path(workdir)
    if isinstance(experiment, Recipe):
        if stage is not None:
            raise InputError(f"{experiment.name} trains one network. Leave out --stage.")
        return train_on_images(experiment, workdir, time_limit_s)
    names = STAGES if stage is None else (stage,)
    for name in names:
        _require_room(experiment, name)
    if experiment.initial_weights and not (workdir / RUN_FILE).exists():
        with naming("initial_weights"):  # A mistyped one must not claim the folder.
            weights_path(experiment.initial_weights)
    devices.by_leader(lambda: begin_or_resume(experiment, workdir))
    for name in names:
        if not stage_finished(experiment, name, workdir / name):
            if name != names[0] and devices.agreed(deadline.passed):
                break
            train_stage(experiment, name, workdir / name, deadline.left_s)
    if not all(stage_finished(experiment, name, workdir / name) for name in STAGES):
        return None
    if devices.agreed(not (workdir / RUN_WEIGHTS).exists()):
        finished = latest_cascade(experiment, workdir)
        devices.by_leader(lambda: write_cascade(workdir / RUN_WEIGHTS, *finished))
    return workdir / RUN_WEIGHTS


def train_stage(
    experiment: Experiment,
    name: str,
    folder: Path,
    time_limit_s: float | None = None,
    supplier: Supplier = supply,
) -> loop.Trained:
    """Trains one stage in a folder of its own, or resumes it."""
    stage: Stage = getattr(experiment, name)
    for regime in experiment.regimes:
        quota = getattr(regime, name)
        steps = quota.reuse * quota.passes
        print(
            f"{name}, {regime.name}: {quota.scenes} x {quota.examples} examples a step; "
            f"each scene serves {steps} step{'s' * (steps > 1)}",
            file=sys.stderr,
        )
    begun = checkpoints.latest_step(folder) is not None
    initial = "" if begun else experiment.initial_weights
    return loop.train(
        first_network(stage.architecture, experiment.seed, initial),
        batches(experiment, name, supplier),
        stage.schedule,
        folder,
        loss=stage.loss,
        name=name,
        checkpoint_every=stage.checkpoint_every,
        time_limit_s=time_limit_s,
    )


def latest_cascade(experiment: Experiment, workdir: Path) -> tuple[Cascade, dict[str, Any]]:
    """The averaged networks of a run's last checkpoints, and a record of their training."""
    record, networks = provenance(experiment.name, experiment.config), []
    for name in STAGES:
        stage = getattr(experiment, name)
        network, record[name] = latest_network(stage.architecture, stage.schedule, workdir / name)
        networks.append(network)
    screening, classifying = networks
    return Cascade(screening, classifying, [r.view for r in experiment.regimes]), record


def stage_finished(experiment: Experiment, name: str, folder: Path) -> bool:
    return checkpoints.latest_step(folder) == getattr(experiment, name).schedule.steps


def _require_room(experiment: Experiment, name: str) -> None:
    at_once, kept = [], 0
    for regime in experiment.regimes:
        quota, drawn = getattr(regime, name), regime.training_distribution
        share = math.ceil(quota.scenes / jax.device_count())
        scenes = 1 if jax.default_backend() == "cpu" else share
        at_once.append(scenes * regime.acquisition.memory_bytes(drawn.slots * drawn.scatterers))
        rows, columns = regime.acquisition.grid.shape
        kept += 16 * rows * columns * share * quota.slots
    require_memory(
        max(at_once) + kept, f"In the regimes, lower extent_m, {name}.scenes or {name}.pool."
    )
