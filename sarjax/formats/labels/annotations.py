"""One image's labels in the forms of VOC, YOLO and DOTA."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from sarjax.errors import InputError

_DOTA_HEADERS = ("imagesource:", "gsd:", "acquisition")
_FORMS = "class x y width height (YOLO), or four corners and a class name (DOTA)"


class Mark(NamedTuple):
    """One labelled object, as its file has it."""

    place: str
    """Where the file has it, for a message."""
    category: str | int
    """A name, or a place in the list of classes."""
    box: tuple[float, ...]
    relative: bool = False
    """Whether the corners are shares of the image's sides, rather than pixels."""
    difficult: bool = False
    image_size: tuple[float, float] | None = None
    """The width and height of the image that was labelled, where the file gives them."""


def read_marks(path: Path) -> list[Mark]:
    """The objects of a VOC `.xml` file, or of a text file. A turned box is set upright."""
    try:
        if path.suffix.lower() == ".xml":
            return list(_voc(path))
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
    return [
        _line(f"{path}, line {number}", line.split())
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.strip().lower().startswith(_DOTA_HEADERS)
    ]


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """None where a labelling tool left them out, empty or zero."""
    try:
        size = float(width), float(height)
    except (TypeError, ValueError):
        return None
    return size if min(size) > 0 else None


def _voc(path: Path) -> Iterator[Mark]:
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: {error}. Correct the XML, and save it as UTF-8.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{path} starts with <{root.tag}>. A VOC file starts with <annotation>.")
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    for number, entry in enumerate(root.iter("object"), 1):
        place = f"{path}, object {number}"
        tags = ["name", *(f"bndbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax"))]
        name, *corners = values = [entry.findtext(tag, "").strip() for tag in tags]
        if not all(values):
            raise InputError(f"{place} has no {tags[values.index('')]}. Add it.")
        difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
        yield Mark(place, name, tuple(_numbers(place, corners)), False, difficult, size)


def _line(place: str, words: Sequence[str]) -> Mark:
    if len(words) in (9, 10) and words[8][0].isalpha():
        hull = _hull(_numbers(place, words[:8]))
        return Mark(place, words[8], hull, difficult=words[9:] not in ([], ["0"]))
    if len(words) < 5 or len(words) % 2 == 0:
        raise InputError(f"{place} has {len(words)} values between spaces. Give {_FORMS}.")
    category, *values = _numbers(place, words)
    if not category.is_integer():
        raise InputError(f"{place}: the class is {words[0]}. Give {_FORMS}.")
    if max(values) > 1.5:
        raise InputError(
            f"{place} holds {max(values):g}. YOLO's numbers are shares of the image's width and "
            "height: divide by those."
        )
    if len(values) > 4:  # An outline, or a turned box's corners.
        return Mark(place, int(category), _hull(values), relative=True)
    x, y, width, height = values
    box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return Mark(place, int(category), box, relative=True)


def _hull(points: Sequence[float]) -> tuple[float, ...]:
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def _numbers(place: str, words: Sequence[str]) -> list[float]:
    numbers = []
    for word in words:
        try:
            numbers.append(float(word))
        except ValueError:
            numbers.append(math.nan)
        if not math.isfinite(numbers[-1]):
            raise InputError(f"{place}: {word[:40]!r} is not a number. Write one such as 0.25.")
    return numbers
