"""A trial is one variant at one seed: its runs, its detector and its scores.

Two that would give the same scores have the same `name`, however their configs are spelt, and the
same `inputs`, wherever their images and weights lie.
"""

import dataclasses
import functools
import hashlib
import statistics
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.boxes import Boxes
from sarjax.data.config import Regime
from sarjax.data.folder import fingerprint
from sarjax.detection.cascade import Cascade, Proposals
from sarjax.detection.cfar import Cfar
from sarjax.detection.metrics import LOWEST_SCORE
from sarjax.detection.preprocessing import Preprocessing, best_preprocessing
from sarjax.detection.tiling import tile_corners
from sarjax.errors import InputError
from sarjax.formats.config import digest
from sarjax.formats.files import cached_arrays
from sarjax.formats.weights import read_cascade, read_preprocessing
from sarjax.imaging.image import Grid, Image
from sarjax.models.cost import flop_count, network_cost
from sarjax.models.yolo import Yolo, parameter_count
from sarjax.training.config import ONLY, Config, Run, config_from, load_config
from sarjax.training.evaluation import (
    Outcomes,
    labelled_scene,
    mean_metrics,
    outcomes,
    scene_outcomes,
)
from sarjax.training.runs import initial_fingerprint, kept_model, latest_network, without_folders
from sarjax.training.sweeps.plan import METHODS, Table, Variant

SCORED_SEED = 0
"""Every trial is scored on this seed's scenes, whichever it was trained with."""
CHIPS = "chips-v3"
"""The folder of stored chips, in a sweep's working folder."""
TIMED_SIDE, TIMINGS = 1024, 5
"""The first paper times a scene of this many pixels a side."""


