"""A product's metadata: its XML, with errors that name the field."""

import datetime
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from jaxtyping import Float

from sarjax.errors import InputError
from sarjax.formats.rasters.limits import (
    GET_AGAIN,
    MOST_METADATA_BYTES,
    installed,
    parsed_xml,
    require_modules,
)
from sarjax.formats.times import in_utc


@dataclass(frozen=True)
class Metadata:
    """An element of the file `name`. Paths are those of ElementTree."""

    element: ElementTree.Element
    name: str

    @classmethod
    def parsed(cls, text: bytes, name: str) -> "Metadata":
        return cls(parsed_xml(text, name), name)

    @classmethod
    def read(cls, path: Path) -> "Metadata":
        try:
            with path.open("rb") as file:
                return cls.parsed(bounded(file), path.name)
        except OSError as error:
            raise InputError(f"cannot read {path.name}: {error.strerror}. {GET_AGAIN}") from error

    def each(self, path: str) -> Iterator["Metadata"]:
        return (Metadata(element, self.name) for element in self.element.iterfind(path))

    def several(self, path: str, least: int = 1) -> list["Metadata"]:
        if len(found := list(self.each(path))) < least:
            raise InputError(
                f"{self.name} has {len(found)} of {path}, which is too few. {GET_AGAIN}"
            )
        return found

    def has(self, path: str) -> bool:
        """Gaofen-3 writes NULL for a value that it lacks."""
        return self.element.findtext(path, "").strip() not in ("", "NULL")

    def text(self, path: str) -> str:
        if not self.has(path):
            raise InputError(f"{self.name} has no {path.removeprefix('.//')}. {GET_AGAIN}")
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
            return in_utc(datetime.datetime.fromisoformat(text))
        except ValueError:
            raise self._unlike(path, "a time") from None

    def seconds(self, path: str, since: datetime.datetime) -> float:
        return (self.time(path) - since).total_seconds()

    def _unlike(self, path: str, wanted: str) -> InputError:
        field, text = path.removeprefix(".//"), reprlib.repr(self.text(path))
        return InputError(f"{field} in {self.name} is {text}, which is not {wanted}. {GET_AGAIN}")


def bounded(file: Any) -> bytes:
    """Enough of a file to parse it, or to see that it is too long."""
    return file.read(MOST_METADATA_BYTES + 1)


def has_extra() -> bool:
    return installed("rasterio", "sarkit")


def require_extra(purpose: str) -> None:
    require_modules(purpose, "rasterio", "sarkit")
