"""Training what a config describes in a working folder, which a later call resumes."""

import dataclasses
import importlib.metadata
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax._backend import devices
from sarjax._backend.memory import require_memory
from sarjax._backend.packing import Layout
from sarjax.data.folder import fingerprint
from sarjax.data.seascapes import PASSES, SeascapeTiles
from sarjax.data.simulated import Simulated
from sarjax.detection.cascade import Cascade
from sarjax.errors import InputError
from sarjax.formats.config import ConfigLike, differences, read_config
from sarjax.formats.documents import known, naming, read_document
from sarjax.formats.files import write_json
from sarjax.formats.folders import claimed, clear_partials
from sarjax.formats.migrations import unstated_chips
from sarjax.formats.results.runs import RUN_FILE, read_run_record, write_run_record
from sarjax.formats.weights import (
    RUN_WEIGHTS,
    borrow_weights,
    build_network,
    read_model,
    write_model,
    write_weights,
)
from sarjax.progress import Deadline
from sarjax.training import checkpoints, loop
from sarjax.training.config import ONLY, Config, Run, config_from, load_config
from sarjax.training.freezing import require_layers
from sarjax.training.initial import InitialWeights
from sarjax.training.selection import BEST_FILE, Best, validation_scores

BYTES_PER_PIXEL = 600
"""A low estimate of what a YOLO's step needs on a CPU, for each pixel of its batch."""
START_FILE, DIVERGED_FILE = "start.json", "diverged.json"
_FREE_TO_CHANGE = ("checkpoint_every", "data.root", "data.records")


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
    config = as_begun(config, workdir)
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
        if "kept_step" in record and devices.leads():
            print(f"{config.name}: {_choice(record)}", file=sys.stderr)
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
        guarded = run.initial_weights and run.schedule.keep == "best" and run.detects
        if guarded and run.folder and run.folder.settings.validation_fraction and not run.validates:
            raise InputError(
                "There are too few images to hold any out, so fine-tuning could end worse than it "
                "began. Raise data.validation_fraction, or set schedule.keep=last."
            )
        self.data = run.dataset()
        dtype = jnp.float32 if devices.on_cpu() else jnp.bfloat16
        self.network = build_network(run.architecture, run.seed, dtype)
        if run.schedule.frozen:
            require_layers(Layout.of(self.network), run.schedule.frozen)
        self.first_framing = None
        if run.initial_weights and checkpoints.latest_step(folder) is None:
            with naming("initial_weights"):
                self.first_framing = _initialise(self.network, run).framing

    def __call__(self, time_limit_s: float | None = None) -> bool:
        """Trains what is left, and says whether the run is finished."""
        if is_finished(run := self.run, self.folder):
            return True
        schedule = dataclasses.replace(run.schedule, steps=steps_of(run))
        print(f"{self.name}: {schedule.steps} steps of {_summary(run)}", file=sys.stderr)
        best = Best(run, self.folder, schedule.steps, self.first_framing)
        try:
            trained = loop.train(
                self.network,
                self.data,
                schedule,
                self.folder,
                loss=run.loss,
                name=self.name,
                checkpoint_every=run.checkpoint_every,
                validate=self._validate if run.validates and not run.keeps_best else None,
                select=best if run.keeps_best else None,
                pretrained=bool(run.initial_weights),
                time_limit_s=time_limit_s,
            )
        except loop.Diverged as error:
            devices.by_leader(self._mark_diverged)
            raise loop.Diverged.at(error.cause, error.step, self.folder) from None
        (self.folder / DIVERGED_FILE).unlink(missing_ok=True)
        return trained.finished

    def _mark_diverged(self) -> None:
        """A checkpoint that a lower rate could not get away from is past saving, and gives way."""
        path, rate = self.folder / DIVERGED_FILE, self.run.schedule.learning_rate
        if path.exists() and (step := checkpoints.latest_step(self.folder)) is not None:
            before = read_document(path)
            if before["checkpoint"] == step and rate < before["rate"]:
                checkpoints.set_aside(self.folder, step)
        write_json(path, {"rate": rate, "checkpoint": checkpoints.latest_step(self.folder)})

    def _validate(self, network: nnx.Module) -> dict[str, float]:
        return validation_scores(self.run.detector(network), self.run)


