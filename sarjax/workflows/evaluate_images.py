"""Scoring a detector on a split of labelled images."""

import dataclasses
import os
import sys
from collections.abc import Sequence
from typing import Any

from sarjax.data.catalogue import Catalogue, DataSettings, Entry, survey
from sarjax.detection import THRESHOLD
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.detection.metrics import LOWEST_SCORE, Detected, Labelled, score
from sarjax.errors import InputError
from sarjax.formats.grey_image import read_grey
from sarjax.models.yolo import Yolo
from sarjax.workflows.diagnostics import (
    figures_folder,
    write_curves,
    write_frequency_weights,
    write_grad_cams,
)
from sarjax.workflows.progress import progress
from sarjax.workflows.recipe import Recipe


def checked_catalogue(settings: DataSettings) -> Catalogue:
    """The data set, refused at its first fault unless the settings say to skip those."""
    catalogue = survey(settings)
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


def as_detector(network: Yolo, recipe: Recipe, catalogue: Catalogue) -> Detector:
    """A network of a run, with the framing of the run's training images."""
    framing = Framing.of(recipe.size, [entry.shape for entry in catalogue.split("train")])
    return Detector(network, recipe.data.classes, framing)


def evaluate_network(network: Yolo, recipe: Recipe, **options: Any) -> dict[str, Any]:
    """A run's network on its recipe's images, with the options of `evaluate_detector`."""
    catalogue = checked_catalogue(recipe.data)
    return evaluate_detector(as_detector(network, recipe, catalogue), catalogue, **options)


def evaluate_detector(
    detector: Detector,
    catalogue: Catalogue,
    *,
    count: int | None = None,
    split: str = "test",
    threshold: float = THRESHOLD,
    figures: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Scores the first `count` images of a split: together, and inshore and offshore apart.

    `figures` is a folder for curves, Grad-CAM pictures and any frequency weights.
    """
    if count is not None and count < 1:
        raise InputError(f"count is {count}. Give 1 or more.")
    entries = catalogue.split(split)[:count]
    truth = [entry.labels for entry in entries]
    with figures_folder(figures) as place:
        scores, found = score_entries(detector, entries, threshold)
        if place is not None:
            write_curves(place, truth, found, detector.classes)
            write_frequency_weights(place, {"detector": detector.network})
            write_grad_cams(place, detector, [entry.path for entry in entries], threshold)
    inshore = [entry.path.stem in catalogue.inshore for entry in entries]
    apart = by_shore(truth, found, inshore, detector.classes, threshold)
    return scores | {"threshold": threshold, "split": split} | apart


def score_entries(
    detector: Detector, entries: Sequence[Entry], threshold: float = THRESHOLD
) -> tuple[dict[str, Any], list[Detected]]:
    """The scores of some images, and what was found in each."""
    lowest = min(threshold, LOWEST_SCORE)
    found = [detector(read_grey(e.path), lowest) for e in progress(entries, "scoring", "image")]
    return summary([entry.labels for entry in entries], found, detector.classes, threshold), found


def by_shore(
    truth: Sequence[Labelled],
    found: Sequence[Detected],
    inshore: Sequence[bool],
    classes: Sequence[str],
    threshold: float,
) -> dict[str, Any]:
    """The scores of the inshore images and of the others, or nothing if none is inshore."""
    scores = {}
    for name, wanted in ("inshore", True), ("offshore", False):
        places = [place for place, flag in enumerate(inshore) if flag == wanted]
        if places and any(inshore):
            own = [truth[place] for place in places], [found[place] for place in places]
            scores[name] = summary(*own, classes, threshold)
    return scores


def summary(
    truth: Sequence[Labelled], found: Sequence[Detected], classes: Sequence[str], threshold: float
) -> dict[str, Any]:
    scores = dataclasses.asdict(score(truth, found, classes=classes, threshold=threshold))
    ships = sum(int((~labels.is_crowd).sum()) for labels in truth)
    return scores | {"images": len(truth), "ships": ships}
