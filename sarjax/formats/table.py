"""Columns of numbers in a CSV file, as programs and spreadsheets save them."""

import contextlib
import difflib
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sarjax.errors import InputError
from sarjax.formats.documents import known, naming
from sarjax.formats.files import read_bytes
from sarjax.formats.rows import NOT_TEXT, Rows, column_name, number_in, rows_of

MOST_BYTES = 2**25

_TOTAL = r"(sub-?)?total[es]?|sum(me|a)?|somme|gesamt(summe)?|итого|всего|[合总總小][计計]"
_SUMMARY = re.compile(
    rf"(?i)((.*\W)?({_TOTAL})|all|mean|average|avg|median|m(in|ax)(imum)?|std|count)\W*"
)
_CLOSING_SUMMARY = re.compile(rf"(?i)({_TOTAL})\b.*")
"""The labels of a row that sums up others. The second counts in the last row only."""
_NO_LABEL = re.compile(r"[-+.,\deE ]*")
FEWEST_SUMMED = 4
"""Fewer rows can add up to the next by chance, as 0, 1 and 2 do."""


@dataclass(frozen=True)
class Table:
    """Columns by name, and the line of the file that each row is on."""

    columns: dict[str, np.ndarray]
    lines: list[int]

    def one_of(self, *names: str, required: bool = True) -> tuple[str, np.ndarray]:
        """Whichever it has of some columns that say the same, or if it need have none, zeros."""
        found = [name for name in names if name in self.columns]
        if len(found) > 1:
            raise InputError(f"the columns {' and '.join(found)} say the same. Keep one.")
        if not found and required:
            raise InputError(f"it has no column {' or '.join(names)}. Add it.")
        return (
            (found[0], self.columns[found[0]]) if found else (names[0], np.zeros(len(self.lines)))
        )

    def require(self, name: str, good: np.ndarray, fix: str) -> None:
        """Names the first row that is not `good`."""
        if not good.all():
            row = int(good.argmin())
            raise InputError(
                f"line {self.lines[row]}: {name} is {self.columns[name][row]:.12g}. {fix}"
            )


def read_table(path: str | os.PathLike[str], names: Sequence[str]) -> Table:
    """Reads a file whose header has some of `names`, in which `X (m)` counts as `x_m`.

    Lines above the header, empty rows and columns unlike any of `names` are skipped. Commas,
    semicolons or tabs part the cells.
    """
    contents = read_bytes(path, MOST_BYTES, "Give fewer rows.")
    with naming(path):
        try:
            text = io.StringIO(contents.decode("utf-8-sig"), None)
        except UnicodeDecodeError as error:
            raise InputError(NOT_TEXT) from error
        wanted = f"from: {', '.join(names)}"
        with rows_of(text, lambda found: bool({*found} & {*names}), wanted) as rows:
            return _table(rows, names)


def _table(file: Rows, names: Sequence[str]) -> Table:
    header = [name if _resembles(name, names) else "" for name in file.header]
    for name in filter(None, header):
        if header.count(known(name, names, "column")) > 1:
            raise InputError(f"the column {name} is given twice. Keep one.")
    rows = [(file.line, row) for row in file.as_written if "".join(row).strip()]
    if rows and _repeats_units(header, rows[0][1]):
        del rows[0]
    if not rows:
        raise InputError("it has no rows under its header. Add them.")
    # Spreadsheets part cells by semicolons where they write decimal commas.
    comma = file.delimiter == ";" and any("," in cell for _, row in rows for cell in row)
    for line, row in rows:
        if not _NO_LABEL.fullmatch("".join(row)):
            for label in (cell.strip() for cell in row if len(cell) < 80):
                refuse_summary(label, line, row is rows[-1][1])
        # Beside a column that is not read, even an empty extra cell could hide a split number.
        if len(row) > len(header) and ("" in header or "".join(row[len(header) :]).strip()):
            raise InputError(
                f"line {line} has {len(row)} cells, and the header {len(header)}. Check that no "
                "decimal comma splits a number."
            )
    lines, columns = [line for line, _ in rows], {}
    for place, name in enumerate(header):
        if name:
            cells = [row[place] if place < len(row) else "" for _, row in rows]
            columns[name] = _numbers(cells, comma, lines, name)
    table = Table(columns, lines)
    if _ends_in_sums(np.array(list(columns.values()))):
        raise InputError(f"line {rows[-1][0]} is the total of the rows above it. Delete it.")
    return table


def _numbers(cells: Sequence[str], comma: bool, lines: Sequence[int], name: str) -> np.ndarray:
    """A column. Only one that is not all plain numbers is read a cell at a time."""
    with contextlib.suppress(ValueError):
        if not comma and np.isfinite(plain := np.array(cells, float)).all():
            return plain
    places = (f"line {line}: {name}" for line in lines)
    return np.array([number_in(c.strip(), comma, at) for c, at in zip(cells, places, strict=True)])


def _repeats_units(header: list[str], row: list[str]) -> bool:
    """Whether a row gives the units that the header does, as a data logger's second line would."""
    units = [(name, column_name(cell)) for name, cell in zip(header, row, strict=False) if name]
    agree = [name.endswith(f"_{unit}") for name, unit in units if unit]
    return bool(agree) and all(agree)


def _ends_in_sums(columns: np.ndarray) -> bool:
    """Whether the last row is a spreadsheet's total, under no label or one that is not known."""
    sums, last = columns[:, :-1].sum(axis=1), columns[:, -1]
    telling = np.count_nonzero(last) > 1 and columns.shape[1] > FEWEST_SUMMED
    return bool(telling and np.allclose(last, sums, rtol=1e-3, atol=1e-9))


def refuse_summary(label: str, line: int, last: bool = False) -> None:
    """Objects to the label of a row that sums up others."""
    if _SUMMARY.fullmatch(label) or (last and _CLOSING_SUMMARY.match(label)):
        raise InputError(f"line {line} is a {label!r} row, and not data. Delete it.")


def _resembles(heading: str, names: Sequence[str]) -> bool:
    """A misspelling or another unit is an error, where skipping it would lose a motion unseen."""
    subjects = [name.split("_")[0] for name in names]
    return bool(difflib.get_close_matches(heading.split("_")[0], subjects, cutoff=0.7))


_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@])""")


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. So does such
    text after a semicolon or a tab, at which some spreadsheets start a cell.
    """
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def as_typed(cell: str) -> str:
    """Undoes `inert`."""
    return re.sub(r"""(?:^|(?<=[;\t\r\n]))'(?=[\s"]*[-+=@])""", "", cell)
