"""A data set's pictures and labels as YOLO's trainers look for them."""

import shutil
from pathlib import Path

import numpy as np
import yaml

from sarjax.formats.files import atomic
from sarjax.formats.labels.coco import LabelledImage
from sarjax.physics.ship import STATES

VALIDATE_EVERY = 7
"""A prime, so that regimes which take turns are all among the pictures held out."""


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
