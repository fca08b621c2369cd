"""A first pass over a product: where its data and its land lie, and an overview of it."""

import itertools
import math

import numpy as np

from sarjax.detection.blocks import block_sums, data_box, multilooked
from sarjax.detection.windows import Windows
from sarjax.formats.products.land_mask import LandMask
from sarjax.formats.products.product import Pair, Product
from sarjax.progress import progress

OVERVIEW_SIDES = (256, 4096)
"""The overview's longer side is at most the second. The other is not shrunk below the first."""

BLOCK = (512, 4096)


class Survey:
    """A product whose land counts as having no data.

    Every pixel is read once here, so a damaged file is refused before the long search begins.
    """

    def __init__(self, product: Product, mask: LandMask | None = None) -> None:
        self.product, shape = product, product.shape
        is_land = None if mask is None else mask(product)
        most = math.ceil(max(shape) / OVERVIEW_SIDES[1])
        down, across = (min(most, max(side // OVERVIEW_SIDES[0], 1)) for side in shape)
        self.looks = down, across
        self.overview = np.zeros((-(-shape[0] // down), -(-shape[1] // across)), np.float32)
        """Amplitudes over `looks`, with the land."""
        self.land = None if mask is None else np.zeros_like(self.overview)
        """The part of each of the overview's pixels that is land."""
        self._land_bits = np.zeros((shape[0], -(-shape[1] // 8)), np.uint8)
        has_rows, has_columns = (np.zeros(side, bool) for side in shape)

        tall, wide = (n * math.ceil(a / n) for a, n in zip(BLOCK, (down, 8 * across), strict=True))
        corners = list(itertools.product(range(0, shape[0], tall), range(0, shape[1], wide)))
        for y, x in progress(corners, "reading", "block"):
            size = min(tall, shape[0] - y), min(wide, shape[1] - x)
            amplitude = self.amplitude_with_land((y, x), size)
            has_rows[y : y + tall] |= amplitude.any(1)
            has_columns[x : x + wide] |= amplitude.any(0)
            place = np.s_[y // down : (y + tall) // down, x // across : (x + wide) // across]
            self.overview[place] = multilooked(amplitude, self.looks)
            if is_land is not None and self.land is not None:
                land = is_land((y, x), size)
                self._land_bits[y : y + tall, x // 8 : (x + wide) // 8] = np.packbits(land, axis=1)
                self.land[place] = block_sums(land, self.looks) / (down * across)
        self.inside = data_box(has_rows, has_columns)

    @property
    def land_share(self) -> float | None:
        """The part of the data that is masked, if there is a mask."""
        if self.land is None:
            return None
        return float(self.land[self.overview > 0].sum() / max(np.count_nonzero(self.overview), 1))

    def amplitude_with_land(self, corner: Pair, shape: Pair) -> np.ndarray:
        if self.product.has_phase:  # Not by way of its power, which may leave float32's range.
            return np.nan_to_num(np.abs(self.product.samples(corner, shape)), False, posinf=0)
        return np.sqrt(self.product.intensity(corner, shape))

    def amplitude(self, corner: Pair, shape: Pair) -> np.ndarray:
        return self._at_sea(self.amplitude_with_land(corner, shape), corner)

    def windows(self) -> Windows:
        """Its complex pixels, as a cascade takes them."""

        def read(corner: Pair, shape: Pair) -> np.ndarray:
            return self._at_sea(np.asarray(self.product.image(corner, shape).pixels), corner)

        return Windows(read, self.product.grid, self.product.radar, self.inside)

    def afloat(self, boxes: np.ndarray) -> np.ndarray:
        """Whether the middle of each box is off the land."""
        last = np.array([self.product.shape[::-1]]) - 1
        x, y = np.clip((boxes[:, :2] + boxes[:, 2:]) / 2, 0, last).astype(int).T
        return self._land_bits[y, x // 8] & (128 >> x % 8) == 0

    def _at_sea(self, window: np.ndarray, corner: Pair) -> np.ndarray:
        ends = np.array([corner, np.add(corner, window.shape)])
        (y0, x0), (y1, x1) = np.clip(ends, 0, [self.product.shape])
        if self.land is None or not (bits := self._land_bits[y0:y1, x0 // 8 : -(-x1 // 8)]).any():
            return window
        land = np.zeros(window.shape, bool)
        part = np.unpackbits(bits, axis=1)[:, x0 % 8 :][:, : x1 - x0]
        top, left = y0 - corner[0], x0 - corner[1]
        land[top : top + part.shape[0], left : left + part.shape[1]] = part
        return np.where(land, 0, window)
