"""The training loop: fetch a batch, take a step, and now and then report and save."""

import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np
from flax import nnx

from sarjax._backend import devices
from sarjax._backend.packing import Layout
from sarjax.data.batches import Dataset
from sarjax.detection.losses import LossSettings
from sarjax.errors import InputError
from sarjax.formats.weights import LARGEST_KERNEL
from sarjax.training import checkpoints
from sarjax.training.checkpoints import Checkpoint
from sarjax.training.optimiser import Schedule
from sarjax.training.progress import Progress, Silent
from sarjax.training.step import Loss, initial_state, means, statistics_momentum, step_function

# Enough to keep a GPU busy; few enough that the bar, the time limit and Ctrl-C stay prompt.
STEPS_IN_FLIGHT = 3


class Diverged(InputError):
    """A loss or a weight stopped being finite."""

    cause: str
    step: int

    @classmethod
    def at(cls, cause: str, step: int, workdir: str | os.PathLike[str]) -> "Diverged":
        good = checkpoints.latest_step(workdir)
        kept = "It has no checkpoint" if good is None else f"The checkpoint of step {good} is kept"
        error = cls(
            f"Training in {workdir} stopped: by step {step} {cause}. {kept}. Run it again with a "
            "lower schedule.learning_rate, or check that the batches are finite."
        )
        error.cause, error.step = cause, step
        return error


@runtime_checkable
class Selection(Protocol):
    """Scores the EMA at some steps, 0 among them, and keeps the best."""

    @property
    def steps(self) -> frozenset[int]: ...
    def __call__(self, model: Any, step: int) -> Mapping[str, float]: ...


@dataclasses.dataclass(frozen=True)
class Trained:
    """Where a run stands.

    Attributes:
        model: The EMA of the network, in evaluation mode.
        step: Steps taken, over all resumes.
        finished: False where the time limit stopped the run short of its schedule.
        seconds: Wall-clock time over all resumes, compilation included.
    """

    model: Any
    step: int
    finished: bool
    seconds: float


def train(
    model: nnx.Module,
    data: Dataset,
    schedule: Schedule,
    workdir: str | os.PathLike[str],
    *,
    loss: Loss = LossSettings(),
    name: str = "training",
    checkpoint_every: int = 1000,
    log_every: int = 50,
    validate: Callable[[Any], Mapping[str, float]] | None = None,
    select: Selection | None = None,
    pretrained: bool = False,
    time_limit_s: float | None = None,
) -> Trained:
    """Trains a copy of `model`, or resumes the run in `workdir`, on all devices.

    Args:
        model: Any NNX module. On a resume it gives the structure only.
        data: Step `i` trains on `data[i]`, which is what makes a resume exact.
        schedule: The optimiser's settings and the length of the run.
        workdir: Gets `checkpoints/` and TensorBoard's `events/`.
        loss: YOLO's settings, or a function of the model and a batch.
        name: Labels the progress bar.
        checkpoint_every: Steps between checkpoints; an interrupted run loses no more.
        log_every: Steps between reports; no array returns to the host between them.
        validate: Scores the EMA at each checkpoint, for the report.
        select: Is given the EMA at its own steps, before any checkpoint of that step is written.
        pretrained: Whether `model` has batch statistics that are worth keeping.
        time_limit_s: Once this call has taken so long, and at least one step, it saves and returns.
            Several processes look at the time only with each report.
    """
    for field, steps in ("checkpoint_every", checkpoint_every), ("log_every", log_every):
        if steps < 1:
            raise InputError(f"{field} is {steps}. Give 1 or more steps.")
    started, layout = time.monotonic(), Layout.of(model)
    with checkpoints.exclusive(workdir):
        saved = checkpoints.restore(workdir, layout, schedule)
        if saved is None:
            first = initial_state(layout, *layout.pack(model, np), schedule)
            saved = Checkpoint(jax.device_get(first), 0.0)
        step, earlier = int(saved.state.step), saved.seconds
        if step >= schedule.steps:
            return _result(layout, saved, schedule)

        momentum = statistics_momentum(model, layout)
        train_step = step_function(layout, schedule, loss, momentum, pretrained)
        # A copy, since on a CPU the device would share the memory that a step writes over.
        state = devices.copied(jax.tree.map(np.array, saved.state))
        unreported: list[dict[str, Any]] = []
        progress = (
            Progress(Path(workdir), name, step, schedule.steps) if devices.leads() else Silent()
        )
        chosen = frozenset() if select is None else select.steps

        def offer(checkpoint: Checkpoint) -> None:
            if select is not None and step in chosen:
                average = _result(layout, checkpoint, schedule).model
                devices.by_leader(lambda: progress.validation(step, select(average, step)))

        with closing(progress):
            if step == 0:
                offer(saved)
            stopping = False
            while not stopping:
                state, metrics = train_step(state, data[step])
                unreported.append(metrics)
                jax.block_until_ready(unreported[-STEPS_IN_FLIGHT - 1 : -STEPS_IN_FLIGHT])
                step += 1
                progress.advance()

                late = time_limit_s is not None and time.monotonic() - started >= time_limit_s
                if jax.process_count() > 1:  # Their clocks differ, and asking is slow.
                    late = step % log_every == 0 and devices.agreed(late)
                stopping = late or step == schedule.steps
                saving = stopping or step % checkpoint_every == 0
                if saving or step in chosen or step % log_every == 0:
                    progress.training(step, _finite_means(unreported, step, workdir))
                    unreported.clear()
                if saving or step in chosen:
                    seconds = earlier + time.monotonic() - started
                    saved = Checkpoint(jax.tree.map(np.array, state), seconds)
                    _require_storable(saved, workdir)
                    offer(saved)
                if saving:
                    checkpoints.save(workdir, layout, saved)
                    if validate is not None and devices.leads():
                        progress.validation(step, validate(_result(layout, saved, schedule).model))
        return _result(layout, saved, schedule)


def _result(layout: Layout, saved: Checkpoint, schedule: Schedule) -> Trained:
    step = int(saved.state.step)
    model = layout.for_inference(saved.state.average, saved.state.counters)
    return Trained(model, step, step >= schedule.steps, saved.seconds)


def _finite_means(
    unreported: list[dict[str, Any]], step: int, workdir: str | os.PathLike[str]
) -> dict[str, float]:
    def finite(scalars: dict[str, float]) -> bool:
        return bool(np.isfinite([scalars["loss"], scalars["gradient_norm"]]).all())

    if finite(scalars := means(unreported)):
        return scalars
    # Weights that fail on their very next batch would fail at any rate.
    before = step - len(unreported)
    if devices.agreed(before == checkpoints.latest_step(workdir)) and not finite(
        means(unreported[:1])
    ):
        devices.by_leader(lambda: checkpoints.set_aside(workdir, before))
    raise Diverged.at("the loss or its gradient was not finite", step, workdir)


def _require_storable(saved: Checkpoint, workdir: str | os.PathLike[str]) -> None:
    """So that every checkpoint can become a weights file."""
    for weights in saved.state.weights, saved.state.average:
        small = (np.abs(weights.kernels) <= LARGEST_KERNEL).all()
        if not (small and all(np.isfinite(vector).all() for vector in weights)):
            raise Diverged.at(
                "the network was not finite as stored", int(saved.state.step), workdir
            )
