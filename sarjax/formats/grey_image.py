"""8-bit images: reading JPEG, PNG and the like as one channel, and writing an SLC's quicklook."""

import os
import warnings

import numpy as np
import PIL.Image
import PIL.ImageFile
from jaxtyping import Float, Real

from sarjax.errors import InputError
from sarjax.formats.files import atomic
from sarjax.imaging.image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")

WHITE_OVER_MEAN = 25.0
"""Deeper images saturate at this multiple of their mean, or at their peak if that is less."""

BLACK_BELOW_SEA_DB = 6.0
SPAN_DB = (25.0, 50.0)
"""The least and the most that lies between black and white."""

OUTLIERS = 4
"""So many of the brightest pixels have no say in the scale."""


def read_grey(path: str | os.PathLike[str]) -> Real[np.ndarray, "rows columns"]:
    """Reads an image's pixels from 0 to 255, as stored, whatever EXIF says of their orientation.

    Eight bits are taken to be scaled already, and colour becomes its luma. More bits are
    amplitudes in any unit, and come back as floats whose scale does not depend on it.

    Args:
        path: A JPEG, PNG, BMP or TIFF.

    Example:
        >>> import sarjax
        >>> import PIL.Image
        >>> PIL.Image.new("RGB", (2, 1), "white").save("white.png")
        >>> sarjax.read_grey("white.png").tolist()
        [[255, 255]]
    """
    try:
        with warnings.catch_warnings():
            # Pillow still refuses an image of twice the size that it would warn of.
            warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
            with PIL.Image.open(path, formats=("JPEG", "PNG", "BMP", "TIFF")) as image:
                if image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B"):
                    amplitude = _deep_luma(image, path)
                elif image.mode.startswith(("I", "F")):
                    amplitude = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
                else:
                    return np.asarray(image.convert("L"))
    except PIL.Image.DecompressionBombError as error:
        most = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"{path} has more than {most:,} pixels. Cut it into parts.") from error
    except (IndexError, OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or not an image"
        raise InputError(f"Cannot read {path}: {reason}. Give a whole JPEG or PNG.") from error
    if amplitude.min() < 0:
        raise InputError(f"{path} has negative values. Give amplitudes, not decibels.")
    if not amplitude.any():
        return amplitude
    mean = amplitude.sum(dtype=float) / np.count_nonzero(amplitude)
    white = float(min(amplitude.max(), WHITE_OVER_MEAN * mean))
    return np.minimum(amplitude / white, 1) * 255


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
        PIL.Image.fromarray(grey).save(temporary, "PNG", compress_level=1)
