"""Scoring a detector on a split of labelled images."""

import dataclasses
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from sarjax.boxes import Boxes
from sarjax.data.catalogue import Catalogue, DataSettings, Entry, survey
from sarjax.data.stream import SPLITS
from sarjax.detection import THRESHOLD
from sarjax.detection.cascade import Cascade
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.detection.metrics import LOWEST_SCORE, match, score
from sarjax.errors import InputError
from sarjax.figures.diagnostics import (
    figures_folder,
    write_curves,
    write_frequency_weights,
    write_grad_cams,
)
from sarjax.formats.documents import known
from sarjax.formats.grey_image import read_grey
from sarjax.imaging.image import Image
from sarjax.models.yolo import Yolo
from sarjax.physics.ship import STATES
from sarjax.progress import progress
from sarjax.training.config import STAGES, Experiment, Regime
from sarjax.training.recipe import Recipe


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
) -> tuple[dict[str, Any], list[Boxes]]:
    """The scores of some images, and what was found in each."""
    lowest = min(threshold, LOWEST_SCORE)
    found = [detector(read_grey(e.path), lowest) for e in progress(entries, "scoring", "image")]
    return summary([entry.labels for entry in entries], found, detector.classes, threshold), found


def by_shore(
    truth: Sequence[Boxes],
    found: Sequence[Boxes],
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
    truth: Sequence[Boxes], found: Sequence[Boxes], classes: Sequence[str], threshold: float
) -> dict[str, Any]:
    scores = dataclasses.asdict(score(truth, found, classes=classes, threshold=threshold))
    ships = sum(int((~labels.crowd).sum()) for labels in truth)
    return scores | {"images": len(truth), "ships": ships}


SCENES = 300
FAST_MPS = 6.0
"""A radial speed whose Doppler shift stands clear of a real sensor's pointing error."""


@dataclass(frozen=True)
class Outcome:
    """One scene's true ships with their radial speeds, and what each stage made of it."""

    truth: Boxes
    radial_mps: np.ndarray
    ships: Boxes
    regions: Boxes


def evaluate_cascade(
    cascade: Cascade,
    experiment: Experiment,
    *,
    count: int | None = None,
    split: str = "test",
    threshold: float = THRESHOLD,
    figures: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Scores the first `count` scenes of a split in each regime, together and apart."""

    def outcome(regime: Regime, index: int) -> Outcome:
        image, truth, radial = labelled_scene(regime, experiment.seed, index)
        found = cascade(image, min(threshold, LOWEST_SCORE))
        return Outcome(truth, radial, found.ships, found.regions)

    with figures_folder(figures) as place:
        by_regime = outcomes(experiment.regimes, outcome, count, split)
        if place is not None:
            together = [each for own in by_regime.values() for each in own]
            write_curves(place, [o.truth for o in together], [o.ships for o in together], STATES)
            write_frequency_weights(place, {name: getattr(cascade, name) for name in STAGES})
    return scores_of(by_regime, threshold) | {"split": split}


def labelled_scene(regime: Regime, seed: int, index: int) -> tuple[Image, Boxes, np.ndarray]:
    """An image, its ships and their radial speeds."""
    scene, simulation = regime.stream(seed)(index)
    labels, ships = jax.device_get((simulation.labels, scene.ships))
    courses = np.c_[ships.position[:, 1], ships.heading, ships.speed][labels.valid].tolist()
    radial = np.array([regime.acquisition.sensor.radial_speed_mps(*course) for course in courses])
    truth = Boxes.of(labels.boxes[labels.valid], labels.moving[labels.valid].astype(int))
    return simulation.image, truth, radial


def outcomes(
    regimes: Sequence[Regime],
    outcome: Callable[[Regime, int], Outcome],
    count: int | None,
    split: str = "test",
) -> dict[str, list[Outcome]]:
    """By regime, those of the first scenes of a split."""
    indices = SPLITS[known(split, SPLITS, "split")][: SCENES if count is None else count]
    if not indices:
        raise InputError(f"count is {count}. Give 1 or more.")
    return {
        regime.name: [outcome(regime, index) for index in progress(indices, regime.name, "scene")]
        for regime in regimes
    }


def scores_of(by_regime: dict[str, list[Outcome]], threshold: float = THRESHOLD) -> dict[str, Any]:
    together = [each for own in by_regime.values() for each in own]
    result = _summary(together, threshold) | {"threshold": threshold}
    if len(by_regime) > 1:
        result["regimes"] = {name: _summary(own, threshold) for name, own in by_regime.items()}
    return result


def _summary(scenes: Sequence[Outcome], threshold: float) -> dict[str, Any]:
    truth, found = [o.truth for o in scenes], [o.ships for o in scenes]
    proposed = np.concatenate([match(o.truth, o.regions) >= 0 for o in scenes])
    fast = np.concatenate(
        [_called_moving(o, threshold)[abs(o.radial_mps) > FAST_MPS] for o in scenes]
    )
    return dataclasses.asdict(score(truth, found, classes=STATES, threshold=threshold)) | {
        "screening_recall": float(proposed.mean()) if proposed.size else None,
        "fast_called_moving": float(fast.mean()) if fast.size else None,
        "fast_ships": fast.size,
        "ships": proposed.size,
        "scenes": len(scenes),
    }


def _called_moving(outcome: Outcome, threshold: float) -> np.ndarray:
    """For each true ship, whether it was found and called moving. A miss counts against it."""
    ships = outcome.ships
    moving = (ships.classes == STATES.index("moving")) & (ships.scores >= threshold)
    return np.append(moving, False)[match(outcome.truth, ships)]
