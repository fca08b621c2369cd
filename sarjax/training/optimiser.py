"""AdamW, SGD, Muon or any optax transformation, with warm-up, decay, accumulation and EMA."""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from sarjax._backend.packing import Layout, Parameters, with_keys, without_keys
from sarjax.errors import InputError
from sarjax.models.parts import Own

QUINTIC = 3.4445, -4.775, 2.0315
ITERATIONS = 5
"""Five passes of this odd polynomial take singular values from 0.003 up to within 0.65 to 1.25."""

MUON_RMS = 0.2
"""Muon's updates' root mean square. It is about Adam's, so that one learning rate serves both."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        steps: Batches in the whole run.
        learning_rate: The peak, reached at the end of the warm-up.
        warmup_fraction: The share of the steps over which the rate rises linearly.
        final_fraction: Where the decay ends, as a share of the peak.
        weight_decay: Scaled by the rate. Norms and biases are spared.
        clip_norm: The largest norm of the whole gradient.
        ema_decay: The most of the EMA that a step keeps; 0 turns averaging off.
        ema_ramp: Until it reaches `ema_decay`, the average lags by 1 / (ema_ramp + 1) of the run.
        optimiser: "adamw", "sgd" or "muon"; an optax transformation; or a function from the
            learning rate's schedule to one, as `optax.lion` is. Your own does its own clipping,
            weight decay and momentum.
        momentum: SGD's and Muon's, and the decay of Adam's first moment.
        decay: The rate's fall after the warm-up: "cosine" or "linear".
        accumulate: Steps whose gradients are summed for one update. It rises from 1 over the
            warm-up.
        loss_scale: Multiplies each gradient before it is summed and clipped. Published YOLO
            recipes assume the batch size here.
        frozen: Layers that keep their weights and batch statistics, as `("backbone.stem", "neck")`.
        keep: Which weights a detector ends with, if it has initial weights and validation images:
            the "best" on those images, or the "last".
    """

    steps: int
    learning_rate: float = 2e-3
    warmup_fraction: float = 0.05
    final_fraction: float = 0.01
    weight_decay: float = 5e-4
    clip_norm: float = 10.0
    ema_decay: float = 0.9999
    ema_ramp: float = 19.0
    optimiser: str | Own = "adamw"
    momentum: float = 0.9
    decay: str = "cosine"
    accumulate: int = 1
    loss_scale: float = 1.0
    frozen: tuple[str, ...] = ()
    keep: str = "best"

    def __post_init__(self) -> None:
        whole = isinstance(self.steps, int) and 0 < self.steps < 2**31
        rules = {
            "steps": (whole, "a whole number from 1 to 2147483647"),
            "learning_rate": (0 < self.learning_rate < math.inf, "a number above 0"),
            "warmup_fraction": (0 <= self.warmup_fraction < 1, "0 or more, and less than 1"),
            "final_fraction": (0 <= self.final_fraction <= 1, "a number from 0 to 1"),
            "weight_decay": (0 <= self.weight_decay < math.inf, "0 or more"),
            "clip_norm": (self.clip_norm > 0, "a number above 0"),
            "ema_decay": (0 <= self.ema_decay < 1, "0 or more, and less than 1"),
            "ema_ramp": (0 < self.ema_ramp < math.inf, "a number above 0"),
            "optimiser": (
                isinstance(self.optimiser, Own) or self.optimiser in ("adamw", "sgd", "muon"),
                "adamw, sgd or muon, or in a config file one of optax's",
            ),
            "momentum": (0 <= self.momentum < 1, "0 or more, and less than 1"),
            "decay": (self.decay in ("cosine", "linear"), "cosine or linear"),
            "accumulate": (self.accumulate in range(1, 1025), "a whole number from 1 to 1024"),
            "loss_scale": (0 < self.loss_scale < math.inf, "a number above 0"),
            "keep": (self.keep in ("best", "last"), "best or last"),
        }
        for field, (holds, fix) in rules.items():
            if not holds:
                raise InputError(f"{field} is {getattr(self, field)}. Give {fix}.")

    @property
    def warmup_steps(self) -> int:
        return int(self.warmup_fraction * self.steps)


