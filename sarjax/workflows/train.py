"""Training both stages of a cascade in one working folder, which a later call resumes."""

import importlib.metadata
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.data import examples
from sarjax.data.batches import Batches, Supply
from sarjax.detection.cascade import Cascade
from sarjax.errors import InputError
from sarjax.files import atomic, fresh_directory
from sarjax.formats.cascade_file import RUN_WEIGHTS, write_cascade
from sarjax.formats.config import differences
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.models.yolo import Yolo
from sarjax.training import checkpoints, loop
from sarjax.workflows.experiment import STAGES, Experiment, Stage, experiment_from
from sarjax.workflows.memory import require_memory

RUN_FILE, FORMAT_VERSION = "run.json", 1
_CUTTERS = {"screening": examples.tiles, "classifying": examples.chips}


def batches(experiment: Experiment, stage: str) -> Batches:
    """A stage's training batches, as a function of the step."""
    return Batches(
        [
            Supply(r.training_stream(experiment.seed), r.view, getattr(r, stage), _CUTTERS[stage])
            for r in experiment.regimes
        ]
    )


def train(
    experiment: Experiment,
    workdir: str | os.PathLike[str],
    *,
    time_limit_s: float | None = None,
    stage: str | None = None,
) -> Path | None:
    """Trains what is left to train, and returns the weights file once both stages are finished.

    The stages do not depend on each other, so two processes may each take one `stage`.
    """
    started, workdir = time.monotonic(), Path(workdir)
    names = STAGES if stage is None else (stage,)
    for name in names:
        _require_room(experiment, name)
    _begin_or_resume(experiment, workdir)
    for name in names:
        left = None if time_limit_s is None else time_limit_s - (time.monotonic() - started)
        if not _finished(experiment, workdir, name):
            if left is not None and left <= 0 and name != names[0]:
                break
            train_stage(experiment, name, workdir / name, left)
    if not all(_finished(experiment, workdir, name) for name in STAGES):
        return None
    if not (workdir / RUN_WEIGHTS).exists():
        write_cascade(workdir / RUN_WEIGHTS, *latest_cascade(experiment, workdir))
    return workdir / RUN_WEIGHTS


def train_stage(
    experiment: Experiment, name: str, folder: Path, time_limit_s: float | None = None
) -> loop.Trained:
    stage: Stage = getattr(experiment, name)
    for regime in experiment.regimes:
        quota = getattr(regime, name)
        print(
            f"{name}, {regime.name}: {quota.scenes} x {quota.examples} examples a step; "
            f"each scene serves {quota.reuse} step{'s' * (quota.reuse > 1)}",
            file=sys.stderr,
        )
    dtype = jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    return loop.train(
        Yolo(stage.architecture, rngs=nnx.Rngs(experiment.seed), dtype=dtype),
        batches(experiment, name),
        stage.schedule,
        folder,
        loss=stage.loss,
        name=name,
        checkpoint_every=stage.checkpoint_every,
        time_limit_s=time_limit_s,
    )


def read_run(workdir: str | os.PathLike[str]) -> Experiment:
    """The experiment that a working folder was begun with."""
    path = Path(workdir) / RUN_FILE
    if not path.is_file():
        raise InputError(f"{workdir} holds no run. Give a folder that `sarjax train` wrote.")
    run = read_document(path)
    with naming(path):
        refuse_newer(run, FORMAT_VERSION)
        if not isinstance(run, dict) or not {"name", "config"} <= run.keys():
            raise InputError("it is not a run's record. Give a folder that `sarjax train` wrote.")
    return experiment_from(run["name"], run["config"], source=str(path))


def latest_cascade(experiment: Experiment, workdir: Path) -> tuple[Cascade, dict[str, Any]]:
    """The averaged networks of a run's last checkpoints, and a record of their training."""
    record: dict[str, Any] = {"name": experiment.name, "config": experiment.config}
    record["device"] = jax.devices()[0].device_kind
    record["versions"] = {name: importlib.metadata.version(name) for name in ("sarjax", "jax")}
    networks = []
    for name in STAGES:
        architecture = getattr(experiment, name).architecture
        shapes = nnx.eval_shape(lambda a=architecture: Yolo(a, rngs=nnx.Rngs(0)))
        network, step, seconds = checkpoints.latest_model(shapes, workdir / name)
        networks.append(network)
        record[name] = {"steps": step, "seconds": round(seconds)}
    screening, classifying = networks
    return Cascade(screening, classifying, [r.view for r in experiment.regimes]), record


def _finished(experiment: Experiment, workdir: Path, name: str) -> bool:
    return checkpoints.latest_step(workdir / name) == getattr(experiment, name).schedule.steps


def _begin_or_resume(experiment: Experiment, workdir: Path) -> None:
    if not (workdir / RUN_FILE).exists():
        run = {"version": FORMAT_VERSION, "name": experiment.name, "config": experiment.config}
        with atomic(fresh_directory(workdir) / RUN_FILE) as temporary:
            temporary.write_text(json.dumps(run, indent=1) + "\n")
    for key, old, new in differences(read_run(workdir).config, experiment.config):
        if not key.endswith("checkpoint_every"):
            raise InputError(
                f"The run in {workdir} has {key} = {json.dumps(old)}, and this config has "
                f"{json.dumps(new)}. Resume with the same config, or use another folder."
            )


def _require_room(experiment: Experiment, name: str) -> None:
    at_once, kept = [], 0
    for regime in experiment.regimes:
        quota, drawn = getattr(regime, name), regime.training_distribution
        scenes = 1 if jax.default_backend() == "cpu" else quota.scenes
        at_once.append(scenes * regime.acquisition.memory_bytes(drawn.slots * drawn.scatterers))
        rows, columns = regime.acquisition.grid.shape
        kept += 16 * rows * columns * quota.scenes * quota.slots
    require_memory(
        max(at_once) + kept, f"In the regimes, lower extent_m, {name}.scenes or {name}.pool."
    )
