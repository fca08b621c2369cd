"""Running what a table still lacks, and writing the table as it then stands."""

import os
import re
import sys
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarjax.errors import InputError
from sarjax.formats.documents import naming, read_document
from sarjax.progress import Deadline
from sarjax.training.config import Experiment
from sarjax.training.sweeps.environment import environment
from sarjax.training.sweeps.plan import Table, Variant
from sarjax.training.sweeps.report import Row, rows_of, write_report
from sarjax.training.sweeps.results import read_results, write_json, write_result
from sarjax.training.sweeps.trial import Trial, trial_of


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
        out: Holds the tables, and in `trials/` the results. A trial that is there is skipped.
        data: The folder of each data set, by name. Trials that lack theirs are not run.
        time_limit_s: Training stops after so long. With 0, the table is only written.
    """
    workdir, out, folders, deadline = Path(workdir), Path(out), data or {}, Deadline(time_limit_s)
    planned = [(variant, _trials(table, variant, folders)) for variant in table.variants]
    results = read_results(out / "trials")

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
            scores = trial.scores(workdir)
            results[trial.name] = write_result(out / "trials", trial, used, scores)
            markdown = report()
    return Launched(markdown, finished=True)


def _trials(table: Table, variant: Variant, folders: Mapping[str, Any]) -> list[Trial]:
    """Made before any is trained, so that a mistake in the last variant shows at once."""
    with naming(f"The variant {variant.name!r}"):
        if not re.fullmatch(r"[a-z0-9_-]*", variant.data):
            raise InputError(f"data is {variant.data!r}. Give a lower-case name, as 'ssdd'.")
        return [trial_of(table, variant, seed, folders) for seed in table.seeds_of(variant)]


def _train(trial: Trial, workdir: Path, deadline: Deadline, label: str) -> list[Any] | None:
    """Each environment that its runs have had, or None if the time ran out."""
    environments: list[Any] = []
    for name, run in trial.runs.items():
        if deadline.passed:
            return None
        print(f"{label}, seed {trial.config.seed}: {workdir / name}", file=sys.stderr)
        log = workdir / f"{name}.json"
        used = read_document(log) if log.exists() else []
        if (now := environment()) not in used:
            write_json(log, used := [*used, now])
        environments += [each for each in used if each not in environments]
        if not run(workdir / name, deadline.left_s):
            return None
    return environments or [environment()]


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
    regimes = [regime.name for regime in config.regimes] if isinstance(config, Experiment) else []
    return list(rows_of(variant, regimes if by_regime else [], scores, status))
