"""A training step as a job."""

import jax
import numpy as np
from flax import nnx

from sarjax._backend import devices
from sarjax._backend.packing import Layout
from sarjax.analysis.workloads.timing import Job
from sarjax.data.batches import Batch
from sarjax.training.optimiser import Schedule
from sarjax.training.step import Loss, initial_state, statistics_momentum, step_function


def training_job(network: nnx.Module, schedule: Schedule, loss: Loss, batch: Batch) -> Job:
    """Each call takes one more training step on `batch`, and returns its loss."""
    layout = Layout.of(network)
    step = step_function(layout, schedule, loss, statistics_momentum(network, layout))
    state = devices.copied(initial_state(layout, *layout.pack(network, np), schedule))

    def job() -> jax.Array:
        nonlocal state
        state, metrics = step(state, batch)
        return metrics["loss"].total

    return job
