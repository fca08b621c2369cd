"""Running what a table still lacks, and writing the table as it then stands."""

import functools
import json
import os
import re
import sys
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarjax.errors import InputError
from sarjax.formats.documents import naming, read_document
from sarjax.formats.files import write_json
from sarjax.formats.folders import claimed
from sarjax.formats.migrations import stage_folder_of_0_5
from sarjax.formats.results.runs import RUN_FILE, read_run_record, read_trials, write_trial
from sarjax.progress import Deadline
from sarjax.training.config import ONLY, Config
from sarjax.training.runs import Trainer, read_run, train
from sarjax.training.sweeps.environment import environment
from sarjax.training.sweeps.plan import Table, Variant
from sarjax.training.sweeps.report import Row, rows_of, write_report
from sarjax.training.sweeps.trial import Trial, with_inputs


@dataclass(frozen=True)
class Launched:
    """The table as Markdown, and whether every trial that has its data is finished."""

    markdown: str
    finished: bool


def launch(
    table: Table,
    name: str,
    workdir: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    data: Mapping[str, str | os.PathLike[str]] | None = None,
    time_limit_s: float | None = None,
) -> Launched:
    """Trains and scores a table's trials, first seeds first, and writes `name`.md and .csv.

    Args:
        table: What to run.
        name: Of the table's two files in `out`.
        workdir: Holds the runs' checkpoints. A run that was broken off resumes from them.
        out: Holds the tables, and in `trials/` the results. A trial that is there is skipped,
            unless its images, labels or weights have changed since.
        data: The folder of each data set, by name. Trials that lack theirs are not run.
        time_limit_s: Training stops after so long. With 0, the table is only written.

    Example:
        >>> import sarjax
        >>> table = sarjax.Table("Rates", [sarjax.Variant("Default", "short_cpi")])
        >>> sarjax.launch(table, "rates", workdir="runs", out="tables", time_limit_s=0).finished
        False
    """
    folders, deadline = data or {}, Deadline(time_limit_s)
    planned = [(variant, _trials(table, variant, folders)) for variant in table.variants]
    with claimed(out):
        return _launch(table, name, planned, Path(workdir), Path(out), folders, deadline)


def _launch(
    table: Table,
    name: str,
    planned: list[tuple[Variant, list[Trial]]],
    workdir: Path,
    out: Path,
    folders: Mapping[str, Any],
    deadline: Deadline,
) -> Launched:
    stored = read_results(out / "trials")
    matched = ((t.name, _result(t, stored, workdir)) for _, trials in planned for t in trials)
    results = {name: result for name, result in matched if result is not None}

    def report() -> str:
        done = [results[t.name] for _, trials in planned for t in trials if t.name in results]
        met = {*folders, *(result["data"] for result in done)}
        rows = [row for pair in planned for row in _rows(*pair, results, met, table.by_regime)]
        hardware = {used["hardware"] for result in done for used in result["environments"]}
        return write_report(out / name, table, rows, sorted(hardware))

    markdown = report()
    lacking = {
        v.data for v, trials in planned if _lacks_data(v, folders) and _any_left(trials, results)
    }
    for name_of_data in sorted(lacking):
        print(
            f"{name}: rows that need {name_of_data} are left out, as it has no folder",
            file=sys.stderr,
        )
    for index in range(max(len(trials) for _, trials in planned)):
        for variant, trials in planned:
            if index >= len(trials) or _lacks_data(variant, folders):
                continue
            if (trial := trials[index]).name in results:
                continue
            if deadline.passed or not (used := _train(trial, workdir, deadline, variant.name)):
                return Launched(markdown, finished=False)
            result = {"scores": trial.scores(workdir), "environments": used} | trial.record()
            result["inputs"] = trial.inputs
            write_trial(out / "trials" / f"{with_inputs(trial.name, trial.inputs)}.json", result)
            results[trial.name] = result
            markdown = report()
    return Launched(markdown, finished=True)


def _trials(table: Table, variant: Variant, folders: Mapping[str, Any]) -> list[Trial]:
    """Made before any is trained, so that a mistake in the last variant shows at once."""
    with naming(f"The variant {variant.name!r}"):
        if not re.fullmatch(r"[a-z0-9_-]*", variant.data):
            raise InputError(f"data is {variant.data!r}. Give a lower-case name, as 'ssdd'.")
        return [Trial.of(table, variant, seed, folders) for seed in table.seeds_of(variant)]


