"""A run's checkpoints, kept by Orbax in `checkpoints/` of its working folder.

Orbax writes each under a temporary name and renames it when whole, so a kill loses only that one.
Where several processes train together, all must call `save` and `restore`, on one shared folder.
"""

import dataclasses
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import nnx

from sarjax._backend import devices
from sarjax._backend.packing import Layout
from sarjax.errors import InputError
from sarjax.formats.files import Unwritable, remove, writing
from sarjax.formats.folders import claimed, clear_partials
from sarjax.training.optimiser import Schedule
from sarjax.training.step import TrainState, initial_state

FORMAT_VERSION = 1
KEPT = 2


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A state on the host, and the seconds of training that led to it."""

    state: TrainState
    seconds: float


@contextmanager
def exclusive(workdir: str | os.PathLike[str]) -> Iterator[None]:
    """Makes `workdir` and keeps other runs out of it. A killed run's lock goes with it."""
    with ExitStack() as held:
        devices.by_leader(lambda: _claim(workdir, held))
        yield


def _claim(workdir: str | os.PathLike[str], held: ExitStack) -> None:
    clear_partials(held.enter_context(claimed(workdir)))


def save(workdir: str | os.PathLike[str], layout: Layout, checkpoint: Checkpoint) -> None:
    """Writes `checkpoint` and drops all but the last two. Call it inside `exclusive`."""
    options = ocp.CheckpointManagerOptions(
        max_to_keep=KEPT, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    run = {"version": FORMAT_VERSION, "network": layout.fingerprint, "seconds": checkpoint.seconds}
    # NumPy arrays carry no device, so a run begun on a GPU resumes on a CPU.
    state = _stored(jax.device_get(checkpoint.state))
    items = ocp.args.Composite(state=ocp.args.StandardSave(state), run=ocp.args.JsonSave(run))
    folder = _folder(workdir)
    try:
        with writing(folder), _hushed(), ocp.CheckpointManager(folder, options=options) as manager:
            manager.save(int(state["step"]), args=items)
    except Unwritable:
        for draft in folder.glob("*.orbax-checkpoint-tmp*"):
            remove(draft)
        raise


@contextmanager
def _hushed() -> Iterator[None]:
    """Orbax's threads each log the error that `save` then raises, with a traceback."""
    loggers, report = [logging.getLogger(name) for name in ("absl", "asyncio")], sys.unraisablehook
    before = set(threading.enumerate())

    def silence(_: logging.LogRecord) -> bool:
        return False

    def unless_abandoned(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            report(unraisable)

    sys.unraisablehook = unless_abandoned
    for logger in loggers:
        logger.addFilter(silence)
    try:
        yield
        # After a failure the hook stays, as TensorStore's abandoned writes end in their own time.
        sys.unraisablehook = report
    except Exception:
        for thread in set(threading.enumerate()) - before:
            if type(thread).__module__.startswith("orbax"):
                thread.join(timeout=5)
        raise
    finally:
        for logger in loggers:
            logger.removeFilter(silence)


def set_aside(workdir: str | os.PathLike[str], step: int) -> None:
    """Moves a checkpoint to `diverged-STEP`, so that the run goes on from the one before it."""
    with writing(aside := Path(workdir) / f"diverged-{step}"):
        remove(aside)
        (_folder(workdir) / str(step)).rename(aside)


def latest_step(workdir: str | os.PathLike[str]) -> int | None:
    """The step of the last whole checkpoint, if there is one."""
    steps = [int(path.name) for path in _folder(workdir).glob("*") if path.name.isdecimal()]
    return max(steps, default=None)


def restore(
    workdir: str | os.PathLike[str],
    layout: Layout,
    schedule: Schedule = Schedule(steps=1),
    step: int | None = None,
) -> Checkpoint | None:
    """The checkpoint of `step`, or else the last whole one, if there is one.

    It changes nothing, so is safe beside a run. Of `schedule`, only the optimiser and whether it
    accumulates must be the run's.
    """
    step = latest_step(workdir) if step is None else step
    if step is None:
        return None
    path = _folder(workdir) / str(step)
    run = _read(path, run=ocp.args.JsonRestore())["run"]
    if run.get("version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {run.get('version')}, and this sarjax reads "
            f"{FORMAT_VERSION}. Use the sarjax that wrote it, or train in another folder."
        )
    if run["network"] != layout.fingerprint:
        raise InputError(f"{path} holds another network. Use its config, or another folder.")
    shapes = jax.eval_shape(lambda: initial_state(layout, *layout.zeros(), schedule))
    empty = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
    stored = _read(path, state=ocp.args.StandardRestore(_stored(empty)))["state"]
    state = jax.tree.map(lambda a, b: a if b.size else b, TrainState(**stored), empty)
    return Checkpoint(state, run["seconds"])


def latest_model(
    model: nnx.Module,
    workdir: str | os.PathLike[str],
    schedule: Schedule = Schedule(steps=1),
    step: int | None = None,
) -> tuple[Any, int, float]:
    """The EMA of the checkpoint that `restore` gives, in evaluation mode, its step and seconds.

    `model` gives the structure only, and may be an abstract one from `nnx.eval_shape`.
    """
    layout = Layout.of(model)
    checkpoint = restore(workdir, layout, schedule, step)
    if checkpoint is None:
        raise InputError(f"{workdir} holds no checkpoint. Train there first.")
    return (
        layout.for_inference(checkpoint.state.average, checkpoint.state.counters),
        int(checkpoint.state.step),
        checkpoint.seconds,
    )


def _stored(state: TrainState) -> dict[str, Any]:
    """What Orbax is given. It refuses an empty array, as a network without statistics has."""
    filled = jax.tree.map(lambda leaf: leaf if leaf.size else np.zeros(1, leaf.dtype), state)
    return {name: part for name, part in vars(filled).items() if name != "counters" or part}


def _folder(workdir: str | os.PathLike[str]) -> Path:
    # Orbax takes absolute paths only.
    return Path(workdir).resolve() / "checkpoints"


def _read(path: Path, **items: Any) -> Any:
    try:
        with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
            return checkpointer.restore(path, args=ocp.args.Composite(**items))
    # Orbax reports a damaged array as a bare Exception.
    except Exception as error:
        raise InputError(
            f"Cannot read the checkpoint {path}. Move that folder away to go back to the one "
            f"before it. The cause was: {str(error)[:200]}"
        ) from error
