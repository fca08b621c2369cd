"""One image's labels in the forms of VOC, YOLO, DOTA and labelme."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import pydantic

from sarjax.errors import InputError
from sarjax.formats import marks
from sarjax.formats.marks import Box, Mark, centred, hull, numbers, stated_size, turned

LABEL_SUFFIXES = (".xml", ".txt", ".json")

_DOTA_HEADERS = ("imagesource:", "gsd:", "acquisition")
_FORMS = "class x y width height (YOLO), or four corners and a class name (DOTA)"
_CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
_LABELME_AREAS = ("rectangle", "polygon", "mask", "rotation", "oriented_rectangle")


class _Shape(pydantic.BaseModel):
    label: str
    points: list[tuple[pydantic.FiniteFloat, pydantic.FiniteFloat]] = pydantic.Field(min_length=1)
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = None


class _Labelme(pydantic.BaseModel):
    shapes: list[_Shape]
    width: object = pydantic.Field(None, alias="imageWidth")
    height: object = pydantic.Field(None, alias="imageHeight")


_LABELME = pydantic.TypeAdapter(_Labelme).validate_json


def read_marks(path: Path, keypoints: bool = False) -> list[Mark]:
    """The objects of a VOC `.xml`, labelme `.json` or text file. A turned box is set upright.

    `keypoints` says that a YOLO line has those after its box.
    """
    if path.suffix.lower() == ".xml":
        return list(_voc(path))
    if path.suffix.lower() == ".json":
        return _labelme(path)
    lines = {
        f"{path}, line {number}": line.split()
        for number, line in enumerate(marks.read_text(path).splitlines(), 1)
        if line.strip() and not line.strip().lower().startswith(("#", *_DOTA_HEADERS))
    }
    # Only among longer outlines are three pairs of numbers surely a triangle.
    outlines = any(len(words) > 7 for words in lines.values())
    return [
        _line(place, words[:5] if keypoints else words, outlines) for place, words in lines.items()
    ]


def _voc(path: Path) -> Iterator[Mark]:
    root = marks.read_xml(path)
    if root.tag != "annotation":
        raise InputError(f"{path} starts with <{root.tag}>. A VOC file starts with <annotation>.")
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    for number, entry in enumerate(root.iter("object"), 1):
        place = f"{path}, object {number}"
        (name,) = _texts(place, entry, ["name"])
        difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
        yield Mark(place, name, _voc_box(place, entry), False, difficult, size)


def _voc_box(place: str, entry: Element) -> Box:
    def read(parent: str, tags: Sequence[str]) -> list[float]:
        return numbers(place, _texts(place, entry, [f"{parent}/{tag}" for tag in tags]))

    if entry.find("bndbox/xmin") is None:
        for parent in "rotated_bndbox", "robndbox", "bndbox", "polygon":  # The first is SSDD's.
            if entry.find(f"{parent}/x4") is not None and entry.find(f"{parent}/x5") is None:
                return hull(read(parent, _CORNERS))
        if entry.find("robndbox") is not None:  # roLabelImg's, in radians.
            *box, angle = read("robndbox", ("cx", "cy", "w", "h", "angle"))
            return turned(centred(*box), math.degrees(angle))
    attributes = {a.findtext("name"): a.findtext("value") for a in entry.iter("attribute")}
    (degrees,) = numbers(place, [attributes.get("rotation") or "0"])  # CVAT's.
    return turned(read("bndbox", ("xmin", "ymin", "xmax", "ymax")), degrees)


def _texts(place: str, entry: Element, tags: Sequence[str]) -> list[str]:
    texts = [entry.findtext(tag, "").strip() for tag in tags]
    if not all(texts):
        raise InputError(f"{place} has no {tags[texts.index('')]}. Add it.")
    return texts


def _labelme(path: Path) -> list[Mark]:
    """Polygons of one label and group are the parts of one object."""
    file = marks.parsed(path, marks.read_text(path, marks.MOST_BYTES), _LABELME, "labelme's JSON")
    size = stated_size(file.width, file.height)
    objects: dict[object, Mark] = {}
    for number, shape in enumerate(file.shapes, 1):
        place, kind = f"{path}, shape {number}", shape.shape_type or "polygon"
        if kind == "circle" and len(shape.points) == 2:  # Its centre, and a point on its edge.
            diameter = 2 * math.dist(*shape.points)
            box = centred(*shape.points[0], diameter, diameter)
        elif kind in _LABELME_AREAS:
            box = hull([value for point in shape.points for value in point])
        else:
            raise marks.not_an_area(place, kind)
        grouped = kind == "polygon" and shape.group_id is not None
        if (key := (shape.label, shape.group_id) if grouped else number) in objects:
            box = hull([*box, *objects[key].box])
        objects[key] = Mark(place, shape.label.strip(), box, False, bool(shape.difficult), size)
    return list(objects.values())


def _line(place: str, words: Sequence[str], outlines: bool) -> Mark:
    if len(words) in (9, 10) and words[8][0].isalpha():
        box = hull(numbers(place, words[:8]))
        return Mark(place, words[8], box, difficult=words[9:] not in ([], ["0"]))
    if len(words) == 6 or (len(words) == 7 and not outlines):
        raise InputError(
            f"{place} has {len(words)} values. Tools put a score, a track or an angle after a "
            "box, and the file does not say which. Keep the first five, or give a turned box or "
            "an outline as its class and four corners or more."
        )
    if len(words) < 5 or len(words) % 2 == 0:
        raise InputError(f"{place} has {len(words)} values between spaces. Give {_FORMS}.")
    category, *values = numbers(place, words)
    if not category.is_integer():
        raise InputError(f"{place}: the class is {words[0][:40]}. Give {_FORMS}.")
    if max(values) > 1.5:
        raise InputError(
            f"{place} holds {max(values):g}. YOLO's numbers are shares of the image's width and "
            "height: divide by those."
        )
    # More than four are an outline, or a turned box's corners.
    box = hull(values) if len(values) > 4 else centred(*values)
    return Mark(place, int(category), box, relative=True)
