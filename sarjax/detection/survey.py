"""One pass over a raster, a block at a time, for its overview and whatever else needs all of it."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from sarjax.detection.land_bits import Block, Overview, Pair, Read
from sarjax.imaging.detected import data_box, multilook_amplitude
from sarjax.progress import progress

Found = TypeVar("Found")

OVERVIEW_SIDES = (256, 4096)
"""The overview's longer side is at most the second. The other is not shrunk below the first."""

BLOCK = (512, 4096)


def surveyed(
    shape: Pair,
    amplitude: Read,
    examine: Callable[[Pair, np.ndarray], Found] | None = None,
    cell: Pair = (1, 1),
) -> tuple[Overview, list[Found]]:
    """The overview, and what `examine` makes of each block, grown to whole cells and by one more.

    Another thread works on a block while the next is read. Only the caller's thread reads.
    """
    looks = overview_looks(shape)
    small = np.zeros(-(-np.array(shape) // looks), np.float32)
    has_rows, has_columns = (np.zeros(side, bool) for side in shape)
    found: list[Found] = []

    def digest(block: Block, corner: Pair, window: np.ndarray) -> None:
        (y, x), (rows, columns), place = block
        own = window[y - corner[0] :, x - corner[1] :][:rows, :columns]
        has_rows[y : y + rows] |= own.max(1) > 0
        has_columns[x : x + columns] |= own.max(0) > 0
        small[place] = multilook_amplitude(own, looks)
        if examine is not None:
            found.append(examine(corner, window))

    with ThreadPoolExecutor(1) as worker:
        last: Future[None] = worker.submit(lambda: None)
        for block in blocks_of(shape, "reading"):
            corner, size = block[:2] if examine is None else _grown(*block[:2], cell)
            window = amplitude(corner, size)
            last.result()
            last = worker.submit(digest, block, corner, window)
        last.result()
    return Overview(small, looks, data_box(has_rows, has_columns)), found


def watched(items: Sequence[Any], doing: str, unit: str) -> Iterable[Any]:
    """The items, with a progress bar if they are many."""
    return progress(items, doing, unit) if len(items) > 16 else items


def down_the_rows(boxes: np.ndarray, doing: str) -> tuple[np.ndarray, Iterable[int]]:
    """The order in which to read round ships' boxes, as files are stored; and that, `watched`."""
    order = np.argsort(boxes[:, 1], kind="stable")
    return order, watched(order.tolist(), doing, "ship")


def overview_looks(shape: Pair) -> Pair:
    most = math.ceil(max(shape) / OVERVIEW_SIDES[1])
    down, across = (min(most, max(side // OVERVIEW_SIDES[0], 1)) for side in shape)
    return down, across


def blocks_of(shape: Pair, doing: str) -> Iterable[Block]:
    """Windows of about one size that cover a raster in whole looks and bytes, with their places in
    its overview.
    """
    down, across = overview_looks(shape)

    def edges(side: int, most: int, unit: int) -> Iterable[tuple[int, int]]:
        even = np.linspace(0, math.ceil(side / unit), math.ceil(side / most) + 1).round()
        return itertools.pairwise(np.unique(unit * even.astype(int)).tolist())

    spans = list(itertools.product(*map(edges, shape, BLOCK, (down, 8 * across))))
    for (y, bottom), (x, right) in watched(spans, doing, "block"):
        place = np.s_[y // down : bottom // down, x // across : right // across]
        yield (y, x), (min(bottom, shape[0]) - y, min(right, shape[1]) - x), place


def _grown(corner: Pair, size: Pair, cell: Pair) -> tuple[Pair, Pair]:
    first = np.maximum(np.floor_divide(corner, cell) - 1, 0)
    last = 1 - (-np.add(corner, size) // cell)
    (y, x), (rows, columns) = (first * cell).tolist(), ((last - first) * cell).tolist()
    return (y, x), (rows, columns)
