"""The part of a training step that goes into making its batch.

python experiments/supply_share.py mixed
"""

import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

from sarjax.models.yolo import Yolo
from sarjax.runtime import tune_process
from sarjax.training import loop
from sarjax.training.config import STAGES, Experiment, load_experiment
from sarjax.training.fitting import batches
from sarjax.training.optimiser import Schedule

WARM_UP, STEPS = 8, 64


def share(experiment: Experiment, stage: str) -> tuple[float, float]:
    """Seconds a step for the batches alone, and for training on them, once the pools are full."""

    def seconds(run: Callable[[Callable[[int], Any]], Any]) -> float:
        supply, asked = batches(experiment, stage), []

        def timed(step: int) -> Any:
            asked.append(time.perf_counter())
            return jax.block_until_ready(supply(step))

        run(timed)
        return (asked[-1] - asked[WARM_UP]) / STEPS

    steps = WARM_UP + STEPS + 1
    model = Yolo(getattr(experiment, stage).architecture, rngs=nnx.Rngs(0))
    with tempfile.TemporaryDirectory() as workdir:
        training = seconds(lambda supply: loop.train(model, supply, Schedule(steps), workdir))
    return seconds(lambda supply: [supply(step)[1].valid for step in range(steps)]), training


if __name__ == "__main__":
    tune_process()
    experiment = load_experiment(sys.argv[1])
    for stage in STAGES:
        alone, training = share(experiment, stage)
        print(f"{stage}: {alone:.2f} s of {training:.2f} s a step, {alone / training:.0%}")
