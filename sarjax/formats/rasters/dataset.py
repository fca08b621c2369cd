"""Opening a raster with GDAL, within limits, and so that no file can lead it to a network."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.errors
import rasterio.io
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from sarjax.errors import InputError
from sarjax.formats.rasters.limits import MOST_BLOCK_BYTES, TIFF, refuse_absurd, refuse_long
from sarjax.formats.rasters.virtual import is_virtual, local_copy

DRIVERS = (
    *("GTiff", "PNG", "JPEG", "JP2OpenJPEG", "BMP", "GIF", "WEBP", "PNM", "NITF", "HFA"),
    *("netCDF", "HDF5", "HDF5Image", "COSAR", "SAR_CEOS", "CEOS", "GFF", "VICAR", "LAN"),
    *("AAIGrid", "GSAG", "GSBG", "GS7BG", "RST", "SAGA", "RRASTER", "PAux", "MFF", "KRO"),
    *("ENVI", "EHdr", "ISCE", "ROI_PAC"),
)
"""Those that keep their pixels in the file or beside it. Others can name any file or service."""

MOST_SOURCES, DEEPEST = 10_000, 4
"""Of a VRT, counting those of the VRTs in it each time that they are named."""

GDAL_ERRORS = (rasterio.errors.RasterioError, rasterio.errors.CRSError, CPLE_BaseError)
_SETTINGS = {
    # A file beside the raster is looked for by name, which is quicker in a folder of thousands.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_CACHEMAX": MOST_BLOCK_BYTES,
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "RAW_CHECK_FILE_SIZE": True,
}
_ALONE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": False}


class Raster:
    """The raster at `path`, the TIFF `member` of the zip there, or the file's `subdataset`.

    Attributes:
        dataset: rasterio's. It has no bands if the file is a container of subdatasets.
        files: Those that its pixels and metadata come from.
    """

    def __init__(self, path: Path, member: str | None = None, *, subdataset: str = "") -> None:
        self._name, self._open_files = Path(member or path).name, ExitStack()
        # A name that is a file here is no address, and none of GDAL's virtual file systems.
        if not path.is_file():
            raise InputError(f"there is no file {path.name}. Check the path.")
        whole, self._tiff = path.absolute(), bool(member) or path.suffix.lower() in TIFF
        self._settings = _SETTINGS | (_ALONE if member else {})
        # GDAL's own rule, from 3.12, which it cannot apply to a copy of the VRT in memory.
        self._settings["GDAL_VRT_RAWRASTERBAND_ALLOWED_SOURCE"] = str(whole.parent)
        self.files, self._sources = [whole], 0
        try:
            with self._guarded():
                if member:
                    self.dataset = self._open(f"/vsizip/{{{whole}}}/{member}", ["GTiff"])
                elif is_virtual(path):
                    self.dataset = self._open(self._virtual(whole, 1), ["VRT"])
                else:
                    self.dataset = self._checked(whole, subdataset)
                self._open_files.callback(lambda: self.dataset.close())
                self.shape: tuple[int, int] = self.dataset.shape
                if self.dataset.count:
                    self._prepare(None if member else whole)
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        self._open_files.close()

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

    def _open(self, name: str, drivers: Sequence[str]) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            return rasterio.io.DatasetReader(name, driver=list(drivers))

    def _checked(self, path: Path, subdataset: str = "", tiff: bool = False) -> Any:
        """Opens a file, once the files that GDAL would open with any driver are known harmless."""
        names = {str(path), str(path.with_suffix(""))}
        for beside in _existing(names, ".hdr", ".aux.xml", ".xml", ".rsc", ".prj", ".tfw", ".wld"):
            refuse_long(beside.stat().st_size, beside.name)
        for beside in _existing({str(path)}, ".ovr", ".msk"):
            self._checked(beside, tiff=True).close()
        for beside in _existing(names, ".aux"):
            with beside.open("rb") as file:
                if file.read(16) != b"EHFA_HEADER_TAG\0":
                    raise InputError(f"{beside.name} is not ERDAS's file of that name. Remove it.")
        only_tiff = tiff or path.suffix.lower() in TIFF
        dataset = self._open(subdataset or str(path), ["GTiff"] if only_tiff else DRIVERS)
        if dataset.tags(ns="OVERVIEWS"):
            dataset.close()
            raise InputError(f"{path.name} names another file for its overviews. Remove that tag.")
        self.files += [file for file in map(Path, dataset.files) if file.is_file()]
        return dataset

    def _virtual(self, path: Path, depth: int) -> str:
        if depth > DEEPEST:
            raise InputError(f"its VRTs nest over {DEEPEST} deep. Name the rasters themselves.")

        def name_of(source: Path, is_raw: bool) -> str:
            self.files.append(source)
            self._sources += 1
            if self._sources > MOST_SOURCES:
                raise InputError(f"it has over {MOST_SOURCES:,} sources. Split it.")
            if is_raw:
                return str(source)
            if is_virtual(source):
                return self._virtual(source, depth + 1)
            if source not in known:
                with self._checked(source) as dataset:
                    refuse_absurd(*dataset.shape)
                    _refuse_large_blocks(dataset, source.name)
                    known[source] = dataset.driver
            if known[source] == "GTiff":
                return str(source)
            if "?" in str(source):
                raise InputError(f"the path of its source {source.name} has a '?'. Rename it.")
            # Bare samples may also read as a service's description, so the driver is named.
            return f"vrt://{source}?if={known[source]}"

        known: dict[Path, str] = {}
        copy = rasterio.io.MemoryFile(local_copy(path, name_of), ext=".vrt")
        return str(self._open_files.enter_context(copy).name)

    def _prepare(self, path: Path | None) -> None:
        """`path` is None in a zip, where a seek is slow."""
        refuse_absurd(*self.shape)
        if path is not None and _is_one_plain_strip(self.dataset):
            self._bypass_cache(path)
        else:
            _refuse_large_blocks(self.dataset, self._name)
        if path is None:
            return
        self.files = list(dict.fromkeys(self.files))
        if self.dataset.driver == "ENVI":  # GDAL takes the samples that are missing for zeros.
            dataset, header = self.dataset, self.dataset.tags(ns="ENVI")
            size = math.prod(self.shape) * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
            if header.get("file_compression", "0") == "0" and path.stat().st_size < size:
                raise InputError(f"{self._name} is cut short. Get it again.")
        # A file that is cut short fails here, and not an hour in.
        self.read(1, *(slice(side - 1, side) for side in self.shape))

    def _bypass_cache(self, path: Path) -> None:
        """SNAP stores each band as one strip, from which a window can be read alone. GDAL does not
        then notice the end of the file.
        """
        dataset = self.dataset
        starts = (dataset.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", n) for n in dataset.indexes)
        if max(int(start or 0) for start in starts) + _block_bytes(dataset) > path.stat().st_size:
            raise InputError(f"{self._name} is cut short. Get it again.")
        dataset.close()
        with rasterio.Env(GTIFF_DIRECT_IO=True):
            self.dataset = self._open(str(path), ["GTiff"])

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with rasterio.Env(**self._settings):
                yield
        except (*GDAL_ERRORS, UnicodeError) as error:
            kind = "a TIFF" if self._tiff else "a raster that sarjax reads"
            raise InputError(
                f"{self._name} is empty, cut short, damaged or not {kind}. Get it again"
                f"{'' if self._tiff else ', or save it as a GeoTIFF'}."
            ) from error


def _existing(stems: set[str], *suffixes: str) -> list[Path]:
    endings = [ending for suffix in suffixes for ending in (suffix, suffix.upper())]
    return [path for stem in stems for end in endings if (path := Path(stem + end)).is_file()]


def _block_bytes(dataset: Any) -> int:
    kind = dataset.dtypes[0]
    size = 4 if kind == "complex_int16" else np.dtype(kind).itemsize
    size *= dataset.count if dataset.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL" else 1
    return int(size * math.prod(dataset.block_shapes[0]))


def _is_one_plain_strip(dataset: Any) -> bool:
    whole = dataset.driver == "GTiff" and dataset.block_shapes[0] == dataset.shape
    return whole and dataset.compression is None and _block_bytes(dataset) > 2**24


def _refuse_large_blocks(dataset: Any, name: str) -> None:
    if dataset.count and _block_bytes(dataset) > MOST_BLOCK_BYTES:
        raise InputError(
            f"{name} is stored in pieces of over {MOST_BLOCK_BYTES // 2**20} MiB. "
            "Save it in tiles, as with gdal_translate -co TILED=YES."
        )
