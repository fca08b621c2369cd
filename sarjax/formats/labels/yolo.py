"""Images and labels as YOLO's trainers look for them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from sarjax.boxes import Boxes
from sarjax.formats.files import atomic

FOLDERS = {"train": "train", "validation": "val", "test": "test"}
"""YOLO's name for each split."""


def yolo_paths(folder: Path, split: str, name: str) -> tuple[Path, Path]:
    """Where an image goes, and its labels."""
    own = FOLDERS[split]
    return folder / "images" / own / f"{name}.png", folder / "labels" / own / f"{name}.txt"


def write_labels(path: Path, shape: Sequence[int], ships: Boxes) -> None:
    """A line for each box: its class, then its centre and size as fractions of the image."""
    corners = np.asarray(ships.boxes, float).reshape(-1, 2, 2) / [shape[1], shape[0]]
    rows = np.concatenate([corners.mean(axis=1), corners[:, 1] - corners[:, 0]], axis=1)
    lines = (
        f"{category} {' '.join(f'{value:.8f}' for value in row)}\n"
        for category, row in zip(ships.classes, rows, strict=True)
    )
    with atomic(path) as temporary:
        temporary.write_text("".join(lines), encoding="utf-8")


def write_description(folder: Path, classes: Sequence[str]) -> None:
    """Writes `data.yaml`, for the splits that are there. Its paths are relative to it.

    Trainers insist on `val`, so without a validation split it points at the training images.
    """
    held = {own: f"images/{own}" for own in FOLDERS.values() if (folder / "images" / own).is_dir()}
    description = held | {"val": held.get("val", held["train"])} if "train" in held else held
    with atomic(folder / "data.yaml") as temporary:
        text = yaml.safe_dump(description | {"names": dict(enumerate(classes))}, sort_keys=False)
        temporary.write_text(text, encoding="utf-8")
