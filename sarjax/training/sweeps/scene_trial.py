"""One way of finding ships in simulated scenes, at one seed: its name, training and scores."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarjax.formats.weights import read_cascade
from sarjax.models.cost import network_cost
from sarjax.models.yolo import Yolo
from sarjax.training.config import Experiment, Regime
from sarjax.training.evaluation import Outcome, labelled_scene, outcomes, scores_of
from sarjax.training.fitting import stage_finished, supply, train_stage
from sarjax.training.runs import latest_network
from sarjax.training.sweeps.methods import Method
from sarjax.training.sweeps.naming import digest, on_split
from sarjax.training.sweeps.plan import METHODS, Run
from sarjax.training.sweeps.store import Store

SCORED_SEED = 0
"""Every trial is scored on this seed's scenes, whichever it was trained with."""


@dataclass(frozen=True)
class SceneTrial:
    """`screening` is the experiment whose first stage it uses, which may be its own, or the name
    of weights. With a `stored_seed`, chips come from a `Store`, and those to train on from that
    seed's scenes.
    """

    config: Experiment
    screening: Experiment | str
    count: int | None
    method: str = "cascade"
    stored_seed: int | None = None
    split: str = "test"

    def record(self) -> dict[str, Any]:
        first = self.screening
        shared = first if isinstance(first, str) else None if first == self.config else first.config
        record = {"name": self.config.name, "config": self.config.config, "screening": shared}
        rest = {"count": self.count, "method": self.method, "stored_seed": self.stored_seed}
        return record | {"data": "", "split": self.split} | rest

    @functools.cached_property
    def name(self) -> str:
        tests = [(regime.distribution, regime.view) for regime in self.config.regimes]
        sources = [regime.acquisition for regime in self.config.regimes]
        weights = self.screening if isinstance(self.screening, str) else ""
        name = digest(self.method, list(self.runs), weights, sources, tests, self.count)
        return on_split(name, self.split)

    @property
    def runs(self) -> dict[str, Run]:
        return {
            _run_name(config, stage, self._data_seed(stage)): functools.partial(self._train, stage)
            for stage, config in self._stages.items()
        }

    def is_trained(self, workdir: Path) -> bool:
        return all(
            stage_finished(config, name, workdir / run)
            for (name, config), run in zip(self._stages.items(), self.runs, strict=True)
        )

    def trained(self, workdir: Path) -> tuple[Method, dict[str, Any]]:
        """Its detector, from its runs' last checkpoints, and how long its last network trained."""
        networks: dict[str, Yolo] = {}
        done: dict[str, Any] = {}
        if isinstance(self.screening, str):
            networks["screening"] = read_cascade(self.screening)[0].screening
        for (name, config), run in zip(self._stages.items(), self.runs, strict=True):
            stage = getattr(config, name)
            networks[name], done = latest_network(stage.architecture, stage.schedule, workdir / run)
        return Method(networks.get("screening"), networks.get("classifying")), done

    def scores(self, workdir: Path) -> dict[str, Any]:
        """Its scores, what a scene costs it, and what its last network costs alone."""
        (method, done), cost = self.trained(workdir), {}
        if last := method.classifying or method.screening:
            side = self.config.tile if method.classifying is None else self.config.chip
            cost = network_cost(last, side) | {"minutes": done["seconds"] / 60}
        scene: Callable[..., Any] = labelled_scene
        if self.stored_seed is not None:
            scene = functools.partial(Store(workdir).scored_scene, method)

        def outcome(regime: Regime, index: int) -> Outcome:
            return method.outcome(regime.view, *scene(regime, SCORED_SEED, index))

        regimes = self.config.regimes
        scores = scores_of(outcomes(regimes, outcome, self.count, self.split))
        image, *_ = labelled_scene(regimes[0], SCORED_SEED, 0)
        return scores | method.cost(regimes[0].view, image) | cost

    @property
    def _stages(self) -> dict[str, Experiment]:
        """By stage, the experiments that must be trained."""
        configs = {"screening": self.screening, "classifying": self.config}
        needed = {stage: configs[stage] for stage in METHODS[self.method]}
        return {stage: config for stage, config in needed.items() if not isinstance(config, str)}

    def _data_seed(self, stage: str) -> int | None:
        return self.stored_seed if stage == "classifying" else None

    def _train(self, stage: str, folder: Path, left: float | None) -> bool:
        seed = self._data_seed(stage)
        supplier = supply if seed is None else Store(folder.parent).supplier(seed)
        return train_stage(self._stages[stage], stage, folder, left, supplier).finished


def scales(config: Experiment) -> list[Any]:
    """What two experiments must have in common to share a first stage."""
    return [(r.acquisition.sensor, r.view.tile, r.view.looks) for r in config.regimes]


def _run_name(config: Experiment, stage: str, data_seed: int | None) -> str:
    def supplied(regime: Regime) -> tuple[Any, ...]:
        view, quota = regime.view, getattr(regime, stage)
        chips = dataclasses.replace(view.chips, extras=()) if stage == "screening" else view.chips
        return regime.acquisition, regime.training_distribution, chips, view.looks, quota

    settings = dataclasses.replace(getattr(config, stage), checkpoint_every=0)
    supplies, stored = list(map(supplied, config.regimes)), [] if data_seed is None else [data_seed]
    start = config.seed, config.initial_weights
    return digest(stage, *start, settings, supplies, scales(config), *stored)
