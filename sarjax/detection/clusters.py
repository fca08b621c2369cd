"""From the pixels that pass a threshold to ships: one for a broken smear, two for close hulls."""

import math

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage
from scipy.spatial import KDTree

from sarjax.boxes import Boxes
from sarjax.detection.tiling import LONGEST_M

SIDELOBES_DB = 25.0
"""Pixels so far below a ship's peak do not widen its box."""

SLENDER, LEAST_BEAM_PX = 2.0, 2.5
"""A patch may be a hull if it is so many times as long as wide, and wider than a sidelobe."""

PARTS, SOLID = (0.02, 0.2), (0.92, 0.7)
"""With at least one of these parts of its cluster's pixels, it must fill so much of a rectangle."""

LEAST_BEAM_M = 6.0
"""A narrower streak is the image of one scatterer."""

STREAK, RAISED, LEAST_RAISED = (25, 3), 0.2, 0.55
"""A window holds a smear if the last part of its pixels are among the sea's brightest fifth."""

SMEAR_ROWS, SMEAR_ASPECT, SMEAR_DB = 64, 4.0, 20.0
"""A smear is this long and slender. With a higher peak over the threshold, it is a sidelobe."""

_PER_DB, _TOUCHING = math.log(10) / 10, np.ones((3, 3))
Pixels = Bool[np.ndarray, "rows columns"]


def ships_in(
    excess: Float[np.ndarray, "rows columns"],
    gap_px: np.ndarray,
    spacing_m: np.ndarray | None,
    least_pixels: int,
) -> Boxes:
    """A box for each cluster of pixels whose `ln(intensity / threshold)` is positive.

    With `r` the sum of their intensities over the threshold, its score is `1 - 1 / (2 + ln r)`.
    """
    passed = excess > 0
    if not passed.any():
        return Boxes.of(scores=())
    places, level, smears = np.argwhere(passed), excess[passed].astype(float), _smears(excess)
    grown = ndimage.maximum_filter(passed, (gap_px + 1).tolist()) | smears
    ship = np.unique(ndimage.label(grown, _TOUCHING)[0][passed], return_inverse=True)[1]
    sharp = _above_sidelobes(ship, level) & ~np.isin(ship, ship[smears[passed]])
    ship = _parted(ship, places, sharp, excess.shape, spacing_m)

    hull, count = _above_sidelobes(ship, level), ship.max() + 1
    low, high = np.full((count, 2), np.inf), np.zeros((count, 2))
    np.minimum.at(low, ship[hull], places[hull, ::-1])
    np.maximum.at(high, ship[hull], places[hull, ::-1] + 1)
    scores = 1 - 1 / (2 + np.log(np.bincount(ship, np.exp(level))))
    kept = np.bincount(ship) >= least_pixels
    return Boxes.of(np.hstack([low, high])[kept], np.zeros(kept.sum(), int), scores[kept])


def _above_sidelobes(ship: np.ndarray, level: np.ndarray) -> np.ndarray:
    peak = np.zeros(ship.max() + 1)
    np.maximum.at(peak, ship, level)
    return level > peak[ship] - SIDELOBES_DB * _PER_DB


def _smears(excess: Float[np.ndarray, "rows columns"]) -> Pixels:
    """Long streaks down the rows that stand over the sea, though only parts of them pass."""
    passed, below = excess > 0, np.isfinite(excess) & (excess <= 0)
    if len(excess) < SMEAR_ROWS or not (sample := excess[below][::7]).size:
        return np.zeros(excess.shape, bool)
    # Pixels that pass have no vote, so clear water between two ships does not join them.
    raised = below & (excess > np.quantile(sample, 1 - RAISED))
    votes = raised - np.float32(LEAST_RAISED) * ~passed
    streaks = ndimage.uniform_filter(votes, STREAK) > 1 / math.prod(STREAK)
    labels, smears = ndimage.label(streaks | passed, _TOUCHING)[0], np.zeros(excess.shape, bool)
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        rows, columns = labels[window].shape
        if rows >= max(SMEAR_ROWS, SMEAR_ASPECT * columns):
            own = labels[window] == number
            smears[window] |= own & (excess[window][own].max() < SMEAR_DB * _PER_DB)
    return smears


def _parted(
    ship: Int[np.ndarray, " pixels"],
    places: Int[np.ndarray, "pixels 2"],
    sharp: Bool[np.ndarray, " pixels"],
    shape: tuple[int, ...],
    spacing_m: np.ndarray | None,
) -> Int[np.ndarray, " pixels"]:
    """Each pixel's ship, once every cluster that holds several hulls is shared out among them."""
    picture = np.zeros(shape, bool)
    picture[tuple(places[sharp].T)] = True
    patch = ndimage.label(picture, _TOUCHING)[0][tuple(places.T)]
    sizes, cluster = np.bincount(patch), np.zeros(patch.max() + 1, int)
    cluster[patch] = ship
    totals = np.bincount(ship, sharp)
    part = sizes / np.maximum(totals[cluster], 1)
    large = np.flatnonzero((part >= PARTS[0]) & (sizes >= SLENDER * LEAST_BEAM_PX**2))
    large, fill = large[large > 0], np.where(part >= PARTS[1], SOLID[1], SOLID[0])
    parted = ship.copy()
    for number in np.flatnonzero(np.bincount(cluster[large]) > 1):
        own = np.flatnonzero(ship == number)
        candidates = large[cluster[large] == number]
        hulls = [
            p for p in candidates if _is_hull(places[own[patch[own] == p]], fill[p], spacing_m)
        ]
        if len(hulls) > 1:
            cores = own[np.isin(patch[own], hulls)]
            nearest = KDTree(places[cores]).query(places[own])[1]
            parted[own] = len(totals) + patch[cores[nearest]]
    return np.unique(parted, return_inverse=True)[1]


def _is_hull(places: np.ndarray, fill: float, spacing_m: np.ndarray | None) -> bool:
    """By the sides of the rectangle that has the same second moments."""
    step = np.ones(2) if spacing_m is None else spacing_m
    moments = 12 * np.cov(places.T, bias=True) + np.eye(2)
    sides_px = np.sqrt(np.linalg.eigvalsh(moments))
    beam, length = np.sqrt(np.linalg.eigvalsh(moments * np.outer(step, step)))
    solid = sides_px[0] >= LEAST_BEAM_PX and len(places) >= fill * sides_px.prod()
    sized = spacing_m is None or (beam >= LEAST_BEAM_M and length <= LONGEST_M)
    return bool(solid and sized and length >= SLENDER * beam)
