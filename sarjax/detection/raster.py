"""The two interfaces of detection: a `Raster` is read by windows, and a `ShipDetector` takes one.

A window is its first row and column, and its shape. It may reach past any edge of the raster.
"""

import copy
import datetime
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import PIL.Image
from jaxtyping import Float

from sarjax.boxes import Boxes
from sarjax.detection.land_bits import Land, Overview, Pair, Read
from sarjax.detection.scale import GIVEN, Scale, lowest_noise, power_of, settled
from sarjax.detection.speckle import Speckle
from sarjax.detection.survey import Found, blocks_of, overview_looks, surveyed
from sarjax.detection.survey import watched as watched
from sarjax.errors import InputError
from sarjax.imaging.backtracking import still_turns
from sarjax.imaging.detected import padded_window
from sarjax.imaging.doppler import Beam, Pixels
from sarjax.imaging.image import Grid, Image
from sarjax.physics.radar import Radar

VALUES = ("complex", "amplitude", "power", "db")

FINEST_M = 1.5
"""Finer pixels are multilooked for CFAR, and for `ssdd`, to which a ship is 200 pixels at most."""

_NO_RADAR = "its radar is not known. Give an Image, or a raster that has `radar` and `grid`."


@runtime_checkable
class ArrayLike(Protocol):
    """A NumPy or JAX array, or what slices like one, such as an HDF5 or Zarr data set."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, window: Any, /) -> Any: ...


class Georeferencing(Protocol):
    """Between a raster's x, y and WGS84 longitude, latitude in degrees, both as `[points, 2]`."""

    def to_ground(self, pixels: np.ndarray) -> np.ndarray: ...

    def to_pixels(self, places: np.ndarray) -> np.ndarray: ...

    def spacing_m(self, pixels: np.ndarray) -> np.ndarray: ...


