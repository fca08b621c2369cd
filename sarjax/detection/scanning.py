"""Running a detector over an image that is read a tile at a time, so that its size is no matter."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from sarjax.boxes import Boxes
from sarjax.detection.blocks import multilooked
from sarjax.detection.tiling import JOINED_FROM, distinct, join_strong, tile_corners

Pair = tuple[int, int]
Read = Callable[[Pair, Pair], np.ndarray]
"""From a first row and column and a shape to those pixels, with zeros where there are no data."""

Progress = Callable[[Sequence[Any], str, str], Iterable[Any]]
"""From items, what is being done and what one is called, to the same items."""

SAME_SHIP = 0.7
"""Two results are one ship if they share more than this part of the smaller box."""


@dataclass(frozen=True)
class TileDetector:
    """`find` takes `batch` square tiles of amplitudes, in which zero is no data."""

    find: Callable[[np.ndarray], Boxes]
    tile: int
    batch: int


def unwatched(items: Sequence[Any], *_: str) -> Sequence[Any]:
    return items


def scan(
    detector: TileDetector,
    amplitude: Read,
    inside: np.ndarray,
    looks: Pair = (1, 1),
    progress: Progress = unwatched,
) -> Boxes:
    """One box for each ship, best first, in the image's own pixels.

    Tiles start at the corner of `inside`, the box that holds the data, so that a border changes
    nothing. Each is multilooked by `looks`. One without data is passed over.
    """
    tile, scale, origin = detector.tile, np.array(looks[::-1]), inside[:2]
    extent = -((origin - inside[2:]) // scale)
    corners = tile_corners(tuple(extent[::-1].tolist()), tile)[:, ::-1] if extent.all() else ()

    def tiles() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for corner in progress(list(corners), "searching", "tile"):
            x, y = (origin + corner * scale).tolist()
            if (window := amplitude((y, x), (tile * looks[0], tile * looks[1]))).any():
                yield corner, multilooked(window, looks)

    parts, frames = [], [np.empty((0, 4))]
    for corner, found in _found(detector, tiles()):
        boxes = np.clip(found.boxes, 0, tile) + np.tile(corner, 2)
        kept = found.valid & (boxes[:, :2] < np.minimum(boxes[:, 2:], extent)).all(-1)
        parts.append(Boxes.of(boxes[kept], found.classes[kept], found.scores[kept]))
        frames.append(np.tile(np.r_[corner, corner + tile], (kept.sum(), 1)))
    ships = _joined(Boxes.concatenate(parts), np.concatenate(frames))
    boxes = ships.boxes * np.tile(scale, 2) + np.tile(origin, 2)
    return Boxes.of(np.minimum(boxes, np.tile(inside[2:], 2)), ships.classes, ships.scores)


def _found(
    detector: TileDetector, tiles: Iterator[tuple[np.ndarray, np.ndarray]]
) -> Iterator[tuple[np.ndarray, Any]]:
    """Each tile's corner and detections. A batch is read while the device works on the last."""

    def started() -> Iterator[tuple[Sequence[np.ndarray], Boxes] | None]:
        while batch := list(itertools.islice(tiles, detector.batch)):
            corners, pixels = zip(*batch, strict=True)
            padding = pixels[:1] * (detector.batch - len(batch))
            yield corners, detector.find(np.stack(pixels + padding))
        yield None

    for earlier, _ in itertools.pairwise(started()):
        assert earlier is not None
        corners, found = earlier[0], jax.device_get(earlier[1])
        for index, corner in enumerate(corners):
            yield corner, jax.tree.map(lambda field, index=index: field[index], found)


def _joined(found: Boxes, frames: np.ndarray) -> Boxes:
    ships = join_strong(found, frames, np.ones(len(frames), bool))
    # A strong box may lie within another, as a boat does beside a ship that lies at an angle.
    kept = ships.scores >= JOINED_FROM
    kept[distinct(ships.boxes, ships.scores, SAME_SHIP)] = True
    return ships[np.flatnonzero(kept)[np.argsort(-ships.scores[kept], kind="stable")]]
