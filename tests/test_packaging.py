import configparser
import importlib.resources

import jax.numpy as jnp
import pytest
from jaxtyping import TypeCheckError

from sarjax.formats.files import fresh_directory


def test_every_folder_of_code_is_packaged(pytestconfig):
    root = pytestconfig.rootpath
    setup = configparser.ConfigParser()
    setup.read(root / "setup.cfg")
    folders = {
        ".".join(path.parent.relative_to(root).parts) for path in root.glob("sarjax/**/*.py")
    }
    assert set(setup["options"]["packages"].split()) == folders | {"sarjax.configs"}


def test_configs_are_installed_inside_the_package():
    assert importlib.resources.files("sarjax.configs").joinpath("__init__.py").is_file()


def test_the_suite_enforces_annotations_and_explicit_broadcasting():
    with pytest.raises(TypeCheckError):
        fresh_directory(3)
    with pytest.raises(ValueError, match="rank_promotion"):
        jnp.ones((2, 2)) + jnp.ones(2)
