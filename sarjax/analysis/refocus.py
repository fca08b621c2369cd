"""Refocusing a ship: one phase history for the whole of it, then errors that vary over its hull."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from sarjax.analysis.quality import entropy
from sarjax.analysis.refocusing.autofocus import phase_gradient
from sarjax.analysis.refocusing.evidence import stands_out
from sarjax.analysis.refocusing.motion import Motion, doppler_offset_hz, motion_of
from sarjax.analysis.refocusing.phase_history import Aperture, blur
from sarjax.analysis.refocusing.stages import (
    Estimate,
    Progress,
    across_range,
    along_azimuth,
    common,
)
from sarjax.errors import InputError
from sarjax.imaging.image import Image

FEWEST_ROWS = 4
FEWEST_CELLS = 3
"""Along a shorter box there is no room for a blur."""

SURROUNDINGS = 48
"""Pixels on each side of the box that show what the sea is like."""

MARGIN = 0.05
"""How much more entropy another account must explain, to be believed before a common motion."""


@dataclass(frozen=True, eq=False)
class Refocused:
    """A box before and after, on the image's own grid."""

    before: Image
    autofocused: Image
    """By phase-gradient autofocus alone, which has no guard against sharpening the sea."""
    after: Image
    corrections: tuple[str, ...]
    """Those kept, among `common`, `doppler`, `azimuth` and `range`. With none, nothing changed."""
    motion: Motion


def refocus(
    image: Image, box: Sequence[float], progress: Progress = lambda items, _: items
) -> Refocused:
    """Refocus the ship in `box`: x0, y0, x1, y1 in pixels, where x is range, rounded outward."""
    corner, shape = whole_pixels(box, image.grid.shape)
    image = image.replace(pixels=np.asarray(image.pixels))
    patch = image.crop(corner, shape)
    if not _intensity(patch).any():
        raise InputError("the box holds no data, only zeros or NaN. Give a box round a ship.")
    aperture = Aperture(patch, doppler_offset_hz(patch))
    best = Estimate.untouched(aperture, _holds_a_ship(image, corner, shape))
    autofocused = after = patch
    if shape[0] >= FEWEST_CELLS * aperture.cell_rows:
        # The products are small, and BLAS's idle threads would spin on the cores that XLA needs.
        with threadpool_limits(1, "blas"):
            best, autofocused = _estimate(best, progress)
    if best.corrections:
        after = best.aperture.image(best.aperture.aligned(best.signal))
    history = best.phase if best.corrections else None
    motion = motion_of(best.aperture, after, history, best.ship_seen)
    return Refocused(patch, autofocused, after, best.corrections, motion)


def whole_pixels(
    box: Sequence[float], shape: tuple[int, int]
) -> tuple[tuple[int, int], tuple[int, int]]:
    """The first row and column of every pixel that the box touches, and how many there are."""
    text = ",".join(f"{edge:g}" for edge in box)
    if len(box) != 4 or not (np.isfinite(box).all() and box[0] < box[2] and box[1] < box[3]):
        raise InputError(f"the box is {text}. Give X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1.")
    (left, top), (right, bottom) = map(math.floor, box[:2]), map(math.ceil, box[2:])
    if min(left, top) < 0 or right > shape[1] or bottom > shape[0]:
        raise InputError(
            f"the box {text} leaves the image. Keep X, which is range, from 0 to {shape[1]}, "
            f"and Y, which is azimuth, from 0 to {shape[0]}."
        )
    if bottom - top < FEWEST_ROWS:
        raise InputError(f"the box {text} is too short. Make Y1 - Y0 at least {FEWEST_ROWS}.")
    return (top, left), (bottom - top, right - left)


def entropy_of(image: Image) -> float:
    return float(entropy(_intensity(image)))


def _intensity(image: Image) -> np.ndarray:
    """Over the brightest pixel's, with zero for no data."""
    amplitude = np.abs(np.nan_to_num(np.asarray(image.pixels)).astype(complex))
    return (amplitude / (amplitude.max() or 1.0)) ** 2


def _holds_a_ship(image: Image, corner: tuple[int, int], shape: tuple[int, int]) -> bool:
    first = np.maximum(np.subtract(corner, SURROUNDINGS), 0)
    last = np.minimum(np.add(corner, shape) + SURROUNDINGS, image.grid.shape)
    wider = _intensity(image.crop(tuple(first.tolist()), tuple((last - first).tolist())))
    inside = np.zeros(wider.shape, bool)
    row, column = corner - first
    inside[row : row + shape[0], column : column + shape[1]] = True
    return stands_out(wider[inside], wider[inside if inside.all() else ~inside])


def _estimate(untouched: Estimate, progress: Progress) -> tuple[Estimate, Image]:
    """The best correction, and the image that autofocus alone gives."""
    apertures = [untouched.aperture, dataclasses.replace(untouched.aperture, in_doppler=True)]
    starts = [phase_gradient(aperture) for aperture in progress(apertures, "Autofocus")]
    signals = [a.aligned(a.without(start)) for a, start in zip(apertures, starts, strict=True)]
    sharper = int(blur(signals[1]) < blur(signals[0]))
    best = common(untouched, starts[0], progress)
    if sharper:
        in_doppler = Estimate.untouched(apertures[1], untouched.ship_seen)
        best = _unless_beaten(best, common(in_doppler, starts[1], progress))
    best = along_azimuth(best, (1, 5), progress)
    if best.corrections:  # A common phase may have sharpened one end at the other's cost.
        best = _unless_beaten(best, along_azimuth(untouched, (1,), progress))
    return across_range(best, progress), apertures[sharper].image(signals[sharper])


def _unless_beaten(best: Estimate, other: Estimate) -> Estimate:
    return other if other.corrections and other.entropy < best.entropy - MARGIN else best