class Raster(ABC):
    """An image of any size that is read a window at a time. Subclass it for your own reader.

    A reader sets `shape` and defines `read`. The other attributes add what it knows. Zeros and NaN
    are no data. Where there is phase, rows are azimuth and columns are range.

    Attributes:
        shape: Rows and columns.
        values: What the pixels are: `amplitude`, `power`, `db` or `complex`.
        radar: The `Radar` of an SLC, which a cascade needs.
        grid: An SLC's axes in metres, as an `Image` has them.
        geolocation: Its place on the Earth, which gives ships a longitude, latitude and length.
        incidence: The angle of incidence in radians, where there is no `geolocation` to give it.
        time: When its acquisition began, as a `datetime` in UTC, if that is known.
        part: Which part of its input this is, such as `IW2 VV`, if that has several.
        eight_bit: Whether its amplitudes are scaled from 0 to 255 already.
        letterboxed: Whether it is also an ordinary image, such as a JPEG, which a `Detector`
            resizes as it did its training images.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> class Decibels(sarjax.Raster):
        ...     shape, values = (100, 200), "db"
        ...
        ...     def read(self, rows, columns):
        ...         return np.full(self.shape, 20.0)[rows, columns]
        >>> Decibels().amplitude(corner=(0, 198), shape=(1, 4)).round().tolist()
        [[10.0, 10.0, 0.0, 0.0]]
    """

    shape: Pair
    values: str = "amplitude"
    geolocation: Georeferencing | None = None
    incidence: float | None = None
    time: datetime.datetime | None = None
    part: str = ""
    eight_bit: bool = False
    letterboxed: bool = False
    land: Land | None = None
    _given_spacing_m: tuple[float, float] | None = None
    _scale = Scale(source="its reader")
    _unit: float = 1.0
    """The amplitude whose intensity is one."""

    @abstractmethod
    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """The pixels of a window that lies inside the raster, in any numeric type."""

    @functools.cached_property
    def radar(self) -> Radar:
        raise InputError(_NO_RADAR)

    @functools.cached_property
    def grid(self) -> Grid:
        raise InputError(_NO_RADAR)

    @property
    def has_phase(self) -> bool:
        return self.values == "complex"

    @property
    def values_from(self) -> str:
        """What settled `values`, such as `given`, `its metadata` or `its speckle`."""
        return "its type" if self.has_phase else self._scale.described

    def as_labelled(self) -> "Raster":
        """Its pixels as those of a labelled folder's image are read, if it could be one."""
        return self

    @property
    def has_radar(self) -> bool:
        """Whether `radar` and `grid` are known. Asking for them otherwise raises `InputError`."""
        try:
            return self.radar is not None and self.grid is not None
        except InputError:
            return False

    @property
    def beam(self) -> Beam:
        """An SLC's azimuth spectrum at mid-swath, and how radial speed shifts it."""
        return Beam.of(self.radar, self.grid.middle_range_m)

    @property
    def is_stripmap(self) -> bool:
        """Whether an SLC's beam kept its direction, or nearly."""
        return abs(self.beam.gain - 1) <= 0.1

    def range_m(self, x: float) -> float:
        """The slant range at an x of an SLC's boxes."""
        return float(self.grid.origin_m[1] + (x - 0.5) * self.grid.step_m[1])

    @property
    def spacing_m(self) -> np.ndarray | None:
        """Between rows and between columns: on the ground, or else in the slant plane, if known."""
        if self.geolocation is not None:
            return self.geolocation.spacing_m(np.array([self.shape[::-1]]) / 2)[0, ::-1]
        steps = self._steps_m if self.has_radar else self._given_spacing_m
        return None if steps is None else np.array(steps)

    @property
    def _steps_m(self) -> tuple[float, float]:
        return self.grid.step_m

    def described(self, spacing_m: tuple[float, float] | None, incidence: float | None) -> "Raster":
        """A copy with this `spacing_m`, unless its map or radar has one, and `incidence`."""
        described = copy.copy(self)
        described._given_spacing_m = spacing_m or self._given_spacing_m
        described.incidence = incidence or self.incidence
        return described

    @property
    def square_looks(self) -> Pair:
        """The looks that make its pixels about square, and no finer than about `FINEST_M`."""
        if (spacing := self.spacing_m) is None or not (spacing > 0).all():
            return 1, 1
        if self.has_phase and self.geolocation is None and self.incidence:
            spacing = spacing / [1, math.sin(self.incidence)]
        rows, columns = np.clip(max(*spacing, FINEST_M) / spacing + 0.25, 1, 8).astype(int).tolist()
        return rows, columns

    @property
    def input_shape(self) -> Pair:
        """The rows and columns of its file, as GDAL shows it."""
        return self.shape

    def to_input(self, boxes: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
        """Boxes x0, y0, x1, y1 of the raster, in the pixels of its file as GDAL shows it."""
        return boxes

    def samples(self, corner: Pair, shape: Pair) -> np.ndarray:
        """A window's values as stored, in float32 or complex64, with NaN where there are none."""

        def read(rows: slice, columns: slice) -> np.ndarray:
            pixels = np.asarray(self.read(rows, columns))
            wanted = rows.stop - rows.start, columns.stop - columns.start
            if pixels.shape != wanted or (np.iscomplexobj(pixels) and not self.has_phase):
                raise InputError(
                    f"`read` gave {pixels.dtype} of shape {pixels.shape} for {wanted} pixels of "
                    f"{self.values}. Return just that window, and set `values` to what it holds."
                )
            return pixels

        nothing = np.complex64(np.nan) if self.has_phase else np.float32(np.nan)
        return padded_window(read, self.shape, corner, shape, nothing)

    def intensity(self, corner: Pair, shape: Pair) -> Float[np.ndarray, "rows columns"]:
        """A window's power, as float32 in the raster's own unit, with zeros for no data."""
        if self._scale.doubt:
            raise InputError(self._scale.doubt)
        window = self.samples(corner, shape)
        if self._unit != 1:
            window /= self._unit
        window[~np.isfinite(window)] = 0
        if self.values in ("amplitude", "power") and (least := window.min()) < 0:
            if least < self._lowest_noise:
                raise InputError(
                    f"it has negative values, which are no {self.values}. If they are decibels, "
                    "give --values db. If they fill a border, make that the file's no-data value."
                )
            window = np.abs(window)  # As faint as the noise, where a zero would be no data.
        return power_of(window, self.values, self._scale)

    def amplitude(self, corner: Pair, shape: Pair, *, with_land: bool = False) -> np.ndarray:
        """A window's amplitudes as float32, with zeros for no data and for masked land."""
        if self.has_phase:  # Not by way of its power, which may leave float32's range.
            window = np.nan_to_num(np.abs(self.samples(corner, shape)), False, posinf=0)
        else:
            window = np.sqrt(self.intensity(corner, shape))
        return window if with_land or self.land is None else self.land.hide(window, corner)

    def image(self, corner: Pair, shape: Pair) -> Image:
        """A window of an SLC as sarjax's own focusing would give it, with zeros for no data.

        That is unweighted, in sarjax's sign convention, and with still targets at the Doppler that
        `radar` implies.
        """
        radar, (azimuth, slant), step = self.radar, self.grid.origin_m, self.grid.step_m
        grid = Grid((azimuth + corner[0] * step[0], slant + corner[1] * step[1]), step, shape)
        window = self._slc(corner, shape)
        pixels: Any = window if self.land is None else self.land.hide(window, corner)
        return Image(pixels, grid, radar)

    def unweighted_amplitude(self, corner: Pair, shape: Pair) -> np.ndarray:
        """The amplitudes of `image`, which a cascade screens."""
        return np.abs(self.image(corner, shape).pixels)

    def baseband(
        self, corner: Pair, shape: Pair, place: tuple[float, float]
    ) -> tuple[Pixels, Beam]:
        """That window with still targets at zero Doppler, and their beam at a row and column."""
        range_m, image = self.range_m(corner[1] + place[1]), self.image(corner, shape)
        azimuth_m = image.grid.azimuth_m[shape[0] // 2]
        turns = still_turns(self.radar, shape[0], azimuth_m, range_m, deramp=False)
        return image.pixels * np.exp(2j * np.pi * turns).astype(np.complex64)[:, None], self.beam

    @functools.cached_property
    def overview(self) -> Overview:
        """Reads every pixel once, so that a damaged file is refused before a long search begins."""
        return surveyed(self.shape, functools.partial(self.amplitude, with_land=True))[0]

    def survey(self, examine: Callable[[Pair, np.ndarray], Found], cell: Pair) -> list[Found]:
        """What `examine` makes of each block's corner and amplitudes, from one pass that also gives
        the `overview`. The blocks lie on a grid of cells of so many pixels, and overlap.
        """

        def at_sea(corner: Pair, window: np.ndarray) -> Found:
            return examine(corner, window if self.land is None else self.land.hide(window, corner))

        read = functools.partial(self.amplitude, with_land=True)
        self.overview, found = surveyed(self.shape, read, at_sea, cell)
        return found

    @property
    def inside(self) -> np.ndarray:
        """The box x0, y0, x1, y1 that holds its data."""
        return self.overview.inside

    def masked(self, is_land: Read) -> "Raster":
        """A copy in which land is no data. `is_land` gives booleans for a window."""
        masked, blocks = copy.copy(self), blocks_of(self.shape, "masking")
        masked.land = Land(self.shape, overview_looks(self.shape), blocks, is_land)
        return masked

    def _settle(
        self, values: str | None, source: str = GIVEN, db_step: float | None = None
    ) -> None:
        """Sets the scale of real pixels: to `values`, or else to what they themselves show."""
        self._scale = settled(lambda: Speckle(self.samples, self.shape), values, source, db_step)
        self.values = self._scale.values
        if self.values != "amplitude":
            self.eight_bit = self.letterboxed = False

    @functools.cached_property
    def _lowest_noise(self) -> float:
        return lowest_noise(Speckle(self.samples, self.shape))

    def _slc(self, corner: Pair, shape: Pair) -> np.ndarray:
        samples = self.samples(corner, shape)
        samples[~np.isfinite(samples)] = 0
        return samples


@runtime_checkable
class ShipDetector(Protocol):
    """Anything that finds ships in a raster. `sarjax.detect` takes one as its `weights`.

    Attributes:
        classes: The names of its class indices. In an SLC, `("static", "moving")` are states.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> class Brightest:
        ...     classes = ("glint",)
        ...
        ...     def detect(self, raster, threshold):
        ...         pixels = raster.amplitude((0, 0), raster.shape)
        ...         y, x = np.unravel_index(pixels.argmax(), pixels.shape)
        ...         return sarjax.Boxes.of([[x, y, x + 1, y + 1]], scores=[1.0])
        >>> sarjax.detect(np.diag([1.0, 9.0, 2.0]), weights=Brightest()).boxes.tolist()
        [[1.0, 1.0, 2.0, 2.0]]
    """

    @property
    def classes(self) -> Sequence[str]: ...

    def detect(self, raster: Raster, threshold: float) -> Boxes:
        """The ships that score `threshold` or more, in the raster's pixels."""


class ArrayRaster(Raster):
    """An array. Real pixels are amplitudes, and eight bits are an ordinary image."""

    def __init__(self, pixels: Any) -> None:
        dtype = np.dtype(pixels.dtype)
        self.letterboxed = self.eight_bit = dtype == np.uint8
        if self.letterboxed and pixels.shape[2:] in ((3,), (4,)) and 0 not in pixels.shape:
            pixels = np.asarray(PIL.Image.fromarray(np.asarray(pixels)).convert("L"))
        if len(pixels.shape) != 2 or 0 in pixels.shape or dtype.kind not in "cfiu":
            raise InputError(
                f"the array is {dtype} of shape {pixels.shape}. Give one image of real or complex "
                "numbers as [rows, columns], or of 8-bit colour as [rows, columns, 3]."
            )
        if np.ma.isMaskedArray(pixels):
            pixels = pixels.filled(0)
        # One copy from the device, where slicing there would compile for each window.
        self._pixels = np.asarray(pixels) if hasattr(pixels, "block_until_ready") else pixels
        self.shape = pixels.shape[0], pixels.shape[1]
        self.values = "complex" if dtype.kind == "c" else "amplitude"

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return np.asarray(self._pixels[rows, columns])

    def as_labelled(self) -> Raster:
        stored = self._pixels.dtype == np.uint8 and self._scale.source != GIVEN
        return ArrayRaster(self._pixels) if stored else self


def as_raster(source: object, values: str | None = None) -> Raster:
    """A raster itself, or an `Image` or an array as one. `values` says what a real array holds."""
    if isinstance(source, Raster):
        shape = getattr(source, "shape", ())
        if len(shape) != 2 or min(shape) < 1 or source.values not in VALUES:
            raise InputError(
                f"the raster has shape {shape} and values {source.values!r}. Set `shape` to its "
                f"rows and columns, and `values` to one of {', '.join(VALUES)}."
            )
        if values not in (None, source.values) and not source.has_phase:
            raise InputError(f"the raster holds {source.values}. Give values= where it is opened.")
        return source
    if isinstance(source, Image):
        raster = ArrayRaster(np.asarray(source.pixels, np.complex64))
        raster.radar, raster.grid = source.radar, source.grid
        return raster
    if not isinstance(source, ArrayLike):
        raise InputError(
            f"a {type(source).__name__} is no image. Give an array, an Image, an open product, a "
            "path, or a subclass of sarjax.Raster."
        )
    try:
        raster = ArrayRaster(source)
    except TypeError as error:
        raise InputError(f"{error}. Give a NumPy or JAX array.") from error
    if not raster.has_phase:
        raster._settle(values)
    return raster
