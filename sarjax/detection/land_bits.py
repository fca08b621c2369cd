"""A raster's land, held at one bit a pixel."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from sarjax.imaging.detected import block_sums, padded_window

Pair = tuple[int, int]
Read = Callable[[Pair, Pair], np.ndarray]
"""From a window to its pixels."""

Block = tuple[Pair, Pair, tuple[slice, ...]]
"""A window's corner and shape, and its place in the overview."""


@dataclass(frozen=True)
class Overview:
    """What one pass over a raster's pixels gives."""

    amplitude: np.ndarray
    """Multilooked by `looks`, with any land."""
    looks: Pair
    inside: np.ndarray
    """The box x0, y0, x1, y1 of the raster that holds data."""


class Land:
    """A raster's land, at one bit a pixel. `overview` is its share of each overview pixel."""

    def __init__(self, shape: Pair, looks: Pair, blocks: Iterable[Block], is_land: Read) -> None:
        self._shape = shape
        self._bits = np.zeros((shape[0], -(-shape[1] // 8)), np.uint8)
        self.overview = np.zeros(-(-np.array(shape) // looks), np.float32)
        for (y, x), size, place in blocks:
            land = is_land((y, x), size)
            self._bits[y : y + size[0], x // 8 : -(-(x + size[1]) // 8)] = np.packbits(land, axis=1)
            self.overview[place] = block_sums(land, looks) / math.prod(looks)

    def share_of(self, overview: Overview) -> float:
        """The part of a raster's data that is land."""
        has_data = overview.amplitude > 0
        return float(self.overview[has_data].sum() / max(has_data.sum(), 1))

    def holds(self, boxes: np.ndarray) -> np.ndarray:
        """Whether the middle of each box is on land."""
        last = np.array([self._shape[::-1]]) - 1
        x, y = np.clip((boxes[:, :2] + boxes[:, 2:]) / 2, 0, last).astype(int).T
        return self._bits[y, x // 8] & (128 >> x % 8) != 0

    def hide(self, window: np.ndarray, corner: Pair) -> np.ndarray:
        """The window with zeros for land."""

        def read(rows: slice, columns: slice) -> np.ndarray:
            bits = self._bits[rows, columns.start // 8 : -(-columns.stop // 8)]
            land = np.unpackbits(bits, axis=1)[:, columns.start % 8 :]
            return land[:, : columns.stop - columns.start]

        land = padded_window(read, self._shape, corner, window.shape, np.False_)
        return np.where(land, 0, window) if land.any() else window
