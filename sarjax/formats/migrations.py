"""What earlier releases stored, in today's terms. Nothing else knows of their formats.

Weights of versions 1 and 2 need nothing here: they lack only settings that are off by default.
"""

import dataclasses
import hashlib
import re
from collections.abc import Sequence
from typing import Any

_ADDED_TO_TRIALS = {"method": "cascade", "stored_seed": None, "split": "test"}
_NEVER_NAMED = (
    r", (complex_stem=False|extras=\(\)|(kept_band|sea_doppler_hz)=None|passes=1)(?=[,)])"
)


def current_trial(record: dict[str, Any]) -> dict[str, Any]:
    """A trial's result of any version, with the keys that versions 2 and 3 added."""
    return _ADDED_TO_TRIALS | record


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
