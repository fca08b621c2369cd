"""Label Studio's exports, JSON and JSON-MIN. Its numbers are percentages of the image's sides."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import pydantic

from sarjax.errors import InputError
from sarjax.formats import marks
from sarjax.formats.grey_image import SUFFIXES
from sarjax.formats.marks import Box, Labelled, Mark, centred, hull, turned

_TASKS = pydantic.TypeAdapter(list[dict[str, Any]]).validate_json
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")

Region = dict[str, Any]


def read_label_studio(path: Path, text: str, faults: list[str]) -> Iterator[Labelled]:
    """Its tasks. One that was skipped, or that nobody has labelled yet, is left out."""
    for number, task in enumerate(marks.parsed(path, text, _TASKS, "Label Studio's JSON"), 1):
        place = f"{path}, task {number}"
        try:
            name = _image(place, task.get("data", task))
            if (regions := _regions(place, task)) is not None:
                found = [_mark(f"{place}, region {n}", r) for n, r in enumerate(regions, 1)]
                yield Labelled(name, found, alias=_UPLOAD_PREFIX.sub("", Path(name).name))
        except InputError as error:
            faults.append(str(error))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            faults.append(f"{place} is not as Label Studio writes it ({error!r}). Export it again.")


def _image(place: str, data: dict[str, Any]) -> str:
    """The path in the one value that is an image's address, under whichever key."""
    paths = []
    for text in (value for value in data.values() if isinstance(value, str)):
        address = urlsplit(text)
        paths.append(parse_qs(address.query).get("d", [unquote(address.path)])[0])
    images = [path for path in paths if path.lower().endswith(SUFFIXES)]
    if len({Path(image).name for image in images}) != 1:
        raise InputError(f"{place} names {len(images)} images. Give a task one.")
    return images[0]


def _regions(place: str, task: dict[str, Any]) -> list[Region] | None:
    if "data" not in task:  # JSON-MIN has them under the name of the control that drew them.
        lists = (value for value in task.values() if isinstance(value, list))
        drawn = [r for each in lists for r in each if isinstance(r, dict) and "original_width" in r]
        return drawn if drawn or task.get("annotation_id") else None
    done = task.get("annotations", task.get("completions", ()))
    done = [each for each in done if not each.get("was_cancelled")]
    done = [each for each in done if each.get("ground_truth")] or done
    if len(done) > 1:
        raise InputError(f"{place} has {len(done)} annotations. Keep one, or mark it ground truth.")
    regions: dict[object, Region] = {}
    for number, result in enumerate(done[0]["result"] if done else ()):
        if (
            "original_width" in result
        ):  # A region's results, such as its box and label, share an id.
            regions.setdefault(result.get("id", number), {}).update(result | result["value"])
    return list(regions.values()) if done else None


def _mark(place: str, region: Region) -> Mark:
    size = marks.stated_size(region["original_width"], region["original_height"])
    if size is None:
        raise InputError(f"{place} has no original_width and original_height. Add them.")
    box = _box(place, region, size[0] / 100, size[1] / 100)
    if not all(map(math.isfinite, box)):
        raise InputError(f"{place} holds a number that is not finite. Correct it.")
    names = next((v for key, v in region.items() if key.endswith("labels") and v), None)
    return Mark(place, 0 if names is None else str(names[0]), box, image_size=size)


def _box(place: str, region: Region, across: float, down: float) -> Box:
    """A rectangle turns clockwise about its x and y, which are its first corner, in pixels."""
    if "points" in region:
        return hull([value for x, y in region["points"] for value in (x * across, y * down)])
    if "rle" in region or not ("radiusX" in region or "height" in region):
        raise marks.not_an_area(place, "brush stroke" if "rle" in region else "point")
    x, y, degrees = region["x"] * across, region["y"] * down, region.get("rotation") or 0
    if "radiusX" in region:
        sides = 2 * region["radiusX"] * across, 2 * region["radiusY"] * down
        return turned(centred(x, y, *sides), degrees, ellipse=True)
    width, height = region["width"] * across, region["height"] * down
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2
    return turned(centred(*centre, width, height), degrees)
