"""Settings for the tests and the doctests: strict broadcasting, checked annotations, one cache."""

import os
import tempfile
from unittest import mock

import pytest
import typechecker

_compilation_cache = tempfile.TemporaryDirectory(prefix="sarjax-compiled-")

# Set in the environment, before JAX is imported, so that subprocesses inherit them.
os.environ.update(
    JAX_NUMPY_RANK_PROMOTION="raise",
    # The first process would otherwise take most of a GPU's memory.
    XLA_PYTHON_CLIENT_PREALLOCATE="false",
    MPLBACKEND="agg",
    # Each core has a worker, so BLAS's idle threads would spin in another's time.
    OPENBLAS_NUM_THREADS="1",
)
# Workers share the cache of the run that starts them.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _compilation_cache.name)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# Writing a traceback into each operation is a fifth of lowering.
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")

# It holds no doctest, and needs PyTorch, which is a peer and not a dependency.
collect_ignore = ["sarjax/analysis/workloads/pytorch.py"]

typechecker.install()

# Most of the suite's time goes to compiling, which these halve. The code that they give is slower.
_QUICK_COMPILATION = (
    "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1 "
    "--xla_llvm_disable_expensive_passes=true --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_disable_hlo_passes=cpu-parallel-task-assigner"
)


def pytest_configure():
    from sarjax._backend import heap, process

    if process.runs_on_cpu() and process.xla_accepts(_QUICK_COMPILATION):
        os.environ.setdefault("XLA_FLAGS", _QUICK_COMPILATION)
        heap.tune()
    process.collect_less_often()


def pytest_unconfigure():
    _compilation_cache.cleanup()


@pytest.fixture(scope="session", autouse=True)
def untuned_process():
    """A command run in this process must not change its flags for the tests that follow."""
    with mock.patch("sarjax.runtime.process"), mock.patch("sarjax.runtime.heap"):
        yield


@pytest.fixture(scope="module", autouse=True)
def optimisation(request):
    """A file that tests plumbing and not numerics is marked `unoptimised`, and compiles sooner."""
    import jax

    marked = request.node.get_closest_marker("unoptimised") is not None
    jax.config.update("jax_disable_most_optimizations", marked)


@pytest.fixture(autouse=True)
def empty_folder_for_doctests(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


def pytest_collection_modifyitems(items):
    """Files with slow tests go first, so that the workers finish together, on short ones."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_addoption(parser):
    parser.addoption("--figures", action="store_true", help="list the figures that tests measured")


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("figures"):
        terminalreporter.section("measured figures")
        for outcome in ("passed", "failed"):
            for report in terminalreporter.getreports(outcome):
                for name, figure in report.user_properties:
                    terminalreporter.line(f"{name}: {figure}")
