"""YAML and JSON that people write by hand, checked against a schema."""

import difflib
import json
import os
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml

from sarjax.errors import InputError
from sarjax.formats.files import read_bytes

MOST_BYTES, MOST_DEPTH, MOST_VALUES = 2**22, 32, 2**21
"""A file of `MOST_BYTES` holds no more than `MOST_VALUES`, unless aliases repeat some."""

_TOO_DEEP = f"lists and mappings nest over {MOST_DEPTH} deep, which is the limit. Flatten them."

_Checked = TypeVar("_Checked", bound=pydantic.BaseModel)
_INTEGER, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
_FIXES = {
    "missing": "is missing. Add it",
    "greater_than": "is {input}. Give a number above {gt:g}",
    "greater_than_equal": "is {input}. Give {ge:g} or more",
    "less_than": "is {input}. Give a number below {lt:g}",
    "less_than_equal": "is {input}. Give {le:g} or less",
    "finite_number": "is {input}. Give a finite number",
    "float_parsing": "is {input}. Give a plain number such as 0.5 or 9.6e9, in the key's unit",
    "float_type": "is {input}. Give a number",
    "model_type": "is {input}. Give keys with their values",
    "list_type": "is {input}. Give a list",
    "tuple_type": "is {input}. Give a list of numbers in square brackets",
    "too_long": "has {actual_length} entries. Give at most {max_length}",
    "too_short": "has {actual_length} entries. Give at least {min_length}",
}


def brief(value: Any) -> str:
    """A value as a message shows it: one short line, however large it is."""
    shortener = reprlib.Repr()
    shortener.maxlevel = 2
    text = shortener.repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"{str(value).lower()} is not a number. Give one.")
    return value


Number = Annotated[pydantic.FiniteFloat, pydantic.BeforeValidator(_not_boolean)]
Whole = Annotated[int, pydantic.BeforeValidator(_not_boolean)]
Positive = Annotated[Number, pydantic.Field(gt=0)]


class Section(pydantic.BaseModel):
    """A mapping whose keys are all known."""

    model_config = pydantic.ConfigDict(frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, value: Any) -> Any:
        for key in value if isinstance(value, dict) else ():
            known(key, cls.model_fields, "key")
        return value

    @classmethod
    def checked(cls: type[_Checked], value: Any) -> _Checked:
        """The section that `value` holds, or an error that names the field."""
        try:
            return cls.model_validate(value)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            context, given = first.get("ctx", {}), brief(first["input"])
            if first["type"] == "value_error":
                problem = str(context["error"])
                raise InputError(f"{field}: {problem}" if field else problem) from error
            fix = _FIXES.get(first["type"], "is {input}. {message}")
            given = "empty" if first["input"] is None else given
            problem = fix.format(input=given, message=first["msg"], **context)
            raise InputError(f"{field or 'the top level'} {problem}.") from error


def known(name: Any, names: Iterable[str], kind: str) -> str:
    """`name` if it is one of `names`, and otherwise an error that suggests the nearest."""
    names = list(names)
    if isinstance(name, str) and name in names:
        return name
    typed = name[:100].lower() if isinstance(name, str) else ""
    # A key that only lacks its unit is nearer than any misspelling.
    nearest = [other for other in names if other.startswith(f"{typed}_")]
    nearest += difflib.get_close_matches(typed, names, n=1)
    fix = f"Did you mean {nearest[0]}?" if nearest else f"Use one of {', '.join(names)}."
    raise InputError(f"unknown {kind} {brief(name)}. {fix}")


