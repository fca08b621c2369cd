"""Checking a land mask against the image that it was laid over."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sarjax.detection.raster import Raster
from sarjax.errors import InputError
from sarjax.imaging.detected import block_sums

LEAST_SEA = 256
"""In the overview's pixels, not counting those on a shore. A sliver beside a mask is no sea."""

BLOCK, LEAST_PAIRS = (8, 8), 16
"""The two sides of a mask are compared in such blocks, if each has so many pairs of them."""

BRIGHTER_DB, ROUGHER = 4.0, 1.5
"""A mask is inverted if what it leaves is so much brighter than what it hides, unless that is so
many times rougher: a windy sea may outshine the land, but is smoother."""

FAR_ROUGHER, DARKER_DB = 2.0, 8.0
"""It is also inverted if what it leaves is so many times rougher, and not so much darker."""


class NoSea(InputError):
    """A land mask leaves nothing of an image to search."""


@dataclass(frozen=True)
class Masking:
    """Which part of a mask was taken for land, and its share of an image's data."""

    sense: str
    share: float

    def __str__(self) -> str:
        return f"{self.share:.0%} is masked as land: {self.sense}"


def require_sea(raster: Raster, sense: str) -> None:
    """Refuses a masked raster that has only land left."""
    assert raster.land is not None
    has_data, land = raster.overview.amplitude > 0, raster.land.overview
    if not land[has_data].any():
        return
    sea = ndimage.minimum_filter(has_data & (land < 0.5), 3)
    if sea.sum() <= min(LEAST_SEA, has_data.sum() // 100):
        raise NoSea(
            f"the land mask leaves no sea in it, with land taken to be {sense}. If the mask shows "
            "the sea, give the other --land-is, marked or unmarked."
        )


def sign_of_inversion(raster: Raster) -> str | None:
    """How a masked raster's sea compares with its land, if that shows them swapped."""
    assert raster.land is not None
    amplitude, full = raster.overview.amplitude, BLOCK[0] * BLOCK[1]
    has_data = amplitude > 0
    level = block_sums(20 * np.log10(np.where(has_data, amplitude, 1)), BLOCK) / full
    whole, land = (
        block_sums(has_data, BLOCK) == full,
        block_sums(raster.land.overview, BLOCK) / full,
    )
    sides = whole & (land < 0.01), whole & (land > 0.99)
    steps = [np.abs(np.diff(level))[side[:, 1:] & side[:, :-1]] for side in sides]
    if min(map(len, steps)) < LEAST_PAIRS:
        return None
    (left, hidden), rough = (np.median(level[side]) for side in sides), [*map(np.median, steps)]
    if left - hidden > BRIGHTER_DB and rough[1] <= ROUGHER * rough[0]:
        return f"{left - hidden:.0f} dB brighter"
    if left - hidden > -DARKER_DB and rough[0] > FAR_ROUGHER * rough[1] > 0:
        return f"{rough[0] / rough[1]:.0f} times rougher"
    return None
