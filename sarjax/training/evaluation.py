"""Scoring what `sarjax.detect` finds, on simulated scenes or labelled images, by COCO's rules."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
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
from sarjax.detection.metrics import LOWEST_SCORE, match, score
from sarjax.formats.config import ConfigLike
from sarjax.imaging.detected import WHITE
from sarjax.imaging.image import Image
from sarjax.inference import Weights, choice_of, detect
from sarjax.physics.ship import STATES
from sarjax.progress import progress
from sarjax.training.config import Run
from sarjax.training.step import Loss, means, measure

SCENES, EXAMPLES = 300, 1024
"""What is scored by default: scenes of each regime, or for a loss of your own, examples."""
FAST_MPS = 6.0
"""A radial speed whose Doppler shift stands clear of a real sensor's pointing error."""


@dataclass(frozen=True)
class Outcome:
    """One image's true and detected ships."""

    truth: Boxes
    ships: Boxes
    group: str = ""
    """Its regime, or whether it is inshore."""
    path: Path | None = None

    def __post_init__(self) -> None:
        # A large evaluation would otherwise hold every chip.
        object.__setattr__(self, "ships", self.ships.replace(fields={}))


@dataclass(frozen=True)
class Outcomes:
    """Those of a split, and the names of their classes."""

    each: Sequence[Outcome]
    classes: tuple[str, ...]
    simulated: bool = False

    @property
    def truth(self) -> list[Boxes]:
        return list(map(self._truth, self.each))

    def _truth(self, outcome: Outcome) -> Boxes:
        """A detector that has only one class is not wrong about it."""
        return outcome.truth.replace(classes=outcome.truth.classes * (len(self.classes) > 1))

    def scores(self, threshold: float = THRESHOLD) -> dict[str, Any]:
        """Of all together, and of each regime, or of inshore and offshore images, apart."""
        names = dict.fromkeys(outcome.group for outcome in self.each)
        apart = {
            name: self._summary([o for o in self.each if o.group == name], threshold)
            for name in (names if self.simulated else sorted(names))
            if (len(names) > 1 if self.simulated else "inshore" in names)
        }
        grouped = {"regimes": apart} if self.simulated and apart else apart
        return self._summary(self.each, threshold) | {"threshold": threshold} | grouped

    def _summary(self, each: Sequence[Outcome], threshold: float) -> dict[str, Any]:
        truth, found = list(map(self._truth, each)), [o.ships for o in each]
        scores = dataclasses.asdict(score(truth, found, classes=self.classes, threshold=threshold))
        ships = sum(int((~labels.crowd).sum()) for labels in truth)
        if not self.simulated:
            return scores | {"images": len(each), "ships": ships}
        first = [o.ships if o.ships.regions is None else o.ships.regions for o in each]
        proposed = np.concatenate(list(map(match, truth, first))) >= 0
        fast = np.concatenate([_fast_called_moving(outcome, threshold) for outcome in each])
        return scores | {
            "screening_recall": float(proposed.mean()) if proposed.size else None,
            "fast_called_moving": float(fast.mean()) if fast.size else None,
            "fast_ships": fast.size,
            "ships": ships,
            "scenes": len(each),
        }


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


def _fast_called_moving(outcome: Outcome, threshold: float) -> np.ndarray:
    """For each fast ship, whether it was found and called moving. A miss counts against it."""
    truth, ships = outcome.truth, outcome.ships
    moving = (ships.classes == STATES.index("moving")) & (ships.scores >= threshold)
    return np.append(moving, False)[match(truth, ships)][abs(truth.radial_speed_mps) > FAST_MPS]
