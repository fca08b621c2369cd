"""Fitting a hull's rectangle to the pixels round a detection.

The constants were chosen on simulated ships alone, by `experiments/ship_sizes.py`. Lengths are in
the unit of `to_ground`, and a cell is the reciprocal of the bandwidth. The fit is `portable`.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sarjax._backend.patches import Patch
from sarjax._backend.portable import (
    Values,
    distances,
    first_and_last,
    mean,
    namespace,
    needed,
    quantile,
    single,
    smoothed,
)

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

WIDEST_LOBE = 32
"""A main lobe is followed for two cells, and for no more than so many pixels."""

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

    x: Values
    y: Values
    """Its middle, in pixels."""
    length: Values
    beam: Values
    axis: Values
    axis_error: Values


class Window(NamedTuple):
    """The pixels round a ship, multilooked so that the work does not grow with it."""

    power: Patch
    sea: Patch
    taken: Patch
    """Whether each pixel is in a neighbour's box."""
    speckle: Patch | None
    """The sea's power before multilooking, if `cell` is to be found from it."""
    cell: Values | None
    middle: Values
    half: Values
    """Of the box, along x and y. These two, `cell` and `sigma` are from before multilooking."""
    sigma: Values
    looks: Values
    to_ground: Values

    @classmethod
    def of(
        cls,
        power: Float[np.ndarray, "rows columns"],
        box: Float[np.ndarray, " 4"],
        to_ground: Float[np.ndarray, "2 2"],
        others: Float[np.ndarray, "others 4"],
        cell: Float[np.ndarray, " 2"] | None = None,
    ) -> "Window":
        """That of a box, which may be loose or tight.

        Args:
            power: The intensities of `window_of(box)`, with zeros for no data.
            box: In its pixels.
            to_ground: From offsets in x and y to offsets on the ground.
            others: Its neighbours' boxes.
            cell: The resolution in pixels along x and y. By default, what the sea's speckle shows.
        """
        middle, half = (box[:2] + box[2:]) / 2, np.maximum((box[2:] - box[:2]) / 2, 0.5)
        sea = ~_within(*_offsets(power, middle, (1, 1)), half + 1) & (power > 0)
        speckle = Patch.of(power * sea) if cell is None else None
        sigma = SMOOTHING * _diagonal(half, to_ground) / np.linalg.norm(to_ground, axis=0)
        looks = np.clip(np.minimum(sigma, half / 4), 1, None).astype(int)
        if looks.max() > 1:
            power, sea = _looked(power, looks), _looked(sea, looks) > 0.5
        taken = np.zeros(power.shape, bool)
        for first, last in others.reshape(-1, 2, 2):
            taken |= _within(*_offsets(power, (first + last) / 2, looks), (last - first) / 2)
        patches = Patch.of(power), Patch.of(sea), Patch.of(taken)
        return cls(*patches, speckle, cell, middle, half, sigma, looks, to_ground)


