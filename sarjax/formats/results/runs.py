"""The records of training: a working folder's `run.json`, and a sweep's finished trials."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sarjax.errors import InputError
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.formats.files import fresh_directory, write_json
from sarjax.formats.migrations import current_run, current_trial

RUN_FILE, RUN_VERSION, TRIAL_VERSION = "run.json", 2, 4
_TRIAL_KEYS = {"name", "config", "screening", "data", "count", "environments", "scores"}


class Record(NamedTuple):
    """A stored config, and the fingerprint of the labelled images that it was trained on."""

    name: str
    values: dict[str, Any]
    data: str | None = None


def write_run_record(workdir: Path, name: str, values: dict[str, Any], data: str | None) -> None:
    """Begins a run in a new or empty folder, or replaces the record of the one that is there."""
    if not (workdir / RUN_FILE).exists():
        fresh_directory(workdir)
    record = {"version": RUN_VERSION, "name": name, "config": values, "data": data}
    write_json(workdir / RUN_FILE, record)


def read_run_record(workdir: str | os.PathLike[str]) -> Record:
    fix = "Give a folder that `sarjax train` wrote."
    if not (path := Path(workdir) / RUN_FILE).is_file():
        raise InputError(f"{workdir} holds no run. {fix}")
    run = _read(path, RUN_VERSION, {"name", "config"}, f"it is not a run's record. {fix}")
    run = current_run(run)
    return Record(run["name"], run["config"], run.get("data"))


def write_trial(path: Path, trial: Mapping[str, Any]) -> None:
    write_json(path, {"version": TRIAL_VERSION, **trial})


def read_trials(folder: Path) -> Iterator[dict[str, Any]]:
    """Each result in a folder, in the current format."""
    for path in sorted(folder.glob("[!.]*.json")):
        complaint = "it is not a trial's result. Move it out of that folder."
        yield current_trial(_read(path, TRIAL_VERSION, _TRIAL_KEYS, complaint))


def _read(path: Path, version: int, keys: set[str], complaint: str) -> dict[str, Any]:
    record = read_document(path)
    with naming(path):
        refuse_newer(record, version)
        if not isinstance(record, dict) or not record.keys() >= keys:
            raise InputError(complaint)
    return record
