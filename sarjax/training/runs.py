"""What every training run has: a record of its config, a first network, and a provenance."""

import dataclasses
import importlib.metadata
import json
import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.errors import InputError
from sarjax.formats.config import differences, override
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.formats.files import atomic, fresh_directory
from sarjax.formats.weights import borrow_weights, weights_path
from sarjax.models.yolo import Architecture, Yolo
from sarjax.training import checkpoints
from sarjax.training.config import Experiment
from sarjax.training.optimiser import Schedule
from sarjax.training.recipe import Recipe, config_from

RUN_FILE, FORMAT_VERSION = "run.json", 1
_FREE_TO_CHANGE = ("checkpoint_every", "moving_odds", "score_power", "data.root", "data.records")


def read_run(
    workdir: str | os.PathLike[str], overrides: dict[str, str] | None = None
) -> Experiment | Recipe:
    """The config that a working folder was begun with."""
    return recorded_config(_record(workdir), overrides or {}, str(Path(workdir) / RUN_FILE))


def recorded_config(
    record: dict[str, Any], overrides: dict[str, str], source: str
) -> Experiment | Recipe:
    """The config in a run's or a weights file's record."""
    for key, text in overrides.items():
        override(record["config"], key, text)
    return config_from(record["name"], record["config"], source)


def begin_or_resume(config: Experiment | Recipe, workdir: Path, data: str | None = None) -> None:
    """Records a new run, or checks that it is the one in `workdir`. `data` is their fingerprint."""
    if not (workdir / RUN_FILE).exists():
        run = {"version": FORMAT_VERSION, "name": config.name, "config": config.config}
        with atomic(fresh_directory(workdir) / RUN_FILE) as temporary:
            temporary.write_text(json.dumps(run | {"data": data}, indent=1) + "\n")
    changes = list(differences(read_run(workdir).config, config.config))
    free = {
        key: repr(new)
        for key, _, new in changes
        if key.endswith(_FREE_TO_CHANGE) and new is not None
    }
    # Equal configs may differ in a key that one of them leaves at its default.
    if dataclasses.replace(read_run(workdir, free), name=config.name) != config:
        bound = [change for change in changes if not change[0].endswith(_FREE_TO_CHANGE)]
        for key, old, new in sorted(bound, key=lambda change: None in change):
            raise InputError(
                f"The run in {workdir} has {key} = {json.dumps(old)}, and this config has "
                f"{json.dumps(new)}. Resume with the same config, or use another folder."
            )
    if _record(workdir).get("data") != data:
        raise InputError(
            f"The run in {workdir} began on other images or labels than data.root now holds. "
            "Resume on the same data, or use another folder."
        )


def first_network(architecture: Architecture, seed: int, initial_weights: str = "") -> Yolo:
    """A network to train, computing in the precision that suits the device."""
    dtype = jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    network = Yolo(architecture, rngs=nnx.Rngs(seed), dtype=dtype)
    if initial_weights:
        borrow_weights(network, weights_path(initial_weights))
    return network


def latest_network(
    architecture: Architecture, schedule: Schedule, folder: Path
) -> tuple[Yolo, dict[str, int]]:
    """The averaged network of the last checkpoint in `folder`, and how long it was trained."""
    shapes = nnx.eval_shape(lambda: Yolo(architecture, rngs=nnx.Rngs(0)))
    network, step, seconds = checkpoints.latest_model(shapes, folder, schedule)
    return network, {"steps": step, "seconds": round(seconds)}


def provenance(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """What a weights file records of the run that made it."""
    versions = {package: importlib.metadata.version(package) for package in ("sarjax", "jax")}
    device = jax.devices()[0].device_kind
    return {"name": name, "config": config, "device": device, "versions": versions}


def _record(workdir: str | os.PathLike[str]) -> dict[str, Any]:
    path = Path(workdir) / RUN_FILE
    if not path.is_file():
        raise InputError(f"{workdir} holds no run. Give a folder that `sarjax train` wrote.")
    run = read_document(path)
    with naming(path):
        refuse_newer(run, FORMAT_VERSION)
        if not isinstance(run, dict) or not {"name", "config"} <= run.keys():
            raise InputError("it is not a run's record. Give a folder that `sarjax train` wrote.")
    return run
