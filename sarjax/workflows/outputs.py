"""A folder of results that is either finished or gone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sarjax.files import fresh_directory


@contextmanager
def results_folder(path: str | os.PathLike[str]) -> Iterator[Callable[[str], Path]]:
    """Makes a new or empty folder, and yields a function that gives a file's path in it.

    If the block fails, the files so named are removed, and the folder too if it was new, so that
    the corrected command can run. Nothing else in it is touched.
    """
    new = not os.path.lexists(path)
    folder = fresh_directory(path)
    names: list[str] = []

    def place(name: str) -> Path:
        names.append(name)
        return folder / name

    try:
        yield place
    except BaseException:
        with suppress(OSError):
            for name in names:
                (folder / name).unlink(missing_ok=True)
            if new:
                folder.rmdir()
        raise