def _initialise(network: nnx.Module, run: Run) -> InitialWeights:
    """Copies the run's initial weights into `network`."""
    start = InitialWeights.named(run.initial_weights)
    if start.file is not None:
        borrow_weights(network, start.file)
        return start
    theirs, networks = read_run(start.workdir).runs, {}
    steps = {name: start.step_in(start.workdir / name) for name in theirs}
    if set(steps.values()) == {None}:
        raise InputError(f"{start.workdir} holds no checkpoint. Train there first.")
    for name, other in theirs.items():
        if steps[name] is not None:
            networks[name] = latest_network(other, start.workdir / name, steps[name])[0]
            continue
        networks[name] = build_network(other.architecture, other.seed)  # A stage not yet begun.
        if other.initial_weights:
            _initialise(networks[name], other)
    with tempfile.TemporaryDirectory() as folder:
        architectures = [other.architecture for other in theirs.values()]
        write_weights(file := Path(folder, RUN_WEIGHTS), networks, {}, architectures)
        borrow_weights(network, file)
    return start


def initial_fingerprint(name: str) -> str | None:
    """That of some initial weights. None if there are none, or they are not on this machine."""
    with suppress(InputError):
        return InitialWeights.named(name).fingerprint if name else None
    return None


def steps_of(run: Run) -> int:
    return run.schedule.steps if run.folder is None else run.folder.steps(run.folder.epochs)


def is_finished(run: Run, folder: Path) -> bool:
    return checkpoints.latest_step(folder) == steps_of(run)


