"""TIFF and GeoTIFF of any real or complex type, through GDAL, with SNAP's band names."""

import math
import mmap
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.errors
import rasterio.warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from sarjax.errors import InputError
from sarjax.formats.products.focusing import TAG, Focusing, focusing_of, from_tag, given
from sarjax.formats.products.geolocation import ControlPoints, Geolocation, Points
from sarjax.formats.products.metadata import MOST_BLOCK_BYTES, Metadata, refuse_absurd
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product

WGS84 = "EPSG:4326"
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_COLOUR = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_UNIT_TAGS = ("unit", "units", "scale", "values")
_WORDS = {
    "db": {"db", "decibel", "decibels"},
    "amplitude": {"amplitude", "magnitude"},
    "power": {"power", "intensity", "sigma0", "gamma0", "beta0"},
}
"""In order, as `Sigma0_VV_db` is in decibels."""


GDAL_ERRORS = (rasterio.errors.RasterioError, rasterio.errors.CRSError, CPLE_BaseError)
_SETTINGS = {
    # A file beside a TIFF may be a virtual raster, which can name any file or address.
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": False,
    "GDAL_CACHEMAX": MOST_BLOCK_BYTES,
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,
}
DIMAP_TAG = 65000
_FIRST, _LAST = b"<Image_Interpretation>", b"</Image_Interpretation>"


