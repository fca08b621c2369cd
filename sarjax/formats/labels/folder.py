"""Pairing the images of a labelled data set with their labels, split by split."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sarjax.errors import InputError
from sarjax.formats.coco import truth_in
from sarjax.formats.labels.annotations import LABEL_SUFFIXES, read_marks
from sarjax.formats.labels.cvat import read_cvat
from sarjax.formats.labels.label_studio import read_label_studio
from sarjax.formats.labels.layouts import SplitPaths as SplitPaths
from sarjax.formats.labels.layouts import find_splits, split_named
from sarjax.formats.labels.places import Tree, composed, listed_names, located, stem
from sarjax.formats.labels.yolo import YAML, class_names, read_description
from sarjax.formats.marks import MOST_BYTES, Labelled, Mark, read_text


class Listed(NamedTuple):
    """An image that exists, and its labels. `marks` is None if it has no label file."""

    path: Path
    marks: list[Mark] | None


def list_splits(
    root: Path, given: Mapping[str, SplitPaths], classes: Sequence[str], faults: list[str]
) -> dict[str, list[Listed]]:
    """The images of the `given` splits, or else of those found, with labels in terms of `classes`.

    What is missing or unreadable is added to `faults` and left out.
    """
    tree = Tree(root)
    layout = given or find_splits(tree)
    splits = {name: _Split(tree, paths, classes, faults).listed() for name, paths in layout.items()}
    if "train" in splits and not given:
        splits = _apart(splits)
    marks = [mark for images in splits.values() for image in images for mark in image.marks or ()]
    if marks and all(mark.difficult for mark in marks):
        raise InputError(
            f"{marks[0].place} is marked difficult or iscrowd, as is every other label, which "
            "leaves nothing to train on or to score. Set that to 0 for each that is one ship."
        )
    names = {str(mark.category).lower() for mark in marks}
    if len(classes) == len(names) == 1 and isinstance(marks[0].category, str):
        return {name: list(map(_of_one_class, images)) for name, images in splits.items()}
    return splits


def _apart(splits: dict[str, list[Listed]]) -> dict[str, list[Listed]]:
    """Training leaves out what is held out, which a list such as VOC's trainval takes in."""
    paths = {name: [os.path.realpath(i.path) for i in images] for name, images in splits.items()}
    if (
        set(paths.get("validation", ())) >= set(paths["train"]) != set()
    ):  # Trainers insist on a val.
        del paths["validation"]
    held_out = {path for name in paths.keys() - {"train"} for path in paths[name]}
    pairs = zip(splits["train"], paths["train"], strict=True)
    train = [image for image, path in pairs if path not in held_out]
    return {name: splits[name] for name in paths if paths[name]} | {"train": train}


def _of_one_class(image: Listed) -> Listed:
    return Listed(image.path, image.marks and [mark._replace(category=0) for mark in image.marks])


