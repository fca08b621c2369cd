import importlib.resources
import shutil
import subprocess
import sys
import zipfile

import jax.numpy as jnp
import pytest
from beartype.roar import BeartypeCallHintViolation
from jaxtyping import Array, Float
from typechecker import checked

from sarjax.formats.files import fresh_directory


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_package_and_the_configs(pytestconfig, tmp_path):
    for name in "pyproject.toml", "setup.cfg", "README.md":
        shutil.copy(pytestconfig.rootpath / name, tmp_path)
    expected = set()
    for name, installed in ("sarjax", "sarjax"), ("configs", "sarjax/configs"):
        folder, ignore = tmp_path / name, shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(pytestconfig.rootpath / name, folder, ignore=ignore)
        files = (path for path in folder.rglob("*") if path.is_file())
        expected |= {f"{installed}/{path.relative_to(folder)}" for path in files}
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    assert {"sarjax/__init__.pyi", "sarjax/py.typed"} < expected


def test_configs_are_installed_inside_the_package():
    assert importlib.resources.files("sarjax.configs").joinpath("__init__.py").is_file()


def test_the_suite_enforces_annotations_and_explicit_broadcasting():
    with pytest.raises(BeartypeCallHintViolation):
        fresh_directory(3)
    with pytest.raises(ValueError, match="rank_promotion"):
        jnp.ones((2, 2)) + jnp.ones(2)


def test_closures_that_share_a_checker_keep_their_values_and_match_their_axes():
    def scaled_by(factor):
        @checked
        def scaled(a: Float[Array, " n"], b: Float[Array, " n"]) -> Float[Array, " n"]:
            return factor * a

        return scaled

    double, triple, spread = map(scaled_by, (2.0, 3.0, jnp.ones(4)))
    one, two = jnp.ones(1), jnp.ones(2)
    assert (double(one, one).sum(), triple(two, two).sum()) == (2, 6)
    with pytest.raises(BeartypeCallHintViolation, match="parameter b"):
        double(one, two)
    with pytest.raises(BeartypeCallHintViolation, match="return"):
        spread(one, one)
