"""8-bit images: reading JPEG, PNG and the like as one channel, and writing an SLC's quicklook."""

import math
import os
import struct
import warnings
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
from jaxtyping import Float, Real
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import PREFIXES, ImageFileDirectory_v2

from sarjax.detection.raster import ArrayRaster, as_raster
from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.files import atomic
from sarjax.formats.rasters.limits import installed, require_modules, require_room
from sarjax.imaging.image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")

MOST_PIXELS = 2 * 89_478_485
"""Of an image that is held whole. It is Pillow's own limit."""

_CUT = "Cut it into parts."

WHITE_OVER_MEAN = 25.0
"""Deeper images saturate at this multiple of their mean, or at their peak if that is less."""

BLACK_BELOW_SEA_DB = 6.0
SPAN_DB = (25.0, 50.0)
"""The least and the most that lies between black and white."""

OUTLIERS = 4
"""So many of the brightest pixels have no say in the scale."""


def read_grey(
    path: str | os.PathLike[str], shape: tuple[float, float] | None = None
) -> Real[np.ndarray, "rows columns"]:
    """Reads an image's pixels from 0 to 255, turned as its EXIF says, as labelling tools show it.

    Eight bits are taken to be scaled already, and colour becomes its luma. More bits are amplitude,
    power or decibels in any unit, as the file or its values show, and otherwise amplitude. They
    come back as amplitudes whose scale does not depend on the unit. Of several bands, HH or VV is
    read, or else the first.

    Args:
        path: A JPEG, PNG, BMP or TIFF.
        shape: The rows and columns that its labels state. If only the image as stored has them,
            the labels were drawn on that, and it is not turned.

    Example:
        >>> import sarjax
        >>> import PIL.Image
        >>> PIL.Image.new("RGB", (2, 1), "white").save("white.png")
        >>> sarjax.read_grey("white.png").tolist()
        [[255, 255]]
    """
    pixels, stated = read_stored(path, shape)
    if pixels.dtype == np.uint8:
        return pixels
    with naming(path):
        raster = as_raster(pixels, stated)
        if raster._scale.doubt and stated is None:
            raster = ArrayRaster(pixels)
        return to_grey(raster.amplitude((0, 0), raster.shape))


