"""COCO truth files and results lists."""

import dataclasses
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Annotated, Any, TextIO, TypeVar

import numpy as np
import pydantic
from jaxtyping import Float

from sarjax.boxes import Boxes
from sarjax.detection.metrics import coco_boxes
from sarjax.errors import InputError
from sarjax.formats.files import atomic
from sarjax.formats.labels.annotations import stated_size
from sarjax.physics.ship import STATES

FORMAT_VERSION = 1

Labelled = tuple[str, tuple[int, int], Boxes]
"""An image's file name, its height and width, and its labels."""


@dataclasses.dataclass(frozen=True)
class Truth:
    """A truth file. The first three fields run over its images, the next two over its classes."""

    labels: tuple[Boxes, ...]
    image_ids: tuple[int | str, ...]
    file_names: tuple[str | None, ...]
    classes: tuple[str, ...]
    category_ids: tuple[int | str, ...]
    sizes: tuple[tuple[float, float] | None, ...] = ()
    """Each image's width and height, where the file gives them."""


_Number = pydantic.FiniteFloat
_Length = Annotated[_Number, pydantic.Field(ge=0)]
_Parsed = TypeVar("_Parsed", bound=pydantic.BaseModel)


class _Image(pydantic.BaseModel):
    id: int | str
    file_name: str | None = None
    width: object = None
    height: object = None


class _Category(pydantic.BaseModel):
    id: int | str
    name: str


