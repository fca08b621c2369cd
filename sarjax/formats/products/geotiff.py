"""GeoTIFF, and the other rasters that GDAL reads, with their place on the Earth."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.warp

from sarjax.detection.raster import Raster
from sarjax.errors import InputError
from sarjax.formats.products.arrays import labelled_picture
from sarjax.formats.products.focusing import TAG, Focusing, focusing_of, from_tag, given
from sarjax.formats.products.geolocation import ControlPoints, Geolocation, Points
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product
from sarjax.formats.rasters.bands import Band
from sarjax.formats.rasters.dataset import GDAL_ERRORS

WGS84 = "EPSG:4326"


class GeoTiff(Product):
    """One band of the file, or of `member` of the zip. `stated` is a scale that its name gives."""

    def __init__(
        self,
        path: Path,
        options: ProductOptions,
        member: str | None = None,
        stated: str | None = None,
    ) -> None:
        super().__init__(path)
        self._given = given(options)
        self._band = band = Band(path, options.band, options.variable, member)
        self._open_files.callback(band.raster.close)
        self.shape, self.part, self.files = band.raster.shape, band.part, band.raster.files
        self.time = band.time()
        self.geolocation = georeference(band.raster.dataset, self._given.get("height_m"))
        # Even 8 bits are what the user says they are.
        self.eight_bit = band.eight_bit and band.values != "complex" and options.values is None
        self._take_scale(options, band.values or stated)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self._band.read(rows, columns)

    def as_labelled(self) -> Raster:
        return labelled_picture(self, self._band.eight_bit)

    def _focusing(self) -> Focusing:
        if not self.has_phase:
            return super()._focusing()
        tag = self._band.raster.dataset.tags().get(TAG)
        return focusing_of(self, from_tag(tag) if tag else {}, self._given)


def georeference(dataset: Any, water_m: float | None = None) -> Geolocation | None:
    """By its map projection, or else by its ground control points."""
    points, system = dataset.gcps
    if _on_earth(dataset.crs) and not dataset.transform.is_identity:
        return Projected(dataset.transform, dataset.crs, dataset.shape)
    if not (points and _on_earth(system)):
        return None
    pixels = np.array([(point.col, point.row) for point in points], float)
    mapped = np.array([(point.x, point.y) for point in points], float)
    heights_m = np.array([point.z or 0 for point in points], float)
    return ControlPoints(pixels, converted(mapped, system, WGS84), heights_m, water_m)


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
        places = converted(self._mapped(pixels), self._system, WGS84)
        places[:, 0] = _within_half_a_turn(places[:, 0], 0)
        return places

    def to_pixels(self, places: Points) -> Points:
        mapped = converted(places, WGS84, self._system)
        if self._system.is_geographic:
            mapped[:, 0] = _within_half_a_turn(mapped[:, 0], self._middle[0])
        return (mapped - self._matrix[:, 2]) @ np.linalg.inv(self._matrix[:, :2]).T

    def _mapped(self, pixels: Points) -> Points:
        return pixels @ self._matrix[:, :2].T + self._matrix[:, 2]


def _within_half_a_turn(longitude: np.ndarray, middle: float) -> np.ndarray:
    return longitude - 360 * np.round((longitude - middle) / 360)


def converted(points: Points, source: Any, target: Any) -> Points:
    """NaN where a point has no image. PROJ then refuses all, so the rest are found by halving."""
    try:
        with rasterio.Env():
            moved = np.array(rasterio.warp.transform(source, target, *points.T), float).T
    except GDAL_ERRORS:
        if len(points) == 1:
            return np.full((1, 2), np.nan)
        return np.concatenate([converted(p, source, target) for p in np.array_split(points, 2)])
    return np.where(np.isfinite(moved), moved, np.nan)
