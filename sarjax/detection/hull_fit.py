"""Fitting a hull's rectangle to the pixels round a detection.

The constants were chosen on simulated ships alone, by `experiments/ship_sizes.py`. Lengths are in
the unit of `to_ground`, and a cell is the reciprocal of the bandwidth.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

Power = Float[np.ndarray, "rows columns"]
Mask = Bool[np.ndarray, "rows columns"]
Pair = Float[np.ndarray, " 2"]
Matrix = Float[np.ndarray, "2 2"]

SLENDERNESS, LEAST_SLENDERNESS = 7.0, 2.0
"""A usual ship's length over its beam, and the least that is reported."""

LOOSE = 0.2
"""A hull is sought so far beyond each side of its box, as a part of the box, and a cell more."""

SMOOTHING = 1 / 96
"""Power is smoothed by a Gaussian of this part of the box's diagonal, to calm the speckle."""

SEA_SPREADS, SEA_DB = 1.6, 2.0
"""A hull's pixels pass the sea's median by so many times its lower spread, and so many dB more."""

DEPTH_DB = 14.0
"""How far a hull's pixels may lie below the upper quartile of those in its box."""

MAIN_LOBE_DB, SIDELOBE = 5.0, 0.08
"""A scatterer's main lobe counts down to the first. Its sidelobes' power, `d` cells along its row
or column, is under the second over `d^2`, as a sinc's mean `1 / (2 pi^2 d^2)` is."""

AXIS_BAND, HULL_BAND = 1.0, 0.45
"""How far from the axis a pixel counts, for the axis and for the size, in beams plus cells."""

GAP, GAP_PER_PIXEL, BEYOND = 0.015, 0.004, 0.5
"""A stretch of the axis is hull if its weight is over these parts of the hull's mean and of a full
band's. Beyond the box it needs the third part more."""

DECK = 0.75
"""An end tapers from where the hull's weight is under this part of that of its brighter pixels."""

BLUR_AXIS, BLUR_LENGTH, BLUR_BEAM = 0.13, 0.5, 0.8
"""What a cell adds: to the covariance, in cells squared; to the length; and to the beam squared."""

SHEAR, UNKNOWN_AXIS = math.radians(2.0), math.pi / math.sqrt(12)
"""The error that layover and a ship's turning leave in any axis, and that of a guess."""

_STARTS = np.radians(np.arange(0, 180, 5.0))
_ROUNDS, _FEWEST_SEA, _USUAL_CELL = 4, 50, 1.5


class Hull(NamedTuple):
    """A rectangle on the ground. Angles are in radians, from its first axis toward its second."""

    x: float
    y: float
    """Its middle, in pixels."""
    length: float
    beam: float
    axis: float
    axis_error: float


UNSEEN = Hull(*[math.nan] * len(Hull._fields))