def read_run(workdir: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """The config that a working folder was begun with."""
    name, values = read_config(read_run_record(workdir), overrides or {})
    return config_from(name, values, Path(workdir) / RUN_FILE)


def as_begun(config: Config, workdir: Path) -> Config:
    """The config, with what an earlier release began the run in `workdir` on without saying so."""
    begun = read_run_record(workdir).values if (workdir / RUN_FILE).exists() else {}
    return load_config(config, unstated_chips(begun, config.values))


def begin_or_resume(config: Config, workdir: Path) -> None:
    """Records a new run, or checks that it is the one in `workdir`."""
    # A cascade's stages have their own claims, so that two processes can each take one.
    with claimed(workdir, wait=config.is_cascade):
        _begin_or_resume(config, workdir)
        clear_partials(workdir)


def _begin_or_resume(config: Config, workdir: Path) -> None:
    folder = next(iter(config.runs.values())).folder
    data = None if folder is None else fingerprint(folder.catalogue.split("train"))
    if not (workdir / RUN_FILE).exists():
        write_run_record(workdir, config.name, config.values, data)
    rates = _rates_that_may_change(config, workdir)
    # Equal configs may differ in a key that one of them leaves at its default.
    if (begun := read_run(workdir)).runs != config.runs:
        changes = differences(begun.values, config.values)
        bound = [change for change in changes if not change[0].endswith(_FREE_TO_CHANGE)]
        bound = [change for change in bound if change[0] not in rates]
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
    _require_same_start(config, workdir)
    if rates and begun.runs != config.runs:
        write_run_record(workdir, config.name, config.values, data)


def _rates_that_may_change(config: Config, workdir: Path) -> list[str]:
    """Once a run has diverged, the keys of the learning rates that it has yet to use."""
    if not any((workdir / name / DIVERGED_FILE).exists() for name in config.runs):
        return []
    left = (name for name, run in config.runs.items() if not is_finished(run, workdir / name))
    return [f"{name}.schedule.learning_rate".lstrip(".") for name in left]


def _require_same_start(config: Config, workdir: Path) -> None:
    """Fine-tuning has two more inputs: the initial weights, and the images that choose the best."""
    run, path = next(iter(config.runs.values())), workdir / START_FILE
    if not run.initial_weights:
        return
    weights, images = initial_fingerprint(run.initial_weights), None
    if run.folder is not None and run.keeps_best:
        images = fingerprint(run.folder.catalogue.split("validation"))
    steps = [checkpoints.latest_step(workdir / name) for name in config.runs]
    if set(steps) == {None}:
        write_json(path, {"initial_weights": weights, "validation": images})
    if not path.exists():
        return
    begun = read_document(path)
    if begun["validation"] != images:
        raise InputError(
            f"The run in {workdir} began with other validation images or labels than data.root "
            "now holds. Resume on the same data, or use another folder."
        )
    # A network that is under way needs them no more, and so is not kept from finishing.
    needed = None in steps or steps == list(map(steps_of, config.runs.values()))
    if needed and weights not in (None, begun["initial_weights"]):
        raise InputError(
            f"The run in {workdir} began from other weights than {run.initial_weights} now holds. "
            "Use another folder."
        )


def latest_network(run: Run, folder: Path, step: int | None = None) -> tuple[Any, dict[str, int]]:
    """The EMA of a checkpoint in `folder`, by default the last, and how long it was trained."""
    shapes = nnx.eval_shape(lambda: build_network(run.architecture))
    network, step, seconds = checkpoints.latest_model(shapes, folder, run.schedule, step=step)
    return network, {"steps": step, "seconds": round(seconds)}


def kept_model(run: Run, folder: Path) -> tuple[Any, dict[str, Any]]:
    """The detector or bare network that a run of one network would end with now, and its record."""
    network, done = latest_network(run, folder)
    if (folder / BEST_FILE).exists():
        detector, chosen = read_model(folder / BEST_FILE)
        return detector, done | chosen
    if not run.detects:
        return network, done
    finished = (folder / RUN_WEIGHTS).exists() and InitialWeights.named(str(folder / RUN_WEIGHTS))
    return run.detector(network, finished.framing if finished else None), done


def latest_model(config: Config, workdir: Path) -> tuple[Any, dict[str, Any]]:
    """The cascade, detector or bare network of a run's last checkpoints, and its record."""
    versions = {package: importlib.metadata.version(package) for package in ("sarjax", "jax")}
    record: dict[str, Any] = {
        "name": config.name,
        "config": without_folders(config.values),
        "versions": versions,
    }
    record["device"] = jax.devices()[0].device_kind
    if config.is_cascade:
        latest = (latest_network(run, workdir / name) for name, run in config.runs.items())
        (screening, first), (classifying, second) = latest
        views = [regime.view for regime in config.regimes if regime.screening]
        cascade = Cascade(screening, classifying, views)
        return cascade, record | {"screening": first, "classifying": second}
    model, done = kept_model(run := config.runs[ONLY], workdir)
    if run.folder is not None:
        record["images"] = len(run.folder.catalogue.split("train"))
    return model, record | done


def _choice(record: dict[str, Any]) -> str:
    first, kept = record["initial_validation"], record["validation"]
    if record["kept_step"] == 0:
        return (
            "no step did better on validation than the initial weights, so they are kept. Try a "
            "lower schedule.learning_rate, schedule.frozen=backbone, or more images."
        )
    scores = ", ".join(f"{key} {first[key]:.3f} to {kept[key]:.3f}" for key in kept)
    return f"kept step {record['kept_step']}, the best on validation: {scores}"


def _summary(run: Run) -> str:
    parts = []
    for source in run.sources:
        if isinstance(source, Simulated):
            uses = source.sampling.reuse * source.sampling.passes
            reused = f", each of which serves {uses} steps" * (uses > 1)
            parts.append(f"{source.rows} examples from {source.sampling.scenes} scenes{reused}")
        elif isinstance(source, SeascapeTiles):
            reused = f", each of which serves {PASSES} steps" * source.reuse
            parts.append(f"{source.rows} seascapes{reused}")
        else:
            splits = source.catalogue.splits
            held_out = f"{len(splits.get('validation', ()))} more to validate on"
            parts.append(f"{source.rows} of {len(splits['train'])} images, with {held_out}")
    return "; ".join(parts)


def without_folders(values: dict[str, Any]) -> dict[str, Any]:
    """The config less the paths of this machine, since weights get passed on."""
    changes: dict[str, Any] = {"initial_weights": Path(values.get("initial_weights", "")).name}
    return values | changes | ({"data": values["data"] | {"root": ""}} if "data" in values else {})
