"""ml_collections configs: finding one, overriding its keys, and checking it against dataclasses."""

import ast
import contextlib
import dataclasses
import importlib
import json
import os
import pkgutil
import runpy
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from sarjax.errors import InputError
from sarjax.formats.documents import known, naming

Value = TypeVar("Value")


def config_names() -> list[str]:
    """The configs that come with sarjax."""
    package = importlib.import_module("sarjax.configs")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    return sorted(name for name in names if not name.startswith("_"))


def read_config(
    config: str | os.PathLike[str], overrides: Mapping[str, str]
) -> tuple[str, dict[str, Any]]:
    """The name and plain values of a named config, or of a Python file with `get_config()`."""
    path = Path(config)
    if config in config_names():
        made = importlib.import_module(f"sarjax.configs.{config}").get_config()
        values = json.loads(made.to_json())
    elif path.suffix == ".py" and path.is_file():
        try:
            values = json.loads(runpy.run_path(str(path))["get_config"]().to_json())
        except Exception as error:  # The user's own program can fail in any way.
            raise InputError(
                f"{path}: {type(error).__name__}: {error}. A config file defines get_config(), "
                "which returns an ml_collections.ConfigDict."
            ) from error
    else:
        raise InputError(
            f"There is no config {config}. Give the path of a .py file, or one of: "
            f"{', '.join(config_names())}."
        )
    for key, text in overrides.items():
        override(values, key, text)
    return path.stem, values


def override(values: dict[str, Any], key: str, text: str) -> None:
    """Sets a key. A new last part is left for `typed` to judge, as some sections are open."""
    *parents, last = key.split(".")
    for depth, name in enumerate(parents):
        with naming(f"--config.{key}"):
            _require_known(parents[:depth], name, values)
            if not isinstance(values := values[name], dict):
                raise InputError(f"{name} is a value, with no keys of its own. Set it whole.")
    try:
        values[last] = json.loads(json.dumps(ast.literal_eval(text)))
    except (SyntaxError, TypeError, ValueError):
        values[last] = text


def typed(kind: type[Value], values: Any, at: str = "") -> Value:
    """`values` as the dataclass `kind`. Errors name the key, which lies under `at`."""
    path = at.split(".") if at else []
    _refuse_unknown(kind, values, path)
    try:
        return pydantic.TypeAdapter(kind).validate_python(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join([*path, *map(str, first["loc"])])
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            with section(key):
                raise cause from error
        given = "" if first["type"] == "missing" else f" is {first['input']!r}"
        listed = first["type"] == "tuple_type"
        fix = "give a list, as [1, 2] or ['cargo']" if listed else first["msg"]
        raise InputError(f"{key}{given}: {fix}") from error


@contextlib.contextmanager
def section(key: str) -> Iterator[None]:
    """Names the section in which a mistake was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"in {key}, {error}" if key else str(error)) from error


def differences(old: Any, new: Any, at: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each key whose value differs between two configs, with both values."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{at}.{key}" if at else key)
    elif old != new:
        yield at, old, new


def _refuse_unknown(kind: Any, values: Any, path: list[str]) -> None:
    if not isinstance(values, dict):
        return
    if dataclasses.is_dataclass(kind):
        fields = typing.get_type_hints(kind)
        for key, value in values.items():
            _require_known(path, key, fields)
            _refuse_unknown(fields[key], value, [*path, key])
    elif typing.get_origin(kind) is dict:
        for key, value in values.items():
            _refuse_unknown(typing.get_args(kind)[1], value, [*path, key])


def _require_known(path: list[str], key: str, names: Iterable[str]) -> None:
    with section(".".join(path)):
        known(key, names, "key")