class Raster:
    """The TIFF at `path`, or `member` of the zip there. GDAL may open no other file for it."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self._name = Path(member or path).name
        # A name that is a file here is no address, and none of GDAL's virtual file systems.
        if not path.is_file():
            raise InputError(f"there is no file {path.name}. Check the path.")
        whole = path.absolute()
        self._open(str(whole) if member is None else f"/vsizip/{{{whole}}}/{member}")
        try:
            self.shape: tuple[int, int] = self.dataset.shape
            refuse_absurd(*self.shape)
            plain = member is None and self.dataset.compression is None
            if plain and self.dataset.block_shapes[0] == self.shape and self._block_bytes() > 2**24:
                self._bypass_cache(whole)
            elif self._block_bytes() > MOST_BLOCK_BYTES:
                raise InputError(
                    f"{self._name} is stored in pieces of over {MOST_BLOCK_BYTES // 2**20} MiB. "
                    "Save it in tiles, as with gdal_translate -co TILED=YES."
                )
            if member is None:  # A file that is cut short fails here, and not an hour in.
                self.read(1, *(slice(side - 1, side) for side in self.shape))
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self.dataset.close()

    @property
    def is_complex(self) -> bool:
        return bool(self.dataset.dtypes[0].startswith("complex"))

    def require_shape(self, rows: float, columns: float, source: str) -> None:
        if self.shape != (rows, columns):
            raise InputError(
                f"{self._name} has {self.shape[0]:,} x {self.shape[1]:,} pixels, and {source} "
                f"says {rows:,.0f} x {columns:,.0f}. Give the product as it was delivered."
            )

    def read(self, band: int, rows: slice, columns: slice) -> np.ndarray:
        """A window as float32 or complex64, scaled as the file says, with NaN for no data."""
        dataset, window = self.dataset, Window.from_slices(rows, columns)
        with self._guarded(), np.errstate(over="ignore"):
            stored = dataset.read(band, window=window)
            values = stored.astype(np.complex64 if self.is_complex else np.float32, copy=False)
            if MaskFlags.per_dataset in dataset.mask_flag_enums[band - 1]:
                values[dataset.read_masks(band, window=window) == 0] = np.nan
            if (nothing := dataset.nodatavals[band - 1]) is not None:
                values[stored == nothing] = np.nan
        scale, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
        return values if (scale, offset) == (1, 0) else values * scale + offset

    def _open(self, name: str, **settings: bool) -> None:
        with self._guarded(), rasterio.Env(**settings), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            self.dataset = rasterio.open(name, driver="GTiff")

    def _bypass_cache(self, path: Path) -> None:
        """SNAP stores each band as one strip, from which a window can be read alone. GDAL does not
        then notice the end of the file.
        """
        dataset = self.dataset
        starts = (dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", n) for n in dataset.indexes)
        if max(int(start or 0) for start in starts) + self._block_bytes() > path.stat().st_size:
            raise InputError(f"{self._name} is cut short. Get it again.")
        self.close()
        self._open(str(path), GTIFF_DIRECT_IO=True)

    def _block_bytes(self) -> int:
        kind, interleaved = self.dataset.dtypes[0], self.dataset.profile.get("interleave")
        size = 4 if kind == "complex_int16" else np.dtype(kind).itemsize
        size *= self.dataset.count if interleaved == "pixel" else 1
        return int(size * math.prod(self.dataset.block_shapes[0]))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with rasterio.Env(**_SETTINGS):
                yield
        except (*GDAL_ERRORS, UnicodeError) as error:
            raise InputError(
                f"{self._name} is empty, cut short, damaged or not a TIFF. Get it again."
            ) from error


class GeoTiff(Product):
    def __init__(self, path: Path, options: ProductOptions) -> None:
        super().__init__(path)
        self._given, self._raster = given(options), Raster(path)
        self._open_files.callback(self._raster.close)
        dataset, self.shape = self._raster.dataset, self._raster.shape
        bands = snap_bands(path, dataset.count) or [
            (name or "", unit or "")
            for name, unit in zip(dataset.descriptions, dataset.units, strict=True)
        ]
        names = [name for name, _ in bands]
        self._band, self._quadrature = _band(names, options.band)
        self._colour = options.band is None and dataset.colorinterp[:3] == _COLOUR
        self._palette = None
        if dataset.colorinterp[self._band - 1] == ColorInterp.palette:
            self._palette = np.array(list(dataset.colormap(self._band).values()))[:, :3] @ LUMA
        if dataset.count > 1 and not self._colour:
            self.part = names[self._band - 1] or f"band {self._band}"
        if self._raster.is_complex or self._quadrature:
            self.values = "complex"
        else:
            tags = dataset.tags() | dataset.tags(self._band)
            self.values = options.values or _stated_values(bands[self._band - 1], tags)
        unscaled = dataset.dtypes[0] == "uint8" and dataset.scales[self._band - 1] == 1
        self.eight_bit = unscaled and self.values == "amplitude"
        self.geolocation = georeference(dataset)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        if self._colour:
            luma = np.stack([self._raster.read(b, rows, columns) for b in (1, 2, 3)], -1) @ LUMA
            return luma.round() if self.eight_bit else luma
        values = self._raster.read(self._band, rows, columns)
        if self._quadrature:
            return values + 1j * self._raster.read(self._band + 1, rows, columns)
        if self._palette is not None:
            grey = self._palette.take(np.nan_to_num(values).astype(int), mode="clip").round()
            return np.where(np.isnan(values), np.nan, grey).astype(np.float32)
        return values

    def _focusing(self) -> Focusing:
        if not self.has_phase:
            return super()._focusing()
        tag = self._raster.dataset.tags().get(TAG)
        return focusing_of(self, from_tag(tag) if tag else {}, self._given)


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def _band(names: list[str], wanted: str | None) -> tuple[int, bool]:
    """A band's number, and whether it is the I of a pair whose Q is the next, as SNAP writes."""
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if wanted is None:
        index = next((i for i, name in enumerate(names) if {"hh", "vv"} & set(_words(name))), 0)
    elif wanted in numbers:
        index = int(wanted) - 1
    else:
        asked = set(_words(wanted))
        matches = [i for i, name in enumerate(names) if asked and asked <= set(_words(name))]
        if not matches:
            choices = ", ".join(name or number for name, number in zip(names, numbers, strict=True))
            raise InputError(f"it has no band {wanted}. Give --band as one of {choices}.")
        index = matches[0]
    first_words = [_words(name)[:1] for name in names[index : index + 2]]
    return index + 1, first_words == [["i"], ["q"]]


def _stated_values(name_and_unit: tuple[str, str], tags: dict[str, str]) -> str:
    said = [*name_and_unit, *(value for key, value in tags.items() if key.lower() in _UNIT_TAGS)]
    words = set(_words(" ".join(said)))
    return next((kind for kind, names in _WORDS.items() if names & words), "amplitude")


