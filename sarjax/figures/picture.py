"""Intensity in decibels, scaled so that both the sea and the ships on it can be seen."""

import os

import numpy as np
import PIL.Image
from jaxtyping import Float

from sarjax.files import atomic
from sarjax.imaging.image import Image

BLACK_BELOW_SEA_DB = 6.0
SPAN_DB = (25.0, 50.0)
"""The least and the most that lies between black and white."""

OUTLIERS = 4
"""So many of the brightest pixels have no say in the scale."""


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
