"""One training step of any NNX module, as one compiled program."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from clu.metrics import Average
from flax import nnx, struct
from jaxtyping import Array, Int

from sarjax._backend import devices
from sarjax._backend.packing import Layout, Parameters, Weights
from sarjax.data.batches import Batch, targets_of
from sarjax.detection.losses import detection_loss
from sarjax.errors import InputError
from sarjax.models.layers import MOMENTUM, BatchNorm
from sarjax.models.losses import LossSettings
from sarjax.models.parts import Own
from sarjax.training.freezing import freeze, held
from sarjax.training.optimiser import Schedule, ema_decay, learning_rates, optimiser_for

Loss = LossSettings | Callable[[Any, Batch], Any]
"""YOLO's loss, or a function of a model and a batch. That returns a number, or a number and a dict
of metrics, whose means are reported."""


@struct.dataclass
class TrainState:
    """All that a run carries from step to step. The next batch follows from `step` alone."""

    step: Int[Array, ""]
    weights: Weights
    average: Weights
    """The exponential moving average (EMA) of the weights."""
    optimiser: optax.OptState
    counters: tuple[Any, ...] = ()


def initial_state(
    layout: Layout, weights: Weights, counters: tuple[Any, ...], schedule: Schedule
) -> TrainState:
    """The state before the first step."""
    # Copies, since a step writes over its inputs.
    weights, average, counters = jax.tree.map(jnp.array, (weights, weights, counters))
    optimiser = optimiser_for(schedule, layout).init(weights[:2])
    return TrainState(jnp.zeros((), jnp.int32), weights, average, optimiser, counters)


def measure(loss: Loss, model: Any, batch: Batch) -> tuple[Array, dict[str, Average]]:
    """A batch's loss, and its metrics with that among them."""
    if isinstance(loss, LossSettings):
        terms = detection_loss(model(batch["image"]), targets_of(batch), loss)
        total, metrics = terms.total, vars(terms)
    else:
        result = loss(model, batch)
        total, metrics = result if isinstance(result, tuple) else (result, {})
    if jnp.shape(total) != () or not isinstance(metrics, dict):
        raise InputError("The loss must return one number, or a number and a dict of metrics.")
    return total, _averages({"loss": total} | metrics)


def statistics_momentum(model: nnx.Module, layout: Layout) -> float:
    """That of the batch statistics. Where it is unknown, 0, which corrects nothing."""
    norms = sum(isinstance(module, BatchNorm) for _, module in nnx.iter_modules(model))
    return MOMENTUM if len(layout.slots_of("statistics")) == 2 * norms else 0.0


@functools.lru_cache(maxsize=8)
def step_function(
    layout: Layout, schedule: Schedule, loss: Loss, momentum: float, pretrained: bool = False
) -> Callable[[TrainState, Batch], tuple[TrainState, dict[str, Average]]]:
    """The compiled step, which uses up the state that it is given.

    It is cached, so that a resume in the same process does not compile again.
    """
    update_of = optimiser_for(schedule, layout).update

    def train_step(state: TrainState, batch: Batch) -> tuple[TrainState, dict[str, Average]]:
        parameters, before, batch = state.weights[:2], state.weights[2], devices.split(batch)

        def objective(parameters: Parameters) -> tuple[Array, Any]:
            model = layout.unpack(Weights(*parameters, before), state.counters)
            freeze(model, schedule.frozen)
            total, metrics = measure(loss, model, batch)
            weights, counters = layout.pack(model)
            return total, (metrics, weights.statistics, counters)

        (total, kept), gradients = jax.value_and_grad(objective, has_aux=True)(parameters)
        metrics, after, counters = kept
        scaled = optax.tree.scale(schedule.loss_scale, gradients)
        updates, optimiser = update_of(
            scaled,
            state.optimiser,
            parameters,
            value=schedule.loss_scale * total,
            value_fn=lambda other: schedule.loss_scale * objective(other)[0],
        )
        kernels, biases = optax.apply_updates(parameters, updates)
        # Adam's bias correction, applied to batch norm. Without it the initial variance of 1
        # swamps the true one for hundreds of steps, and a short run's network detects nothing.
        learnt = 1 - momentum ** (state.step + 1.0)
        if pretrained:  # Only a layer that the initial weights lacked has those initial values.
            learnt = jnp.where((before == 0) | (before == 1), 1 - momentum, 1.0)
        weights = Weights(kernels, biases, before + (after - before) / learnt)
        weights = held(layout, schedule.frozen, state.weights, weights)
        keep = ema_decay(schedule, state.step)
        average = optax.incremental_update(weights, state.average, 1 - keep)
        average = held(layout, schedule.frozen, state.average, average)
        metrics |= _averages({"gradient_norm": optax.tree.norm(gradients)})
        if not isinstance(own := schedule.optimiser, Own) or callable(own.value):
            metrics |= _averages({"rate": learning_rates(schedule)(state.step)})
        state = TrainState(state.step + 1, weights, average, optimiser, counters)
        return devices.whole((state, metrics))

    return jax.jit(train_step, donate_argnames="state")


def means(batches: list[dict[str, Average]]) -> dict[str, float]:
    """Each metric's mean over some batches, on the host."""
    batches = jax.device_get(batches)
    merged = {
        name: functools.reduce(Average.merge, (b[name] for b in batches)) for name in batches[0]
    }
    return {name: float(average.compute()) for name, average in merged.items()}


def _averages(values: dict[str, Any]) -> dict[str, Average]:
    return {name: Average.from_model_output(jnp.asarray(v, float)) for name, v in values.items()}
