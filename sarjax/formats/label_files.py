"""A data set's labels for other detectors, in COCO's and YOLO's forms, an image at a time."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import yaml

from sarjax.detection.metrics import coco_boxes
from sarjax.files import atomic
from sarjax.formats.coco import FORMAT_VERSION, LabelledImage
from sarjax.physics.ship import STATES

VALIDATE_EVERY = 7
"""A prime, so that regimes which take turns are all among the pictures held out."""


def write_annotations(
    path: str | os.PathLike[str], images: Callable[[], Iterable[LabelledImage]]
) -> int:
    """Writes what `coco.write_truth` does, going twice through `images()` and holding none.

    Returns the number of boxes.
    """
    info = {"description": "Written by sarjax", "version": str(FORMAT_VERSION)}
    listed = (
        {"id": number, "file_name": m.file_name, "height": m.height, "width": m.width}
        for number, m in enumerate(images())
    )
    # From 1, since pycocotools takes an id of 0 to mean "unmatched".
    boxes = ({"id": number} | entry for number, entry in enumerate(_boxes(images()), 1))
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(f'{{"info": {json.dumps(info)}')
        _write_list(file, "categories", ({"id": i, "name": n} for i, n in enumerate(STATES)))
        _write_list(file, "images", listed)
        count = _write_list(file, "annotations", boxes)
        file.write("}\n")
    return count


def _boxes(images: Iterable[LabelledImage]) -> Iterator[dict[str, Any]]:
    for number, image in enumerate(images):
        boxes = coco_boxes(image.labels.boxes).round(3).tolist()
        for box, category in zip(boxes, image.labels.classes.tolist(), strict=True):
            area = box[2] * box[3]
            yield dict(image_id=number, category_id=category, bbox=box, area=area, iscrowd=0)  # noqa: C408


def _write_list(file: TextIO, key: str, entries: Iterable[dict[str, Any]]) -> int:
    count = 0
    file.write(f',\n"{key}": [')
    for count, entry in enumerate(entries, 1):
        file.write(f"{',' if count > 1 else ''}\n {json.dumps(entry)}")
    file.write("\n]")
    return count


def yolo_paths(folder: Path, index: int, name: str) -> tuple[Path, Path]:
    """Where YOLO's trainers look for a picture, and for its labels."""
    split = "val" if index % VALIDATE_EVERY == 1 else "train"
    return folder / "images" / split / f"{name}.png", folder / "labels" / split / f"{name}.txt"


def write_yolo(folder: Path, index: int, image: LabelledImage) -> None:
    """Copies a picture of `folder` into place, with a line of class, centre and size per box."""
    picture, labels = yolo_paths(folder, index, Path(image.file_name).stem)
    # Not a link: trainers may write a picture anew, and archives and cloud drives drop links.
    with atomic(picture) as temporary:
        shutil.copyfile(folder / image.file_name, temporary)
    corners = np.asarray(image.labels.boxes, float).reshape(-1, 2, 2) / [image.width, image.height]
    rows = np.concatenate([corners.mean(axis=1), corners[:, 1] - corners[:, 0]], axis=1)
    lines = (
        f"{category} {' '.join(f'{value:.8f}' for value in row)}\n"
        for category, row in zip(image.labels.classes, rows, strict=True)
    )
    with atomic(labels) as temporary:
        temporary.write_text("".join(lines), encoding="utf-8")


def write_yolo_description(folder: Path, count: int) -> None:
    """Writes `data.yaml`. Its paths are relative to it, so the folder can be moved."""
    held_out = "images/val" if count > 1 else "images/train"
    description = {"train": "images/train", "val": held_out, "names": dict(enumerate(STATES))}
    with atomic(folder / "data.yaml") as temporary:
        temporary.write_text(yaml.safe_dump(description, sort_keys=False), encoding="utf-8")
