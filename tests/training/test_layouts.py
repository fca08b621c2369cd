"""One device, four devices and two processes take the same steps, and resume one another's runs."""

import os
import socket
import subprocess
import sys

import chex
import jax
import pytest
import streamed_run
from tiny_run import Tiny, logged

from sarjax._backend.packing import Layout
from sarjax.training import checkpoints

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]


def start(workdir, devices, *cluster):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "true"  # It halves the time to compile.
    command = [sys.executable, streamed_run.__file__, str(workdir), *cluster]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def finish(*processes):
    try:
        for process in processes:
            _, errors = process.communicate(timeout=600)
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()


def test_a_run_handed_from_layout_to_layout_follows_one_devices_losses(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        coordinator = f"127.0.0.1:{spare.getsockname()[1]}"
    alone, handed = tmp_path / "alone", tmp_path / "handed"
    streamed_run.run(alone)

    streamed_run.run(handed, last=2)
    finish(start(handed, 4, "4"))
    finish(*(start(handed, 1, "6", coordinator, rank) for rank in "01"))
    assert checkpoints.latest_step(handed) == 6
    streamed_run.run(handed)

    losses = logged(alone, "train/loss")
    assert list(losses) == list(range(1, 9))
    assert logged(handed, "train/loss") == pytest.approx(losses, rel=1e-4)
    states = (checkpoints.restore(run, Layout.of(Tiny())).state for run in (alone, handed))
    chex.assert_trees_all_close(*(jax.device_get(s.average) for s in states), atol=1e-4)