def to_grey(amplitude: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """From amplitudes in any unit to floats from 0 to 255."""
    if not amplitude.any():
        return amplitude
    mean = amplitude.sum(dtype=float) / np.count_nonzero(amplitude)
    white = float(min(amplitude.max(), WHITE_OVER_MEAN * mean))
    return np.minimum(amplitude / white, 1) * 255


def read_stored(
    path: str | os.PathLike[str], shape: tuple[float, float] | None = None
) -> tuple[np.ndarray, str | None]:
    """One upright channel as uint8 or float32, and the scale that the file states, if any."""
    try:
        tags = tiff_tags(path)
        deep = bool(tags) and not _is_plain(tags)
        if deep and (installed("rasterio") or tags.get(Base.SamplesPerPixel, 1) > 1):
            with naming(path):
                pixels, stated = _by_gdal(Path(path))
            return _upright(pixels, tags.get(Base.Orientation), shape), stated
        # Given a path, Pillow would map a TIFF that has to be turned in its turned shape.
        with (
            warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning),
            Path(path).open("rb") as file,
            PIL.Image.open(file, formats=("JPEG", "PNG", "BMP", "TIFF")) as image,
            naming(path),
        ):
            pixels = _by_pillow(image, path)
            # Pillow turns a TIFF as it loads it.
            turn = None if tags else image.getexif().get(Base.Orientation)
        return _upright(pixels, turn, shape), None
    except InputError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than {MOST_PIXELS:,} pixels. {_CUT}") from error
    except MemoryError as error:
        raise InputError(f"{path} is larger than memory. {_CUT}") from error
    except (IndexError, OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or not an image"
        raise InputError(f"Cannot read {path}: {reason}. Give a whole JPEG or PNG.") from error


def tiff_tags(path: str | os.PathLike[str]) -> ImageFileDirectory_v2 | dict[int, int]:
    """Those of a TIFF's first image. Any other file, or a damaged one, has none."""
    with Path(path).open("rb") as file, warnings.catch_warnings(action="ignore"):
        if (header := file.read(16))[:4] not in PREFIXES:
            return {}
        try:
            tags = ImageFileDirectory_v2(header if header[2] == 43 else header[:8])
            file.seek(tags.next)
            tags.load(file)
        except (MemoryError, OSError, OverflowError, SyntaxError, ValueError, struct.error):
            return {}
    return tags


def _is_plain(tags: ImageFileDirectory_v2 | dict[int, int]) -> bool:
    """Whether a TIFF is grey or colour in eight bits. Pillow misreads or refuses most others."""
    grey = tags.get(Base.PhotometricInterpretation) in (0, 1)
    bands = grey and tags.get(Base.SamplesPerPixel, 1) > 1
    return bool(np.max(tags.get(Base.BitsPerSample, 1)) <= 8) and not bands


def _by_pillow(image: PIL.ImageFile.ImageFile, path: str | os.PathLike[str]) -> np.ndarray:
    deep_colour = image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B")
    deep = deep_colour or image.mode.startswith(("I", "F"))
    _refuse_large(math.prod(image.size), deep)
    if deep_colour:
        return _deep_luma(image, path)
    return np.asarray(image, np.float32) if deep else np.asarray(image.convert("L"))


def _by_gdal(path: Path) -> tuple[np.ndarray, str | None]:
    require_modules("a TIFF of several bands, or of deep colour,", "rasterio")
    from sarjax.formats.rasters.bands import Band

    band = Band(path)
    with closing(band.raster):
        rows, columns = band.raster.shape
        _refuse_large(rows * columns, deep=True)
        pixels = band.read(slice(0, rows), slice(0, columns))
    if band.values == "complex":
        return np.abs(pixels), "amplitude"
    return np.nan_to_num(pixels).astype(np.uint8) if band.eight_bit else pixels, band.values


def _refuse_large(pixels: int, deep: bool) -> None:
    if pixels > MOST_PIXELS:
        raise InputError(f"it has more than {MOST_PIXELS:,} pixels. {_CUT}")
    require_room((40 if deep else 12) * pixels, _CUT)


def _upright(pixels: np.ndarray, turn: object, shape: tuple[float, float] | None) -> np.ndarray:
    if turn not in range(2, 9):
        return pixels
    image = PIL.Image.fromarray(pixels)
    image.getexif()[Base.Orientation] = turn
    turned = np.asarray(PIL.ImageOps.exif_transpose(image))
    if shape is not None and math.dist(shape, pixels.shape) < math.dist(shape, turned.shape):
        return pixels
    return turned


def _deep_luma(image: PIL.ImageFile.ImageFile, path: str | os.PathLike[str]) -> np.ndarray:
    """Pillow keeps only the high bytes of 16-bit colour. Read in reverse, it gives the low."""
    with PIL.Image.open(path) as swapped:
        swapped.tile = [swapped.tile[0]._replace(args=f"{image.mode};16L")]
        colour = 256 * np.asarray(image, np.float32) + np.asarray(swapped)
    return colour[..., :3] @ np.array([0.299, 0.587, 0.114], np.float32)


def intensity(image: Image) -> Float[np.ndarray, "rows columns"]:
    """Each pixel's power over the brightest one's, with zero where there is no data."""
    amplitude = np.nan_to_num(np.abs(np.asarray(image.pixels)), copy=False, posinf=0.0)
    # Scaled first, since a square may leave float32's range at either end.
    amplitude /= amplitude.max() or 1.0
    return np.square(amplitude, out=amplitude)


def shades(power: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """Decibels from 0 (black) to 1 (white).

    Black lies a little below the median, which is the sea, unless that is too far below the
    brightest pixels, as it is in an image without noise.
    """
    lit = power[power > 0]
    if not lit.size:
        return np.zeros_like(power)
    places = [lit.size // 2, max(lit.size - 1 - OUTLIERS, lit.size // 2)]
    sea_db, bright_db = 10 * np.log10(np.partition(lit, places)[places])
    black_db = max(sea_db - BLACK_BELOW_SEA_DB, bright_db - SPAN_DB[1] - 2 * BLACK_BELOW_SEA_DB)
    with np.errstate(divide="ignore"):
        level_db = 10 * np.log10(power)
    return np.clip((level_db - black_db) / np.clip(bright_db - black_db, *SPAN_DB), 0, 1)


def write_picture(path: str | os.PathLike[str], image: Image) -> None:
    """Writes a grey 8-bit PNG with one pixel for each of the image's, so that boxes fit both."""
    grey = np.round(255 * shades(intensity(image))).astype(np.uint8)
    with atomic(path) as temporary:
        PIL.Image.fromarray(grey).save(temporary, "PNG", compress_type=zlib.Z_RLE)