@dataclass(frozen=True)
class Trial:
    """The fields other than `config` are those of its result.

    Attributes:
        data: The name of its labelled images, if it has any.
        screening: The config whose first stage it borrows, or the name of weights.
        stored_seed: If chips are stored, the seed of the scenes that they are trained on.
    """

    config: Config
    data: str = ""
    count: int | None = None
    split: str = "test"
    method: str = "cascade"
    screening: Config | str | None = None
    stored_seed: int | None = None

    @classmethod
    def of(cls, table: Table, variant: Variant, seed: int, folders: Mapping[str, Any]) -> "Trial":
        config, method = _resolved(variant, seed, folders), variant.method
        if config.data.folder is not None and not variant.data:
            raise InputError("it trains on labelled images. Name them, as data='ssdd'.")
        if not config.is_cascade:
            if method != "cascade":
                raise InputError("it trains one network. Leave out method.")
            return cls(config, variant.data, table.count, table.split)
        if method == "one-stage" and not config.data.states:
            raise InputError("one stage must tell the states itself. Set screening_states to True.")
        first = _shared_screening(table, config, folders) if method == "cascade" else None
        stored_seed = table.seeds[0] if table.stored and method != "one-stage" else None
        return cls(config, "", table.count, table.split, method, first, stored_seed)

    @classmethod
    def recorded(cls, record: Mapping[str, Any]) -> "Trial":
        fields = {field.name: record[field.name] for field in dataclasses.fields(cls)}
        if isinstance(first := record["screening"], dict):
            fields["screening"] = config_from("", first, "screening")
        fields["config"] = config_from(record["name"], record["config"], "config")
        return cls(**fields)

    def record(self) -> dict[str, Any]:
        """Its settings, which `recorded` reads back."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if isinstance(first := self.screening, Config):
            fields["screening"] = None if first == self.config else first.values
        values = without_folders(self.config.values)
        values |= {"initial_weights": next(iter(self.config.runs.values())).initial_weights}
        return fields | {"name": self.config.name, "config": values}

    @functools.cached_property
    def name(self) -> str:
        weights = self.screening if isinstance(self.screening, str) else ""
        scored = [(r.acquisition, r.distribution, r.view) for r in self.config.regimes]
        runs = [self.run_name(stage) for stage in self.configs]
        name = digest(self.data or self.method, runs, weights, scored, self.count)
        return name if self.split == "test" else f"{name}-{self.split}"

    @property
    def configs(self) -> dict[str, Config]:
        """By stage, the config of each run that must be trained."""
        if not self.config.is_cascade:
            return {ONLY: self.config}
        configs = {"screening": self.screening or self.config, "classifying": self.config}
        needed = {stage: configs[stage] for stage in METHODS[self.method]}
        return {stage: config for stage, config in needed.items() if isinstance(config, Config)}

    def data_seed(self, stage: str) -> int | None:
        return self.stored_seed if stage == "classifying" else None

    def run(self, stage: str, workdir: Path = Path()) -> Run:
        run = self.configs[stage].runs[stage]
        if (seed := self.data_seed(stage)) is None:
            return run
        stored: dict[str, Any] = {"seed": seed, "cache": workdir / CHIPS}
        sources = (dataclasses.replace(source, **stored) for source in run.sources)
        return dataclasses.replace(run, sources=tuple(sources))

    def run_name(self, stage: str) -> str:
        """Of the settings of that stage's run."""
        return digest(stage or self.data or "network", self.run(stage))

    def run_folder(self, stage: str, workdir: Path) -> Path:
        return workdir / with_inputs(self.run_name(stage), self.run_inputs(stage))

    def run_inputs(self, stage: str) -> dict[str, str]:
        """A fingerprint of each thing that the stage learns from, of those on this machine."""
        run = self.run(stage)
        splits = ("train", "validation") if run.initial_weights else ("train",)
        inputs = self._images(splits)
        if weights := self._weights[run.initial_weights]:
            inputs[f"{stage} initial_weights".strip()] = weights
        return inputs

    @functools.cached_property
    def inputs(self) -> dict[str, str]:
        """Those of every stage, with the images that are scored and any borrowed first stage."""
        inputs = self._images((self.split,))
        for stage in self.configs:
            inputs |= self.run_inputs(stage)
        if isinstance(self.screening, str) and (weights := initial_fingerprint(self.screening)):
            inputs["screening_weights"] = weights
        return inputs

    @functools.cached_property
    def _weights(self) -> dict[str, str | None]:
        """Kept, so that a trial has one folder from start to end."""
        names = {self.run(stage).initial_weights for stage in self.configs}
        return {name: initial_fingerprint(name) for name in names}

    def _images(self, splits: Sequence[str]) -> dict[str, str]:
        folder = None if self.config.is_cascade else self.run(ONLY).folder
        if folder is None or not folder.settings.root:
            return {}
        return {split: fingerprint(folder.catalogue.splits.get(split, ())) for split in splits}

    def trained(self, workdir: Path) -> tuple[Any, dict[str, int]]:
        """Its detector or bare network, and how long its last network was trained."""
        if not self.config.is_cascade:
            return kept_model(self.run(ONLY), self.run_folder(ONLY, workdir))
        networks: dict[str, Any] = {"screening": Cfar(), "classifying": None}
        done: dict[str, int] = {}
        if isinstance(self.screening, str):
            networks["screening"] = read_cascade(self.screening)[0].screening
        for stage in self.configs:
            networks[stage], done = latest_network(self.run(stage), self.run_folder(stage, workdir))
        return Cascade(**networks, views=[r.view for r in self.config.regimes]), done

    def scores(self, workdir: Path) -> dict[str, Any]:
        """Its scores, what its last network costs alone, and what a scene costs a cascade."""
        model, done = self.trained(workdir)
        data, split = dataclasses.replace(self.config.data, seed=SCORED_SEED), self.split
        cost: dict[str, Any] = {}
        if done:
            stage = [*self.configs][-1]
            last = getattr(model, stage or "network", model)
            cost = network_cost(last, self.run(stage).side) if isinstance(last, Yolo) else {}
            cost |= {"steps": done["steps"], "minutes": done["seconds"] / 60}
        if isinstance(model, nnx.Module):
            run = load_config(self.config, {"seed": SCORED_SEED}).runs[ONLY]
            return mean_metrics(model, run, self.count, split) | cost
        if isinstance(model, Cascade):
            cost |= _scene_cost(model, data.regimes[0])
        if self.stored_seed is None:
            return outcomes(model, data, self.count, split).scores() | cost
        return self._from_stored(model, workdir / CHIPS).scores() | cost

    def _from_stored(self, cascade: Cascade, folder: Path) -> Outcomes:
        """What `detect` gives, from the first stage's proposals, which are cut once and kept."""
        views = [_with_every_channel(view) for view in cascade.views]
        first, weights = (
            Cascade(cascade.screening, cascade.classifying, views),
            _fingerprint(cascade),
        )

        def find(regime: Regime, index: int) -> tuple[Boxes, Boxes]:
            def proposed() -> dict[str, Any]:
                image, truth = labelled_scene(regime, SCORED_SEED, index)
                found = first.propose(image)
                true = {"truth": truth.boxes, "states": truth.classes}
                regions = {"regions": found.regions.boxes, "scores": found.regions.scores}
                cut = {"chips": found.chips.astype(np.float16), "frames": found.frames}
                rest = {"inside": found.inside, "radial": truth.radial_speed_mps}
                return true | regions | cut | rest

            whole = _with_every_channel(regime.view)
            name = digest("test", regime.stream(SCORED_SEED), whole, weights)
            kept = cached_arrays(folder / name / f"{index}.npz", proposed)
            own = list(map(whole.chips.channels.index, regime.view.chips.channels))
            chips = kept["chips"].take(own, -1).astype(np.float32)
            regions = Boxes.of(kept["regions"], scores=kept["scores"])
            proposals = Proposals(regions, chips, kept["frames"], kept["inside"])
            truth = Boxes.of(kept["truth"], kept["states"], radial_speed_mps=kept["radial"])
            return truth, cascade.classify(proposals, regime.view, LOWEST_SCORE)

        return scene_outcomes(find, cascade.classes, self.config.regimes, self.count, self.split)


