"""Settings for the whole suite: strict broadcasting, checked annotations, a private cache."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from jaxtyping import install_import_hook

_compilation_cache = tempfile.TemporaryDirectory(prefix="sarjax-compiled-")

# Set in the environment, before JAX is imported, so that subprocesses inherit them.
os.environ.update(
    JAX_NUMPY_RANK_PROMOTION="raise",
    # A GPU would otherwise round float32 products to TensorFloat-32, and give most of its
    # memory to the first process.
    JAX_DEFAULT_MATMUL_PRECISION="highest",
    XLA_PYTHON_CLIENT_PREALLOCATE="false",
    MPLBACKEND="agg",
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.3",
)
# Workers share the cache of the run that starts them.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _compilation_cache.name)

install_import_hook("sarjax", "typechecker.check")


def pytest_unconfigure():
    _compilation_cache.cleanup()


@pytest.fixture(scope="session", autouse=True)
def untuned_process():
    """A command run in this process must not change its flags for the tests that follow."""
    with mock.patch("sarjax.cli.main.runtime"):
        yield


@pytest.fixture(scope="module", autouse=True)
def optimisation(request):
    """A file that tests plumbing and not numerics is marked `unoptimised`, and compiles sooner."""
    import jax

    marked = request.node.get_closest_marker("unoptimised") is not None
    jax.config.update("jax_disable_most_optimizations", marked)


@pytest.fixture(scope="module")
def tiny_parts():
    """A block and a neck that compile quickly, registered as a user's would be."""
    from labelled import PARTS

    from sarjax.models.parts import BLOCKS, NECKS

    with mock.patch.dict(BLOCKS), mock.patch.dict(NECKS):
        exec(PARTS, {})
        yield


@pytest.fixture(scope="session")
def real_data(pytestconfig):
    """The folder of real radar data, which is not part of the repository."""
    default = pytestconfig.rootpath.parent / "shared" / "data"
    folder = Path(os.environ.get("SARJAX_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}: set SARJAX_TEST_DATA to its folder")
    return folder


@pytest.fixture
def record_property(record_property):
    """Records figures as text, since a worker cannot send arrays."""
    return lambda name, figure: record_property(name, str(figure))


def pytest_addoption(parser):
    parser.addoption("--figures", action="store_true", help="list the figures that tests measured")


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("figures"):
        terminalreporter.section("measured figures")
        for outcome in ("passed", "failed"):
            for report in terminalreporter.getreports(outcome):
                for name, figure in report.user_properties:
                    terminalreporter.line(f"{name}: {figure}")
