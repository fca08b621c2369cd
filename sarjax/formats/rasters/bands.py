"""One band of a raster that GDAL reads, and what its metadata say of its values and its time."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp

from sarjax.errors import InputError
from sarjax.formats.rasters.dataset import Raster
from sarjax.formats.rasters.snap import snap_bands, snap_element
from sarjax.formats.times import in_utc

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_COLOUR = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_UNIT_TAGS = ("unit", "units", "scale", "values")
_WORDS = {
    "db": {"db", "decibel", "decibels"},
    "amplitude": {"amplitude", "magnitude"},
    "power": {"power", "intensity", "sigma0", "gamma0", "beta0"},
}
"""In order, as `Sigma0_VV_db` is in decibels."""

_TIME_TAGS = (
    *("acquisition_start_time", "zero_doppler_start_time", "acquisitiondatetime"),
    *("acquisition_time", "time_coverage_start", "start_datetime"),
)
"""A TIFF's own DateTime is when the file was written."""

_SENTINEL1_TIME = re.compile(r"S1[A-Z][_-][\w-]*?(\d{8}T\d{6})", re.IGNORECASE)


class Band:
    """The band or variable that is asked for. By default it is HH or VV, or else the first. Colour
    becomes its luma, and a pair of bands named I and Q is complex.

    Attributes:
        part: Its name, if the file has others.
        values: `complex`, or the scale that the file states, or None.
    """

    def __init__(
        self,
        path: Path,
        band: str | None = None,
        variable: str | None = None,
        member: str | None = None,
    ) -> None:
        self.raster, self.part = Raster(path, member), ""
        try:
            if not self.raster.dataset.count:
                self._enter(path, variable or band)
                band = band if variable else None
            self._path, self._name = path, Path(member or path).name
            self._snap = member is None and self.raster.dataset.driver == "GTiff"
            self._choose(band)
        except InputError:
            self.raster.close()
            raise

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        if self._colour:
            luma = np.stack([self.raster.read(b, rows, columns) for b in (1, 2, 3)], -1) @ LUMA
            return luma.round() if self.eight_bit else luma
        values = self.raster.read(self._number, rows, columns)
        if self._quadrature:
            return values + 1j * self.raster.read(self._number + 1, rows, columns)
        if self._palette is not None:
            grey = self._palette.take(np.nan_to_num(values).astype(int), mode="clip").round()
            return np.where(np.isnan(values), np.nan, grey).astype(np.float32)
        return values

    def time(self) -> datetime.datetime | None:
        """When the acquisition began, from its tags, SNAP's header or a Sentinel-1 file's name."""
        dataset = self.raster.dataset
        tags = dataset.tags(ns="ENVI") | dataset.tags(ns="IMAGERY") | dataset.tags()
        tags = {key.lower().rpartition("#")[2]: text for key, text in tags.items()}
        texts = [tags[key].strip() for key in _TIME_TAGS if key in tags]
        start = snap_element(self._path, "PRODUCT_SCENE_RASTER_START_TIME") if self._snap else None
        if start is not None:
            with suppress(ValueError):
                return in_utc(datetime.datetime.strptime(start.text or "", "%d-%b-%Y %H:%M:%S.%f"))
        for text in texts + _SENTINEL1_TIME.findall(self._name):
            with suppress(ValueError, OverflowError):
                return in_utc(datetime.datetime.fromisoformat(text.upper()))
        return None

    def _enter(self, path: Path, wanted: str | None) -> None:
        """Opens one of the variables of a netCDF or HDF5 file in its place."""
        tags = self.raster.dataset.tags(ns="SUBDATASETS")
        found = [name for key, name in tags.items() if key.endswith("_NAME")]
        names = [name.rpartition(":")[2].strip("/") for name in found]
        index = _index(names, wanted, "variable") if found else None
        if index is None:
            raise InputError(f"it holds {_listed(names) or 'no image'}. Choose with --variable.")
        self.raster.close()
        self.raster, self.part = Raster(path, subdataset=found[index]), names[index]

    def _choose(self, wanted: str | None) -> None:
        dataset = self.raster.dataset
        bands = (self._snap and snap_bands(self._path, dataset.count)) or [
            (name or self.part, unit or "")
            for name, unit in zip(dataset.descriptions, dataset.units, strict=True)
        ]
        names = [name for name, _ in bands]
        index = _index(names, wanted, "band") or 0
        self._number, self._palette = index + 1, None
        self._quadrature = [_words(name)[:1] for name in names[index : index + 2]] == [["i"], ["q"]]
        self._colour = wanted is None and dataset.colorinterp[:3] == _COLOUR
        if dataset.colorinterp[index] == ColorInterp.palette:
            self._palette = np.array(list(dataset.colormap(index + 1).values()))[:, :3] @ LUMA
        if dataset.count > 1 and not self._colour:
            self.part = names[index] or f"band {index + 1}"
        self.eight_bit = dataset.dtypes[0] == "uint8" and dataset.scales[index] == 1
        tags = dataset.tags() | dataset.tags(index + 1)
        said = [*bands[index], *(text for key, text in tags.items() if key.lower() in _UNIT_TAGS)]
        words = set(_words(" ".join(said)))
        self.values = next((kind for kind, names in _WORDS.items() if names & words), None)
        if self.raster.is_complex or self._quadrature:
            self.values = "complex"


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(name[:60] for name in names[:20]) + ", ..." * (len(names) > 20)


def _index(names: list[str], wanted: str | None, kind: str) -> int | None:
    """Of the name or number that is asked for, or else of the first in HH or VV."""
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if wanted is None:
        return next((i for i, name in enumerate(names) if {"hh", "vv"} & set(_words(name))), None)
    for labels in numbers, names:
        if wanted in labels:
            return labels.index(wanted)
    asked = set(_words(wanted))
    if matches := [i for i, name in enumerate(names) if asked and asked <= set(_words(name))]:
        return matches[0]
    choices = _listed([name or number for name, number in zip(names, numbers, strict=True)])
    raise InputError(f"it has no {kind} {wanted}. Give --{kind} as one of {choices}.")