def with_inputs(name: str, inputs: Mapping[str, str]) -> str:
    """The name of a result or a run's folder: that of its settings, and a hash of any inputs."""
    return digest(f"{name}+inputs", sorted(inputs.items())) if inputs else name


def _resolved(variant: Variant, seed: int, folders: Mapping[str, Any]) -> Config:
    assert variant.config is not None
    changes = {**variant.changes, "seed": seed}
    if variant.data:
        changes["data.root"] = folders.get(variant.data, "")
    # Quoted, since a variant's text is never a number or a list in disguise.
    quoted = {key: repr(v) if isinstance(v, str) else v for key, v in changes.items()}
    return load_config(variant.config, quoted)


def _shared_screening(
    table: Table, config: Config, folders: Mapping[str, Any]
) -> Config | str | None:
    if weights := str(table.screening_weights):
        learnt = read_preprocessing(weights)
        for view in (regime.view for regime in config.regimes):
            theirs = best_preprocessing(learnt, view.radar, view.range_m)
            if theirs is None or (theirs.tile, theirs.looks) != (view.tile, view.looks):
                raise InputError(
                    f"the first stage of {weights} has not learnt {view.name} at its tile and "
                    "looks. Give other screening_weights, or none."
                )
        return weights
    if not table.one_screening:
        return None
    leader = next(v for v in table.variants if v.config is not None and v.method == "cascade")
    first = _resolved(leader, table.seeds_of(leader)[0], folders)

    def scales(config: Config) -> list[Any]:
        return [(r.acquisition.sensor, r.view.tile, r.view.looks) for r in config.regimes]

    if not first.is_cascade or scales(first) != scales(config):
        raise InputError(
            "its regimes, tile or looks are not the first variant's. Set one_screening=False."
        )
    return first


def _scene_cost(cascade: Cascade, regime: Regime) -> dict[str, float]:
    """Of all its steps, on a regime's first scene, repeated or cut to `TIMED_SIDE`."""
    (image, _), view = labelled_scene(regime, SCORED_SEED, 0), regime.view
    rows, columns = (np.arange(TIMED_SIDE) % count for count in image.grid.shape)
    pixels: Any = np.asarray(image.pixels)[np.ix_(rows, columns)]
    scene = Image(pixels, Grid(image.grid.origin_m, image.grid.step_m, pixels.shape), image.radar)
    find = functools.partial(cascade.detect, scene, LOWEST_SCORE)
    chips = len(find().regions or ())
    seconds = statistics.median(timeit.repeat(find, number=1, repeat=TIMINGS))
    sides = [tuple(-(-TIMED_SIDE // count) for count in looks) for looks in view.looks]
    tiles = sum(len(tile_corners(side, view.tile)) for side in sides)
    uses = (cascade.screening, view.tile, tiles), (cascade.classifying, view.chips.size, chips)
    used = [(net.architecture, side, count) for net, side, count in uses if isinstance(net, Yolo)]
    return {
        "scene_parameters_m": sum(parameter_count(kind) for kind, _, _ in used) / 1e6,
        "scene_gflops": sum(flop_count(kind, side) * n for kind, side, n in used) / 1e9,
        "scene_ms": 1e3 * seconds,
    }


def _with_every_channel(view: Preprocessing) -> Preprocessing:
    return dataclasses.replace(view, chips=view.chips.with_every_map)


def _fingerprint(cascade: Cascade) -> str:
    """Changes with any weight of the first stage."""
    if isinstance(cascade.screening, Cfar):
        return repr(cascade.screening)
    weights = jax.device_get(jax.tree.leaves(nnx.state(cascade.screening, nnx.Not(nnx.RngState))))
    return hashlib.sha256(b"".join(array.tobytes() for array in weights)).hexdigest()
