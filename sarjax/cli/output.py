"""What a command prints: text, JSON, or a nested result as two aligned columns."""

import dataclasses
import json
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


def table(result: Mapping[Any, Any]) -> str:
    rows = list(_rows(result, ""))
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:<{width}}  {value}".rstrip() for name, value in rows)


def _rows(result: Mapping[Any, Any], indent: str) -> Iterator[tuple[str, str]]:
    for key, value in result.items():
        if isinstance(value, Mapping):
            yield f"{indent}{key}", ""
            yield from _rows(value, f"{indent}  ")
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            yield from _rows({f"{key}.{i}": entry for i, entry in enumerate(value)}, indent)
        elif isinstance(value, list) and value and all(isinstance(line, str) for line in value):
            yield f"{indent}{key}", value[0]
            yield from (("", line) for line in value[1:])
        else:
            yield f"{indent}{key}", _text(value)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return str(value) if abs(value) < 10_000 else f"{value:,}"
    if isinstance(value, float):
        return f"{value + 0.0:.4g}" if abs(value) < 10_000 else f"{value:,.0f}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return "-" if value is None else str(value)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Text for standard output, and a message for each input that could not be used."""

    text: str
    failures: Sequence[str] = ()


def shown(result: Any, options: Namespace, as_table: Callable[[Any], str] = table) -> Outcome:
    return Outcome(json.dumps(result, indent=2) if options.json else as_table(result))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
