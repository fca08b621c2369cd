"""The one way that commands write results: claim the place, keep what is finished, and go on.

Every file is written by `files.atomic`, so one that exists is whole.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from sarjax.errors import InputError
from sarjax.formats.config import differences
from sarjax.formats.documents import read_document
from sarjax.formats.files import (
    LOCK,
    NO_ROOM,
    PARTIAL,
    beside,
    digest,
    fresh_directory,
    locked,
    remove,
    unwritable,
    write_json,
    writing,
)

TASK, KEPT = ".unfinished.json", ".unfinished"
"""What a folder holds only until its command has finished: what that is, and its work so far."""


@contextmanager
def claimed(path: str | os.PathLike[str], *, wait: bool = False) -> Iterator[Path]:
    """Makes a folder, and keeps every other run out of it. One made in vain is removed again.

    Args:
        path: The folder.
        wait: Whether to wait for a run that holds it, rather than be refused.
    """
    folder, new = Path(path), not os.path.lexists(path)
    try:
        with _held(folder, folder / LOCK, wait):
            yield folder
    except BaseException as error:
        if new:
            with suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError) and error.errno in NO_ROOM:  # As from TensorBoard's writer.
            raise unwritable(folder, error) from error
        raise


def clear_partials(folder: Path) -> None:
    """Removes killed writes from a claimed folder, but not from one inside with a claim of its own.

    It walks the whole tree, so call it only once the folder is known to be the command's own.
    """
    for parent, folders, files in os.walk(folder):
        if LOCK in files and Path(parent) != folder:
            folders.clear()
            continue
        for name in folders + files:
            if name.startswith(PARTIAL):
                remove(Path(parent, name))


@contextmanager
def recorded(
    path: str | os.PathLike[str],
    name: str,
    task: Mapping[str, Any],
    read: Callable[[Path], Any] = read_document,
) -> Iterator[Path]:
    """Claims a new or empty folder and records `task` there, or one whose record is of that task.

    A folder that holds no more than a record belongs to no task.

    Args:
        path: The folder.
        name: Of the record in it.
        task: Whatever decides the results, as JSON values or paths.
        read: Gives the task that a record holds, and refuses any other file of that name.
    """
    task = json.loads(json.dumps(task, default=os.fspath))
    with claimed(path) as folder:
        record = folder / name
        begun = read(record) if record.exists() else None
        if begun is not None and _holds_work(folder, name):
            _require_same(folder, begun, task)
        else:
            remove(record)
            write_json(fresh_directory(folder) / name, task)
        clear_partials(folder)
        try:
            yield folder
        except BaseException:
            if not _holds_work(folder, name):
                remove(record)
            raise


@dataclasses.dataclass
class Results:
    """A claimed folder. Calling it with a file's name gives the path to write that file to."""

    folder: Path
    finished: bool = True
    """Set it to false where the same command should be able to do more."""
    _placed: list[str] = dataclasses.field(default_factory=list)
    _used: set[Path] = dataclasses.field(default_factory=set)

    def __call__(self, name: str) -> Path:
        self._placed.append(name)
        return self.folder / name

    def kept(self, key: Any, make: Callable[[], Any]) -> Any:
        """What `make` gives, as JSON gives it back. A stopped run's value for `key` is used again.

        It is made anew if a file that `make` placed has gone or changed. `key` is made of JSON
        values or paths, and must hold whatever decides the value, beyond the folder's task.
        """
        text = json.dumps(key, sort_keys=True, default=os.fspath)
        path = self.folder / KEPT / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.json"
        self._used.add(path)
        with suppress(OSError, ValueError):  # It is absent, or a power cut damaged it.
            files, value = json.loads(path.read_bytes())
            if files == self._digests(files):
                self._placed += files
                return value
        before = len(self._placed)
        value = make()
        write_json(path, [self._digests(self._placed[before:]), value])
        return json.loads(json.dumps(value))

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        return {name: digest(path) for name in names if (path := self.folder / name).exists()}

    def _drop_outdated(self) -> None:
        """Removes what a stopped run made for a key that this one did not ask for."""
        placed = set(self._placed)
        for path in set(self.folder.glob(f"{KEPT}/*.json")) - self._used:
            with suppress(OSError, ValueError):
                for name in json.loads(path.read_bytes())[0].keys() - placed:
                    if (file := self.folder / name).parent == self.folder and file.is_file():
                        remove(file)
            remove(path)


@contextmanager
def results_folder(path: str | os.PathLike[str], task: Mapping[str, Any]) -> Iterator[Results]:
    """Claims a new or empty folder, or one in which the same `task` was stopped.

    Whatever stops the block, the files that it wrote stay. A finished folder is refused.
    """
    with recorded(path, TASK, task) as folder:
        yield (results := Results(folder))
        results._drop_outdated()
        if results.finished:
            remove(folder / KEPT)
            remove(folder / TASK)


@contextmanager
def new_files(*paths: Path) -> Iterator[None]:
    """Claims files that must not exist yet, in any folder. Write them in this order.

    Until the last is there, a stop leaves the others to be written over by the next run.
    """
    *others, last = paths
    stopped = (claim := beside(last, "-claim")).exists()
    with _held(last, claim, wait=False):
        for path in [last] if stopped else paths:
            if os.path.lexists(path):
                raise InputError(f"{path} already exists. Choose another --out, or remove it.")
        try:
            yield
        except BaseException:
            for path in [] if last.exists() else others:
                remove(path)
            raise


@contextmanager
def _held(place: Path, lock: Path, wait: bool) -> Iterator[None]:
    with ExitStack() as held:
        with writing(place):
            try:
                lock.parent.mkdir(exist_ok=True)
                held.enter_context(locked(lock, wait))
            except filelock.Timeout as error:
                raise InputError(
                    f"Another run is writing to {place}. Wait for it, or choose another place."
                ) from error
        yield


def _holds_work(folder: Path, record: str) -> bool:
    names = (entry.name for entry in folder.iterdir())
    return any(name not in (record, LOCK) and not name.startswith(PARTIAL) for name in names)


def _require_same(folder: Path, begun: Any, task: Any) -> None:
    for key, *values in differences(begun, task):
        old, new = (f"{json.dumps(value):.200}" for value in values)
        raise InputError(
            f"The results in {folder} have {key} = {old}, and these would have {new}. "
            "Give the same to continue them, or use another folder."
        )
