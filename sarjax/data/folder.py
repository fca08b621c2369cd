"""The index of a labelled folder: its images and boxes by split, and what is wrong with them."""

import dataclasses
import fnmatch
import hashlib
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.ExifTags
import PIL.Image

from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.formats.grey_image import read_grey
from sarjax.formats.labels.folder import Listed, list_splits
from sarjax.formats.labels.layouts import SPLIT_NAMES, SplitPaths, inshore_names
from sarjax.formats.marks import Mark


@dataclasses.dataclass(frozen=True)
class DataSettings:
    """Which labelled images to use.

    Attributes:
        root: The data set's folder.
        classes: Their names, in the order of YOLO's class numbers.
        splits: Where each split lies, for a layout that is not found by itself.
        test_names: Without a test split, a pattern such as "*[19]" for the names that make one.
        validation_fraction: Without a validation split, the share of train that makes one.
        validation_seed: Chooses that share.
        skip_faults: Whether to leave out bad boxes and files, rather than stop at them.
        records: Whether training reads a TFDS copy of the resized images, or the files.
        train_fraction: The share of the training images to keep. A smaller lies within a larger.
    """

    root: str = dataclasses.field(default="", compare=False)
    classes: tuple[str, ...] = ("ship",)
    splits: dict[str, SplitPaths] = dataclasses.field(default_factory=dict)
    test_names: str = ""
    validation_fraction: float = 0.1
    validation_seed: int = 0
    skip_faults: bool = False
    records: bool = dataclasses.field(default=True, compare=False)
    train_fraction: float = 1.0

    def __post_init__(self) -> None:
        if not self.classes or len({name.lower() for name in self.classes}) < len(self.classes):
            raise InputError(f"classes is {self.classes}; give different names, as ('ship',)")
        if not 0 <= self.validation_fraction < 1:
            raise InputError(
                f"validation_fraction is {self.validation_fraction}; give 0 or more, and under 1"
            )
        if not 0 < self.train_fraction <= 1:
            raise InputError(f"train_fraction is {self.train_fraction}; give above 0, up to 1")
        for split in self.splits:
            known(split, SPLIT_NAMES, "split")


@dataclasses.dataclass(frozen=True)
class Entry:
    """One image that can be read, with its good boxes in its own pixels."""

    path: Path
    shape: tuple[int, int]
    digest: str
    labels: Boxes
    has_label_file: bool

    def pixels(self) -> np.ndarray:
        """Those that its labels were drawn on."""
        return read_grey(self.path, self.shape)

    def for_detection(self) -> Path | np.ndarray:
        """Its file or, where EXIF gives it a quarter turn that its labels may lack, its pixels."""
        with suppress(OSError, PIL.Image.DecompressionBombError), PIL.Image.open(self.path) as file:
            if file.getexif().get(PIL.ExifTags.Base.Orientation) in range(5, 9):
                return self.pixels().round().astype(np.uint8)
        return self.path


@dataclasses.dataclass(frozen=True)
class Catalogue:
    root: Path
    splits: Mapping[str, Sequence[Entry]]
    inshore: frozenset[str]
    faults: Sequence[str]
    """A message for each box or file that was left out."""

    def split(self, name: str) -> Sequence[Entry]:
        if not self.splits.get(known(name, SPLIT_NAMES, "split")):
            fixes = {"test": "data.test_names", "validation": "data.validation_fraction"}
            raise InputError(
                f"{self.root} has no {name} images. Set {fixes.get(name, 'data.splits')}."
            )
        return self.splits[name]

    def in_two_splits(self) -> list[str]:
        """A message for each set of images with the same pixels that spans splits."""
        alike = defaultdict(list)
        for split, entries in self.splits.items():
            for entry in entries:
                alike[entry.digest].append((split, entry.path.name))
        return [
            " = ".join(f"{name} ({split})" for split, name in group)
            for group in alike.values()
            if len({split for split, _ in group}) > 1
        ]


def read_catalogue(settings: DataSettings) -> Catalogue:
    """Reads every image and label once."""
    root = Path(settings.root).expanduser()
    if not settings.root or not root.is_dir():
        given = f"{root} is not a folder" if settings.root else "The config names no data"
        raise InputError(f"{given}. Give the data set's folder with --config.data.root=FOLDER.")
    faults: list[str] = []
    splits: dict[str, list[Entry]] = {}
    for split, listed in list_splits(root, settings.splits, settings.classes, faults).items():
        with ThreadPoolExecutor(8) as threads:
            read = list(threads.map(lambda item: _entry(item, settings.classes), listed))
        splits[split] = [entry for entry, _ in read if entry is not None]
        faults += [fault for _, own in read for fault in own]

    def cut(name: str, chosen: set[Path]) -> None:
        splits[name] = [entry for entry in splits["train"] if entry.path in chosen]
        splits["train"] = [entry for entry in splits["train"] if entry.path not in chosen]

    train = splits.setdefault("train", [])
    if "test" not in splits:
        cut("test", {e.path for e in train if fnmatch.fnmatch(e.path.stem, settings.test_names)})
    if "validation" not in splits:
        cut("validation", _validation(splits, settings))
    count = math.ceil(round(settings.train_fraction * len(splits["train"]), 6))
    kept = {entry.path for entry in _shuffled(splits["train"], "train")[:count]}
    splits["train"] = [entry for entry in splits["train"] if entry.path in kept]
    ordered = {name: splits[name] for name in SPLIT_NAMES if splits[name]}
    if not (ordered or faults):
        raise InputError(f"{root} has no images where its layout puts them. Set data.splits.")
    return Catalogue(root, ordered, inshore_names(root), list(dict.fromkeys(faults)))


