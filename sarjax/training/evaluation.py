"""Scoring what `sarjax.detect` finds, on simulated scenes or labelled images, by COCO's rules."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.boxes import Boxes
from sarjax.data.batches import targets_of
from sarjax.data.config import DataConfig, Regime
from sarjax.data.datasets import read_data
from sarjax.data.images import Folder
from sarjax.data.seascapes import SeascapeTiles
from sarjax.data.stream import SPLITS, require_count
from sarjax.detection import THRESHOLD
from sarjax.detection.metrics import LOWEST_SCORE
from sarjax.detection.outcomes import Outcome, Outcomes
from sarjax.formats.config import ConfigLike
from sarjax.imaging.detected import WHITE
from sarjax.imaging.image import Image
from sarjax.inference import Weights, choice_of, detect
from sarjax.progress import progress
from sarjax.training.config import Run
from sarjax.training.step import Loss, means, measure

SCENES, EXAMPLES = 300, 1024
"""What is scored by default: scenes of each regime, or for a loss of your own, examples."""


def evaluate(
    weights: Weights,
    config: ConfigLike,
    *,
    count: int | None = None,
    split: str = "test",
    threshold: float = THRESHOLD,
) -> dict[str, Any]:
    """Scores what `detect` finds with some weights or detector, on a config's scenes or images.

    Args:
        weights: Whatever `detect` takes as `weights`, your own detector included.
        config: A config's name or path, a `ConfigDict`, or the path of a labelled folder. A config
            that has both a folder and scenes is scored on the folder.
        count: Scenes of each regime, 300 by default, or images, by default all.
        split: "test", "validation" or "train".
        threshold: The lowest score that counts in precision, recall and F1.

    Returns:
        `map50`, `map75`, `map`, `precision`, `recall` and `f1`, from 0 to 1, and their breakdowns;
        and `best_f1`, with its `_precision`, `_recall` and `_threshold`.

    Example:
        >>> import sarjax
        >>> sarjax.evaluate(sarjax.Cfar(), "short_cpi", count=1)["scenes"]
        1
    """
    found = outcomes(weights, read_data(config)[1], count, split, threshold)
    return found.scores(threshold) | {"split": split}


def outcomes(
    weights: Weights, data: DataConfig, count: int | None, split: str, threshold: float = THRESHOLD
) -> Outcomes:
    """What `detect` finds in the first images of a split, down to the lowest score that counts."""
    if data.folder is not None:
        return image_outcomes(weights, data.folder, count, split, threshold)
    if data.seascapes is not None and not data.regimes:
        return seascape_outcomes(weights, data.seascapes, count, split, threshold)

    def find(regime: Regime, index: int) -> tuple[Boxes, Boxes]:
        image, truth = labelled_scene(regime, data.seed, index)
        return truth, detect(image, weights=weights, threshold=min(threshold, LOWEST_SCORE))

    return scene_outcomes(
        find, tuple(choice_of(weights).detector.classes), data.regimes, count, split
    )


def image_outcomes(
    weights: Weights, folder: Folder, count: int | None, split: str, threshold: float = THRESHOLD
) -> Outcomes:
    classes = tuple(choice_of(weights).detector.classes)
    if classes != folder.settings.classes and len(classes) > 1:
        settings = dataclasses.replace(folder.settings, classes=classes)
        folder = dataclasses.replace(folder, settings=settings)
    require_count(1 if count is None else count, split)
    catalogue, each = folder.catalogue, []
    for entry in progress(catalogue.split(split)[:count], "scoring", "image"):
        source = entry.for_detection()
        ships = detect(source, weights=weights, threshold=min(threshold, LOWEST_SCORE))
        ships = ships.moved(folder.augmentation.label_offset_px)
        shore = "inshore" if entry.path.stem in catalogue.inshore else "offshore"
        each.append(Outcome(entry.labels, ships, shore, entry.path))
    return Outcomes(each, classes)


def seascape_outcomes(
    weights: Weights, tiles: SeascapeTiles, count: int | None, split: str, threshold: float
) -> Outcomes:
    require_count(count := SCENES if count is None else count, split)
    batches, each, lowest = tiles.open(split), list[Outcome](), min(threshold, LOWEST_SCORE)
    for index in progress(range(math.ceil(count / tiles.rows)), "scoring", "batch"):
        batch = jax.device_get(batches[index])
        for row, image in enumerate(batch["image"][: count - len(each)]):
            grey = np.round(image[..., 0] * WHITE).astype(np.uint8)
            ships = detect(grey, weights=weights, threshold=lowest, values="amplitude")
            each.append(Outcome(targets_of(batch)[row].unpadded(), ships))
    return Outcomes(each, tuple(choice_of(weights).detector.classes))


def scene_outcomes(
    find: Callable[[Regime, int], tuple[Boxes, Boxes]],
    classes: tuple[str, ...],
    regimes: Sequence[Regime],
    count: int | None,
    split: str,
) -> Outcomes:
    """`find` gives the true and the detected ships of a regime's scene."""
    require_count(count := SCENES if count is None else count, split)
    each = [
        Outcome(*find(regime, index), regime.name)
        for regime in regimes
        for index in progress(SPLITS[split][:count], regime.name, "scene")
    ]
    return Outcomes(each, classes, simulated=True)


def labelled_scene(regime: Regime, seed: int, index: int) -> tuple[Image, Boxes]:
    _, simulation = regime.stream(seed)(index)
    return simulation.image, simulation.labels.unpadded()


def mean_metrics(network: nnx.Module, run: Run, count: int | None, split: str) -> dict[str, Any]:
    """A network that is no detector is scored by its run's loss, and the metrics of that."""
    require_count(count := EXAMPLES if count is None else count, split)
    steps = math.ceil(count / sum(source.rows for source in run.sources))
    measured, examples = [], 0
    for batch in itertools.islice(run.dataset(split), steps):
        measured.append(_metrics(network, run.loss, batch))
        examples += len(batch["image"])
    return means(measured) | {"examples": examples, "split": split}


@nnx.jit(static_argnums=1)
def _metrics(network: nnx.Module, loss: Loss, batch: Any) -> Any:
    return measure(loss, network, batch)[1]