def read_results(folder: Path) -> dict[str, dict[str, Any]]:
    """By trial name and inputs. A name is worked out afresh, so it outlives new settings."""
    results = {}
    for record in read_trials(folder):
        with suppress(InputError):  # It names a part that only another table registers.
            results[with_inputs(_name(json.dumps(record)), record["inputs"])] = record
    return results


@functools.lru_cache(1024)
def _name(record: str) -> str:
    """Kept, since every table of a campaign reads every result."""
    return Trial.recorded(json.loads(record)).name


def _result(trial: Trial, stored: Mapping[str, Any], workdir: Path) -> dict[str, Any] | None:
    """The stored result of the trial's settings whose inputs are not known to be others."""
    fitting = [
        result
        for name, result in stored.items()
        if name.startswith(f"{trial.name}+") and trial.inputs.items() <= result["inputs"].items()
    ]
    if len(fitting) > 1:
        raise InputError(
            f"There are {len(fitting)} results of {trial.name}, from different images or weights. "
            "Give the data's folder and the weights, to choose one, or move the others away."
        )
    if fitting or trial.name not in stored:
        return next(iter(fitting), None)
    # Before version 4, only a run's own record says what it was trained on.
    begun = workdir / trial.run_name(ONLY) if ONLY in trial.configs else None
    return None if begun and _on_other_images(begun, trial) else stored[trial.name]


def _on_other_images(folder: Path, trial: Trial) -> bool:
    if not (folder / RUN_FILE).exists():
        return False
    images = read_run_record(folder).data
    return trial.inputs.get("train", images) != images


def _train(trial: Trial, workdir: Path, deadline: Deadline, label: str) -> list[Any] | None:
    """Each environment that its runs have had, or None if the time ran out."""
    environments: list[Any] = []
    for stage, config in trial.configs.items():
        if deadline.passed:
            return None
        folder = trial.run_folder(stage, workdir)
        if not folder.exists():
            _adopt(trial, stage, folder)
        print(f"{label}, seed {trial.config.seed}: {folder}", file=sys.stderr)
        log = folder.with_suffix(".json")
        used = read_document(log) if log.exists() else []
        if (now := environment()) not in used:
            write_json(log, used := [*used, now])
        environments += [each for each in used if each not in environments]
        if (images := config.data.folder) is not None:
            images.catalogue.split(trial.split)  # Refuses a run that could not be scored.
        if stage == ONLY:
            finished = train(config, folder, time_limit_s=deadline.left_s) is not None
        else:
            finished = Trainer(trial.run(stage, workdir), folder, stage)(deadline.left_s)
        if not finished:
            return None
    return environments or [environment()]


def _adopt(trial: Trial, stage: str, folder: Path) -> None:
    """If the same run was begun under a name without inputs, gives it and its log this one."""
    config, workdir = trial.configs[stage], folder.parent
    if stage == ONLY:
        begun = (path.parent for path in workdir.glob(f"{trial.data}-{'?' * 12}/{RUN_FILE}"))
        same = [
            path for path in begun if _holds(path, config) and not _on_other_images(path, trial)
        ]
    else:
        old = stage_folder_of_0_5(stage, config.runs[stage], config.regimes, trial.data_seed(stage))
        same = [*workdir.glob(trial.run_name(stage)), *workdir.glob(old)]
    for path in same[:1]:
        with suppress(FileNotFoundError):
            path.with_suffix(".json").rename(folder.with_suffix(".json"))
        path.rename(folder)


def _holds(folder: Path, config: Config) -> bool:
    with suppress(InputError):
        return read_run(folder).runs == config.runs
    return False


def _any_left(trials: list[Trial], results: Mapping[str, Any]) -> bool:
    return any(trial.name not in results for trial in trials)


def _lacks_data(variant: Variant, given: Container[str]) -> bool:
    return bool(variant.data) and variant.data not in given


def _rows(
    variant: Variant,
    trials: list[Trial],
    results: Mapping[str, Any],
    met: Container[str],
    by_regime: bool,
) -> list[Row]:
    scores = [results[trial.name]["scores"] for trial in trials if trial.name in results]
    if not trials:
        status = "paper only"
    elif not scores:
        status = f"not run: needs {variant.data}" if _lacks_data(variant, met) else "not run"
    else:
        share = "" if len(scores) == len(trials) else f" of {len(trials)}"
        status = f"{len(scores)}{share} seed{'s' * (len(trials) > 1)}"
    config = trials[0].config if trials else None
    regimes = [regime.name for regime in config.regimes] if config and config.is_cascade else []
    return list(rows_of(variant, regimes if by_regime else [], scores, status))
