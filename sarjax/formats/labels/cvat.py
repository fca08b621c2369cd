"""CVAT's own XML, "CVAT for images"."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from sarjax.errors import InputError
from sarjax.formats import marks
from sarjax.formats.marks import Box, Labelled, Mark, centred, hull, numbers, turned


def read_cvat(path: Path, faults: list[str]) -> Iterator[Labelled]:
    """Its images. One with a shape that cannot be read is added to `faults` and left out."""
    root = marks.read_xml(path, marks.MOST_BYTES)
    if root.tag != "annotations" or root.find("image") is None:
        raise InputError(f'{path} lists no <image>. Export it as "CVAT for images 1.1".')
    for image in root.findall("image"):
        name = image.get("name", "")
        try:
            yield Labelled(name, list(_marks(path, name, image)), image.get("subset", ""))
        except InputError as error:
            faults.append(str(error))


def _marks(path: Path, name: str, image: Element) -> Iterator[Mark]:
    size = marks.stated_size(image.get("width"), image.get("height"))
    for number, shape in enumerate(image, 1):
        if shape.tag == "tag" or shape.get("outside") == "1":
            continue
        place, flags = f"{path}, shape {number} of {name}", {a.get("name"): a.text for a in shape}
        difficult = (flags.get("difficult") or "").strip().lower() in ("1", "true")
        yield Mark(place, shape.get("label", ""), _box(place, shape), False, difficult, size)


def _box(place: str, shape: Element) -> Box:
    """A box or an ellipse is stored as it was before it was turned about its centre."""

    def read(*names: str) -> list[float]:
        if missing := [name for name in names if name not in shape.attrib]:
            raise InputError(f"{place} has no {missing[0]}. Add it.")
        return numbers(place, (shape.attrib[name] for name in names))

    (degrees,) = numbers(place, [shape.get("rotation", "0")])
    if shape.tag == "box":
        return turned(read("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, across, down = read("cx", "cy", "rx", "ry")
        return turned(centred(x, y, 2 * across, 2 * down), degrees, ellipse=True)
    if shape.tag == "mask":
        left, top, width, height = read("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "polygon" and "," in (points := shape.get("points", "")):
        return hull(numbers(place, re.split("[,;]", points)))
    raise marks.not_an_area(place, shape.tag)
