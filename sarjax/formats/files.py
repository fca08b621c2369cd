"""Reading files up to a limit, and writing them atomically."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from sarjax.errors import InputError

PARTIAL, LOCK = ".partial-", ".sarjax-lock"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def read_bytes(path: str | os.PathLike[str], most: int, fix: str) -> bytes:
    """A file's contents. One of over `most` bytes is refused without being read whole."""
    try:
        with Path(path).open("rb") as file:
            contents = file.read(most + 1)
    except OSError as error:
        raise _unreadable(path, error) from error
    if len(contents) > most:
        raise InputError(f"{path}: it is over {most // 2**20} MiB. {fix}")
    return contents


def digest(*paths: str | os.PathLike[str]) -> str:
    """Of what some files hold, or all the files under folders. Any change in them changes it."""
    whole = hashlib.sha256()
    for path in map(Path, paths):
        try:
            for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
                with file.open("rb") as opened:
                    whole.update(os.fsencode(file.relative_to(path)))
                    whole.update(hashlib.file_digest(opened, "sha256").digest())
        except OSError as error:
            raise _unreadable(path, error) from error
    return whole.hexdigest()[:16]


@contextmanager
def locked(lock: Path, wait: bool) -> Iterator[None]:
    """Holds a lock file, and then removes it. A killed holder leaves the file, but not the lock.

    Raises:
        filelock.Timeout: If another holds it, and `wait` is false.
    """
    with ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(lock, blocking=wait))
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOTSUP):  # Some network disks have none.
                raise
        held.callback(remove, lock)
        yield


def beside(path: Path, suffix: str) -> Path:
    """A hidden name in the folder of `path`, which is the same on every run."""
    name = hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    return path.parent / f"{PARTIAL}{name}{suffix}"


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write a file or a folder to, which replaces `path` if the block succeeds.

    It lies beside `path`, since a rename is atomic only within one file system, and has the
    same suffix, from which NumPy, Pillow and Matplotlib choose a format. Writers of one path take
    turns with one name, so each clears what a killed one left.
    """
    path = Path(path)
    draft = beside(path, path.suffix)
    with writing(path), locked(beside(path, "-writer"), wait=True):
        try:
            remove(draft)
            yield draft
            if draft.is_dir() and path.is_dir():  # A rename cannot replace a folder.
                remove(old := beside(path, "-old"))
                path.rename(old)
                draft.replace(path)
                remove(old)
            else:
                draft.replace(path)
        finally:
            remove(draft)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder of `path`, and turns a failure of the disk into a message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise unwritable(path, error) from error
    except (RuntimeError, ValueError) as error:
        # Libraries in C++, such as TensorStore and ArrayRecord, give the cause only in words.
        for code in () if isinstance(error, InputError) else NO_ROOM:
            if (cause := os.strerror(code)) in str(error):
                raise unwritable(path, OSError(code, cause)) from error
        raise


def remove(path: Path) -> None:
    """Removes a file or a folder, if it is there and can be."""
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def fresh_directory(path: str | os.PathLike[str]) -> Path:
    """Makes the folder `path`, refusing one that holds files, other than a killed write's."""
    path = Path(path)
    with writing(path):
        path.mkdir(exist_ok=True)
        names = (entry.name for entry in path.iterdir())
        occupied = any(name != LOCK and not name.startswith(PARTIAL) for name in names)
    if occupied:
        raise InputError(f"{path} already holds files. Choose a new or empty folder.")
    return path


class Unwritable(InputError):
    """The disk refused a write, which is no fault of any input."""


def unwritable(path: Path, error: OSError) -> Unwritable:
    """The message for a place that cannot be written to."""
    full = error.errno in NO_ROOM
    fix = "Make room, and run the same command again." if full else "Choose another place."
    return Unwritable(f"Cannot write {path}: {error.strerror or error}. {fix}")


def _unreadable(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}. Check the path.")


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
