"""The pre-screen: which parts of a scene stand out from its sea, and so need a network's look.

It is a CFAR test at five sizes that assumes no distribution. It lets through about one place in
each million pixels of plain sea, far more than a network would box.
"""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from sarjax.detection.raster import Pair, Raster
from sarjax.detection.tiling import TileDetector, nearest_tiles
from sarjax.imaging.detected import block_maxima, block_sums, multilook_amplitude

CELL = 16
"""The side of the squares that are tested, in multilooked pixels."""

SPREADS = np.array([6.5, 6.0, 5.4, 4.8, 4.4], np.float32)
"""For means over squares of 1, 2, 4, 8 and 16 pixels. A cell stands out if its brightest passes the
median of the cells round it by so many times that median's lead over their lowest tenth."""

CONTRASTS = np.array([7.0, 5.0, 3.5, 2.4, 1.8], np.float32)
"""It does in any case at so many times the sea's amplitude, so that rough land hides nothing."""

REACH = 2
"""The sea's amplitude is that of the darkest cell up to so many away, so a coast stands out."""

REGION, FEWEST = 32, 64
"""Cells are ranked in regions of about so many columns. With fewer than the second, all pass."""

CORE = 0.4
"""What a window is chosen for fits in this part of its side, so that it has sea round it."""


def standing_out(raster: Raster, looks: Pair) -> Bool[np.ndarray, "_rows _columns"]:
    """Whether each cell of a raster may hold a ship or a part of one. Masked land holds none."""
    cell = CELL * looks[0], CELL * looks[1]

    def examine(corner: Pair, amplitude: np.ndarray) -> np.ndarray:
        passed = _passed(*_contrasts(multilook_amplitude(amplitude, looks)))
        return np.argwhere(passed) + np.floor_divide(corner, cell)

    cells = np.zeros(-(-np.array(raster.shape) // cell), bool)
    cells[tuple(np.concatenate(raster.survey(examine, cell)).T)] = True
    return cells


def views_of(
    cells: Bool[np.ndarray, "rows columns"],
    tiles: TileDetector,
    inside: np.ndarray,
    window: int,
    step: float,
) -> tuple[Bool[np.ndarray, " _tiles"], Int[np.ndarray, "_windows 2"]]:
    """Which tiles to search whole, and the x and y of small windows, in the frame of the tiles.

    A group of cells gets a window if it fits in one, and otherwise every tile that it touches. A
    tile also takes the place of windows that would cost half as much.

    Args:
        cells: From `standing_out`.
        tiles: What would search every tile.
        inside: The box of the raster that holds data.
        window: A window's side.
        step: A window lies whole steps from its tile's corner, so that a network's grid of
            anchors falls on the same pixels in both.
    """
    tile, corners, origin = tiles.tile, tiles.corners(inside), inside[:2] / tiles.looks[::-1]
    if not cells.any():
        return np.zeros(len(corners), bool), corners[:0]
    groups, _ = ndimage.label(cells, np.ones((3, 3)))
    spans = [[[x.start, y.start], [x.stop, y.stop]] for y, x in ndimage.find_objects(groups)]
    low, high = np.moveaxis(CELL * np.array(spans), 1, 0) - origin
    small = (high - low).max(1) <= CORE * window
    middles = (low + high)[small] / 2

    large = np.r_[False, ~small][groups]
    first = ((corners + origin) // CELL).astype(int)
    last = np.ceil((corners + origin + tile) / CELL).astype(int)
    whole = np.array([large[y:v, x:u].any() for x, y, u, v in np.c_[first, last]])

    homes = nearest_tiles(middles, corners, tile)
    index = {tuple(corner): place for place, corner in enumerate(corners.tolist())}
    owners = np.array([index[tuple(home)] for home in homes.tolist()], int)
    whole |= np.bincount(owners, minlength=len(corners)) * window**2 > tile**2 / 2
    windows = homes + np.round((middles - window / 2 - homes) / step) * step
    windows = np.maximum(np.minimum(windows.round(), tiles.extent(inside) - window), 0).astype(int)
    return whole, np.unique(windows[~whole[owners], ::-1], axis=0)[:, ::-1]


def _contrasts(
    amplitude: Float[np.ndarray, "rows columns"],
) -> tuple[Float[np.ndarray, "sizes down across"], Bool[np.ndarray, "down across"]]:
    """Each cell's brightest mean of each size over the sea's amplitude, and whether it is full."""
    counts = block_sums(amplitude > 0, (CELL, CELL))
    peaks, sums = [block_maxima(amplitude, (CELL, CELL))], amplitude
    for side in 2, 4, 8, 16:  # Squares at every half of their side.
        squares = _with_next(_with_next(sums).T).T
        peaks.append(block_maxima(squares, (2 * CELL // side,) * 2) / side**2)
        sums = squares[::2, ::2]
    full = counts > CELL**2 * 3 // 4
    means = np.where(full, sums / np.maximum(counts, 1), np.inf)
    sea = ndimage.minimum_filter(means, 2 * REACH + 1)
    # With no sea near it, whatever has data stands out.
    contrasts = np.where(np.isfinite(sea), np.array(peaks) / sea, np.inf)
    return np.where(counts > 0, contrasts, 0), full


def _with_next(values: np.ndarray) -> np.ndarray:
    """Each row plus the next, if there is one."""
    sums = np.empty_like(values)
    np.add(values[:-1], values[1:], out=sums[:-1])
    sums[-1] = values[-1]
    return sums


def _passed(contrasts: np.ndarray, full: np.ndarray) -> np.ndarray:
    """Each region takes the lowest limit of its own and its neighbours', which may have no land."""
    usual = full & (contrasts < CONTRASTS[:, None, None]).all(0)
    regions = np.array_split(np.arange(full.shape[1]), max(round(full.shape[1] / REGION), 1))
    limits = np.full((len(SPREADS), len(regions)), np.inf)
    for index, columns in enumerate(regions):
        if (sample := contrasts[..., columns][:, usual[:, columns]]).shape[1] >= FEWEST:
            low, median = np.sort(sample)[:, [sample.shape[1] // 10, sample.shape[1] // 2]].T
            limits[:, index] = np.minimum(median + SPREADS * (median - low), CONTRASTS)
    limits = np.nan_to_num(ndimage.minimum_filter1d(limits, 3), posinf=0)
    return (contrasts > limits.repeat([*map(len, regions)], 1)[:, None]).any(0)
