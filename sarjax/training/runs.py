"""Training what a config describes in a working folder, which a later call resumes."""

import dataclasses
import importlib.metadata
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax._backend import devices
from sarjax._backend.memory import require_memory
from sarjax.data.folder import fingerprint
from sarjax.data.simulated import Simulated
from sarjax.detection.cascade import Cascade
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.errors import InputError
from sarjax.formats.config import ConfigLike, differences, read_config
from sarjax.formats.documents import known, naming
from sarjax.formats.results.runs import RUN_FILE, read_run_record, write_run_record
from sarjax.formats.weights import (
    RUN_WEIGHTS,
    borrow_weights,
    build_network,
    weights_path,
    write_model,
)
from sarjax.progress import Deadline
from sarjax.training import checkpoints, loop
from sarjax.training.config import ONLY, Config, Run, config_from, load_config
from sarjax.training.evaluation import image_outcomes

BYTES_PER_PIXEL = 600
"""A low estimate of what a YOLO's step needs on a CPU, for each pixel of its batch."""
_FREE_TO_CHANGE = ("checkpoint_every", "moving_odds", "score_power", "data.root", "data.records")


def train(
    experiment: ConfigLike,
    workdir: str | os.PathLike[str],
    *,
    time_limit_s: float | None = None,
    stage: str | None = None,
) -> Path | None:
    """Trains a config's networks on all devices, or resumes them where they stopped.

    Args:
        experiment: A config's name or path, a `ConfigDict`, or what `load_config` returned. It may
            hold your own NNX module, loss and optax transformation: see docs/training.md.
        workdir: A new folder, or that of the run to resume.
        time_limit_s: Seconds after which to save and stop.
        stage: Of a cascade, only "screening" or "classifying". Two processes may each take one.

    Returns:
        The weights file, or None while any training is left.

    Example:
        >>> import sarjax
        >>> from flax import nnx
        >>> config = {"regimes": "short_cpi", "batch": 64, "schedule": {"steps": 2}}
        >>> config["model"] = lambda rngs: nnx.Linear(3, 1, rngs=rngs)
        >>> config["loss"] = lambda model, batch: (model(batch["image"]) ** 2).mean()
        >>> sarjax.train(config, "run").name
        'weights.npz'
    """
    config, workdir, deadline = load_config(experiment), Path(workdir), Deadline(time_limit_s)
    if stage is not None and not config.is_cascade:
        raise InputError(f"{config.name} trains one network. Leave out --stage.")
    names = list(config.runs) if stage is None else [known(stage, config.runs, "stage")]
    # Whatever can be refused is refused before the folder is claimed.
    trainers = {
        name: Trainer(config.runs[name], workdir / name, name or config.name) for name in names
    }
    devices.by_leader(lambda: begin_or_resume(config, workdir))
    for name in names:
        if name != names[0] and devices.agreed(deadline.passed):
            break
        trainers.pop(name)(deadline.left_s)
    if not all(is_finished(run, workdir / name) for name, run in config.runs.items()):
        return None
    if devices.agreed(not (workdir / RUN_WEIGHTS).exists()):
        model, record = latest_model(config, workdir)
        architectures = [run.architecture for run in config.runs.values()]
        devices.by_leader(lambda: write_model(workdir / RUN_WEIGHTS, model, architectures, record))
    return workdir / RUN_WEIGHTS


class Trainer:
    """A run that is ready to train in `folder`. Making it checks the data, model and memory."""

    def __init__(self, run: Run, folder: Path, name: str) -> None:
        self.run, self.folder, self.name = run, folder, name
        if is_finished(run, folder):
            return
        if run.folder is not None and devices.on_cpu():
            pixels = sum(source.rows * source.side**2 for source in run.sources)
            require_memory(BYTES_PER_PIXEL * pixels, "Lower batch or size.")
        self.data = run.dataset()
        dtype = jnp.float32 if devices.on_cpu() else jnp.bfloat16
        self.network = build_network(run.architecture, run.seed, dtype)
        if run.initial_weights and checkpoints.latest_step(folder) is None:
            with naming("initial_weights"):
                borrow_weights(self.network, weights_path(run.initial_weights))

    def __call__(self, time_limit_s: float | None = None) -> bool:
        """Trains what is left, and says whether the run is finished."""
        if is_finished(run := self.run, self.folder):
            return True
        schedule = dataclasses.replace(run.schedule, steps=steps_of(run))
        print(f"{self.name}: {schedule.steps} steps of {_summary(run)}", file=sys.stderr)
        held_out = run.detects and run.folder and "validation" in run.folder.catalogue.splits
        return loop.train(
            self.network,
            self.data,
            schedule,
            self.folder,
            loss=run.loss,
            name=self.name,
            checkpoint_every=run.checkpoint_every,
            validate=self._validate if held_out else None,
            time_limit_s=time_limit_s,
        ).finished

    def _validate(self, network: nnx.Module) -> dict[str, float]:
        assert self.run.folder is not None
        found = image_outcomes(as_detector(network, self.run), self.run.folder, None, "validation")
        scores = found.scores()
        return {key: scores[key] for key in ("map50", "map75", "map")}


