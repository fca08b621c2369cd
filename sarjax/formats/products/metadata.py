"""A product's metadata: its XML, with errors that name the field, and limits on what it claims."""

import datetime
import importlib.util
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from sarjax.errors import InputError

MOST_PIXELS, LONGEST_SIDE = 2**32, 2**20
MOST_BLOCK_BYTES = 2**28
"""Of one tile or strip of a TIFF, where that has to be decoded whole."""

MOST_XML_BYTES = 2**25
MOST_UNZIPPED_BYTES = 2**35


_FIX = "Get the product again."


class _WithoutDoctype(ElementTree.TreeBuilder):
    """Entities, which can swell or name other files, are declared there. No product has one."""

    def doctype(self, *_: object) -> None:
        raise ElementTree.ParseError("it has a DOCTYPE, which is not read")


@dataclass(frozen=True)
class Metadata:
    """An element of the file `name`. Paths are those of ElementTree."""

    element: ElementTree.Element
    name: str

    @classmethod
    def parsed(cls, text: bytes, name: str) -> "Metadata":
        if len(text) > MOST_XML_BYTES:
            raise InputError(f"{name} is over the limit of {MOST_XML_BYTES // 2**20} MiB. {_FIX}")
        try:
            parser = ElementTree.XMLParser(target=_WithoutDoctype())
            return cls(ElementTree.fromstring(text, parser), name)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(f"{name} is not usable XML: {error}. {_FIX}") from error

    @classmethod
    def read(cls, path: Path) -> "Metadata":
        try:
            with path.open("rb") as file:
                return cls.parsed(bounded(file), path.name)
        except OSError as error:
            raise InputError(f"cannot read {path.name}: {error.strerror}. {_FIX}") from error

    def each(self, path: str) -> Iterator["Metadata"]:
        return (Metadata(element, self.name) for element in self.element.iterfind(path))

    def several(self, path: str, least: int = 1) -> list["Metadata"]:
        if len(found := list(self.each(path))) < least:
            raise InputError(f"{self.name} has {len(found)} of {path}, which is too few. {_FIX}")
        return found

    def has(self, path: str) -> bool:
        """Gaofen-3 writes NULL for a value that it lacks."""
        return self.element.findtext(path, "").strip() not in ("", "NULL")

    def text(self, path: str) -> str:
        if not self.has(path):
            raise InputError(f"{self.name} has no {path.removeprefix('.//')}. {_FIX}")
        return self.element.findtext(path, "").strip()

    def numbers(self, path: str) -> Float[np.ndarray, " count"]:
        """Those between spaces or commas."""
        text = self.text(path)
        try:
            numbers = np.array(text.replace(",", " ").split(), float)
        except ValueError:
            numbers = np.empty(0)
        if not (numbers.size and np.isfinite(numbers).all()):
            raise self._unlike(path, "a number")
        return numbers

    def number(self, path: str) -> float:
        if (numbers := self.numbers(path)).size > 1:
            raise self._unlike(path, "one number")
        return float(numbers[0])

    def positive(self, path: str) -> float:
        if (number := self.number(path)) <= 0:
            raise self._unlike(path, "above zero")
        return number

    def stated(self, path: str, unit: float = 1.0) -> float | None:
        return self.number(path) * unit if self.has(path) else None

    def time(self, path: str) -> datetime.datetime:
        text = self.text(path)
        try:
            return datetime.datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            raise self._unlike(path, "a time") from None

    def seconds(self, path: str, since: datetime.datetime) -> float:
        return (self.time(path) - since).total_seconds()

    def _unlike(self, path: str, wanted: str) -> InputError:
        field, text = path.removeprefix(".//"), reprlib.repr(self.text(path))
        return InputError(f"{field} in {self.name} is {text}, which is not {wanted}. {_FIX}")


def bounded(file: Any) -> bytes:
    """Enough of a file to parse it, or to see that it is too long."""
    return file.read(MOST_XML_BYTES + 1)


def refuse_absurd(rows: int, columns: int) -> None:
    if not 0 < min(rows, columns) <= max(rows, columns) <= LONGEST_SIDE or (
        rows * columns > MOST_PIXELS
    ):
        raise InputError(
            f"it claims {rows:,} x {columns:,} pixels, and the limit is {MOST_PIXELS:,} in all "
            f"and {LONGEST_SIDE:,} a side. If its header is right, cut it into parts."
        )


def has_extra() -> bool:
    return all(importlib.util.find_spec(name) for name in ("rasterio", "sarkit"))


def require_extra(purpose: str) -> None:
    if not has_extra():
        raise InputError(
            f"{purpose} needs rasterio and sarkit. Install them with: "
            "pip install '.[products]' in sarjax's clone"
        )