def checked_catalogue(settings: DataSettings) -> Catalogue:
    """The data set, refused at its first fault unless the settings say to skip those."""
    catalogue = read_catalogue(settings)
    if (faults := catalogue.faults) and not settings.skip_faults:
        raise InputError(
            f"{faults[0]} That is fault 1 of {len(faults)}: `sarjax describe` lists them, and "
            "--config.data.skip_faults=True leaves those boxes and files out."
        )
    if faults:
        print(f"Left out {len(faults)} bad boxes or files, such as {faults[0]}", file=sys.stderr)
    bare = [e.path for split in catalogue.splits.values() for e in split if not e.has_label_file]
    if bare:
        print(f"Taken as empty, having no label file: {len(bare)}, as {bare[0]}", file=sys.stderr)
    if twins := catalogue.in_two_splits():
        print(f"Images in two splits: {len(twins)}, such as {twins[0]}", file=sys.stderr)
    return catalogue


def fingerprint(entries: Sequence[Entry]) -> str:
    """Changes with any pixel or label of the entries, or their order, but not with their place."""
    total = hashlib.sha256()
    for entry in entries:
        labels = entry.labels
        rows = np.column_stack([labels.boxes, labels.classes, labels.crowd])
        total.update(entry.digest.encode() + rows.tobytes())
    return total.hexdigest()[:16]


def _validation(splits: Mapping[str, Sequence[Entry]], settings: DataSettings) -> set[Path]:
    """The training images whose seeded hashes come first, of those that have no twin anywhere."""
    copies = Counter(entry.digest for entries in splits.values() for entry in entries)
    single = [entry for entry in splits["train"] if copies[entry.digest] == 1]
    count = round(settings.validation_fraction * len(splits["train"]))
    return {entry.path for entry in _shuffled(single, settings.validation_seed)[:count]}


def _shuffled(entries: Sequence[Entry], seed: int | str) -> list[Entry]:
    """By a hash of each name, so that one more image moves no other."""
    return sorted(entries, key=lambda e: hashlib.sha256(f"{seed} {e.path.stem}".encode()).digest())


def _entry(listed: Listed, classes: Sequence[str]) -> tuple[Entry | None, list[str]]:
    stated = next((mark.image_size[::-1] for mark in listed.marks or () if mark.image_size), None)
    try:
        pixels = read_grey(listed.path, stated)
    except InputError as error:
        return None, [str(error)]
    height, width = pixels.shape
    rows, faults = [], []
    for mark in listed.marks or ():
        if (size := mark.image_size) and np.abs(np.subtract(size, (width, height))).max() > 1:
            return None, [
                f"{mark.place} is for an image of {size[0]:g} x {size[1]:g}, and {listed.path} is "
                f"{width} x {height}. Scale or turn the boxes with it, and correct the stated size."
            ]
        try:
            rows.append([*_box(mark, *pixels.shape), _class(mark, classes), mark.difficult])
        except InputError as error:
            faults.append(f"{mark.place}: {error}")
    table = np.array(rows, float).reshape(-1, 6)
    labels = Boxes.of(table[:, :4], table[:, 4].astype(int), crowd=table[:, 5].astype(bool))
    digest = hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).hexdigest()
    return Entry(listed.path, (height, width), digest, labels, listed.marks is not None), faults


def _box(mark: Mark, height: int, width: int) -> list[float]:
    x0, y0, x1, y1 = box = np.multiply(mark.box, [width, height] * 2 if mark.relative else 1)
    if x1 <= x0 or y1 <= y0:
        raise InputError(f"the box is {x1 - x0:g} x {y1 - y0:g} pixels. Correct or remove it.")
    if not mark.relative and box.max() <= 1:
        raise InputError("the box looks like shares of the image's sides. Give pixels.")
    if x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
        raise InputError(
            f"the box lies outside the {width} x {height} image. Correct or remove it."
        )
    return box.tolist()


def _class(mark: Mark, classes: Sequence[str]) -> int:
    names = [name.lower() for name in classes]
    if isinstance(mark.category, str) and (name := mark.category.strip().lower()) in names:
        return names.index(name)
    if isinstance(mark.category, int) and mark.category in range(len(names)):
        return mark.category
    raise InputError(
        f"the class is {mark.category!r}, and data.classes has only {', '.join(classes)}. "
        "Correct the label, or add its name there."
    )
