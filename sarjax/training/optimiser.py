"""AdamW with warm-up and cosine decay, and the moving average of the weights."""

import dataclasses
import math

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from sarjax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        steps: Optimiser steps in the whole run.
        learning_rate: The peak, reached at the end of the warm-up.
        warmup_fraction: The share of the steps over which the rate rises linearly.
        final_fraction: Where the cosine ends, as a share of the peak.
        weight_decay: Decoupled, so scaled by the rate. Norms and biases are spared.
        clip_norm: The largest norm of the whole gradient.
        ema_decay: The most of the moving average that a step keeps; 0 turns averaging off.
        ema_ramp: Until it reaches `ema_decay`, the average lags by 1 / (ema_ramp + 1) of the run.
    """

    steps: int
    learning_rate: float = 2e-3
    warmup_fraction: float = 0.05
    final_fraction: float = 0.01
    weight_decay: float = 5e-4
    clip_norm: float = 10.0
    ema_decay: float = 0.9999
    ema_ramp: float = 19.0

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
        }
        for field, (holds, fix) in rules.items():
            if not holds:
                raise InputError(f"{field} is {getattr(self, field)}. Give {fix}.")


def learning_rates(schedule: Schedule) -> optax.Schedule:
    """The rate as a function of the number of steps already taken."""
    warmup = int(schedule.warmup_fraction * schedule.steps)
    return optax.warmup_cosine_decay_schedule(
        # Above zero, so that the first step is not wasted.
        init_value=schedule.learning_rate / (warmup + 1),
        peak_value=schedule.learning_rate,
        warmup_steps=warmup,
        decay_steps=schedule.steps,
        end_value=schedule.learning_rate * schedule.final_fraction,
    )


def adamw(schedule: Schedule) -> optax.GradientTransformation:
    """The optimiser of a pair: the parameters that decay, and those that do not."""
    return optax.chain(
        optax.clip_by_global_norm(schedule.clip_norm),
        optax.adamw(
            learning_rates(schedule), weight_decay=schedule.weight_decay, mask=(True, False)
        ),
    )


def ema_decay(schedule: Schedule, step: Int[Array, ""]) -> Float[Array, ""]:
    """The share of the moving average to keep when `step` steps are already in it.

        d = min(ema_decay, step / (step + ema_ramp))

    The first step replaces the random weights outright, and the window then grows with the run,
    so that one setting suits thirty steps and a hundred thousand.
    """
    return jnp.minimum(schedule.ema_decay, step / (step + schedule.ema_ramp))
