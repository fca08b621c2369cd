"""NISAR's RSLC in HDF5, for which sarpy has no reader. Its rows are zero-Doppler time."""

import datetime
import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.interpolate import RegularGridInterpolator

from sarjax.errors import InputError
from sarjax.formats.products.focusing import Focusing, focusing_of, given
from sarjax.formats.products.geolocation import ControlPoints, Orbit, earth_centred
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product
from sarjax.formats.products.safe import chosen
from sarjax.formats.rasters.hdf5 import Matrix, guarded
from sarjax.formats.rasters.limits import refuse_absurd, refuse_long
from sarjax.formats.times import in_utc
from sarjax.physics.radar import SPEED_OF_LIGHT

GROUPS = "science/LSAR/RSLC", "science/SSAR/RSLC"
BANDS = "HH", "VV", "HV", "VH", "RH", "RV", "LH", "LV"
GRID_POINTS = 11


class Nisar(Product):
    """One polarisation of frequency A or B, which `swath` chooses. Times count from line 0."""

    values = "complex"

    def __init__(self, path: Path, options: ProductOptions) -> None:
        super().__init__(path)
        self._given = given(options)
        with guarded():
            file = self._open_files.enter_context(h5py.File(path, "r"))
            root = next(file[name] for name in GROUPS if name in file)
            swaths = root["swaths"]
            names = [name[-1] for name in swaths if name.startswith("frequency")]
            frequency = chosen(options.swath, names, "swath")
            self._swath = swath = swaths[f"frequency{frequency}"]
            band = chosen(options.band, [name for name in swath if name in BANDS], "band")
            self.part, self._pixels = f"{frequency} {band}", Matrix(swath[band])
            rows, columns = self._pixels.shape
            refuse_absurd(rows, columns)
            self.shape, times = (rows, columns), swaths["zeroDopplerTime"]
            self.time = self._start = _epoch(times) + datetime.timedelta(seconds=float(times[0]))
            self._line_s = _positive(swaths["zeroDopplerTimeSpacing"])
            self._near_m = float(swath["slantRange"][0])
            self._step_m = _positive(swath["slantRangeSpacing"])
            self._processing = root["metadata/processingInformation/parameters"]
            self._table = self._processing[f"frequency{frequency}"]
            orbit = root["metadata/orbit"]
            vectors = self._seconds(orbit["time"]), _read(orbit["position"])
            self._orbit = Orbit(*vectors, rows * self._line_s)
            side = root.parent["identification/lookDirection"].asstr()[()]
            self._right = side.strip().lower().startswith("r")
            sides = (np.linspace(0, count - 1, GRID_POINTS) for count in (columns, rows))
            pixels = np.stack(np.meshgrid(*sides), -1).reshape(-1, 2)
            self.geolocation = ControlPoints(pixels + 0.5, self._places(pixels))

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self._pixels[rows, columns]

    def _seconds(self, times: Any) -> np.ndarray:
        return _read(times) + (_epoch(times) - self._start).total_seconds()

    def _places(self, pixels: np.ndarray) -> np.ndarray:
        times_s, range_m = pixels[:, 1] * self._line_s, self._near_m + pixels[:, 0] * self._step_m
        return self._orbit.places(times_s, range_m, self._given.get("height_m", 0.0), self._right)

    def _velocity_mps(self) -> float:
        """The effective one, at the middle: `V^2 = R R''`."""
        middle = np.array([self.shape[::-1]]) / 2
        track = self._orbit.position_m(middle[0, 1] * self._line_s + np.array([-0.5, 0, 0.5]))
        squares = np.square(track - earth_centred(self._places(middle))).sum(1)
        return math.sqrt(2 * np.diff(squares, 2).item())

    def _focusing(self) -> Focusing:
        with guarded():
            table, swath = self._table, self._swath
            axes = table if "slantRange" in table else self._processing
            grid = self._seconds(axes["zeroDopplerTime"]), _read(axes["slantRange"])
            between = RegularGridInterpolator(
                grid, _read(table["dopplerCentroid"]), bounds_error=False, fill_value=None
            )
            stated = {
                "carrier_hz": _positive(swath["processedCenterFrequency"]),
                "prf_hz": 1 / self._line_s,
                "sample_rate_hz": SPEED_OF_LIGHT / (2 * self._step_m),
                "bandwidth_hz": _positive(swath["processedRangeBandwidth"]),
                "doppler_bandwidth_hz": _positive(swath["processedAzimuthBandwidth"]),
                "velocity_mps": self._velocity_mps(),
                "near_range_m": self._near_m,
            }

        def centroid_hz(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return between((rows * self._line_s, self._near_m + columns * self._step_m))

        middle_hz = centroid_hz(*np.reshape(self.shape, (2, 1, 1)) // 2).item()
        return focusing_of(
            self,
            stated | {"doppler_centroid_hz": middle_hz},
            self._given,
            offset_hz=lambda rows, columns: centroid_hz(rows, columns) - middle_hz,
        )


def _read(stored: Any) -> np.ndarray:
    refuse_long(stored.nbytes, stored.name)
    return np.asarray(stored[()], float)


def _positive(stored: Any) -> float:
    if not 0 < (value := float(_read(stored))) < math.inf:
        raise InputError(f"{stored.name} is {value}. Get the product again.")
    return value


def _epoch(times: Any) -> datetime.datetime:
    """From units such as `seconds since 2026-01-01T00:00:00`."""
    text = np.asarray(times.attrs["units"]).astype(str).item().removeprefix("seconds since ")
    return in_utc(datetime.datetime.fromisoformat(text))