def steps_of(run: Run) -> int:
    return run.schedule.steps if run.folder is None else run.folder.steps(run.folder.epochs)


def is_finished(run: Run, folder: Path) -> bool:
    return checkpoints.latest_step(folder) == steps_of(run)


def read_run(workdir: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """The config that a working folder was begun with."""
    name, values = read_config(read_run_record(workdir), overrides or {})
    return config_from(name, values, Path(workdir) / RUN_FILE)


def begin_or_resume(config: Config, workdir: Path) -> None:
    """Records a new run, or checks that it is the one in `workdir`."""
    folder = next(iter(config.runs.values())).folder
    data = None if folder is None else fingerprint(folder.catalogue.split("train"))
    if not (workdir / RUN_FILE).exists():
        write_run_record(workdir, config.name, config.values, data)
    # Equal configs may differ in a key that one of them leaves at its default.
    if (begun := read_run(workdir)).runs != config.runs:
        changes = differences(begun.values, config.values)
        bound = [change for change in changes if not change[0].endswith(_FREE_TO_CHANGE)]
        for key, old, new in sorted(bound, key=lambda change: None in change):
            raise InputError(
                f"The run in {workdir} has {key} = {json.dumps(old)}, and this config has "
                f"{json.dumps(new)}. Resume with the same config, or use another folder."
            )
    if read_run_record(workdir).data != data:
        raise InputError(
            f"The run in {workdir} began on other images or labels than data.root now holds. "
            "Resume on the same data, or use another folder."
        )


def latest_network(run: Run, folder: Path) -> tuple[Any, dict[str, int]]:
    """The EMA of the last checkpoint in `folder`, and how long it was trained."""
    shapes = nnx.eval_shape(lambda: build_network(run.architecture))
    network, step, seconds = checkpoints.latest_model(shapes, folder, run.schedule)
    return network, {"steps": step, "seconds": round(seconds)}


def latest_model(config: Config, workdir: Path) -> tuple[Any, dict[str, Any]]:
    """The cascade, detector or bare network of a run's last checkpoints, and its record."""
    versions = {package: importlib.metadata.version(package) for package in ("sarjax", "jax")}
    record: dict[str, Any] = {
        "name": config.name,
        "config": without_folders(config.values),
        "versions": versions,
    }
    record["device"] = jax.devices()[0].device_kind
    latest = {name: latest_network(run, workdir / name) for name, run in config.runs.items()}
    if config.is_cascade:
        (screening, first), (classifying, second) = latest.values()
        cascade = Cascade(screening, classifying, [regime.view for regime in config.regimes])
        return cascade, record | {"screening": first, "classifying": second}
    run, (network, done) = config.runs[ONLY], latest[ONLY]
    if run.folder is not None:
        record["images"] = len(run.folder.catalogue.split("train"))
    return as_detector(network, run) if run.detects else network, record | done


def as_detector(network: nnx.Module, run: Run) -> Detector:
    """The network, with the framing of the images that it was trained on."""
    framing = Framing(*[run.side] * 4) if run.folder is None else run.folder.framing
    return Detector(network, run.classes, framing)


def _summary(run: Run) -> str:
    parts = []
    for source in run.sources:
        if isinstance(source, Simulated):
            uses = source.sampling.reuse * source.sampling.passes
            reused = f", each of which serves {uses} steps" * (uses > 1)
            parts.append(f"{source.rows} examples from {source.sampling.scenes} scenes{reused}")
        else:
            splits = source.catalogue.splits
            held_out = f"{len(splits.get('validation', ()))} more to validate on"
            parts.append(f"{source.rows} of {len(splits['train'])} images, with {held_out}")
    return "; ".join(parts)


def without_folders(values: dict[str, Any]) -> dict[str, Any]:
    """The config less the paths of this machine, since weights get passed on."""
    changes: dict[str, Any] = {"initial_weights": Path(values.get("initial_weights", "")).name}
    return values | changes | ({"data": values["data"] | {"root": ""}} if "data" in values else {})