def georeference(dataset: Any) -> Geolocation | None:
    """By its map projection, or else by its ground control points."""
    points, system = dataset.gcps
    if _on_earth(dataset.crs) and not dataset.transform.is_identity:
        return Projected(dataset.transform, dataset.crs, dataset.shape)
    if not (points and _on_earth(system)):
        return None
    pixels = np.array([(point.col, point.row) for point in points], float)
    mapped = np.array([(point.x, point.y) for point in points], float)
    return ControlPoints(pixels, _converted(mapped, system, WGS84))


def _on_earth(system: Any) -> bool:
    return bool(system and (system.is_geographic or system.is_projected))


class Projected(Geolocation):
    """Pixels that lie on a regular grid in some coordinate system."""

    def __init__(self, transform: Any, system: Any, shape: tuple[int, int]) -> None:
        self._system, self._matrix = system, np.array(tuple(transform)[:6]).reshape(2, 3)
        middle = np.array([shape[::-1]]) / 2
        self._middle = self._mapped(middle)[0]
        if transform.is_degenerate or not np.abs(self.to_ground(middle)[0, 1]) <= 90:
            raise InputError("its georeferencing puts it nowhere on the Earth. Correct its CRS.")

    def to_ground(self, pixels: Points) -> Points:
        places = _converted(self._mapped(pixels), self._system, WGS84)
        places[:, 0] = _within_half_a_turn(places[:, 0], 0)
        return places

    def to_pixels(self, places: Points) -> Points:
        mapped = _converted(places, WGS84, self._system)
        if self._system.is_geographic:
            mapped[:, 0] = _within_half_a_turn(mapped[:, 0], self._middle[0])
        return (mapped - self._matrix[:, 2]) @ np.linalg.inv(self._matrix[:, :2]).T

    def _mapped(self, pixels: Points) -> Points:
        return pixels @ self._matrix[:, :2].T + self._matrix[:, 2]


def _within_half_a_turn(longitude: np.ndarray, middle: float) -> np.ndarray:
    return longitude - 360 * np.round((longitude - middle) / 360)


def _converted(points: Points, source: Any, target: Any) -> Points:
    """NaN where a point has no image. PROJ then refuses all, so the rest are found by halving."""
    try:
        with rasterio.Env():
            converted = np.array(rasterio.warp.transform(source, target, *points.T), float).T
    except GDAL_ERRORS:
        if len(points) == 1:
            return np.full((1, 2), np.nan)
        return np.concatenate([_converted(p, source, target) for p in np.array_split(points, 2)])
    return np.where(np.isfinite(converted), converted, np.nan)


def snap_bands(path: Path, count: int) -> list[tuple[str, str]] | None:
    """Band names and units from the tag of ESA's SNAP, which GDAL skips, if it lists `count`."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as tiff:
        start, end = _span_of_tag(tiff)
        # The rest of the header, which copies all the source's metadata, may be very long.
        if (first := tiff.find(_FIRST, start, end)) < 0:
            return None
        text = tiff[first : tiff.find(_LAST, first, end) + len(_LAST)]
    header = Metadata.parsed(text.decode("latin-1").encode(), "its list of bands")
    listed = [band.element for band in header.each("Spectral_Band_Info")]
    # Bands that SNAP computes from others are listed, and may not be stored.
    stored = [
        band
        for band in listed
        if band.findtext("VIRTUAL_BAND") != "true" and band.find("Filter_Band_Info") is None
    ]
    for bands in listed, stored:
        if len(bands) == count:
            return [(b.findtext("BAND_NAME", ""), b.findtext("PHYSICAL_UNIT", "")) for b in bands]
    return None


def _span_of_tag(tiff: mmap.mmap) -> tuple[int, int]:
    """Where its text lies, in a TIFF or a BigTIFF. Pillow cannot read a big-endian BigTIFF's."""
    order = "<" if tiff[:2] == b"II" else ">"
    big = 43 in tiff[2:4]
    offset, number = (struct.Struct(order + code) for code in ("QQ" if big else "IH"))
    entry = struct.Struct(order + ("HHQQ" if big else "HHII"))
    with suppress(struct.error):
        (directory,) = offset.unpack_from(tiff, offset.size)
        for index in range(number.unpack_from(tiff, directory)[0]):
            at = directory + number.size + index * entry.size
            tag, _, length, start = entry.unpack_from(tiff, at)
            if tag == DIMAP_TAG and start + length <= len(tiff):
                return start, start + length
    return 0, 0
