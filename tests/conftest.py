"""Fixtures that several folders of tests share."""

import os
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import jax
import pytest

from sarjax._backend.devices import as_accelerator


@pytest.fixture(params=["own", "accelerator"])
def either_side(request):
    """Runs a test with this device's forms, and again with an accelerator's."""
    with as_accelerator() if request.param == "accelerator" else nullcontext():
        yield


@pytest.fixture
def full_precision():
    """For a test of a network's equations, which a GPU's TensorFloat-32 products would blur."""
    with jax.default_matmul_precision(None if jax.default_backend() == "cpu" else "highest"):
        yield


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