def refuse_newer(document: Any, version: int) -> None:
    """Comes before the schema, to which a later version's keys would be misspellings."""
    if isinstance(document, dict) and document.get("version", 1) not in range(1, version + 1):
        raise InputError(
            f"version is {brief(document['version'])}, and this sarjax reads {version}. "
            "Upgrade sarjax."
        )


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Puts the file's name before any complaint about what it holds."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_document(path: str | os.PathLike[str]) -> Any:
    """What a YAML file, or one named `.json`, holds. A key given twice is an error."""
    text = read_bytes(path, MOST_BYTES, "Give a smaller text file.")
    with naming(path):
        try:
            if Path(path).suffix.lower() == ".json":
                return _shallow(json.loads(text, object_pairs_hook=_unique))
            _check_structure(yaml.parse(text, _Loader))
            return yaml.load(text, _Loader)
        except InputError:
            raise
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: {error.msg}. Correct the JSON.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            unseen = re.search(rb"(?m)^ *\t|\xc2\xa0", text)
            fix = (
                "Put plain spaces for its tabs or no-break spaces" if unseen else "Correct the YAML"
            )
            raise InputError(f"line {line}: {error.problem}. {fix}.") from error
        except RecursionError as error:
            raise InputError(_TOO_DEEP) from error
        except (ValueError, yaml.YAMLError) as error:
            raise InputError("it is not YAML or JSON text. Save it as UTF-8.") from error


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"the key {key[:80]} is given twice. Keep one.")
        mapping[key] = value
    return mapping


def _shallow(document: Any) -> Any:
    level = [document]
    for _ in range(MOST_DEPTH + 1):
        parents = [
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        ]
        if not parents:
            return document
        level = [value for parent in parents for value in parent]
    raise InputError(_TOO_DEEP)


@dataclass
class _Node:
    """What a YAML node amounts to, once its aliases are written out."""

    values: int = 1
    depth: int = 0
    children: int = 0
    anchor: str | None = None
    keys: set[str] | None = None


def _check_structure(events: Iterable[Any]) -> None:
    """Refuses repeated keys, and too many or too deep values, before any of them is built."""
    anchors, parents = dict[str | None, _Node](), [_Node()]
    for event in events:
        line, node = event.start_mark.line + 1, _Node()
        if isinstance(event, yaml.CollectionStartEvent):
            if len(parents) > MOST_DEPTH:
                raise InputError(f"line {line}: {_TOO_DEEP}")
            keys = set[str]() if isinstance(event, yaml.MappingStartEvent) else None
            parents.append(_Node(depth=1, anchor=event.anchor, keys=keys))
            anchors[event.anchor] = _Node(depth=MOST_DEPTH + 1)  # Inside itself, it never ends.
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node = parents.pop()
            anchors[node.anchor] = node
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor, node)
        elif not isinstance(event, yaml.ScalarEvent):
            continue
        parent = parents[-1]
        if (
            isinstance(event, yaml.ScalarEvent)
            and parent.keys is not None
            and parent.children % 2 == 0
        ):
            if event.value in parent.keys:
                raise InputError(
                    f"line {line}: the key {event.value[:80]} is given twice. Keep one."
                )
            parent.keys.add(event.value)
        parent.children += 1
        parent.values += node.values
        parent.depth = max(parent.depth, node.depth + 1)
        if len(parents) - 1 + node.depth > MOST_DEPTH:
            raise InputError(f"line {line}: {_TOO_DEEP}")
        if parent.values > MOST_VALUES:
            raise InputError(
                f"line {line}: its aliases expand to over {MOST_VALUES:,} values, which is the "
                "limit. Repeat less."
            )


class _Loader(yaml.CSafeLoader):
    """Reads numbers in decimal. To YAML 1.1, `9.6e9` is text and a heading of `045` is 37."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in (_INTEGER, _FLOAT)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_implicit_resolver(_INTEGER, re.compile(r"[-+]?[0-9]+$"), list("-+0123456789"))
_Loader.add_implicit_resolver(
    _FLOAT,
    re.compile(r"(?i)([-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?\.inf|\.nan)$"),
    list("-+.0123456789"),
)
_Loader.add_constructor(_INTEGER, lambda _, node: int(node.value))
