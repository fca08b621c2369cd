"""Chips that are cut once and kept on disk, for second stages that share their scenes.

They are kept with every extra channel, as float16, and each variant takes the channels that it has.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.boxes import Boxes
from sarjax.data.batches import Batch, Source
from sarjax.detection.cascade import Proposals
from sarjax.formats.files import atomic
from sarjax.imaging.features import EXTRAS
from sarjax.training.config import Experiment, Regime
from sarjax.training.evaluation import labelled_scene
from sarjax.training.fitting import Supplier, supply
from sarjax.training.sweeps.methods import Method
from sarjax.training.sweeps.naming import digest

FORMAT_VERSION = 1


class Store:
    def __init__(self, workdir: Path) -> None:
        self.folder = workdir / f"chips-v{FORMAT_VERSION}"
        self._fingerprint = functools.cache(_fingerprint)

    def supplier(self, seed: int) -> Supplier:
        """What gives a training the chips of that seed's scenes."""

        def source(experiment: Experiment, regime: Regime, stage: str) -> Source:
            whole, quota = _with_every_channel(regime), getattr(regime, stage)
            cut = supply(dataclasses.replace(experiment, seed=seed), whole, stage)
            scenes = whole.training_stream(seed), dataclasses.replace(quota, passes=1)
            folder = self.folder / digest("training", *scenes, whole.view.chips)

            def made(step: int) -> list[Any]:
                chips, targets = jax.device_get(cut(step))
                return [chips.astype(np.float16), targets.boxes, targets.classes, targets.valid]

            def batch(step: int) -> Batch:
                chips, *targets = _kept(folder / f"{step}.npz", lambda: made(step))
                return jnp.asarray(_own_channels(chips, regime)), Boxes(*targets)

            return batch

        return source

    def scored_scene(
        self, method: Method, regime: Regime, seed: int, index: int
    ) -> tuple[Proposals, Boxes, np.ndarray]:
        """What the method's first stage proposes, the true ships and their radial speeds."""
        view = _with_every_channel(regime).view

        def made() -> list[Any]:
            image, truth, radial = labelled_scene(regime, seed, index)
            found = method.proposals(view, image)
            cut = [found.chips.astype(np.float16), found.frames, found.inside]
            return [
                *cut,
                truth.boxes,
                truth.classes,
                radial,
                found.regions.boxes,
                found.regions.scores,
                found.regions.classes,
            ]

        name = digest("test", regime.stream(seed), view, self._fingerprint(method))
        kept = _kept(self.folder / name / f"{index}.npz", made)
        chips, frames, inside, boxes, classes, radial, *regions = kept
        proposals = Proposals(
            Boxes.of(regions[0], regions[2], regions[1]),
            _own_channels(chips, regime),
            frames,
            inside,
        )
        return proposals, Boxes.of(boxes, classes), radial


def _kept(path: Path, make: Callable[[], list[Any]]) -> list[np.ndarray]:
    if not path.exists():
        arrays = make()
        with atomic(path) as temporary, temporary.open("wb") as file:
            np.savez(file, *arrays)
    with np.load(path) as kept:
        return list(kept.values())


def _with_every_channel(regime: Regime) -> Regime:
    chips = dataclasses.replace(regime.view.chips, extras=tuple(EXTRAS))
    return dataclasses.replace(regime, view=dataclasses.replace(regime.view, chips=chips))


def _own_channels(chips: np.ndarray, regime: Regime) -> np.ndarray:
    every = _with_every_channel(regime).view.chips.channels
    return chips.take(list(map(every.index, regime.view.chips.channels)), -1).astype(np.float32)


def _fingerprint(method: Method) -> str:
    """Changes with any weight of the first stage."""
    if method.screening is None:
        return repr(method.screen)
    weights = jax.device_get(jax.tree.leaves(nnx.state(method.screening)))
    return hashlib.sha256(b"".join(array.tobytes() for array in weights)).hexdigest()
