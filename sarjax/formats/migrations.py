"""What earlier releases stored, in today's terms. Nothing else knows of their formats."""

import dataclasses
import hashlib
import re
from collections.abc import Sequence
from typing import Any

_ADDED_TO_TRIALS: dict[str, Any] = {
    "method": "cascade",
    "stored_seed": None,
    "split": "test",
    "inputs": {},
}
_OLD_CHIPS = {"rid_follows_ship": False}
_NEVER_NAMED = (
    r", (complex_stem=False|(extras|frozen)=\(\)|(kept_band|sea_doppler_hz)=None|passes=1"
    r"|keep='best')(?=[,)])"
)


def current_trial(record: dict[str, Any]) -> dict[str, Any]:
    """A trial's result of any version, with the keys that versions 2 to 4 added."""
    return _ADDED_TO_TRIALS | record


def current_view(view: dict[str, Any]) -> dict[str, Any]:
    """A cascade's preprocessing. A network that names no RID learnt one at the scene's Doppler."""
    return view | {"chips": _OLD_CHIPS | view["chips"]}


def current_framing(description: dict[str, Any]) -> dict[str, Any]:
    """A detector's. One that states no offset has learnt that of the labels it was trained on."""
    framing, config = description["framing"], description["training"].get("config", {})
    labels = config.get("augmentation", {}).get("label_offset_px", (0, 0))
    return {"offset_px": [px * framing["size"] / framing["typical"] for px in labels]} | framing


def current_run(record: dict[str, Any]) -> dict[str, Any]:
    """A run's record. One of version 1 began with that RID, and so goes on with it."""
    if record.get("version", 1) > 1 or not (regimes := record["config"].get("regimes")):
        return record
    regimes = {name: current_view(regime) for name, regime in regimes.items()}
    return record | {"config": record["config"] | {"regimes": regimes}}


def unstated_chips(begun: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """By dotted key, what `current_run` added to a run's config, if `config` says nothing of it."""
    ours = config.get("regimes") or {}
    return {
        f"regimes.{name}.chips.{key}": value
        for name, regime in (begun.get("regimes") or {}).items()
        for key, value in _OLD_CHIPS.items()
        if regime.get("chips", {}).get(key) == value
        and key not in ours.get(name, {}).get("chips", _OLD_CHIPS)
    }


def stage_folder_of_0_5(
    stage: str, run: Any, regimes: Sequence[Any], stored_seed: int | None
) -> str:
    """Where a sweep of 0.5.0 or before kept a cascade stage's checkpoints.

    Those folders hold no record, so their name, a hash of the settings, is all that tells them.
    """
    settings = f"architecture={run.architecture!r}, schedule={run.schedule!r}, loss={run.loss!r}"
    data, scales = [], [(r.acquisition.sensor, r.view.tile, r.view.looks) for r in regimes]
    for regime in regimes:
        chips = regime.view.chips
        chips = dataclasses.replace(chips, extras=()) if stage == "screening" else chips
        drawn = regime.acquisition, regime.training_distribution
        data.append((*drawn, chips, regime.view.looks, getattr(regime, stage)))
    start = f"{run.seed}, {run.initial_weights!r}, Stage({settings}, checkpoint_every=0)"
    rest = ", ".join(map(repr, [data, scales] + [stored_seed] * (stored_seed is not None)))
    text = re.sub(_NEVER_NAMED, "", f"({start}, {rest.replace('Sampling(', 'Quota(')})")
    return f"{stage}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
