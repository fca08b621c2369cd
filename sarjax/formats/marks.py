"""One labelled object, and what the readers of all label formats share."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from xml.etree import ElementTree

import pydantic

from sarjax.errors import InputError
from sarjax.formats.files import read_bytes
from sarjax.formats.markup import xml_root

MOST_BYTES = 2**28
"""Of a file that labels a whole data set, lists detections, or may hold an image."""
MOST_TEXT_BYTES = 2**24
"""Of one image's text or XML, and of a list of names."""

Box = tuple[float, ...]
Size = tuple[float, float]
Parsed = TypeVar("Parsed")


class Mark(NamedTuple):
    """One labelled object, as its file has it."""

    place: str
    """Where the file has it, for a message."""
    category: str | int
    """A name, or a place in the list of classes."""
    box: Box
    relative: bool = False
    """Whether the corners are shares of the image's sides, rather than pixels."""
    difficult: bool = False
    image_size: Size | None = None
    """The width and height of the image that was labelled, where the file gives them."""


class Labelled(NamedTuple):
    """One image of a file that labels many."""

    name: str
    marks: list[Mark]
    subset: str = ""
    alias: str = ""
    """Its name before a tool changed it."""


def stated_size(width: Any, height: Any) -> Size | None:
    """None where a labelling tool left them out, empty or zero."""
    try:
        size = float(width), float(height)
    except (TypeError, ValueError):
        return None
    return size if min(size) > 0 else None


def hull(points: Sequence[float]) -> Box:
    """The upright box round x1, y1, x2, y2 and so on."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def turned(box: Sequence[float], degrees: float, ellipse: bool = False) -> Box:
    """The upright box round a box, or the ellipse within it, once turned about its centre."""
    x0, y0, x1, y1 = box
    if degrees % 180 == 0 or x1 <= x0 or y1 <= y0:
        return tuple(box)
    cos, sin = (abs(function(math.radians(degrees))) for function in (math.cos, math.sin))
    parts = ((x1 - x0) * cos, (y1 - y0) * sin), ((x1 - x0) * sin, (y1 - y0) * cos)
    width, height = (math.hypot(*pair) if ellipse else sum(pair) for pair in parts)
    return centred((x0 + x1) / 2, (y0 + y1) / 2, width, height)


def centred(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def numbers(place: str, words: Iterable[str]) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(word))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise InputError(f"{place}: {word[:40]!r} is not a number. Write one such as 0.25.")
    return values


def not_an_area(place: str, shape: str) -> InputError:
    return InputError(f"{place} is a {shape[:40]}, which gives no box. Draw a box or a polygon.")


def read_text(path: str | os.PathLike[str], most: int = MOST_TEXT_BYTES) -> str:
    try:
        text = _contents(path, most).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.")
    return text


def read_xml(path: str | os.PathLike[str], most: int = MOST_TEXT_BYTES) -> ElementTree.Element:
    """Its root, with tags in lower case and without their namespace."""
    fix = "Correct the XML, and save it as UTF-8."
    root = xml_root(_contents(path, most), os.fspath(path), fix, doctype=True)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def parsed(
    path: str | os.PathLike[str], text: str, parse: Callable[[str], Parsed], kind: str
) -> Parsed:
    """A file's JSON text, through a pydantic parser. `kind` is what it should have been."""
    try:
        return parse(text)
    except pydantic.ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        field = ".".join(map(str, first["loc"])) or "top level"
        raise InputError(f"{path}, {field}: {first['msg']}. Give {kind}.") from error


def _contents(path: str | os.PathLike[str], most: int) -> bytes:
    fix = "Split it into files for fewer images, or for smaller ones."
    with suppress(OSError):
        if (size := Path(path).stat().st_size) > most:
            raise InputError(f"{path}: it is over {most // 2**20} MiB. {fix}")
        most = size or most  # Reading reserves that much. A pipe has no size.
    return read_bytes(path, most, fix)