def learning_rates(schedule: Schedule) -> optax.Schedule:
    """The rate as a function of the number of steps already taken."""
    warmup, peak = schedule.warmup_steps, schedule.learning_rate
    # Above zero, so that the first step is not wasted.
    first, last = peak / (warmup + 1), peak * schedule.final_fraction
    if schedule.decay == "cosine":
        return optax.warmup_cosine_decay_schedule(first, peak, warmup, schedule.steps, last)
    rise = optax.linear_schedule(first, peak, warmup)
    fall = optax.linear_schedule(peak, last, schedule.steps - warmup)
    return optax.join_schedules([rise, fall], [warmup])


def adamw(schedule: Schedule) -> optax.GradientTransformation:
    """The optimiser of a pair: the parameters that decay, and those that do not."""
    return optax.chain(
        optax.clip_by_global_norm(schedule.clip_norm),
        optax.adamw(
            _rates_by_update(schedule),
            b1=schedule.momentum,
            weight_decay=schedule.weight_decay,
            mask=(True, False),
        ),
    )


def sgd(schedule: Schedule) -> optax.GradientTransformation:
    """SGD with Nesterov momentum, for the same pair. Decay joins the gradient, as in PyTorch."""
    return optax.chain(
        optax.clip_by_global_norm(schedule.clip_norm),
        optax.add_decayed_weights(schedule.weight_decay, mask=(True, False)),
        optax.sgd(_rates_by_update(schedule), schedule.momentum, nesterov=True),
    )


def muon(schedule: Schedule, shapes: Sequence[tuple[int, ...]]) -> optax.GradientTransformation:
    """Muon with decoupled decay for the kernels, which have `shapes`, and Adam for the rest."""
    kernels = optax.chain(
        optax.trace(schedule.momentum, nesterov=True),
        orthogonalise_layers(shapes),
        optax.add_decayed_weights(schedule.weight_decay),
    )
    return optax.chain(
        optax.clip_by_global_norm(schedule.clip_norm),
        optax.masked(kernels, (True, False)),
        optax.masked(optax.scale_by_adam(schedule.momentum), (False, True)),
        optax.scale_by_learning_rate(_rates_by_update(schedule)),
    )


def optimiser_for(schedule: Schedule, layout: Layout) -> optax.GradientTransformationExtraArgs:
    """The optimiser of the packed parameters. It takes a gradient at every step, and updates when
    one is due.
    """
    if isinstance(schedule.optimiser, Own):
        optimiser = _own(schedule.optimiser, schedule, layout)
    elif schedule.optimiser == "muon":
        kernels = layout.slots_of("kernels")
        optimiser = muon(schedule, [(*(2,) * slot.is_complex, *slot.shape) for slot in kernels])
    else:
        optimiser = {"adamw": adamw, "sgd": sgd}[schedule.optimiser](schedule)
    if schedule.accumulate == 1:
        return optax.with_extra_args_support(optimiser)

    def gathered(update: Array) -> Array:
        return _steps_before(schedule, update + 1) - _steps_before(schedule, update)

    steps = optax.MultiSteps(optimiser, gathered, use_grad_mean=False)
    return optax.GradientTransformationExtraArgs(steps.init, steps.update)


