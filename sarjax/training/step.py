"""One training step, as one compiled program."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from clu import metrics
from flax import struct
from jaxtyping import Array, Float, Int

from sarjax._backend import devices
from sarjax._backend.packing import Layout, Weights
from sarjax.boxes import Boxes
from sarjax.detection.losses import LossSettings, LossTerms, detection_loss
from sarjax.training.optimiser import Schedule, ema_decay, learning_rates, optimiser_for

Averages = metrics.Collection.create(
    **{
        name: metrics.Average.from_output(name)
        for name in ("loss", "box", "classification", "distribution", "gradient_norm", "rate")
    }
)


@struct.dataclass
class TrainState:
    """All that a run carries from step to step. The next batch follows from `step` alone."""

    step: Int[Array, ""]
    weights: Weights
    average: Weights
    optimiser: optax.OptState


def initial_state(weights: Weights, schedule: Schedule) -> TrainState:
    """The state before the first step."""
    # Two copies, since a step writes over its inputs.
    weights, average = jax.tree.map(jnp.array, (weights, weights))
    optimiser = optimiser_for(schedule).init((weights.kernels, weights.biases))
    return TrainState(jnp.zeros((), jnp.int32), weights, average, optimiser)


@functools.lru_cache(maxsize=8)
def step_function(layout: Layout, schedule: Schedule, loss: LossSettings) -> Callable[..., Any]:
    """The compiled step, cached so that a resume in the same process does not compile again.

    It maps (state, averages, images, targets) to (state, averages, loss), and uses up `state`.
    """

    shapes = [slot.shape for slot in layout.slots if slot.vector == "kernels"]
    update_of = optimiser_for(schedule, shapes).update

    def objective(
        parameters: tuple[Array, Array], statistics: Any, images: Array, targets: Boxes
    ) -> tuple[Float[Array, ""], tuple[LossTerms, Any]]:
        model = layout.unpack(Weights(*parameters, statistics))
        terms = detection_loss(model(images), targets, loss)
        return terms.total, (terms, layout.pack(model).statistics)

    def train_step(
        state: TrainState, averages: metrics.Collection, images: Array, targets: Boxes
    ) -> tuple[TrainState, metrics.Collection, Float[Array, ""]]:
        parameters, before = state.weights[:2], state.weights.statistics
        (total, (terms, after)), gradients = jax.value_and_grad(objective, has_aux=True)(
            parameters, before, *devices.split((images, targets))
        )
        scaled = optax.tree.scale(schedule.loss_scale, gradients)
        updates, optimiser = update_of(scaled, state.optimiser, parameters)
        kernels, biases = optax.apply_updates(parameters, updates)
        # Adam's bias correction, applied to batch norm. Without it the initial variance of 1
        # swamps the true one for hundreds of steps, and a short run's network detects nothing.
        statistics = before + (after - before) / (1 - layout.momentum ** (state.step + 1.0))
        weights = Weights(kernels, biases, statistics)
        keep = ema_decay(schedule, state.step)
        average = optax.incremental_update(weights, state.average, 1 - keep)
        update = Averages.single_from_model_output(
            loss=total,
            box=terms.box,
            classification=terms.classification,
            distribution=terms.distribution,
            gradient_norm=optax.tree.norm(gradients),
            rate=learning_rates(schedule)(state.step),
        )
        state = TrainState(state.step + 1, weights, average, optimiser)
        return devices.whole((state, averages.merge(update), total))

    return jax.jit(train_step, donate_argnames="state")