def window_of(boxes: Float[np.ndarray, "*ships 4"]) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last x and y of the pixels that `fit_hull` needs, with some sea."""
    first, last = boxes[..., :2], boxes[..., 2:]
    margin = np.maximum(1.5 * LOOSE * (last - first), 8) + 4
    return np.floor(first - margin).astype(int), np.ceil(last + margin).astype(int)


def fit_hull(window: Window) -> Hull:
    """The hull of the ship in a window, or NaN if none is seen."""
    xp, half, to_ground = namespace(window.half), window.half, window.to_ground
    cell = window.cell if window.speckle is None else speckle_cell(window.speckle.values)
    # A window's main lobe is like a Gaussian of a third of a cell.
    cell = xp.hypot(cell, 3 * window.sigma)
    slack = 2 * LOOSE * half + cell + 1
    offsets, weights = _weighted_pixels(window, cell, half + slack)
    trust = xp.square(1 - xp.maximum((abs(offsets) - half) / slack, 0).max(1))

    points, blur, pixel = offsets @ to_ground.T, to_ground * cell, to_ground * window.looks
    beam, seen = _diagonal(half, to_ground) / SLENDERNESS, weights.any()
    centre, axis, error = _axis(points, weights * trust, blur, beam, abs(_determinant(pixel)))
    frame = _frame(axis)
    (along, across), cells = frame @ (points - centre).T, xp.linalg.norm(frame @ blur, axis=1)
    off = xp.where(weights > 0, abs(across), np.inf)
    in_band = (off <= HULL_BAND * (beam + cells[1])) | (xp.arange(len(off)) == off.argmin())
    order = xp.argsort(along)
    along, across, weights = along[order], across[order], (weights * in_band)[order]

    density = weights.sum() / xp.maximum(_extent(along, weights > 0), cells[0])
    gap = GAP * density + GAP_PER_PIXEL * (beam + cells[1]) / abs(_determinant(pixel))
    start, way = _solved(to_ground, centre), _solved(to_ground, frame[0])
    ends = []
    for side in -1, 1:
        edge = ((half - side * xp.sign(way) * start) / xp.maximum(abs(way), 1e-12)).min()
        reach, met = side * along[::side], weights[::side]
        cost = gap * reach + BEYOND * density * xp.maximum(reach - edge, 0)
        ends.append(
            xp.arange(len(met))[::side][xp.where(met > 0, met.cumsum() - cost, -np.inf).argmax()]
        )
    first, last = xp.minimum(*ends), xp.maximum(*ends)
    stern, bow = along[first], along[last]
    length = bow - stern + xp.linalg.norm(frame[0] @ pixel) - BLUR_LENGTH * cells[0]
    weights = weights * ((first <= xp.arange(len(along))) & (xp.arange(len(along)) <= last))
    # Motion smears both ends down the rows. One may also be dim, so the sharper shows the smear.
    aft, fore = first_and_last(weights >= DECK * quantile(weights, weights > 0, 0.8))
    smear = xp.minimum(along[aft] - stern, bow - along[fore]) * xp.cos(axis) ** 2
    length = xp.maximum(length - smear, cells[0] / 2)

    keel = across @ weights / weights.sum()
    # A filled rectangle's variance is a twelfth of its width squared.
    square = 12 * (across - keel) ** 2 @ weights / weights.sum() - BLUR_BEAM * cells[1] ** 2
    beam = xp.sqrt(xp.maximum(square, (length / (2 * SLENDERNESS)) ** 2))
    beam = xp.minimum(beam, length / LEAST_SLENDERNESS)
    x, y = window.middle + _solved(to_ground, centre + xp.array([(stern + bow) / 2, keel]) @ frame)
    return Hull(*xp.where(seen, xp.array([x, y, length, beam, axis % np.pi, error]), np.nan))


def speckle_cell(sea: Values) -> Values:
    """The resolution in pixels along x and y, from how alike the sea's neighbouring pixels are.

    Under a usual window, amplitudes `d` cells apart are correlated by about `exp(-2.2 d^2)`.

    Args:
        sea: Its power, with zeros for all else.
    """
    xp, known = namespace(sea), sea > 0
    amplitude = xp.sqrt(sea)
    amplitude = xp.minimum(amplitude, 2.5 * quantile(amplitude, known, 0.5))
    cell = []
    for lines, flags in (amplitude.T, known.T), (amplitude, known):
        near, far = (
            mean(xp.square(lines[lag:] - lines[:-lag]), flags[lag:] & flags[:-lag])
            for lag in (1, 5)
        )
        size = xp.sqrt(-2.2 / xp.log(xp.clip(1 - near / far, 0.1, 0.9)))
        shown = (xp.count_nonzero(known) >= _FEWEST_SEA) & (far > 0) & xp.isfinite(near)
        cell.append(xp.where(shown, size, _USUAL_CELL))
    return xp.array(cell, float)


def _weighted_pixels(window: Window, cell: Values, reach: Values) -> tuple[Values, Values]:
    """The x and y of the pixels within `reach` of the box's middle, from there, and their weights.
    Those are all zero if none in the box has any.
    """
    xp, patch, looks = namespace(cell), window.power, window.looks
    power = smoothed(patch.values, (window.sigma / looks)[::-1], patch.shape)
    x, y = _offsets(power, window.middle, looks)
    columns, rows = (abs(x) < reach[0]) & patch.own(1), (abs(y) < reach[1]) & patch.own(0)
    down, across = needed(rows), needed(columns)
    x, y, held = x[across], y[down], xp.outer(rows[down], columns[across])
    near, inside = power[down][:, across] * held, _within(x, y, window.half + 1e-6)
    sea = quantile(power, window.sea.values, np.array([0.15, 0.5]))
    sea = xp.where(xp.count_nonzero(window.sea.values) >= _FEWEST_SEA / 2, sea, np.nan)
    weights = _weights(near / near.max(), held, sea / near.max(), inside, cell / looks)
    weights = weights * (inside | ~window.taken.values[down][:, across])
    weights = xp.where((inside & (weights > 0)).any(), weights, 0).ravel()
    some = needed(weights > 0)
    rows, columns = xp.divmod(xp.arange(len(weights))[some], len(x))
    return xp.stack([x[columns], y[rows]], axis=1), weights[some]


def _weights(power: Values, held: Values, sea: Values, inside: Values, cell: Values) -> Values:
    """From 0 for the sea and for what a brighter scatterer explains, to 1 for a bright hull.

    They rise with decibels and then stop, so that a glint counts for no more than the deck.

    Args:
        power: With a peak of one, and zeros where it is not `held`.
        held: Whether each pixel counts.
        sea: Its quantiles 0.15 and 0.5, or NaN. Its darker half is free of ships and sidelobes.
        inside: Whether each pixel is in the box.
        cell: The resolution in these pixels, along x and y.
    """
    xp, level = namespace(power), _decibels(power)
    own = _unexplained(power.T, level.T, cell[0]).T & _unexplained(power, level, cell[1])
    low, median = _decibels(sea)
    floor = median + xp.minimum(SEA_SPREADS * (median - low), 12) + SEA_DB
    floor = xp.where(xp.isnan(floor), xp.where(held, level, np.inf).min(), floor)
    top = quantile(level, own & inside & (level > floor), 0.75)
    floor = xp.maximum(floor, top - DEPTH_DB)
    return own * xp.clip((level - floor) / xp.maximum(top - floor, 1), 0, 1)


def _unexplained(power: Values, level: Values, cell: Values) -> Values:
    """Whether each pixel is above the sidelobes and the main lobes of the others in its column."""
    xp, cells = namespace(power), distances(len(power), cell)
    lobes = single(SIDELOBE / cell) * (cells > 1) / xp.maximum(cells, 1) ** 2
    steps = xp.arange(-WIDEST_LOBE, WIDEST_LOBE + 1)
    steps = steps[needed(abs(steps) < 2 * cell)]
    skirt = xp.where(abs(steps) < 2 * cell, xp.maximum(abs(steps) / cell, 1) ** 4, np.inf)
    others = level[xp.clip(steps[:, None] + np.arange(len(level)), 0, len(level) - 1)]
    main_lobes = (others - single(MAIN_LOBE_DB * skirt)[:, None, None]).max(0)
    return (power > lobes @ power) & (level > main_lobes)


def _axis(
    points: Values, weights: Values, blur: Values, beam: Values, pixel_area: Values
) -> tuple[Values, Values, Values]:
    """A point on the axis, its angle and that angle's error.

    It starts from the best strip through the box's middle, which leaves out a neighbour, and then
    takes the second moments of what lies near the axis, less the resolution's.
    """
    xp, normals = namespace(points), np.stack([-np.sin(_STARTS), np.cos(_STARTS)], axis=1)
    widths = xp.hypot(beam, xp.linalg.norm(normals @ blur, axis=1)) / 2
    strips = weights @ xp.exp(-xp.square(points @ normals.T / widths) / 2) / widths**0.3
    axis, centre = xp.asarray(_STARTS)[strips.argmax()], xp.zeros(2)
    for _ in range(_ROUNDS):
        normal = _frame(axis)[1]
        off = (points - centre) @ normal / (AXIS_BAND * (beam + xp.linalg.norm(normal @ blur)))
        near = weights * xp.square(xp.maximum(1 - off**2, 0))
        near = xp.where(near.any(), near, weights)
        near = near / near.sum()
        centre = near @ points
        spread = (points - centre).T * near @ (points - centre)
        (xx, xy), (_, yy) = spread - BLUR_AXIS * blur @ blur.T
        axis = xp.arctan2(2 * xy, xx - yy) / 2
    # A principal axis of n independent points errs by sqrt(a b / n) / (a - b), for variances a, b.
    count = xp.maximum(pixel_area / abs(_determinant(blur)) / (near @ near), 1)
    scatter = xp.sqrt(_determinant(spread + BLUR_AXIS / 10 * blur @ blur.T) / count)
    sharpness = xp.hypot(2 * xy, xx - yy) * (_extent(points @ _frame(axis)[0], weights > 0) > 0)
    return centre, axis, xp.minimum(xp.hypot(scatter / sharpness, SHEAR), UNKNOWN_AXIS)


def _frame(axis: Values) -> Values:
    """Its rows point along the hull and across it."""
    xp = namespace(axis)
    return xp.array([[xp.cos(axis), xp.sin(axis)], [-xp.sin(axis), xp.cos(axis)]])


def _determinant(matrix: Values) -> Values:
    return matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]


def _solved(matrix: Values, pair: Values) -> Values:
    """By Cramer's rule, which a GPU fuses with what is round it."""
    (a, b), (c, d) = matrix
    return namespace(matrix).array([[d, -b], [-c, a]]) @ pair / _determinant(matrix)


def _extent(values: Values, where: Values) -> Values:
    return values.max(where=where, initial=-np.inf) - values.min(where=where, initial=np.inf)


def _diagonal(half: Values, to_ground: Values) -> Values:
    return 2 * (to_ground**2 @ half**2).sum() ** 0.5


def _offsets(pixels: Values, middle: Values, looks: Values) -> tuple[Values, Values]:
    """The x of each column and the y of each row, from a middle."""
    x, y = ((np.arange(pixels.shape[1 - n]) + 0.5) * looks[n] - middle[n] for n in (0, 1))
    return x, y


def _within(x: Values, y: Values, half: Values) -> Values:
    return (abs(y) <= half[1])[:, None] & (abs(x) <= half[0])


def _looked(values: np.ndarray, looks: np.ndarray) -> np.ndarray:
    (across, down), (columns, rows) = looks, values.shape[::-1] // looks
    return values[: rows * down, : columns * across].reshape(rows, down, -1, across).mean((1, 3))


def _decibels(power: Values) -> Values:
    return 10 * namespace(power).log10(namespace(power).maximum(power, 1e-9))
