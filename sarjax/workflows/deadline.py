"""A time limit that several pieces of work share."""

import time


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
