"""ml_collections configs: finding one, overriding its keys, and checking it against dataclasses."""

import ast
import contextlib
import copy
import dataclasses
import functools
import hashlib
import importlib
import json
import os
import pkgutil
import runpy
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
import pydantic
from ml_collections import ConfigDict
from ml_collections.config_dict import CustomJSONEncoder

from sarjax.errors import InputError
from sarjax.formats.documents import known, naming

Value = TypeVar("Value")
# Each takes milliseconds, and a table checks hundreds of configs.
_adapter: Callable[[Any], Any] = functools.cache(pydantic.TypeAdapter)
_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


@runtime_checkable
class Loaded(Protocol):
    """A config that has been read: its name and plain values."""

    @property
    def name(self) -> str: ...
    @property
    def values(self) -> dict[str, Any]: ...


ConfigLike: TypeAlias = str | os.PathLike[str] | ConfigDict | dict[str, Any] | Loaded
"""A config's name, the path of a Python file with `get_config()`, or a config itself."""


def config_names() -> list[str]:
    """The configs that come with sarjax."""
    package = importlib.import_module("sarjax.configs")
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    return sorted(name for name in names if not name.startswith("_"))


def read_config(config: ConfigLike, overrides: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A config's name and plain values, which JSON can hold."""
    if isinstance(config, ConfigDict | dict):
        name, values = "config", _plain(config, "config")
    elif isinstance(config, Loaded):
        name, values = config.name, copy.deepcopy(config.values)
    elif isinstance(config, str) and config in config_names():
        made = importlib.import_module(f"sarjax.configs.{config}").get_config()
        name, values = config, _plain(made, config)
    elif (path := Path(config)).suffix.lower() == ".py" and path.is_file():
        fix = "A config file defines get_config(), which returns an ml_collections.ConfigDict."
        with users_code(path, fix):
            name, values = path.stem, _plain(runpy.run_path(str(path))["get_config"](), path.stem)
    else:
        raise InputError(
            f"There is no config {config}. Give the path of a .py file, or one of: "
            f"{', '.join(config_names())}."
        )
    if isinstance(regimes := values.get("regimes"), str):
        values["regimes"] = read_config(known(regimes, config_names(), "config"), {})[1].get(
            "regimes"
        )
    for key, value in overrides.items():
        override(values, key, value, name)
    if isinstance(data := values.get("data"), dict) and (root := data.get("root")):
        # So that a run can be scored from any folder.
        data["root"] = os.path.abspath(Path(str(root)).expanduser())  # noqa: PTH100
    return name, values


def run_parts(path: Path) -> None:
    """Runs a user's file, which may register parts. If it is a config, its own code is too."""
    with users_code(path, "Correct --parts."):
        if "get_config" in (names := runpy.run_path(os.fspath(path))):
            _plain(names["get_config"](), path.stem)


@contextlib.contextmanager
def users_code(source: str | os.PathLike[str], fix: str) -> Iterator[None]:
    """The user's own program can fail in any way. That becomes one message."""
    try:
        yield
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise InputError(f"{source}: {cause}. {fix}") from error


def digest(kind: str, *values: Any) -> str:
    """A name for typed settings. Fields at their defaults are left out, so new ones change none."""
    from sarjax.models.parts import Own  # Here, so that only a network's config loads NNX.

    def settings(value: Any) -> Any:
        if isinstance(value, Own):
            return value.entry
        pairs = ((f, getattr(value, f.name)) for f in dataclasses.fields(value) if f.compare)
        return {field.name: own for field, own in pairs if own != field.default}

    text = json.dumps(values, default=settings)
    return f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def _plain(value: Any, config: str) -> Any:
    """As JSON would hold it. Code in it goes to `OWN`, and leaves its name."""
    from sarjax.models.parts import OWN

    seen: dict[str, Any] = {}

    def named(code: Any) -> str:
        own = f"{config}:{getattr(code, '__name__', type(code).__name__)}"
        while seen.setdefault(own, code) is not code:
            own += "'"
        OWN[own] = code
        return own

    def code_named(entry: Any) -> Any:
        is_transformation = isinstance(entry, tuple) and hasattr(entry, "update")
        return named(entry) if callable(entry) or is_transformation else entry

    class Encoder(CustomJSONEncoder):
        def default(self, other: Any) -> Any:
            if isinstance(other, os.PathLike):
                return os.fspath(other)
            if isinstance(other, np.ndarray | np.generic):
                return other.tolist()
            if isinstance(fields := super().default(other), dict):
                return {key: code_named(entry) for key, entry in fields.items()}
            return code_named(fields)

    try:
        return json.loads(json.dumps(ConfigDict({"value": value}), cls=Encoder))["value"]
    except (TypeError, ValueError) as error:
        fix = "Give numbers, text, lists, classes or functions."
        raise InputError(f"A config holds what cannot be stored: {error}. {fix}") from error


def override(values: dict[str, Any], key: str, value: Any, config: str = "config") -> None:
    """Sets a key. Text is read as on the command line. A new last part of the key is left for
    `typed` to check, as some sections are open.
    """
    *parents, last = key.split(".")
    for depth, name in enumerate(parents):
        with naming(f"--config.{key}"):
            _require_known(parents[:depth], name, values)
            if not isinstance(values := values[name], dict):
                raise InputError(f"{name} is a value, with no keys of its own. Set it whole.")
    if not isinstance(value, str):
        values[last] = _plain(value, config)
        return
    try:
        values[last] = json.loads(json.dumps(ast.literal_eval(value)))
    except (SyntaxError, TypeError, ValueError):
        values[last] = value


def typed(kind: type[Value], values: Any, at: str = "") -> Value:
    """`values` as the dataclass `kind`. Errors name the key, which lies under `at`."""
    path = at.split(".") if at else []
    _refuse_unknown(kind, values, path)
    try:
        return _adapter(kind).validate_python(values)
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
    if isinstance(kind, types.UnionType):
        kind = typing.get_args(kind)[0]
    if dataclasses.is_dataclass(kind):
        fields = _hints(kind)
        for key, value in values.items():
            if key not in fields:
                _require_known(path, key, fields)
            if isinstance(value, dict):
                _refuse_unknown(fields[key], value, [*path, key])
    elif typing.get_origin(kind) is dict:
        for key, value in values.items():
            _refuse_unknown(typing.get_args(kind)[1], value, [*path, key])


def _require_known(path: list[str], key: str, names: Iterable[str]) -> None:
    with section(".".join(path)):
        known(key, names, "key")
