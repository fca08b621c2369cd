"""For long work: a progress bar on standard error, and a time limit."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Sequence[Item], doing: str, unit: str) -> Iterable[Item]:
    # A log file cannot redraw a bar, and gets one now and then.
    pace = 0.1 if sys.stderr.isatty() else 30.0
    return tqdm(items, doing, unit=unit, mininterval=pace, delay=pace, leave=False)


class Deadline:
    """So many seconds from now, or with None never."""

    def __init__(self, seconds: float | None) -> None:
        self._end = None if seconds is None else time.monotonic() + seconds

    @property
    def left_s(self) -> float | None:
        return None if self._end is None else self._end - time.monotonic()

    @property
    def passed(self) -> bool:
        return self._end is not None and time.monotonic() >= self._end
