"""A progress bar on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Sequence[Item], doing: str, unit: str) -> Iterable[Item]:
    # A log file cannot redraw a bar, and gets one now and then.
    pace = 0.1 if sys.stderr.isatty() else 30.0
    return tqdm(items, doing, unit=unit, mininterval=pace, delay=pace, leave=False)
