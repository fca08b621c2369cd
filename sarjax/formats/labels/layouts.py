"""Finding the splits of a labelled data set, in the layouts that such sets are published in."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sarjax.errors import InputError
from sarjax.formats.labels.cvat import read_cvat
from sarjax.formats.labels.places import Tree, listed_images
from sarjax.formats.labels.yolo import YAML, read_description

SPLIT_NAMES = {
    "train": ("train", "train2017", "trainval", "training"),
    "validation": ("val", "valid", "validation", "val2017"),
    "test": ("test", "test2017", "testing"),
}

# Folders of images, then the labels that may go with them. {} stands for a split's name.
_SPLIT_IMAGES = ("images/{}", "{}/images", "JPEGImages_{}", "{}/JPEGImages", "obj_{}_data", "{}")
_SPLIT_LABELS = (
    *("labels/{}", "{}/labels", "{}/labelTxt", "labelTxt/{}"),
    *("Annotations_{}", "Annotations/{}", "{}/Annotations"),
)
_SPLIT_FILES = (
    *("annotations/{}.json", "annotations/instances_{}.json", "{}/_annotations.coco.json"),
    *("{}.json", "{}/annotations.json", "{}/annotations.xml", "{}.xml"),
)
_ALL_IMAGES = ("images/default", "JPEGImages", "PNGImages", "images", ".")
_ALL_LABELS = ("Annotations", "labelTxt", "labels", "annotations.json", "annotations.xml")
_LIST_FOLDERS = ("ImageSets/Main", "ImageSets", "ImageSets/Segmentation", "Main", "splits", ".")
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
        labels: A COCO, CVAT or Label Studio file, YOLO's `data.yaml`, or a folder with a VOC,
            YOLO, DOTA or labelme file for each image.
        names: A text file that lists the split's images, where the folders hold others too.
        subset: Which split to take, where `labels` is a file that has several.
    """

    images: str
    labels: str
    names: str | None = None
    subset: str | None = None


def find_splits(tree: Tree) -> dict[str, SplitPaths]:
    """The splits under the root, first of all as listed. Without any, all is for training."""
    splits = {}
    for split, names in SPLIT_NAMES.items():
        ways = (way(tree, name) for name in names for way in (_by_list, _by_folder))
        if found := next((paths for each in ways for paths in each), None):
            splits[split] = found
    splits |= _described(tree, splits)
    # There are no splits, or only lists of what is held out.
    uncut = "train" not in splits and all(paths.names for paths in splits.values())
    if uncut and (whole := _whole(tree)):
        splits = (_by_subset(tree, whole) or {"train": whole}) | splits
    if not splits:
        raise InputError(
            f"{tree.root} has no layout that sarjax knows, such as images/train with labels/train. "
            "Give the folder that holds those, or set data.splits, as in "
            "\"{'train': {'images': 'pictures', 'labels': 'train.json'}}\"."
        )
    return splits


def inshore_names(root: Path) -> frozenset[str]:
    """The stems of the inshore images, where the data set lists them as SSDD and HRSID do."""
    listing = Tree(root).first(_INSHORE)
    return frozenset() if listing is None else listed_images(root / listing)


def split_named(name: str) -> str:
    """The split of a subset's name. Any other, such as CVAT's `default`, is for training."""
    return next((split for split, names in SPLIT_NAMES.items() if name.lower() in names), "train")


def _described(tree: Tree, others: dict[str, SplitPaths]) -> dict[str, SplitPaths]:
    """The splits that a `data.yaml` lists. One that it names in vain must be among `others`."""
    files = [path for path in tree.entries(tree.root) if path.suffix.lower() in YAML]
    usual = [read_description(path) for path in files if path.stem.lower() == "data"]
    for path in () if usual else files:
        with suppress(InputError):  # It is some other program's.
            usual.append(read_description(path))
    listing = [each for each in usual if each.splits or each.missing]
    if any(each.splits != listing[0].splits for each in listing):
        raise InputError(
            f"{listing[0].path} and {listing[1].path.name} both list splits. Name one data.yaml."
        )
    if not listing:
        return {}
    for split, complaint in listing[0].missing.items():
        if split not in others:
            raise InputError(complaint)
    return {
        split: _in_another_form(tree, sources, others)
        or SplitPaths(".", listing[0].path.name, subset=split)
        for split, sources in listing[0].splits.items()
    }


