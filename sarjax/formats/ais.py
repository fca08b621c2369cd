"""AIS tables: position reports, as archives publish them, or a row for the ship in each chip."""

import bisect
import datetime
import functools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sarjax.errors import InputError
from sarjax.formats.rows import Rows, open_rows
from sarjax.formats.table import refuse_summary
from sarjax.formats.times import seconds_at

KNOT_MPS = 1852 / 3600
WINDOW_S = 1800.0
"""Reports further than this from every acquisition are not kept."""
MOST_REPORTS = 5_000_000

_HEADINGS = {
    "chip": "chip file_name file image",
    "mmsi": "mmsi vessel_id ship_id id",
    "time": "time timestamp base_date_time date_time time_utc timestamp_utc date_time_utc",
    "date": "date date_utc",
    "kind": "type_of_mobile",
    "longitude": "longitude lon long lng longitude_deg lon_deg longitude_degrees",
    "latitude": "latitude lat latitude_deg lat_deg latitude_degrees",
    "speed_mps": "speed_mps speed_m_per_s sog_mps sog_m_per_s",
    "speed_knots": "sog sog_knots sog_kn sog_kt sog_kts speed_knots speed_kn speed_kt speed_kts",
    "course_deg": "cog course course_deg cog_deg",
    "heading_deg": "heading heading_deg true_heading",
    "length_m": "length length_m loa loa_m",
    "beam_m": "width width_m beam beam_m",
    "radial_speed_mps": "radial_speed_mps radial_speed_m_per_s",
    "track_deg": "track_deg",
    "incidence_deg": "incidence_deg",
    "x": "x x_px",
    "y": "y y_px",
}
"""Each field's headings, with the preferred first. Case, spaces and underscores do not count."""

_RANGES = {
    "longitude": (-180, 360),
    "latitude": (-90, 91),
    "speed_mps": (0, 53),
    "speed_knots": (0, 102.4),
    "course_deg": (-360, 511),
    "heading_deg": (-360, 511),
    "length_m": (0, 1022),
    "beam_m": (0, 126),
    "radial_speed_mps": (-53, 53),
    "track_deg": (-360, 360),
    "incidence_deg": (1, 89),
    "x": (0, 1e7),
    "y": (0, 1e7),
}
_WRAPPED = {"course_deg": 409.6, "speed_knots": 102.4}
"""MarineCadastre's negative values are its large ones, less these."""

_NO_VESSEL = re.compile(r"(99\d|111|97[024])\d{6}|00\d{7}")
"""The MMSIs of aids to navigation, aircraft, beacons and shore stations."""


@dataclass(frozen=True)
class Ais:
    """The rows that were kept.

    Attributes:
        by_chip: Whether they are ships in named images, and not position reports.
        names: Each one's chip, or its MMSI.
        values: `time_s` in Unix time, and each number of a table, in its unit. NaN is unknown.
    """

    by_chip: bool
    names: np.ndarray
    values: dict[str, np.ndarray]


def read_ais(path: str | os.PathLike[str], times_s: Sequence[float] = ()) -> Ais:
    """Reads an AIS table. Of position reports, it keeps the vessels' within half an hour of
    `times_s`, which are Unix times. docs/ais.md lists the columns.
    """
    wanted = "such as mmsi, time, longitude, latitude, sog and cog, or chip and length_m"
    with open_rows(path, lambda header: len(_columns(header)) > 1, wanted) as rows:
        columns = _columns(rows.header)
        by_chip = "chip" in columns and not columns.keys() >= {"time", "longitude", "latitude"}
        by_chip |= "chip" in columns and not times_s
        _check_header(rows.header, columns, by_chip)
        numbers = {name: columns[name] for name in _RANGES if name in columns}
        wraps = "basedatetime" in _plain(rows.header)
        clock, names, table = _Clock(rows, columns, times_s), list[str](), []
        for row in rows if by_chip or times_s else ():
            time_s = math.nan if by_chip else clock.seconds(row)
            if not by_chip and (math.isnan(time_s) or not _is_vessel(row, columns)):
                continue
            rows.require_aligned(row)
            names.append(_name(rows, row, columns, by_chip))
            table.append([time_s, *(_number(rows, row, *item, wraps) for item in numbers.items())])
            if len(table) > MOST_REPORTS:
                raise InputError(f"over {MOST_REPORTS:,} of its rows count. Give a smaller area's.")
        if not table and (by_chip or times_s):
            raise InputError("it has no rows. Add them." if by_chip else clock.complaint())
    values = {name: np.full(len(table), np.nan) for name in ("time_s", *_RANGES)}
    values |= dict(zip(["time_s", *numbers], np.array(table).T, strict=False))
    return Ais(by_chip, np.array(names, str), _available(values))


def _plain(names: Sequence[str]) -> list[str]:
    return [name.replace("_", "") for name in names]


def _columns(header: list[str]) -> dict[str, int]:
    plain, columns = _plain(header), {}
    for field, headings in _HEADINGS.items():
        if found := [plain.index(name) for name in _plain(headings.split()) if name in plain]:
            columns[field] = found[0]
    return columns


