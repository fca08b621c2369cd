"""Files that hold one plain array, as products: `.npy`, `.mat`, sarjax's `.npz`, JPEG and PNG."""

from pathlib import Path
from typing import Any

import numpy as np

from sarjax.errors import InputError
from sarjax.formats.grey_image import read_grey
from sarjax.formats.image_file import read_image
from sarjax.formats.products.focusing import Focusing, focusing_of, given
from sarjax.formats.products.metadata import refuse_absurd
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product
from sarjax.formats.raw import open_matrix


class Matrix(Product):
    """A matrix, azimuth by range. A `.mat` file is held whole. An `.npy` file is mapped anew for
    each window, so that what has been read does not stay in memory.
    """

    def __init__(self, path: Path, options: ProductOptions) -> None:
        super().__init__(path)
        self._given = given(options)
        mapped = path.suffix.lower() == ".npy"
        array = open_matrix(path, None if mapped else options.variable, real=True)
        if array.ndim != 2 or array.dtype.kind not in "cfiu":
            raise InputError(
                f"it is {array.dtype} of shape {array.shape}. Give one matrix of real or complex "
                "numbers, azimuth by range."
            )
        self.shape = array.shape[0], array.shape[1]
        refuse_absurd(*self.shape)
        self.values = "complex" if array.dtype.kind == "c" else options.values or "amplitude"
        self._held = None if mapped else array

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        array = open_matrix(self.path) if self._held is None else self._held
        return array[rows, columns]

    def _stated(self) -> dict[str, Any]:
        return {}

    def _focusing(self) -> Focusing:
        if not self.has_phase:
            return super()._focusing()
        return focusing_of(self, self._stated(), self._given)


class OwnImage(Product):
    """An SLC that sarjax wrote, held whole."""

    values = "complex"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._image = read_image(path)
        self.shape = self._image.grid.shape
        peak = float(np.fmax.reduce(np.abs(self._image.pixels), axis=None))
        if peak > 0 and not 1e-9 < peak < 1e9:  # Its square would leave float32.
            self._unit = peak

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return np.asarray(self._image.pixels[rows, columns])

    def _focusing(self) -> Focusing:
        radar = self._image.radar
        return Focusing(radar, self._image.grid, doppler_gain=float(not radar.spotlight))


class Picture(Product):
    """An ordinary image that Pillow reads, held whole."""

    eight_bit = letterboxed = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._grey = read_grey(path)
        self.shape = self._grey.shape[0], self._grey.shape[1]

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self._grey[rows, columns]