class _Split:
    def __init__(
        self, tree: Tree, paths: SplitPaths, classes: Sequence[str], faults: list[str]
    ) -> None:
        for path in filter(None, (paths.images, paths.labels, paths.names)):
            if not (tree.root / path).exists():
                raise InputError(f"There is no {tree.root / path}. Correct data.splits.")
        self.tree, self.paths, self.classes, self.faults = tree, paths, classes, faults
        self.folder, self.labels = tree.root / paths.images, tree.root / paths.labels
        self.listing = tree.root / paths.names if paths.names else None
        self.names, self.keypoints = class_names(self.labels, tree.root), False

    def listed(self) -> list[Listed]:
        if self.labels.suffix.lower() in YAML:
            found = self._described()
        elif self.labels.is_file():
            return list(self._from_one_file())
        elif self.listing is not None:
            found = self._from_list(self.listing)
        else:
            for inner in self.tree.folders(self.labels) if self.folder != self.labels else ():
                if (deeper := self.folder / inner.relative_to(self.labels)).is_dir():
                    self.faults.append(f"{deeper} is a subfolder. Move its files and labels up.")
            found = self._from_folder(self.folder, self.labels)
        by_path = {image.path: image for image in found}
        return sorted(by_path.values(), key=lambda image: (image.path.stem, image.path))

    def _described(self) -> Iterator[Listed]:
        description = read_description(self.labels)
        self.names, self.keypoints = description.names or self.names, description.keypoints
        for source in description.splits.get(self.paths.subset or "train", ()):
            if source.is_file():
                yield from self._from_list(source)
            for folder in (source, *self.tree.folders(source)) if source.is_dir() else ():
                if self.tree.images(folder):
                    yield from self._from_folder(folder, self.tree.labels_of(folder))

    def _from_folder(self, folder: Path, labels: Path) -> Iterator[Listed]:
        images = self.tree.images(folder)
        for name, (file, *_) in self.tree.labels(labels).items():
            # Beside images lie all sorts of text. labelImg keeps class names beside the labels.
            stray = file.suffix.lower() == ".xml" or (labels != folder and name != "classes")
            if stray and name not in images and not file.name.endswith(".aux.xml"):
                self.faults.append(f"{file} is for the image {name}, which is not in {folder}.")
        for alike in images.values():
            yield from self._paired(self._one(alike), labels)

    def _from_list(self, listing: Path) -> Iterator[Listed]:
        for name in listed_names(listing):
            if (image := self._image(name, listing.parent)) is None:
                self.faults.append(
                    f"{listing} is for the image {name}, which is not in {self.folder}."
                )
                continue
            ours = self.labels.is_dir() and image.parent.samefile(self.folder)
            yield from self._paired(
                image, self.labels if ours else self.tree.labels_of(image.parent)
            )

    def _image(self, name: str, *near: Path) -> Path | None:
        path = located(name, *near, self.folder, self.tree.root)
        if path is not None and path.suffix.lower() not in LABEL_SUFFIXES and path.is_file():
            return path
        alike = self.tree.images(self.folder).get(stem(name))
        return self._one(alike) if alike else None

    def _one(self, alike: Sequence[Path]) -> Path:
        for other in alike[1:]:
            self.faults.append(f"{other} and {alike[0].name} have one name. Keep one of them.")
        return alike[0]

    def _paired(self, image: Path, labels: Path) -> Iterator[Listed]:
        if not (files := self.tree.labels(labels).get(composed(image.stem))):
            yield Listed(image, None)
            return
        try:
            yield Listed(image, self._named(read_marks(self._one(files), self.keypoints)))
        except InputError as error:
            self.faults.append(str(error))

    def _named(self, marks: list[Mark]) -> list[Mark]:
        """With the data set's names for its class numbers, unless the config has others for all."""
        ours = {name.lower() for name in self.classes}
        if ours.isdisjoint(name.lower() for name in self.names.values()):
            return marks
        return [m._replace(category=self.names.get(m.category, m.category)) for m in marks]

    def _from_one_file(self) -> Iterator[Listed]:
        path, subset = self.labels, self.paths.subset
        images = [i for i in self._labelled() if subset in (None, split_named(i.subset))]
        if self.listing is not None:
            wanted = set(map(stem, listed_names(self.listing)))
            known = {stem(name) for image in images for name in (image.name, image.alias)}
            for name in sorted(wanted - known):
                self.faults.append(f"{path} lacks the image {name}, which its split lists. Add it.")
            images = [i for i in images if not wanted.isdisjoint(map(stem, (i.name, i.alias)))]
        seen = set()
        for name, marks, own, alias in images:
            near = [self.folder / own] if own else []
            if not (image := self._image(name, *near) or (self._image(alias) if alias else None)):
                self.faults.append(f"{path} lists the image {name}, which is not in {self.folder}.")
            elif image in seen:
                self.faults.append(f"{path} lists the image {name} twice. Give it one id.")
            else:
                seen.add(image)
                yield Listed(image, marks)

    def _labelled(self) -> Iterator[Labelled]:
        if (path := self.labels).suffix.lower() == ".xml":
            return read_cvat(path, self.faults)
        if (text := read_text(path, MOST_BYTES)).lstrip().startswith("["):
            return read_label_studio(path, text, self.faults)
        return _coco(path, text)


def _coco(path: Path, text: str) -> Iterator[Labelled]:
    truth = truth_in(path, text, check_boxes=False)
    for image_id, file_name, labels, size in zip(
        truth.image_ids, truth.file_names, truth.labels, truth.sizes, strict=True
    ):
        name = file_name or str(image_id)
        rows = zip(labels.classes, labels.boxes.tolist(), labels.crowd.tolist(), strict=True)
        marks = [
            Mark(f"{path}, box {n} of {name}", truth.classes[i], tuple(box), False, crowd, size)
            for n, (i, box, crowd) in enumerate(rows, 1)
        ]
        yield Labelled(name, marks)
