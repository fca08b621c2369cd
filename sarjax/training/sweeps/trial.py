"""A trial is one variant at one seed. Two that would give the same scores have the same `name`,
however their configs are spelt. `runs` has its trainings, by the names of their folders.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from sarjax.detection.view import View, suitable_view
from sarjax.errors import InputError
from sarjax.formats.weights import read_views
from sarjax.training.config import Experiment, experiment_from
from sarjax.training.recipe import Recipe, config_from, load_config
from sarjax.training.sweeps.image_trial import ImageTrial
from sarjax.training.sweeps.plan import Table, Variant
from sarjax.training.sweeps.scene_trial import SceneTrial, scales

Trial = ImageTrial | SceneTrial


def trial_of(table: Table, variant: Variant, seed: int, folders: Mapping[str, Any]) -> Trial:
    config = _resolved(variant, seed, folders)
    if isinstance(config, Recipe):
        if not variant.data:
            raise InputError("it trains on labelled images. Name them, as data='ssdd'.")
        if variant.method != "cascade":
            raise InputError("it trains on labelled images. Leave out method.")
        return ImageTrial(config, variant.data, table.count, table.split)
    if variant.method == "one-stage" and config.screening.architecture.classes == 1:
        raise InputError("one stage must tell the states itself. Set screening_states to True.")
    first = _shared_screening(table, config, folders) if variant.method == "cascade" else config
    stored = table.stored and variant.method != "one-stage"
    stored_seed = table.seeds[0] if stored else None
    return SceneTrial(config, first, table.count, variant.method, stored_seed, table.split)


def recorded_trial(record: Mapping[str, Any]) -> Trial:
    config, first = config_from(record["name"], record["config"], "config"), record["screening"]
    split = record.get("split", "test")  # Before version 3 there was no other.
    if isinstance(config, Recipe):
        return ImageTrial(config, record["data"], record["count"], split)
    if isinstance(first, dict):
        first = experiment_from("", first, "screening")
    since_version_2 = {key: record[key] for key in ("method", "stored_seed") if key in record}
    return SceneTrial(config, first or config, record["count"], split=split, **since_version_2)


def _shared_screening(
    table: Table, config: Experiment, folders: Mapping[str, Any]
) -> Experiment | str:
    if weights := os.fspath(table.screening_weights):
        views = read_views(weights)
        for regime in config.regimes:
            if not _screens_alike(views, regime.view):
                raise InputError(
                    f"the first stage of {weights} has not learnt {regime.name} at its tile and "
                    "looks. Give other screening_weights, or none."
                )
        return weights
    if not table.one_screening:
        return config
    leader = next(v for v in table.variants if v.config is not None and v.method == "cascade")
    first = _resolved(leader, table.seeds_of(leader)[0], folders)
    if isinstance(first, Recipe) or scales(first) != scales(config):
        raise InputError(
            "its regimes, tile or looks are not the first variant's. Set one_screening=False."
        )
    return first


def _screens_alike(views: list[View], view: View) -> bool:
    theirs = suitable_view(views, view.radar, view.range_m)
    return theirs is not None and (theirs.tile, theirs.looks) == (view.tile, view.looks)


def _resolved(variant: Variant, seed: int, folders: Mapping[str, Any]) -> Experiment | Recipe:
    assert variant.config is not None
    changes = {**variant.changes, "seed": seed}
    if variant.data:
        changes["data.root"] = folders.get(variant.data, "")
    return load_config(variant.config, {key: _literal(value) for key, value in changes.items()})


def _literal(value: Any) -> str:
    """As it would be typed after --config.a.b=, with paths and NumPy's numbers made plain."""

    def plain(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        raise InputError(f"a change is a {type(other).__name__}. Give numbers, text or lists.")

    return repr(json.loads(json.dumps(value, default=plain)))