def _check_header(header: list[str], columns: dict[str, int], by_chip: bool) -> None:
    """A column in an unknown unit is an error, where skipping it would lose a measure unseen."""
    for column in columns.values():
        if header.count(header[column]) > 1:
            raise InputError(f"the column {header[column]} is given twice. Keep one.")
    for fields in [("speed_knots", "speed_mps"), *((name,) for name in ("length_m", "beam_m"))]:
        headings = " ".join(_HEADINGS[field] for field in fields).split()
        subjects = {heading.split("_")[0] for heading in headings}
        alike = [name for name in header if name.split("_")[0] in subjects]
        if alike and columns.keys().isdisjoint(fields):
            raise InputError(
                f"the unit of its column {alike[0]} is not known. Give it as {' or '.join(fields)}."
            )
    if ("x" in columns) != ("y" in columns) and by_chip:
        raise InputError("it has only one of the columns x and y. Give both, or neither.")
    if not by_chip and (lacking := {"time", "longitude", "latitude"} - columns.keys()):
        raise InputError(
            f"it has no column {' or '.join(sorted(lacking))}. Give time, longitude and latitude, "
            "or name each ship's image in a column chip."
        )


class _Clock:
    """Reads the rows' times, each of which a day's table has hundreds of times."""

    def __init__(self, rows: Rows, columns: dict[str, int], times_s: Sequence[float]) -> None:
        self._rows, self._columns, self._times_s = rows, columns, times_s
        self._rising_s = [*sorted(times_s), math.inf]
        self._read = functools.lru_cache(2**17)(self._parsed)
        self._first, self._last = math.inf, -math.inf

    def seconds(self, row: list[str]) -> float:
        """NaN if it is too far from every acquisition."""
        text = row[column := self._columns["time"]]
        if "date" in self._columns and text.strip()[1:3].count(":"):
            return self._read(f"{row[self._columns['date']].strip()} {text.strip()}")
        if math.isnan(time_s := self._read(text)):
            self._rows.skip(column, text)
        return time_s

    def _parsed(self, text: str) -> float:
        # Only the Danish Maritime Authority's tables have that column, and they put the day first.
        time_s = seconds_at(text, self._rows.place(self._columns["time"]), "kind" in self._columns)
        self._first, self._last = min(self._first, time_s), max(self._last, time_s)
        next_s = self._rising_s[bisect.bisect_left(self._rising_s, time_s - WINDOW_S)]
        return time_s if next_s - time_s <= WINDOW_S else math.nan

    def complaint(self) -> str:
        if self._first > self._last:
            return "it has no rows. Add them."
        first, last, wanted = (
            f"{datetime.datetime.fromtimestamp(time_s, datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"
            for time_s in (self._first, self._last, self._times_s[0])
        )
        return (
            f"its reports run from {first} to {last}, and no vessel's is within "
            f"{WINDOW_S / 60:.0f} minutes of the image's time, {wanted}. Give that day's, in UTC."
        )


def _is_vessel(row: list[str], columns: dict[str, int]) -> bool:
    if "kind" in columns and not row[columns["kind"]].strip().lower().startswith("class"):
        return False
    return "mmsi" not in columns or not _NO_VESSEL.fullmatch(row[columns["mmsi"]].strip())


def _name(rows: Rows, row: list[str], columns: dict[str, int], by_chip: bool) -> str:
    """A report's MMSI, or its line if the table has none; or a chip's name."""
    if (column := columns.get("chip" if by_chip else "mmsi")) is None:
        return f"line {rows.line}"
    if (name := row[column].strip()).isdecimal():
        return name
    name = re.sub(r"^(\d+)[.,]00?$", r"\1", name)
    if re.fullmatch(r"\d{1,3}([,.\s]\d{3})+", name):  # A spreadsheet's thousands.
        name = re.sub(r"\D", "", name)
    if not name or re.fullmatch(r"(?i)\d([.,]\d+)?e\+\d+", name):
        raise InputError(f"{rows.place(column)} is {name or 'empty'}. Give it in full.")
    refuse_summary(name, rows.line)
    return name


def _number(rows: Rows, row: list[str], field: str, column: int, wraps: bool) -> float:
    value, (least, most) = rows.number(row, column), _RANGES[field]
    if wraps and value < 0:
        value = round(value + _WRAPPED.get(field, 0), 6)
    if value < least or value > most:
        raise InputError(f"{rows.place(column)} is {value:g}. Give {least:g} to {most:g}.")
    return value


def _available(values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Without AIS's codes for what is not available, and with speeds in m/s."""
    nowhere = (values["latitude"] > 90) | (values["longitude"] == 181)
    nowhere |= (values["latitude"] == 0) & (values["longitude"] == 0)
    codes = {"longitude": nowhere, "latitude": nowhere}
    codes |= {name: values[name] >= 360 for name in ("course_deg", "heading_deg")}
    codes |= {name: values[name] == 0 for name in ("length_m", "beam_m")}
    knots = values.pop("speed_knots")
    speed = np.where(np.isnan(values["speed_mps"]), knots * KNOT_MPS, values["speed_mps"])
    values["speed_mps"], codes["speed_mps"] = speed, speed > 102.15 * KNOT_MPS
    return values | {name: np.where(code, np.nan, values[name]) for name, code in codes.items()}
