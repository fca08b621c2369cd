"""One network that finds ships in images without phase, of any size."""

import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Real

from sarjax._backend.compiled import compiled
from sarjax.boxes import Boxes
from sarjax.detection.letterbox import WHITE, Framing, letterbox
from sarjax.detection.suppression import suppress
from sarjax.detection.tiling import EDGE, join_strong, tile_corners
from sarjax.errors import InputError
from sarjax.models.yolo import Yolo

IOU_THRESHOLD = 0.7
MOST_PER_TILE = 300


class Detector:
    """A network in evaluation mode, the names of its classes, and how images are fitted to it."""

    def __init__(self, network: Yolo, classes: Sequence[str], framing: Framing) -> None:
        architecture = network.architecture
        if (architecture.channels, architecture.classes) != (1, len(classes)):
            raise InputError(f"Give a network of one channel and {len(classes)} classes.")
        self.network, self.classes, self.framing = network, tuple(classes), framing
        self._find = compiled(_find, network)

    def __call__(self, pixels: Real[np.ndarray, "rows columns"], threshold: float) -> Boxes:
        """The ships of an image from 0 to 255, best first. A border of zeros has no data."""
        rows, columns = (np.flatnonzero(pixels.any(axis)) for axis in (1, 0))
        if not rows.size:
            return Boxes.of(scores=())
        pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        window = self.framing.window(pixels.shape)
        corners = tile_corners(pixels.shape, window)
        found = [
            self._in_tile(pixels[y : y + window, x : x + window], window, threshold)
            for y, x in corners
        ]
        ships = found[0] if len(found) == 1 else _joined(found, corners, window, pixels.shape)
        return Boxes.of(ships.boxes + [columns[0], rows[0]] * 2, ships.classes, ships.scores)

    def _in_tile(self, pixels: np.ndarray, window: int, threshold: float) -> Boxes:
        square, gain, offset = letterbox(pixels, self.framing.size, window)
        found = jax.device_get(self._find(square, np.float32(threshold)))
        boxes = np.clip((found.boxes - offset) / gain, 0, pixels.shape[::-1] * 2)
        kept = found.valid & (boxes[:, 2:] > boxes[:, :2]).all(-1)
        return Boxes.of(boxes[kept], found.classes[kept], found.scores[kept])


def _find(network: Yolo, square: Array, threshold: Array) -> Boxes:
    found = network(square[None, :, :, None].astype(jnp.float32) / WHITE)
    return suppress(
        found.boxes[0],
        found.scores[0],
        threshold=threshold,
        iou_threshold=IOU_THRESHOLD,
        limit=MOST_PER_TILE,
    )


def _joined(
    found: Sequence[Boxes], corners: np.ndarray, window: int, shape: tuple[int, ...]
) -> Boxes:
    """One box for each ship. A weak box counts only in the tile whose middle is nearest to it."""
    origins = corners[:, ::-1].astype(float)
    frames = np.hstack([origins, np.minimum(origins + window, shape[::-1])])
    tile = np.repeat(np.arange(len(found)), [len(part.scores) for part in found])
    ships = Boxes.concatenate(found)
    boxes = ships.boxes + np.tile(origins[tile], 2)
    own = (np.abs(boxes - frames[tile]) > EDGE).all(-1)
    for axis in 0, 1:
        starts = np.unique(origins[:, axis])
        borders = [(a + b + window) / 2 for a, b in itertools.pairwise(starts)]
        nearest = np.searchsorted(borders, (boxes[:, axis] + boxes[:, axis + 2]) / 2)
        own &= starts[nearest] == origins[tile, axis]
    ships = join_strong(Boxes.of(boxes, ships.classes, ships.scores), frames[tile], own)
    return ships[np.argsort(-ships.scores, kind="stable")]
