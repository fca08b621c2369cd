"""Finding the splits of a labelled data set, in the layouts that such sets are published in."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sarjax.errors import InputError
from sarjax.formats.coco import read_truth
from sarjax.formats.grey_image import SUFFIXES
from sarjax.formats.labels.annotations import Mark, read_marks

SPLIT_NAMES = {
    "train": ("train", "train2017", "trainval"),
    "validation": ("val", "valid", "validation", "val2017"),
    "test": ("test", "test2017"),
}

# Folders of images, then the labels that may go with them. {} stands for a split's name.
_SPLIT_IMAGES = ("images/{}", "{}/images", "JPEGImages_{}", "{}")
_SPLIT_LABELS = ("labels/{}", "{}/labels", "{}/labelTxt", "labelTxt/{}", "Annotations_{}")
_COCO_FILES = (
    "annotations/{}.json",
    "annotations/instances_{}.json",
    "{}/_annotations.coco.json",
    "{}.json",
)
_ALL_IMAGES = ("JPEGImages", "PNGImages", "images", ".")
_ALL_LABELS = ("Annotations", "labelTxt", "labels", "annotations.json")
_INSHORE = (
    "test_inshore.txt",
    "ImageSets/Main/test_inshore.txt",
    "annotations/test_inshore.json",
    "inshore_offshore/inshore.json",
)


@dataclasses.dataclass(frozen=True)
class SplitPaths:
    """Where a split lies, below the data set's folder.

    Attributes:
        images: A folder of images.
        labels: A COCO file, or a folder with a VOC, YOLO or DOTA file for each image.
        names: A text file that lists the split's images, where the folders hold others too.
    """

    images: str
    labels: str
    names: str | None = None


class Listed(NamedTuple):
    """An image that exists, and its labels. `marks` is None if it has no label file."""

    path: Path
    marks: list[Mark] | None


def find_splits(root: Path) -> dict[str, SplitPaths]:
    """The splits under `root`. A folder without any is all for training."""
    splits = {}
    for split, names in SPLIT_NAMES.items():
        spelt = (case(name) for case in (str.lower, str.capitalize, str.upper) for name in names)
        if found := next((paths for name in spelt for paths in _layouts(root, name)), None):
            splits[split] = found
    images, labels = _first(root, _ALL_IMAGES), _first(root, _ALL_LABELS)
    if not splits and images and labels:
        splits["train"] = SplitPaths(images, labels)
    if not splits:
        raise InputError(
            f"{root} has no layout that sarjax knows, such as images/train with labels/train. "
            "Give the folder that holds those, or set data.splits, as in "
            "\"{'train': {'images': 'pictures', 'labels': 'train.json'}}\"."
        )
    return splits


def inshore_names(root: Path) -> frozenset[str]:
    """The stems of the inshore images, where the data set lists them as SSDD and HRSID do."""
    listing = _first(root, _INSHORE)
    return frozenset() if listing is None else listed_images(root / listing)


def listed_images(path: Path) -> frozenset[str]:
    """The stems of the images in a COCO file, or in a text file with a name a line."""
    if path.suffix.lower() == ".json":
        return frozenset(stem(name) for name in read_truth(path).file_names if name)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}. Give UTF-8 text with a name a line.") from error
    return frozenset(stem(line.strip()) for line in lines if line.strip())


def stem(name: str) -> str:
    """An image's name without folders, whichever way their slashes lean, or suffix."""
    path = PurePosixPath(name.replace("\\", "/"))
    return path.stem if path.suffix.lower() in SUFFIXES else path.name


def list_split(root: Path, paths: SplitPaths, faults: list[str]) -> list[Listed]:
    """A split's images by name. What is missing or unreadable is added to `faults` and left out."""
    for path in filter(None, (paths.images, paths.labels, paths.names)):
        if not (root / path).exists():
            raise InputError(f"There is no {root / path}. Correct data.splits.")
    folder, labels = root / paths.images, root / paths.labels
    images = _by_stem(folder, SUFFIXES, faults)
    wanted = listed_images(root / paths.names) if paths.names else None
    if labels.is_file():
        return list(_coco(labels, folder, images, wanted, faults))
    for inner in sorted(labels.glob("[!.]*/")):
        if folder != labels and (folder / inner.name).is_dir():
            faults.append(f"{folder / inner.name} is a subfolder. Move its files and labels up.")
    files = _by_stem(labels, (".xml", ".txt"), faults)
    files.pop("classes", None)  # labelImg keeps the class names beside the labels.
    listed = []
    for name in sorted(images | files if wanted is None else wanted):
        try:
            if name not in images:
                source = root / paths.names if paths.names else files[name]
                raise InputError(f"{source} is for the image {name}, which is not in {folder}.")
            listed.append(Listed(images[name], read_marks(files[name]) if name in files else None))
        except InputError as error:
            faults.append(str(error))
    return listed


def _layouts(root: Path, name: str) -> Iterator[SplitPaths]:
    own, shared = _first(root, _SPLIT_IMAGES, name), _first(root, _ALL_IMAGES)
    if own and (labels := _first(root, _SPLIT_LABELS, name)):
        yield SplitPaths(own, labels)
    if (images := own or shared) and (labels := _first(root, _COCO_FILES, name)):
        yield SplitPaths(images, labels)
    names = _first(root, ("ImageSets/Main/{}.txt", "ImageSets/{}.txt"), name)
    if shared and names and (labels := _first(root, _ALL_LABELS)):
        yield SplitPaths(shared, labels, names)


def _first(root: Path, patterns: tuple[str, ...], name: str = "") -> str | None:
    return next((p.format(name) for p in patterns if (root / p.format(name)).exists()), None)


def _by_stem(folder: Path, suffixes: tuple[str, ...], faults: list[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in suffixes and found.setdefault(path.stem, path) != path:
            faults.append(f"{path} and {found[path.stem].name} have one name. Keep one of them.")
    return found


def _coco(
    path: Path,
    folder: Path,
    images: Mapping[str, Path],
    wanted: frozenset[str] | None,
    faults: list[str],
) -> Iterator[Listed]:
    truth, seen = read_truth(path, check_boxes=False), set()
    pairs = zip(truth.image_ids, truth.file_names, strict=True)
    names = [name or str(image_id) for image_id, name in pairs]
    for name in sorted((wanted or set()) - set(map(stem, names))):
        faults.append(f"{path} lacks the image {name}, which its split lists. Add it.")
    for name, labels, size in zip(names, truth.labels, truth.sizes, strict=True):
        if wanted is not None and stem(name) not in wanted:
            continue
        image = folder / name if (folder / name).is_file() else images.get(stem(name))
        if image is None:
            faults.append(f"{path} lists the image {name}, which is not in {folder}.")
        elif image in seen:
            faults.append(f"{path} lists the image {name} twice. Give it one id.")
        else:
            seen.add(image)
            rows = zip(labels.classes, labels.boxes.tolist(), labels.crowd.tolist(), strict=True)
            marks = [
                Mark(f"{path}, box {n} of {name}", truth.classes[i], tuple(box), False, crowd, size)
                for n, (i, box, crowd) in enumerate(rows, 1)
            ]
            yield Listed(image, marks)
