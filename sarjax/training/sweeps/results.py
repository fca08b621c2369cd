"""Finished trials, a JSON file each. They are small, and meant to be kept with the tables."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sarjax.errors import InputError
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.formats.files import atomic
from sarjax.training.sweeps.trial import Trial, recorded_trial

FORMAT_VERSION = 3
_KEYS = {"name", "config", "screening", "data", "count", "environments", "scores"}


def read_results(folder: Path) -> dict[str, dict[str, Any]]:
    """By trial name. That is worked out afresh from each config, so it outlives new settings."""
    results = {}
    for path in sorted(folder.glob("[!.]*.json")):
        record = read_document(path)
        with naming(path):
            refuse_newer(record, FORMAT_VERSION)
            if not isinstance(record, dict) or not record.keys() >= _KEYS:
                raise InputError("it is not a trial's result. Move it out of that folder.")
        with suppress(InputError):  # It names a part that only another table registers.
            results[recorded_trial(record).name] = record
    return results


def write_result(
    folder: Path, trial: Trial, environments: list[Any], scores: Mapping[str, Any]
) -> dict[str, Any]:
    record = {"version": FORMAT_VERSION, "scores": scores, "environments": environments}
    record |= trial.record()
    write_json(folder / f"{trial.name}.json", record)
    return record


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")
