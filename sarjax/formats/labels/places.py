"""Finding the images and label files that a list or a `data.yaml` names."""

import functools
import os
import re
import unicodedata
from pathlib import Path, PurePosixPath

from sarjax.errors import InputError
from sarjax.formats.coco import read_truth
from sarjax.formats.grey_image import SUFFIXES
from sarjax.formats.labels.annotations import LABEL_SUFFIXES
from sarjax.formats.marks import read_text

# VOC's lists for one class add -1, 0 or 1 to a name, and PaddleDetection's add the label file.
_AFTER_A_NAME = re.compile(r"(?<=\S)\s+(-1|0|1|\S+\.xml)$")


class Tree:
    """The folders under a data set's `root`, each of which is listed once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.entries = functools.cache(self._entries)
        self.by_stem = functools.cache(self._by_stem)

    def _entries(self, folder: Path) -> list[Path]:
        try:
            return [folder / name for name in sorted(os.listdir(folder)) if name[0] != "."]  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise InputError(f"Cannot read {folder}: {error.strerror}.") from error

    def _by_stem(self, folder: Path, suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in self.entries(folder):
            if not suffixes:
                found.setdefault(path.name.lower(), []).append(path)
            elif path.suffix.lower() in suffixes:
                found.setdefault(composed(path.stem), []).append(path)
        return found

    def images(self, folder: Path) -> dict[str, list[Path]]:
        return self.by_stem(folder, SUFFIXES)

    def labels(self, folder: Path) -> dict[str, list[Path]]:
        return self.by_stem(folder, LABEL_SUFFIXES)

    def folders(self, folder: Path) -> list[Path]:
        """Those in it, and then those in them."""
        plain = SUFFIXES + LABEL_SUFFIXES
        inner = [p for p in self.entries(folder) if p.suffix.lower() not in plain and p.is_dir()]
        return [each for p in inner for each in (p, *(() if p.is_symlink() else self.folders(p)))]

    def first(self, patterns: tuple[str, ...], name: str = "") -> str | None:
        """The first of these paths under the root that exists, in whichever case it is written."""
        for pattern in patterns:
            path = self.root
            for part in PurePosixPath(pattern.format(name)).parts:
                if not (alike := self.by_stem(path, ()).get(part.lower())):
                    break
                path = next((each for each in alike if each.name == part), alike[0])
            else:
                return path.relative_to(self.root).as_posix()
        return None

    def labels_of(self, folder: Path) -> Path:
        """By YOLO's rule, a folder's labels are where its last `images` is `labels`, or in it."""
        parts = folder.absolute().parts
        for place in reversed(range(len(parts))):
            for name in ("labels", "Labels") if parts[place].lower() in _IMAGES else ():
                if (mirror := Path(*parts[:place], name, *parts[place + 1 :])).is_dir():
                    return mirror
        return folder


_IMAGES = ("images", "jpegimages")


def located(name: str, *folders: Path) -> Path | None:
    """What a written path means, from one of `folders`.

    A data set that has been moved, or exported by a tool, names folders that are not there.
    Its paths are then taken without their first parts.
    """
    parts = PurePosixPath(name.strip().replace("\\", "/")).parts
    for first in range(max(len(parts), 1)):
        for folder in folders:
            if os.path.exists(path := os.path.normpath(folder.joinpath(*parts[first:]))):  # noqa: PTH110
                return Path(path)
    return None


def listed_names(path: Path) -> list[str]:
    """The images in a COCO file, or in a text file with a name or a path a line."""
    if path.suffix.lower() == ".json":
        return [name for name in read_truth(path, check_boxes=False).file_names if name]
    lines = [line.strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if all(map(_AFTER_A_NAME.search, lines)) and not _only_numbered(lines):
        lines = [_AFTER_A_NAME.sub("", line) for line in lines]
    return [line.strip('"') for line in lines]


def _only_numbered(lines: list[str]) -> bool:
    """Whether they are names such as "scene 0" and "scene 1", which need their numbers."""
    return len({_AFTER_A_NAME.sub("", line) for line in lines}) < len(set(lines))


def listed_images(path: Path) -> frozenset[str]:
    """The stems of those images."""
    return frozenset(map(stem, listed_names(path)))


def composed(name: str) -> str:
    """macOS stores an accent in a file's name apart from its letter, and other systems do not."""
    return unicodedata.normalize("NFC", name)


def stem(name: str) -> str:
    """An image's name without folders, whichever way their slashes lean, or suffix."""
    path = PurePosixPath(composed(name).replace("\\", "/"))
    return path.stem if path.suffix.lower() in (*SUFFIXES, ".xml") else path.name
