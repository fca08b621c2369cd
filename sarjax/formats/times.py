"""Dates with a time of day. One that names no zone is in UTC."""

import datetime
import re
import reprlib
import warnings

import dateutil.parser

from sarjax.errors import InputError

_UNIX_S = re.compile(r"\d{9,10}(\.\d*)?")


def in_utc(time: datetime.datetime) -> datetime.datetime:
    return _zoned(time).astimezone(datetime.UTC)


def utc_text(time: datetime.datetime | None) -> str:
    """In ISO 8601 to the millisecond, or empty."""
    if time is None:
        return ""
    return f"{in_utc(time).replace(tzinfo=None).isoformat(timespec='milliseconds')}Z"


def seconds_at(text: str, place: str, day_first: bool = False) -> float:
    """The Unix time of a date with its time of day, which is in UTC unless it has an offset."""
    if _UNIX_S.fullmatch(text := text.strip()):
        return float(text)
    fix = "Write it as 2021-04-01T15:28:55Z."
    try:
        times = _readings(text, day_first) if re.search(r"\d:\d|\dT\d{4}", text) else set()
    except (ValueError, OverflowError, dateutil.parser.UnknownTimezoneWarning):
        times = set()
    if len(times) != 1:
        fault = "could be either of two days" if times else "is no date with a time of day"
        raise InputError(f"{place} is {reprlib.repr(text)}, which {fault}. {fix}")
    return _zoned(times.pop()).timestamp()


def _readings(text: str, day_first: bool) -> set[datetime.datetime]:
    try:
        return {datetime.datetime.fromisoformat(text)}
    except ValueError:
        day_first |= bool(re.match(r"\d\d?\.\d\d?\.\d{4}", text))
    orders = [False] if re.match(r"\d{4}", text) else [True] if day_first else [True, False]
    # The parser fills in what a text lacks, such as its year, so two fillings must agree.
    with warnings.catch_warnings(action="error"):
        first, second = (
            {dateutil.parser.parse(text, dayfirst=order, default=filling) for order in orders}
            for filling in (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))
        )
    return first & second


def _zoned(time: datetime.datetime) -> datetime.datetime:
    return time if time.tzinfo else time.replace(tzinfo=datetime.UTC)