def _in_another_form(
    tree: Tree, sources: list[Path], others: dict[str, SplitPaths]
) -> SplitPaths | None:
    """The layout of the same images, if their labels are not where YOLO keeps them."""
    for paths in others.values() if len(sources) == 1 else ():
        own = tree.root / (paths.names or paths.images)
        images, labels = tree.root / paths.images, tree.root / paths.labels
        if own.samefile(sources[0]) and not labels.samefile(tree.labels_of(images)):
            return paths
    return None


def _by_list(tree: Tree, name: str) -> Iterator[SplitPaths]:
    """A list chooses among the split's own images or all images, or gives its images' paths."""
    for folder in filter(None, (tree.first((each,)) for each in _LIST_FOLDERS)):
        lists = [
            path
            for path in tree.entries(tree.root / folder)
            if path.name.lower().endswith((f"{name}.txt", f"{name}_list.txt"))
            and path.stem.lower().removesuffix("_list").rpartition("_")[2] == name
            and not _labels_an_image(tree, path)
        ]
        for path in sorted(lists, key=lambda path: len(path.name))[:1]:
            among = next(_by_folder(tree, name), None) or _whole(tree) or SplitPaths(".", ".")
            yield dataclasses.replace(among, names=path.relative_to(tree.root).as_posix())


def _by_folder(tree: Tree, name: str) -> Iterator[SplitPaths]:
    own, shared = tree.first(_SPLIT_IMAGES, name), tree.first(_ALL_IMAGES)
    labels = own and tree.first(_SPLIT_LABELS, name)
    if own and labels:
        yield SplitPaths(own, labels)
    images, labels = own or shared, tree.first(_SPLIT_FILES, name)
    if images and labels and not _labels_an_image(tree, tree.root / labels):
        yield SplitPaths(images, labels)
    if own and _pairs(tree, own, own):
        yield SplitPaths(own, own)


def _whole(tree: Tree) -> SplitPaths | None:
    """The images and labels of a data set whose folders have no splits."""
    images = tree.first(_ALL_IMAGES) or "."
    usual = [labels for pattern in _ALL_LABELS if (labels := tree.first((pattern,)))]
    for labels in *usual, images:
        is_file = (tree.root / labels).is_file()
        if is_file or _pairs(tree, images, labels):
            return SplitPaths(images, labels)
    # Tools name a file of all labels after the project or the day.
    for folder in dict.fromkeys([*usual, ".", images]):
        files = [path for each in tree.labels(tree.root / folder).values() for path in each]
        if len(files := [path for path in files if path.suffix.lower() != ".txt"]) == 1:
            return SplitPaths(images, files[0].relative_to(tree.root).as_posix())
    return SplitPaths(images, usual[0]) if usual else None


def _by_subset(tree: Tree, whole: SplitPaths) -> dict[str, SplitPaths]:
    """The splits of a CVAT project's file."""
    if not whole.labels.lower().endswith(".xml"):
        return {}
    held = {split_named(image.subset) for image in read_cvat(tree.root / whole.labels, [])}
    images = tree.first(("images",)) or whole.images
    return {s: SplitPaths(images, whole.labels, subset=s) for s in SPLIT_NAMES if s in held}


def _labels_an_image(tree: Tree, path: Path) -> bool:
    return path.stem in tree.images(path.parent)


def _pairs(tree: Tree, images: str, labels: str) -> bool:
    return not tree.labels(tree.root / labels).keys().isdisjoint(tree.images(tree.root / images))
