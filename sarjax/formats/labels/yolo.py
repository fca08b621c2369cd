"""Images and labels as YOLO's trainers look for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.formats.documents import read_document
from sarjax.formats.files import atomic
from sarjax.formats.labels.places import located
from sarjax.formats.marks import read_text

FOLDERS = {"train": "train", "validation": "val", "test": "test"}
"""YOLO's name for each split."""
YAML = (".yaml", ".yml")
_OTHER_KEYS = {"valid": "val", "validation": "val"}
_NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels")


class Description(NamedTuple):
    """What a `data.yaml` says."""

    path: Path
    splits: dict[str, list[Path]]
    """The folders of images and the lists of images that make up each split."""
    missing: dict[str, str]
    """A message for each split that it names and that is not there."""
    names: dict[str | int, str]
    keypoints: bool


def read_description(path: Path) -> Description:
    """Its paths start from its key `path` or, once a data set has been moved, from its folder."""
    if not isinstance(given := read_document(path) or {}, dict):
        raise InputError(f"{path} holds no keys. Give train, val and names, or remove it.")
    lowered = {str(key).lower(): value for key, value in given.items()}
    keys = {_OTHER_KEYS.get(key, key): value for key, value in lowered.items()}
    folders = located(str(keys.get("path") or "."), path.parent) or path.parent, path.parent
    splits, missing = {}, {}
    for split, key in FOLDERS.items():
        names = keys.get(key) or []
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f"{path}: {key} is no path. Give a folder of images, or a list file.")
        found = {name: _source(name, folders) for name in names}
        # Tools name a folder for every split, filled or not. A lost list would mix the splits.
        lost = [name for name, place in found.items() if place is None]
        if lost and (split == "train" or len(lost) < len(names) or lost[0].endswith(".txt")):
            missing[split] = f"{path}: {key} is {lost[0]}, which is not there. Correct the path."
        elif names and not lost:
            splits[split] = [place for place in found.values() if place is not None]
    names = keys.get("names")
    pairs = names.items() if isinstance(names, dict) else enumerate(_as_list(names))
    numbered: dict[str | int, str] = {int(n): str(name) for n, name in pairs if str(n).isdecimal()}
    return Description(path, splits, missing, numbered, bool(keys.get("kpt_shape")))


def _source(name: str, folders: Sequence[Path]) -> Path | None:
    """`../test/images` may be `test/images`, but is never the `images` that has every split."""
    found, parent = located(name, *folders), Path(name.replace("\\", "/")).parent.name
    is_split = parent.lower() in (*FOLDERS.values(), *_OTHER_KEYS)
    return None if found and is_split and found.absolute().parent.name != parent else found


def _as_list(names: object) -> list[object]:
    return names if isinstance(names, list) else [] if names is None else [names]


def class_names(*folders: Path) -> dict[str | int, str]:
    """By number, from the list that labelImg, Label Studio or Darknet keeps in one of `folders`."""
    files = (folder / name for folder in folders for name in _NAME_FILES)
    text = next((read_text(file) for file in files if file.is_file()), "")
    return dict(enumerate(line.strip() for line in text.splitlines() if line.strip()))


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
