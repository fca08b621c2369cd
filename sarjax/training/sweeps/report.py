"""A table's rows as Markdown and CSV: the mean and spread over seeds, beside a paper's figure."""

import csv
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sarjax.formats.files import atomic
from sarjax.formats.table import inert
from sarjax.training.sweeps.plan import COLUMNS, Table, Variant

FORMAT_VERSION = 1
_DECIMALS = {"parameters_m": 2, "gflops": 2, "images_per_s": 0, "minutes": 0}
_DECIMALS |= {"scene_parameters_m": 2, "scene_gflops": 1, "scene_ms": 1}


@dataclass(frozen=True)
class Row:
    """A variant in one regime or on one data set, with the scores of each finished seed."""

    group: str
    name: str
    status: str
    seeds: Sequence[Mapping[str, Any]]
    paper: Mapping[str, float]

    def figures(self, column: str) -> tuple[float | None, float | None, float | None]:
        """The mean, the sample standard deviation, and the paper's."""
        values = [scores[column] for scores in self.seeds if column in scores]
        mean = statistics.fmean(values) if values else None
        return mean, statistics.stdev(values) if len(values) > 1 else None, self.paper.get(column)


def rows_of(
    variant: Variant, regimes: Sequence[str], scores: Sequence[Mapping[str, Any]], status: str
) -> Iterator[Row]:
    quoted = [key for key, value in variant.paper.items() if isinstance(value, Mapping)]
    if not (regimes or quoted):
        yield Row(variant.data, variant.name, status, scores, variant.paper)
    for regime in regimes or quoted:
        own = [{**whole, **whole.get("regimes", {}).get(regime, {})} for whole in scores]
        yield Row(regime, variant.name, status, own, variant.paper.get(regime, {}))


def write_report(stem: Path, table: Table, rows: Sequence[Row], hardware: Sequence[str]) -> str:
    """Writes `stem` with .md and .csv added, and returns the Markdown."""
    groups = list(dict.fromkeys(row.group for row in rows))
    rows = sorted(rows, key=lambda row: groups.index(row.group))
    with (
        atomic(f"{stem}.csv") as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        figures = [f"{c}{part}" for c in table.columns for part in ("", "_spread", "_paper")]
        writer.writerow(["group", "variant", "status", "seeds", *figures, "version"])
        for row in rows:
            values = [v and round(v, 5) for c in table.columns for v in row.figures(c)]
            labels = map(inert, (row.group, row.name, row.status))
            writer.writerow([*labels, len(row.seeds), *values, FORMAT_VERSION])
    text = _markdown(table, rows, hardware)
    with atomic(f"{stem}.md") as temporary:
        temporary.write_text(text, encoding="utf-8")
    return text


def _markdown(table: Table, rows: Sequence[Row], hardware: Sequence[str]) -> str:
    head = ["Data", "Variant", *(COLUMNS[column] for column in table.columns), "Runs"]
    body = [
        [_plain(row.group), _plain(row.name), *(_cell(row, c) for c in table.columns), row.status]
        for row in rows
    ]
    if not any(row.group for row in rows):
        head, *body = (cells[1:] for cells in (head, *body))
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *body)]
    lines.insert(1, "|---" * len(head) + "|")
    key = "Each cell has the mean, ± the standard deviation over seeds if there are several"
    key += ", then the paper's figure in brackets." if any(row.paper for row in rows) else "."
    key += " Scored on the validation split." if table.split == "validation" else ""
    key += f" Run on {_plain(' and '.join(hardware))}." if hardware else ""
    parts = f"# {_plain(table.title)}", _plain(table.note), "\n".join(lines), key
    return "\n\n".join(filter(None, parts)) + "\n"


def _cell(row: Row, column: str) -> str:
    digits, forms = _DECIMALS.get(column, 3), ("{}", "± {}", "({})")
    pairs = zip(forms, row.figures(column), strict=True)
    return " ".join(form.format(f"{v:.{digits}f}") for form, v in pairs if v is not None)


def _plain(text: str) -> str:
    """Text that Markdown shows as it is. An underscore within a word has no meaning there."""
    return re.sub(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
