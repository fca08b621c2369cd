"""`Product`: a raster that is read from a file, with how it was focused."""

import functools
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from sarjax.detection.raster import Pair, Raster
from sarjax.detection.scale import STATED
from sarjax.errors import InputError
from sarjax.formats.products.focusing import Focusing
from sarjax.formats.products.options import ProductOptions
from sarjax.imaging.image import Grid
from sarjax.physics.radar import Radar


class Product(Raster):
    """One band of one image, as a `Raster` that is open until the end of its `with` block.

    Windows, boxes and `geolocation` all count the product's pixels, which are `[azimuth, range]`
    wherever there is phase, with time running down the rows and any bursts joined. `to_input`
    gives boxes in the file's own pixels. Errors in reading a window do not name the file.

    Attributes:
        path: What was opened.
        files: The files and folders that its pixels and metadata come from.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> np.save("amplitudes.npy", np.full((40, 60), 3.0))
        >>> with sarjax.open_product("amplitudes.npy") as product:
        ...     product.shape, product.intensity(corner=(39, 59), shape=(1, 2)).tolist()
        ((40, 60), [[9.0, 0.0]])
    """

    opened_with = ProductOptions()

    def __init__(self, path: Path) -> None:
        self.path, self.files, self._open_files = path, [path], ExitStack()

    def __enter__(self) -> "Product":
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()

    @functools.cached_property
    def focusing(self) -> Focusing:
        """Its radar, axes and spectrum. Asks, by name, for any parameter that is missing."""
        return self._focusing()

    @functools.cached_property
    def radar(self) -> Radar:
        return self.focusing.radar

    @functools.cached_property
    def grid(self) -> Grid:
        return self.focusing.grid

    @property
    def doppler_response(self) -> tuple[float, float]:
        window = self.focusing.weighting[0]
        return self.focusing.doppler_gain, 1.0 if window is None else min(window.band, 1.0)

    def _take_scale(self, options: ProductOptions, stated: str | None = None) -> None:
        """The user's word, or else the file's, or else what the pixels show."""
        if stated == "complex":
            self.values = stated
        elif options.values:
            self._settle(options.values, db_step=options.db_step)
        else:
            self._settle(stated, STATED, options.db_step)

    def _focusing(self) -> Focusing:
        raise InputError("it has no phase. Give a single-look complex product.")

    def _slc(self, corner: Pair, shape: Pair) -> np.ndarray:
        focusing = self.focusing
        return focusing.unweighted(focusing.levelled(self.samples(corner, shape), corner), corner)
