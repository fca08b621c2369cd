import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jax._src.compilation_cache import compress_executable
from jax._src.lru_cache import LRUCache

from sarjax import runtime
from sarjax._backend import compilation_cache, process

TUNED_ARITHMETIC = """
import json, os
from sarjax.runtime import tune_process
flags_on_import = os.environ["XLA_FLAGS"]
tune_process()

import jax, numpy as np
random = np.random.default_rng(0)
a, b = random.normal(size=(2, 96, 96)).astype(np.float32)
z, rows = a + 1j * b, random.integers(0, 96, 96)
scattered = a.copy()
np.add.at(scattered, rows, b)
results = jax.jit(
    lambda a, b, z: (jax.numpy.fft.fft2(z), a.at[rows].add(b), a @ b, z @ z, (a * b).sum(0))
)(a, b, z)
expected = np.fft.fft2(z), scattered, a @ b, z @ z, (a * b).sum(0)
print(json.dumps({
    "errors": [float(np.abs(x - y).max() / np.abs(y).max()) for x, y in zip(results, expected)],
    "flags_on_import": flags_on_import,
    "flags": os.environ["XLA_FLAGS"],
    "cache": jax.config.jax_compilation_cache_dir,
    "bound": jax.config.jax_compilation_cache_max_size,
}))
"""


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """A private environment, in which tuning leaves this process's allocator alone."""
    private = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    private.pop("XLA_FLAGS", None)
    monkeypatch.setattr(os, "environ", private)
    monkeypatch.setattr(runtime, "process", process)
    return private


@pytest.mark.slow
def test_a_tuned_process_still_computes_correctly(environment, tmp_path):
    own_flag = "--xla_force_host_platform_device_count=1"
    environment["XLA_FLAGS"] = own_flag
    del environment["JAX_COMPILATION_CACHE_DIR"]
    (cut := tmp_path / "sarjax/compiled/cut-cache").parent.mkdir(parents=True)
    cut.write_bytes(compress_executable(b"program")[:-2])
    command = [sys.executable, "-c", TUNED_ARITHMETIC]
    report = json.loads(subprocess.check_output(command, env=environment))
    assert max(report["errors"]) < 1e-5
    assert report["flags_on_import"] == own_flag
    assert report["flags"] == f"{own_flag} {process._FLAGS}"
    assert Path(report["cache"]).is_relative_to(tmp_path / "sarjax")
    assert report["bound"] == 2**30 and not cut.exists() and list(cut.parent.glob("*-atime"))


def test_cut_off_entries_of_the_cache_are_written_anew_and_old_ones_can_be_dropped(tmp_path):
    entry = compress_executable(os.urandom(1000))
    LRUCache(str(tmp_path), max_size=-1).put("unbounded", entry)
    compilation_cache.repair(tmp_path)
    cache = LRUCache(str(tmp_path), max_size=3 * len(entry))
    for name in "cut", "whole":
        cache.put(name, entry)
    compilation_cache.repair(tmp_path)
    os.truncate(tmp_path / "cut-cache", 500)
    compilation_cache.repair(tmp_path)
    assert [cache.get(name) for name in ("cut", "whole")] == [None, entry]
    for name in "cut", "new":
        cache.put(name, entry)
    assert [cache.get(name) for name in ("unbounded", "cut", "new")] == [None, entry, entry]


@pytest.mark.slow
def test_a_flag_that_xla_does_not_know_is_left_out(environment, monkeypatch):
    monkeypatch.setattr(process, "_FLAGS", "--xla_cpu_withdrawn_option=reduce")
    runtime.tune_process()
    assert "XLA_FLAGS" not in environment


def test_an_accepted_flag_is_tried_only_once(environment, monkeypatch):
    trials = []

    def succeed(command, **options):
        trials.append(command)
        return subprocess.CompletedProcess(command, returncode=0)

    monkeypatch.setattr(subprocess, "run", succeed)
    for _ in range(2):
        runtime.tune_process()
        assert environment.pop("XLA_FLAGS") == process._FLAGS
    assert len(trials) == 1


@pytest.mark.parametrize(
    "chosen",
    [
        {"XLA_FLAGS": "--xla_cpu_experimental_ynn_fusion_type=dot"},
        {"XLA_FLAGS": "--xla_cpu_prefer_vector_width=256"},
        {"XLA_FLAGS": "flags.txt"},
        {"JAX_PLATFORMS": "cuda"},
    ],
)
def test_the_users_choices_are_kept(environment, tmp_path, chosen):
    environment.update(chosen)
    before = dict(environment)
    runtime.tune_process()
    assert environment == before
    assert not list(tmp_path.iterdir())  # The suite has set its own compilation cache.


@pytest.mark.parametrize("value", ["", "relative/folder"])
def test_an_invalid_cache_home_is_ignored(environment, value):
    environment["XDG_CACHE_HOME"] = value
    assert process.cache_folder() == Path.home() / ".cache" / "sarjax"


def test_importing_the_runtime_does_not_load_jax():
    script = "import sys, sarjax; sarjax.tune_process, sarjax.join_hosts; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sarjax.runtime" in modules and "jax" not in modules