def _own(own: Own, schedule: Schedule, layout: Layout) -> optax.GradientTransformation:
    """A user's transformation sees each array by itself, since it may work layer by layer."""
    made = own(_rates_by_update(schedule)) if callable(own.resolved()) else own.value
    if not isinstance(made, optax.GradientTransformation):
        raise InputError(f"{own.name} gave a {type(made).__name__}. Give an optax transformation.")
    inner = optax.with_extra_args_support(made)

    def init(parameters: Parameters) -> Any:
        return without_keys(inner.init(layout.as_tree(parameters)))

    def update(
        gradients: Parameters, state: Any, parameters: Parameters, *, value: Array, value_fn: Any
    ) -> tuple[Parameters, Any]:
        slopes, tree = layout.as_tree(gradients), layout.as_tree(parameters)
        state = with_keys(state, jax.eval_shape(inner.init, tree))
        # What a line search or a plateau's detector asks for.
        extra = {
            "value": value,
            "grad": slopes,
            "value_fn": lambda t: value_fn(layout.as_vectors(t)),
        }
        updates, state = inner.update(slopes, state, tree, **extra)
        return layout.as_vectors(updates), without_keys(state)

    return optax.GradientTransformationExtraArgs(init, update)


def ema_decay(schedule: Schedule, step: Int[Array, ""]) -> Float[Array, ""]:
    """The share of the EMA to keep when `step` steps are already in it.

        d = min(ema_decay, step / (step + ema_ramp))

    The first step replaces the random weights outright, and the window then grows with the run,
    so that one setting suits thirty steps and a hundred thousand.
    """
    return jnp.minimum(schedule.ema_decay, step / (step + schedule.ema_ramp))


def _rates_by_update(schedule: Schedule) -> optax.Schedule:
    """Each update takes the rate of the last step that it gathers."""
    rates = learning_rates(schedule)
    if schedule.accumulate == 1:
        return rates
    return lambda update: rates(_steps_before(schedule, update + 1) - 1)


def _steps_before(schedule: Schedule, update: Array) -> Array:
    """The steps that earlier updates gathered: one each at first, rising over the warm-up."""
    starts = [0]
    while starts[-1] < schedule.warmup_steps:
        share = starts[-1] / schedule.warmup_steps
        starts.append(starts[-1] + round(1 + share * (schedule.accumulate - 1)))
    early = jnp.minimum(update, len(starts) - 1)
    return jnp.asarray(starts)[early] + (update - early) * schedule.accumulate


def orthogonalised(
    matrices: Float[Array, "count rows columns"],
) -> Float[Array, "count rows columns"]:
    """About `U V^T` of each matrix, by Newton-Schulz iteration.

    Each pass multiplies `X` by a polynomial of `X^T X`. A kernel is far longer than it is wide,
    so the passes work on that small square alone, and `X` is multiplied once.
    """
    if matrices.shape[1] < matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (jnp.linalg.norm(matrices, axis=(1, 2), keepdims=True) + 1e-12)
    (a, b, c), identity, factors = QUINTIC, jnp.eye(x.shape[2])[None], []
    # In a GPU's default precision, rounding makes eigenvalues negative, and the passes diverge.
    with jax.default_matmul_precision("highest"):
        gram = x.mT @ x
        for _ in range(ITERATIONS):
            factors.append(factor := a * identity + b * gram + c * (gram @ gram))
            gram = factor @ gram @ factor
        return x @ functools.reduce(jnp.matmul, factors)


def orthogonalise_layers(shapes: Sequence[tuple[int, ...]]) -> optax.GradientTransformation:
    """Muon's direction (Jordan and others, 2024), for one vector of kernels with these shapes.

    A gradient is dominated by a few directions, and the others learn slowly. With `M = U S V^T`,
    the update `U V^T` moves along all of them alike. A kernel's outputs are its last axis.
    """
    alike = defaultdict(list)
    for index, shape in enumerate(shapes):
        alike[math.prod(shape[:-1]), shape[-1]].append(index)

    def update(vector: Array) -> Array:
        layers = jnp.split(vector, list(itertools.accumulate(map(math.prod, shapes)))[:-1])
        for shape, indices in alike.items():
            done = orthogonalised(jnp.stack([layers[index].reshape(shape) for index in indices]))
            for index, layer in zip(indices, MUON_RMS * math.sqrt(max(shape)) * done, strict=True):
                layers[index] = layer.ravel()
        return jnp.concatenate(layers)

    return optax.stateless(lambda updates, _: jax.tree.map(update, updates))
