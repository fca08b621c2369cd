"""Gaofen-3 Level 1A: a `meta.xml`, and for each polarisation a TIFF of two bands, I and Q."""

import dataclasses
import math
import re
from pathlib import Path

import numpy as np
from numpy.polynomial import polynomial

from sarjax.errors import InputError
from sarjax.formats.products.focusing import Focusing, focusing_of, given, water_height
from sarjax.formats.products.geolocation import ControlPoints, Orbit
from sarjax.formats.products.geotiff import GeoTiff
from sarjax.formats.products.metadata import Metadata
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product
from sarjax.formats.products.safe import chosen
from sarjax.formats.rasters.dataset import Raster
from sarjax.physics.radar import SPEED_OF_LIGHT

GRID_POINTS = 11
_TIFF = re.compile(r"_(HH|HV|VH|VV)_[^_]+\.tiff?$", re.IGNORECASE)
_START = "imageinfo/imagingTime/start"
_WAVE = "sensor/waveParams/wave"
_CENTROID = "processinfo/DopplerCentroidCoefficients/d"
_RATE = "processinfo/DopplerRateValuesCoefficients/r"
_REFERENCE = "processinfo/DopplerParametersReferenceTime"
_METRES_PER_MICROSECOND = SPEED_OF_LIGHT / 1e6
_WINDOWS = ("processinfo/AzimuthWeightPara", "processinfo/RangeWeightPara")


def open_gaofen3(path: Path, meta: Path, options: ProductOptions) -> Product:
    """`path` is the product's folder, its `meta`, or one of its TIFFs. Other levels than 1A have
    one real band, and are read as any GeoTIFF is.
    """
    # Their names differ only in the polarisation, which comes before the product's number.
    scene, _, number = ["", "", *meta.name.removesuffix(".meta.xml").rsplit("_", 2)][-3:]
    files = [path] if path.suffix.lower() in (".tif", ".tiff") else sorted(meta.parent.iterdir())
    bands = {
        match[1].upper(): file
        for file in files
        if (match := _TIFF.search(file.name)) and file.stem == f"{scene}_{match[1]}_{number}"
    }
    if not bands:
        raise InputError(
            f"there is no TIFF such as {scene}_HH_{number}.tiff beside {meta.name}. Give the "
            "product as it was delivered."
        )
    band = chosen(options.band, list(bands), "band")
    about, raster = Metadata.read(meta), Raster(bands[band])
    product: Product
    if raster.dataset.count == 2:
        product = Gaofen3(path, about, raster, options)
    else:
        raster.close()
        product = GeoTiff(bands[band], dataclasses.replace(options, band=None))
    product.path, product.part, product.files = path, band, [meta, bands[band]]
    product.time = about.time(_START) if about.has(_START) else None
    return product


class Gaofen3(Product):
    values = "complex"

    def __init__(self, path: Path, meta: Metadata, raster: Raster, options: ProductOptions) -> None:
        super().__init__(path)
        self._open_files.callback(raster.close)
        self._meta, self._raster, self.shape = meta, raster, raster.shape
        rows, columns = meta.number("imageinfo/height"), meta.number("imageinfo/width")
        raster.require_shape(rows, columns, meta.name)
        self._given = given(options)
        self._axes = {
            "prf_hz": meta.stated("imageinfo/eqvPRF"),
            "sample_rate_hz": meta.stated("imageinfo/eqvFs", 1e6),
            "near_range_m": meta.stated("imageinfo/nearRange"),
        }
        self._axes |= {key: self._given[key] for key in self._axes.keys() & self._given.keys()}
        self._reference_m = meta.stated(_REFERENCE, _METRES_PER_MICROSECOND)
        if all(self._axes.values()):
            self.geolocation = self._from_orbit()

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self._raster.read(1, rows, columns) + 1j * self._raster.read(2, rows, columns)

    def _range_m(self, columns: np.ndarray) -> np.ndarray:
        near_m, rate_hz = (
            self._axes[key] or math.nan for key in ("near_range_m", "sample_rate_hz")
        )
        return near_m + columns * SPEED_OF_LIGHT / (2 * rate_hz)

    def _across(self, coefficients: str, columns: np.ndarray) -> np.ndarray:
        """One of its polynomials, which are in microseconds of one-way time about a reference.

        Its Doppler is `+2 R' / lambda`, the opposite of sarjax's: its rate is positive, and its
        corners lie ahead of the radar where its centroid is negative.
        """
        terms = [self._meta.stated(f"{coefficients}{n}") or 0.0 for n in range(5)]
        offset_m = self._range_m(columns) - (self._reference_m or math.nan)
        return polynomial.polyval(offset_m / _METRES_PER_MICROSECOND, terms)

    def _from_orbit(self) -> ControlPoints:
        meta, line_s = self._meta, 1 / (self._axes["prf_hz"] or math.nan)
        start, vectors = meta.time(_START), meta.several("GPS/GPSParam")
        orbit = Orbit(
            np.array([vector.seconds("TimeStamp", start) for vector in vectors]),
            np.array([[v.number(f"{axis}Position") for axis in "xyz"] for v in vectors]),
            self.shape[0] * line_s,
        )
        sides = (np.linspace(-0.5, side - 0.5, GRID_POINTS) for side in self.shape[::-1])
        columns, rows = (values.ravel() for values in np.meshgrid(*sides))
        height_m = water_height(self._given, meta.stated("processinfo/DEM") or 0.0)
        right = meta.text("sensor/lookDirection").upper().startswith("R")
        times_s = rows * line_s
        if self._reference_m and meta.stated(f"{_RATE}0"):
            # As the product's own corners show, a line's time is that of the beam's crossing.
            times_s -= self._across(_CENTROID, columns) / self._across(_RATE, columns)
        places = orbit.places(times_s, self._range_m(columns), height_m, right)
        return ControlPoints(np.stack([columns, rows], axis=1) + 0.5, places)

    def _focusing(self) -> Focusing:
        meta = self._meta
        spotlight = meta.text("sensor/imagingMode") == "SL"
        wavelength_m = meta.stated("sensor/lamda")
        reference_m, rate = self._reference_m, meta.stated(f"{_RATE}0")
        stated = self._axes | {
            "mode": "spotlight" if spotlight else "stripmap",
            "carrier_hz": SPEED_OF_LIGHT / wavelength_m if wavelength_m else None,
            "bandwidth_hz": meta.stated("processinfo/RangeLookBandWidth", 1e6)
            or meta.stated(f"{_WAVE}/bandWidth", 1e6),
            "doppler_bandwidth_hz": meta.stated("processinfo/AzimuthLookBandWidth")
            or meta.stated(f"{_WAVE}/proBandwidth"),
        }
        if rate and wavelength_m and reference_m:
            stated["velocity_mps"] = math.sqrt(abs(rate * wavelength_m * reference_m) / 2)
        offset_hz = None
        # A spotlight's centroid drifts in azimuth, which the polynomial leaves out: it is measured.
        if not spotlight and reference_m and meta.has(f"{_CENTROID}0"):
            stated["doppler_centroid_hz"] = middle_hz = -meta.number(f"{_CENTROID}0")

            def offset_hz(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
                return -self._across(_CENTROID, columns) - middle_hz + 0.0 * rows

        focusing = focusing_of(self, stated, self._given, offset_hz=offset_hz)
        if "sidelobe_db" in self._given:
            return focusing
        # A window is stated by the level of its sidelobes.
        azimuth, slant = (meta.numbers(path)[0] if meta.has(path) else 0.0 for path in _WINDOWS)
        return focusing.with_taylor(azimuth, slant)
