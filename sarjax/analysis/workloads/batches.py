"""A data set's batches: beside bare FFTs, beside the step that trains on them, and the first."""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sarjax._backend import devices
from sarjax.analysis.workloads.timing import Workload, bare_ffts
from sarjax.analysis.workloads.training import training_job
from sarjax.data.datasets import dataset
from sarjax.training.config import load_config
from sarjax.training.runs import Trainer

CONFIG, BLOCK = "short_cpi", (480, 480)
BATCH, ACCELERATOR_BATCH = 64, 512

FIRST_BATCH = f"""
import sarjax
sarjax.tune_process()
sarjax.dataset("{CONFIG}", "chips", batch={BATCH})[0]["image"].block_until_ready()
"""


def chip_workload(by_processor: bool = False) -> Workload:
    """Each call makes a batch from new scenes, and each chip is set beside one block's FFTs."""
    count, together = (BATCH, 1) if devices.on_cpu() else (ACCELERATOR_BATCH,) * 2
    batches, ffts = iter(dataset(CONFIG, "chips", count)), bare_ffts((together, *BLOCK))

    def floor() -> None:
        for _ in range(count // together):
            ffts().block_until_ready()

    name = f"fresh {CONFIG} chip{', processor time' * by_processor}"
    job = functools.partial(next, batches)
    return Workload(name, job, floor, items=count, by_processor=by_processor)


def supply_workload() -> Workload:
    """The classifying stage's own batches. A call makes as many as it takes to renew a scene."""
    config = load_config(CONFIG)
    run, count = config.classifying, config.regimes[0].classifying.reuse
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(run, Path(folder), "timing")
    batches = iter(trainer.data)
    step = training_job(trainer.network, run.schedule, run.loss, next(batches))
    return Workload(
        f"{CONFIG} training batch",
        lambda: list(itertools.islice(batches, count)),
        items=count,
        others={"its training step": lambda: [step() for _ in range(count)]},
    )


def first_batch_workload() -> Workload:
    """A new process, from its start to its end. The call that is off the clock fills the cache."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # This one holds the GPU.
    command = [sys.executable, "-P", "-c", FIRST_BATCH]
    job = functools.partial(subprocess.check_call, command, env=environment)
    return Workload("first batch of a process, cached", job)