class _Box(pydantic.BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[_Number, _Number, _Length, _Length]


class _Annotation(_Box):
    bbox: tuple[_Number, _Number, _Number, _Number]
    iscrowd: bool = False


class _Result(_Box):
    score: pydantic.FiniteFloat
    file_name: str | None = None
    category: str | None = None
    state: object = None


class _Results(pydantic.RootModel):
    root: list[_Result]


class _TruthFile(pydantic.BaseModel):
    images: list[_Image] = pydantic.Field(min_length=1)
    categories: list[_Category] = pydantic.Field(min_length=1)
    annotations: list[_Annotation]


def read_truth(path: str | os.PathLike[str], *, check_boxes: bool = True) -> Truth:
    """Reads a COCO truth file. Class indices follow the order of its categories."""
    file = _parse(path, _TruthFile, "truth file")
    for place, annotation in enumerate(file.annotations if check_boxes else ()):
        if min(annotation.bbox[2:]) < 0:
            raise InputError(f"{path}, annotations.{place}.bbox: a side is negative. Correct it.")
    # COCO breaks ties between scores in order of image id.
    images = sorted(file.images, key=lambda image: (isinstance(image.id, str), image.id))
    image_ids = tuple(image.id for image in images)
    category_ids = tuple(category.id for category in file.categories)
    classes = tuple(category.name for category in file.categories)
    for field, values in ("image id", image_ids), ("category id", category_ids), ("name", classes):
        value, count = Counter(map(str, values)).most_common(1)[0]
        if count > 1:
            raise InputError(f"{path}: the {field} {value} appears {count} times. Make it unique.")

    by_id, categories = _places(image_ids), _places(category_ids)
    groups: list[list[_Annotation]] = [[] for _ in images]
    for annotation in file.annotations:
        groups[_find(path, "image_id", annotation.image_id, by_id)].append(annotation)
    labels = tuple(
        Boxes.of(
            _corners(group),
            np.array([_find(path, "category_id", a.category_id, categories) for a in group], int),
            crowd=np.array([annotation.iscrowd for annotation in group], bool),
        )
        for group in groups
    )
    sizes = tuple(stated_size(image.width, image.height) for image in images)
    names = tuple(image.file_name for image in images)
    return Truth(labels, image_ids, names, classes, category_ids, sizes)


def read_detections(path: str | os.PathLike[str], truth: Truth) -> list[Boxes]:
    """Reads a COCO results list into one record for each image of `truth`.

    A `file_name` outranks `image_id`, since `sarjax detect` numbers its inputs itself. Folder and
    suffix may differ from the truth's, so that scene_0000.npz pairs with scene_0000.png. In the
    same way a `category` that the truth knows by name outranks `category_id`.
    """
    results = _parse(path, _Results, "results list").root
    by_id, categories = _places(truth.image_ids), _places(truth.category_ids)
    by_name = _pair_names(path, {r.file_name for r in results if r.file_name}, truth)
    groups: list[list[_Result]] = [[] for _ in truth.labels]
    for result in results:
        if result.file_name in by_name:
            groups[by_name[result.file_name]].append(result)
        else:
            groups[_find(path, "image_id", result.image_id, by_id)].append(result)

    def category(result: _Result) -> int:
        if result.category in truth.classes:
            return truth.classes.index(result.category)
        if result.state == "unknown" and set(truth.classes) == set(STATES):
            raise InputError(
                f"{path}: its ships' state is unknown, and the truth has static and moving ones. "
                "Detect with a cascade, or give a truth file with one category."
            )
        return _find(path, "category_id", result.category_id, categories)

    return [
        Boxes.of(
            _corners(group),
            np.array([category(result) for result in group], int),
            np.array([result.score for result in group], float),
        )
        for group in groups
    ]


def write_truth(
    path: str | os.PathLike[str],
    images: Callable[[], Iterable[Labelled]],
    classes: Sequence[str] = STATES,
) -> int:
    """Writes a COCO truth file, with images and categories numbered from 0, and returns the number
    of boxes. It goes twice through `images()` and holds none of them.
    """
    info = {"description": "Written by sarjax", "version": str(FORMAT_VERSION)}
    listed = (
        {"id": number, "file_name": name, "height": height, "width": width}
        for number, (name, (height, width), _) in enumerate(images())
    )
    # From 1, since pycocotools takes an id of 0 to mean "unmatched".
    boxes = ({"id": number} | entry for number, entry in enumerate(_annotations(images()), 1))
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(f'{{"info": {json.dumps(info)}')
        _write_list(file, "categories", ({"id": i, "name": n} for i, n in enumerate(classes)))
        _write_list(file, "images", listed)
        count = _write_list(file, "annotations", boxes)
        file.write("}\n")
    return count


def _annotations(images: Iterable[Labelled]) -> Iterator[dict[str, Any]]:
    for number, (_, _, labels) in enumerate(images):
        rows = zip(_rounded(labels.boxes), labels.classes, labels.crowd, strict=True)
        for box, category, crowd in rows:
            entry = {"image_id": number, "category_id": int(category), "bbox": box}
            yield entry | {"area": box[2] * box[3], "iscrowd": int(crowd)}


def _write_list(file: TextIO, key: str, entries: Iterable[dict[str, Any]]) -> int:
    count = 0
    file.write(f',\n"{key}": [')
    for count, entry in enumerate(entries, 1):
        file.write(f"{',' if count > 1 else ''}\n {json.dumps(entry)}")
    file.write("\n]")
    return count


def write_detections(path: str | os.PathLike[str], ships: Sequence[Boxes | None]) -> None:
    """Writes a COCO results list from what `detect` gave for each image.

    Images are numbered from 0, as `write_truth` numbers them, and None keeps the number of an input
    that could not be used.
    """
    results = [
        {
            "image_id": image_id,
            "file_name": ship.file_name,
            "bbox": box,
            "score": float(score),
            "category_id": ship.category_id,
            "state": ship.state,
            "weights": ship.weights,
        }
        | ({"category": ship.category} if ship.state == "unknown" else {})
        | ({"part": ship.part} if ship.part else {})
        for image_id, found in enumerate(ships)
        if found is not None
        for ship, box, score in zip(found, _rounded(found.boxes), found.scores, strict=True)
    ]
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


def _parse(path: str | os.PathLike[str], schema: type[_Parsed], kind: str) -> _Parsed:
    try:
        return schema.model_validate_json(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a COCO {kind}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Give a COCO {kind}.") from error
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "top level"
        raise InputError(f"{path}, {field}: {first['msg']}. Give a COCO {kind}.") from error


def _places(ids: Sequence[int | str]) -> dict[str, int]:
    return {str(value): place for place, value in enumerate(ids)}


def _find(
    path: str | os.PathLike[str], field: str, value: int | str, places: Mapping[str, int]
) -> int:
    if str(value) not in places:
        known = ", ".join(list(places)[:5]) + (" ..." if len(places) > 5 else "")
        raise InputError(f"{path}: {field} {value} is not in the truth. Use one of {known}.")
    return places[str(value)]


def _pair_names(path: str | os.PathLike[str], names: set[str], truth: Truth) -> dict[str, int]:
    """The image that each name means; nothing where the truth names no files."""
    by_stem: dict[str, list[int]] = {}
    for place, known in enumerate(truth.file_names):
        if known:
            by_stem.setdefault(PurePath(known).stem, []).append(place)
    paired: dict[int, str] = {}
    for name in sorted(names) if by_stem else ():
        alike = by_stem.get(PurePath(name).stem, [])
        alike = [place for place in alike if truth.file_names[place] == name] or alike
        if len(alike) != 1:
            raise InputError(
                f"{path}: file_name {name} matches {len(alike)} images of the truth. "
                "Name it as the truth does, or leave file_name out to match by image_id."
            )
        if paired.setdefault(alike[0], name) != name:
            raise InputError(
                f"{path}: file_name {paired[alike[0]]} and {name} both match the truth's "
                f"{truth.file_names[alike[0]]}. Keep the detections of one."
            )
    return {name: place for place, name in paired.items()}


def _corners(entries: Sequence[_Box]) -> Float[np.ndarray, "boxes 4"]:
    boxes = np.array([entry.bbox for entry in entries], float).reshape(-1, 4)
    return np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], axis=1)


def _rounded(boxes: np.ndarray) -> list[list[float]]:
    return coco_boxes(boxes).round(3).tolist()
