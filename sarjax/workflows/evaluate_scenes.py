"""Scoring a cascade, or anything else that finds ships, on a config's simulated scenes."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from sarjax.data.stream import SPLITS
from sarjax.detection import THRESHOLD
from sarjax.detection.cascade import Cascade
from sarjax.detection.metrics import LOWEST_SCORE, Detected, Labelled, match, score
from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.imaging.image import Image
from sarjax.physics.ship import STATES
from sarjax.workflows.diagnostics import figures_folder, write_curves, write_frequency_weights
from sarjax.workflows.experiment import STAGES, Experiment, Regime
from sarjax.workflows.progress import progress

SCENES = 300
FAST_MPS = 6.0
"""A radial speed whose Doppler shift stands clear of a real sensor's pointing error."""


@dataclass(frozen=True)
class Outcome:
    """One scene's true ships with their radial speeds, and what each stage made of it."""

    truth: Labelled
    radial_mps: np.ndarray
    ships: Detected
    regions: Detected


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


def labelled_scene(regime: Regime, seed: int, index: int) -> tuple[Image, Labelled, np.ndarray]:
    """An image, its ships and their radial speeds."""
    scene, simulation = regime.stream(seed)(index)
    labels, ships = jax.device_get((simulation.labels, scene.ships))
    courses = np.c_[ships.position[:, 1], ships.heading, ships.speed][labels.valid].tolist()
    radial = np.array([regime.acquisition.sensor.radial_speed_mps(*course) for course in courses])
    truth = Labelled(labels.boxes[labels.valid], labels.moving[labels.valid].astype(int))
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
