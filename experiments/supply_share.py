"""The part of a training step that goes into making its batch.

python experiments/supply_share.py mixed
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import jax

from sarjax.data.batches import Batch, Dataset
from sarjax.runtime import tune_process
from sarjax.training.config import Run, load_config
from sarjax.training.runs import Trainer

WARM_UP, STEPS = 8, 64


class Timed(Dataset):
    """Notes when each batch is asked for, and ends after so many."""

    def __init__(self, data: Dataset, count: int) -> None:
        self.data, self.length, self.asked = data, count, []

    def batch(self, index: int) -> Batch:
        self.asked.append(time.perf_counter())
        return jax.block_until_ready(self.data[index])


def seconds_a_step(run: Run, warm_up: int, steps: int, training: bool = True) -> float:
    """Of a run once it has compiled and filled its pools; or without `training`, of its batches."""
    with tempfile.TemporaryDirectory() as workdir:
        trainer = Trainer(run, Path(workdir), "timing")
        trainer.data = timed = Timed(trainer.data, warm_up + steps + 1)
        if training:
            with suppress(IndexError):  # The batches end before the run's schedule does.
                trainer()
        else:
            for _ in timed:
                pass
    return (timed.asked[warm_up + steps] - timed.asked[warm_up]) / steps


if __name__ == "__main__":
    tune_process()
    for stage, run in load_config(sys.argv[1]).runs.items():
        whole, alone = (seconds_a_step(run, WARM_UP, STEPS, training) for training in (True, False))
        print(f"{stage}: {alone:.2f} s of {whole:.2f} s a step, {alone / whole:.0%}")
