"""Reading files up to a limit, and writing files and folders of results atomically."""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from sarjax.errors import InputError

PARTIAL = ".partial-"


def read_bytes(path: str | os.PathLike[str], most: int, fix: str) -> bytes:
    """A file's contents. One of over `most` bytes is refused without being read whole."""
    try:
        with Path(path).open("rb") as file:
            contents = file.read(most + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(contents) > most:
        raise InputError(f"{path}: it is over {most // 2**20} MiB. {fix}")
    return contents


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` only if the block succeeds.

    It lies beside `path`, since a rename is atomic only within one file system, and has the
    same suffix, from which NumPy, Pillow and Matplotlib choose a format.
    """
    path = Path(path)
    temporary = path.parent / f"{PARTIAL}{secrets.token_hex(8)}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def fresh_directory(path: str | os.PathLike[str]) -> Path:
    """Makes the folder `path`, refusing one that holds files, other than a killed write's."""
    path = Path(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        occupied = any(not entry.name.startswith(PARTIAL) for entry in path.iterdir())
    except OSError as error:
        raise unwritable(path, error) from error
    if occupied:
        raise InputError(f"{path} already holds files. Choose a new or empty folder.")
    return path


def unwritable(path: Path, error: OSError) -> InputError:
    """The message for a place that cannot be written to."""
    return InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.")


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


def write_json(path: str | os.PathLike[str], value: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def cached_arrays(path: Path, make: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """The arrays of an `.npz` file, which `make` supplies the first time."""
    if not path.exists():
        write_arrays(path, make())
    with np.load(path) as kept:
        return dict(kept)
