"""A CSV file of any length, read a row at a time, whose cells may be text, times or empty."""

import csv
import io
import itertools
import math
import os
import re
import reprlib
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sarjax.errors import InputError
from sarjax.formats.documents import naming

SUFFIXES = (".csv", ".tsv", ".txt", ".zip", ".gz", ".bz2", ".zst")
LONGEST_LINE, MOST_TITLE_LINES, MOST_SKIPPED = 2**16, 50, 2**17
NOT_TEXT = "it is not UTF-8 text. Save it as CSV UTF-8."
_SPACED = re.compile(r"[-+]?\d{1,3}(\s\d{3})+(\.\d*)?")
"""A number whose thousands are parted by spaces."""
_EMPTY = {
    "",
    "-",
    "\N{EN DASH}",
    "\N{EM DASH}",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "unknown",
}


class Rows:
    """A table's `header`, as `column_name` spells it, and in a loop the rows that are not empty.

    Attributes:
        line: That of the latest row.
        as_written: The rows with none left out, checked or lengthened.
    """

    def __init__(
        self, file: io.TextIOBase, recognised: Callable[[list[str]], bool], wanted: str
    ) -> None:
        lines = itertools.chain.from_iterable(_blocks_of_lines(file))
        first = list(itertools.islice(lines, MOST_TITLE_LINES))
        if first and "\0" in first[0]:
            raise InputError(NOT_TEXT)
        self.line, self.delimiter, self.header = _find_header(first, recognised, wanted)
        self._column, self._skipped = 0, set[str]()
        rest = self._unskipped(itertools.chain(first[self.line :], lines))
        self.as_written = csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True)

    def skip(self, column: int, cell: str) -> None:
        """Later rows with this cell need not be given. Every call names the same column."""
        if len(self._skipped) >= MOST_SKIPPED:
            self._skipped.clear()
        self._column = column
        self._skipped.add(cell)

    def _unskipped(self, lines: Iterable[str]) -> Iterator[str]:
        """Splitting a line as far as one cell takes a fraction of the time that parsing it does."""
        skipped, delimiter, column = self._skipped, self.delimiter, self._column
        for number, line in enumerate(lines, self.line + 1):
            if skipped and '"' not in line:
                cells = line.split(delimiter, column + 1)
                if len(cells) > (column or 1) and cells[column] in skipped:
                    continue
            self.line = number
            yield f"{line}\n"
            column = self._column

    def __iter__(self) -> Iterator[list[str]]:
        """Rows are as long as the header or longer. It may recur, as in files that were joined."""
        width = len(self.header)
        for row in self.as_written:
            if len(row) == 1 and row[0].strip():
                raise InputError(
                    f"line {self.line} has one cell, {reprlib.repr(row[0])}, and the header "
                    f"{width}. Complete it or delete it."
                )
            numbered = row and row[0][:1].isdigit()  # Most rows, which need no more thought.
            if not numbered and (not "".join(row).strip() or self._is_header(row)):
                continue
            yield row if len(row) >= width else row + [""] * (width - len(row))

    def _is_header(self, row: list[str]) -> bool:
        return column_name(row[0]) == self.header[0] and list(map(column_name, row)) == self.header

    def require_aligned(self, row: list[str]) -> None:
        if "".join(row[len(self.header) :]).strip():
            raise InputError(
                f"line {self.line} has {len(row)} cells, and the header {len(self.header)}. Quote "
                "any text with a comma, and check that no decimal comma splits a number."
            )

    def number(self, row: list[str], column: int) -> float:
        """NaN for an empty cell. Where commas do not part the cells, one is a decimal mark."""
        if math.isfinite(value := _plain(row[column])):
            return value
        if (cell := row[column].strip()).lower() in _EMPTY:
            return math.nan
        return number_in(cell, self.delimiter != "," and "," in cell, self.place(column))

    def place(self, column: int) -> str:
        return f"line {self.line}: {self.header[column]}"


@contextmanager
def rows_of(
    file: io.TextIOBase, recognised: Callable[[list[str]], bool], wanted: str
) -> Iterator[Rows]:
    """The header is the first line whose names are `recognised`. `wanted` describes those."""
    try:
        yield Rows(file, recognised, wanted)
    except csv.Error as error:
        raise InputError(f"it is not CSV ({error}). Save it as CSV UTF-8.") from error


@contextmanager
def open_rows(
    path: str | os.PathLike[str], recognised: Callable[[list[str]], bool], wanted: str
) -> Iterator[Rows]:
    """Opens a table that may be compressed, or alone in a zip. Errors in the block name the file.

    The other arguments are those of `rows_of`. Bytes that are not UTF-8 are replaced.
    """
    import pyarrow  # It takes a tenth of a second.

    with naming(path), ExitStack() as opened:
        try:
            stream: Any
            if Path(path).suffix.lower() == ".zip":
                archive = opened.enter_context(zipfile.ZipFile(path))
                stream = archive.open(_only_table(archive.namelist()))
            else:
                stream = pyarrow.input_stream(os.fspath(path))
            text = opened.enter_context(io.TextIOWrapper(stream, "utf-8-sig", "replace"))
            yield opened.enter_context(rows_of(text, recognised, wanted))
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"it cannot be read ({error}). Check the path.") from error
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise InputError(
                f"it cannot be read ({error}). Give the whole table as CSV."
            ) from error


def column_name(heading: str) -> str:
    spelt = heading.lower().replace("/", " per ").replace("²", "2").replace("^", "")
    return "_".join(re.findall(r"[^\W_]+", spelt.replace("°", " deg ")))


def number_in(cell: str, decimal_comma: bool, place: str) -> float:
    if not decimal_comma and math.isfinite(value := _plain(cell)):
        return value
    if decimal_comma and "." in cell:
        raise InputError(
            f"{place} is {reprlib.repr(cell)}, and the file has decimal commas. Use one decimal "
            "mark, and no separator of thousands."
        )
    text = (cell.replace(",", ".") if decimal_comma else cell).replace("\N{MINUS SIGN}", "-")
    text = "".join(text.split()) if _SPACED.fullmatch(text) else text
    if math.isfinite(value := _plain(text)):
        return value
    given = reprlib.repr(cell) if cell else "empty"
    raise InputError(f"{place} is {given}. Give a plain number such as -1234.5, in that unit.")


def _plain(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _find_header(
    lines: list[str], recognised: Callable[[list[str]], bool], wanted: str
) -> tuple[int, str, list[str]]:
    """The first line whose names are `recognised`: its number, its delimiter and those names."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [column_name(cell) for cell in cells]
            if len(header) > 1 and recognised(header):
                return number, delimiter, header
    raise InputError(
        f"it has no header. Begin with the columns' names, {wanted}. "
        "Part them by commas, semicolons or tabs."
    )


def _blocks_of_lines(file: io.TextIOBase) -> Iterator[list[str]]:
    """Only a block's first line, which began in the one before, can be too long."""
    rest = ""
    while block := file.read(LONGEST_LINE):
        lines = (rest + block).split("\n")
        if len(lines[0]) >= LONGEST_LINE:
            raise InputError(f"it has a line of over {LONGEST_LINE:,} characters. Give a CSV file.")
        rest = lines.pop()
        yield lines
    yield [rest] if rest else []


def _only_table(names: Iterable[str]) -> str:
    tables = [n for n in names if n.lower().endswith(".csv") and not n.startswith("__MACOSX")]
    if len(tables) != 1:
        raise InputError(f"it holds {len(tables)} CSV files. Unpack it, and give one.")
    return tables[0]
