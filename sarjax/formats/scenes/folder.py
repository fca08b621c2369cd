"""A folder of numbered scenes, which can be left at any moment and taken up again."""

import dataclasses
import fcntl
import json
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.formats.config import differences
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.formats.files import PARTIAL, fresh_directory, unwritable, write_json

RECORD, FORMAT_VERSION = "scenes.json", 1
EXPORTS = {"sicd": ".nitf", "geotiff": ".tif"}


def scene_name(index: int) -> str:
    return f"scene_{index:04d}"


@dataclasses.dataclass(frozen=True)
class SceneFolder:
    path: Path

    def image(self, index: int) -> Path:
        return self.path / f"{scene_name(index)}.npz"

    def picture(self, index: int) -> Path:
        return self.path / f"{scene_name(index)}.png"

    def raw(self, index: int) -> Path:
        return self.path / "raw" / f"{scene_name(index)}.npy"

    def exported(self, index: int, kind: str) -> Path:
        return self.path / kind / f"{scene_name(index)}{EXPORTS[kind]}"

    def count(self) -> int:
        """How many scenes it holds, from the first on."""
        count = 0
        while self.image(count).exists():
            count += 1
        return count

    def arrays(self, index: int, *keys: str) -> dict[str, np.ndarray]:
        """Some of a scene's arrays, with the others left unread."""
        path = self.image(index)
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                return {key: arrays[key] for key in keys}
        except (EOFError, KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is damaged. Remove it, and run sarjax simulate again."
            ) from error

    def labelled(self, index: int) -> tuple[str, tuple[int, int], Boxes]:
        rows, columns, boxes, moving = self.arrays(
            index, "azimuth_m", "range_m", "boxes", "moving"
        ).values()
        ships = Boxes.of(boxes, moving.astype(int))
        return self.picture(index).name, (rows.size, columns.size), ships


@contextmanager
def opened(path: str | os.PathLike[str], source: dict[str, Any]) -> Iterator[SceneFolder]:
    """A new or empty folder, or one whose scenes came from the same `source`, held by this process.

    If the block fails before it has written anything, nothing is left.
    """
    folder, new = Path(path), not os.path.lexists(path)
    record = folder / RECORD
    source = json.loads(json.dumps({"version": FORMAT_VERSION} | source))
    if not record.exists():
        fresh_directory(folder)
    with _locked(folder):
        if record.exists():
            _require_same(record, source)
        else:
            write_json(record, source)
        for left in folder.rglob(f"{PARTIAL}*"):  # By a process that was killed.
            with suppress(OSError):
                shutil.rmtree(left) if left.is_dir() else left.unlink()
        try:
            yield SceneFolder(folder)
        except BaseException:
            with suppress(OSError):
                if all(entry == record for entry in folder.iterdir()):
                    record.unlink()
                    if new:
                        folder.rmdir()
            raise


def _require_same(record: Path, source: dict[str, Any]) -> None:
    recorded = read_document(record)
    with naming(record):
        refuse_newer(recorded, FORMAT_VERSION)
        if not isinstance(recorded, dict):
            raise InputError("it is not a record of scenes. Choose a new or empty folder.")
    for key, old, new in differences(recorded, source):
        raise InputError(
            f"The scenes in {record.parent} have {key} = {json.dumps(old)}, and these would have "
            f"{json.dumps(new)}. Give the same to continue them, or use another folder."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise unwritable(folder, error) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"Another run is writing to {folder}. Wait for it, or use another folder."
            ) from error
        except OSError:
            pass  # Some network file systems have no locks.
        yield
    finally:
        os.close(descriptor)
