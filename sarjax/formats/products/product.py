"""`Product`: a raster that is read from a file, with how it was focused."""

import dataclasses
import functools
import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from sarjax.detection.raster import Pair, Raster
from sarjax.detection.scale import STATED
from sarjax.errors import InputError
from sarjax.formats.products.focusing import Focusing, given
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.weighting import Weighting
from sarjax.imaging.doppler import Beam, Pixels
from sarjax.imaging.image import Grid
from sarjax.physics.radar import Radar

BEYOND_BAND = 0.1
"""If so much of a patch's power lies beyond a stated band, the processor did not cut it there."""

FLAT = 0.72
"""Over the whole band's mean power, that of its outer third is 1 if the antenna's pattern has been
divided out, and about a half if not."""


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
    def beam(self) -> Beam:
        return self.focusing.beam

    @property
    def is_stripmap(self) -> bool:
        return self.focusing.tops is None and super().is_stripmap

    @functools.cached_property
    def incidence(self) -> float | None:  # type: ignore[override]
        degrees = given(self.opened_with).get("incidence_deg")
        return None if degrees is None else math.radians(degrees)

    @property
    def is_described(self) -> bool:
        """Whether the user gave any of its radar's parameters."""
        return bool(given(self.opened_with).keys() - {"height_m", "incidence_deg"})

    def unweighted_amplitude(self, corner: Pair, shape: Pair) -> np.ndarray:
        if self.focusing.tops is not None:  # Its `image` ends at the joins round its middle.
            return self.amplitude(corner, shape)
        return super().unweighted_amplitude(corner, shape)

    def baseband(
        self, corner: Pair, shape: Pair, place: tuple[float, float]
    ) -> tuple[Pixels, Beam]:
        focusing = self.focusing
        if focusing.tops is not None:
            samples = super()._slc(corner, shape)
            samples = samples if self.land is None else self.land.hide(samples, corner)
            return focusing.tops.baseband(samples, place, self.range_m(corner[1] + place[1]))
        pixels, beam = super().baseband(corner, shape, place)
        if not focusing.cut or not beam.gain or not pixels.any():
            return pixels, beam
        power = (np.abs(np.fft.fft(pixels / np.abs(pixels).max(), axis=0)) ** 2).sum(1)
        bands = np.abs(np.fft.fftfreq(len(power))) / beam.band * 2
        if power[bands > 1].sum() > BEYOND_BAND * power.sum():
            return pixels, dataclasses.replace(
                Beam.of(self.radar, self.grid.middle_range_m), gain=beam.gain
            )
        if 3 * power[(bands > 2 / 3) & (bands < 1)].sum() > FLAT * power.sum():
            pixels = Weighting.hamming(1, beam.band).without_beam(beam.width).removed(pixels, 0)
        return pixels, beam

    @property
    def _steps_m(self) -> tuple[float, float]:
        return self.focusing.azimuth_spacing_m or self.grid.step_m[0], self.grid.step_m[1]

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
        if (focusing := self.focusing).tops is not None:
            return self.baseband(corner, shape, (shape[0] / 2, shape[1] / 2))[0]
        return focusing.unweighted(focusing.levelled(self.samples(corner, shape), corner), corner)