def window_of(box: Float[np.ndarray, " 4"]) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last x and y of the pixels that `fit_hull` needs, with some sea."""
    margin = np.maximum(1.5 * LOOSE * (box[2:] - box[:2]), 8) + 4
    return np.floor(box[:2] - margin).astype(int), np.ceil(box[2:] + margin).astype(int)


def fit_hull(
    power: Power,
    box: Float[np.ndarray, " 4"],
    to_ground: Matrix,
    others: Float[np.ndarray, "others 4"],
    cell: Pair | None = None,
) -> Hull:
    """The hull of the ship in a box, which may be loose or tight.

    Args:
        power: The intensities of `window_of(box)`, with zeros for no data.
        box: In its pixels.
        to_ground: From offsets in x and y to offsets on the ground.
        others: Its neighbours' boxes.
        cell: The resolution in pixels, along x and y. By default, what the sea's speckle shows.
    """
    middle, half = (box[:2] + box[2:]) / 2, np.maximum((box[2:] - box[:2]) / 2, 0.5)
    x, y = (np.arange(count) + 0.5 for count in power.shape[::-1])
    sea = ~_within(x, y, middle, half + 1) & (power > 0)
    cell = speckle_cell(power, sea) if cell is None else cell
    step = np.linalg.norm(to_ground, axis=0)
    diagonal = 2 * float(np.linalg.norm(half * step))
    sigma = SMOOTHING * diagonal / step
    # So that the work does not grow with the ship.
    looks = np.clip(np.minimum(sigma, half / 4), 1, None).astype(int)
    power, sea = _looked(power, looks), _looked(sea, looks) > 0.5
    x, y = ((np.arange(n) + 0.5) * k for n, k in zip(power.shape[::-1], looks, strict=True))
    power = ndimage.gaussian_filter(power, (sigma / looks)[::-1])
    cell = np.hypot(
        cell, 3 * sigma
    )  # A window's main lobe is like a Gaussian of a third of a cell.

    slack = 2 * LOOSE * half + cell + 1
    columns, rows = abs(x - middle[0]) < (half + slack)[0], abs(y - middle[1]) < (half + slack)[1]
    x, y, near = x[columns], y[rows], power[np.ix_(rows, columns)]
    inside = _within(x, y, middle, half + 1e-6)
    if not near[inside].any():
        return UNSEEN
    weights = _weights(near / near.max(), power[sea] / near.max(), inside, cell / looks)
    for other in others:
        theirs = _within(x, y, (other[:2] + other[2:]) / 2, (other[2:] - other[:2]) / 2)
        weights[theirs & ~inside] = 0
    if not weights[inside].any():
        return UNSEEN
    rows, columns = np.nonzero(weights)
    offsets, weights = np.c_[x[columns], y[rows]] - middle, weights[rows, columns]
    trust = np.square(1 - np.maximum((np.abs(offsets) - half) / slack, 0).max(1))

    points, blur, beam = offsets @ to_ground.T, to_ground * cell, diagonal / SLENDERNESS
    pixel = to_ground * looks
    centre, axis, error = _axis(points, weights * trust, blur, beam, abs(np.linalg.det(pixel)))
    frame = _frame(axis)
    (along, across), cells = frame @ (points - centre).T, np.linalg.norm(frame @ blur, axis=1)
    band = abs(across) <= max(HULL_BAND * (beam + cells[1]), abs(across).min())
    along, across, weights = along[band], across[band], weights[band]

    start, way = np.linalg.solve(to_ground, np.c_[centre, frame[0]]).T
    density = weights.sum() / max(np.ptp(along), cells[0])
    gap = GAP * density + GAP_PER_PIXEL * (beam + cells[1]) / abs(np.linalg.det(pixel))
    ends = []
    for side in -1, 1:
        edge = np.min((half - side * np.sign(way) * start) / np.maximum(abs(way), 1e-12))
        order = np.argsort(side * along)
        reach = side * along[order]
        cost = gap * reach + BEYOND * density * np.maximum(reach - edge, 0)
        ends.append(side * reach[np.argmax(np.cumsum(weights[order]) - cost)])
    stern, bow = sorted(ends)
    length = bow - stern + np.linalg.norm(frame[0] @ pixel) - BLUR_LENGTH * cells[0]
    weights = weights * ((stern <= along) & (along <= bow))
    # Motion smears both ends down the rows. One may also be dim, so the sharper shows the smear.
    deck = along[weights >= DECK * np.quantile(weights[weights > 0], 0.8)]
    smear = min(deck.min() - stern, bow - deck.max()) * math.cos(axis) ** 2
    length = max(length - smear, cells[0] / 2)

    keel = np.average(across, weights=weights)
    # A filled rectangle's variance is a twelfth of its width squared.
    square = 12 * np.average((across - keel) ** 2, weights=weights) - BLUR_BEAM * cells[1] ** 2
    beam = math.sqrt(max(square, (length / (2 * SLENDERNESS)) ** 2))
    centre = centre + np.array([(stern + bow) / 2, keel]) @ frame
    at_x, at_y = middle + np.linalg.solve(to_ground, centre)
    return Hull(at_x, at_y, length, min(beam, length / LEAST_SLENDERNESS), axis % math.pi, error)


def speckle_cell(power: Power, sea: Mask) -> Pair:
    """The resolution in pixels along x and y, from how alike the sea's neighbouring pixels are.

    Under a usual window, amplitudes `d` cells apart are correlated by about `exp(-2.2 d^2)`.
    """
    cell = np.full(2, _USUAL_CELL)
    if sea.sum() < _FEWEST_SEA:
        return cell
    amplitude = np.sqrt(power)
    amplitude = np.where(sea, np.minimum(amplitude, 2.5 * np.median(amplitude[sea])), np.nan)
    for axis, lines in enumerate((amplitude.T, amplitude)):
        near, far = (np.square(lines[lag:] - lines[:-lag]) for lag in (1, 5))
        if np.nansum(far) > 0 and np.isfinite(near).any():
            correlation = np.clip(1 - np.nanmean(near) / np.nanmean(far), 0.1, 0.9)
            cell[axis] = math.sqrt(-2.2 / math.log(correlation))
    return cell


def _weights(power: Power, sea: Float[np.ndarray, " sea"], inside: Mask, cell: Pair) -> Power:
    """From 0 for the sea and for what a brighter scatterer explains, to 1 for a bright hull.

    They rise with decibels and then stop, so that a glint counts for no more than the deck.
    """
    level, own = _decibels(power), np.ones(power.shape, bool)
    for axis, size in zip((1, 0), cell, strict=True):
        cells = np.abs(np.arange(1 - power.shape[axis], power.shape[axis])) / size
        lobes = SIDELOBE / size * (cells > 1) / np.maximum(cells, 1) ** 2
        own &= power > ndimage.correlate1d(power, lobes, axis, mode="constant")
        skirt = np.expand_dims(-MAIN_LOBE_DB * np.maximum(cells[cells < 2], 1) ** 4, 1 - axis)
        own &= level > ndimage.grey_dilation(level, structure=skirt, mode="nearest")
    floor = level.min()
    if sea.size >= _FEWEST_SEA / 2:
        # Its darker half is free of other ships and of this one's sidelobes.
        low, median = _decibels(np.quantile(sea, [0.15, 0.5]))
        floor = median + min(SEA_SPREADS * (median - low), 12) + SEA_DB
    if not (ship := level[own & inside & (level > floor)]).size:
        return np.zeros_like(power)
    floor = max(floor, (top := np.quantile(ship, 0.75)) - DEPTH_DB)
    return own * np.clip((level - floor) / max(top - floor, 1), 0, 1)


def _axis(
    points: Float[np.ndarray, "points 2"],
    weights: Float[np.ndarray, " points"],
    blur: Matrix,
    beam: float,
    pixel_area: float,
) -> tuple[Pair, float, float]:
    """A point on the axis, its angle and that angle's error.

    It starts from the best strip through the box's middle, which leaves out a neighbour, and then
    takes the second moments of what lies near the axis, less the resolution's.
    """
    normals = np.stack([-np.sin(_STARTS), np.cos(_STARTS)], axis=1)
    widths = np.hypot(beam, np.linalg.norm(normals @ blur, axis=1)) / 2
    strips = weights @ np.exp(-np.square(points @ normals.T / widths) / 2) / widths**0.3
    axis, centre = float(_STARTS[strips.argmax()]), np.zeros(2)
    for _ in range(_ROUNDS):
        normal = _frame(axis)[1]
        off = (points - centre) @ normal / (AXIS_BAND * (beam + np.linalg.norm(normal @ blur)))
        near = weights * np.square(np.maximum(1 - off**2, 0))
        near = near if near.any() else weights
        centre = np.average(points, axis=0, weights=near)
        spread = np.cov(points.T, aweights=near, bias=True)
        (xx, xy), (_, yy) = spread - BLUR_AXIS * blur @ blur.T
        axis = math.atan2(2 * xy, xx - yy) / 2
    # A principal axis of n independent points errs by sqrt(a b / n) / (a - b), for variances a, b.
    count = max(near.sum() ** 2 / (near @ near) * pixel_area / abs(np.linalg.det(blur)), 1)
    scatter = math.sqrt(np.linalg.det(spread + BLUR_AXIS / 10 * blur @ blur.T) / count)
    sharpness = math.hypot(2 * xy, xx - yy) if np.ptp(points @ _frame(axis)[0]) else 0
    error = math.hypot(scatter / max(sharpness, 1e-12 * scatter), SHEAR)
    return centre, axis, min(error, UNKNOWN_AXIS)


def _frame(axis: float) -> Matrix:
    """Its rows point along the hull and across it."""
    return np.array([[math.cos(axis), math.sin(axis)], [-math.sin(axis), math.cos(axis)]])


def _within(x: np.ndarray, y: np.ndarray, middle: Pair, half: Pair) -> Mask:
    return np.outer(abs(y - middle[1]) <= half[1], abs(x - middle[0]) <= half[0])


def _looked(values: np.ndarray, looks: np.ndarray) -> Power:
    (across, down), (columns, rows) = looks, values.shape[::-1] // looks
    return values[: rows * down, : columns * across].reshape(rows, down, -1, across).mean((1, 3))


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 1e-9))
