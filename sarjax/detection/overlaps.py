"""Finding the boxes that overlap, in a scene that has too many for a table of every pair."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int, Real

STRIP = 128


def neighbours(
    these: Real[np.ndarray, "these 4"], those: Real[np.ndarray, "those 4"]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The indices of `these` in strips along the longer axis, each with `those` that reach it."""
    axis = int(np.ptp(these[:, :2], axis=0).argmax()) if len(these) > STRIP else 0
    order = np.argsort(these[:, axis])
    for strip in (order[first : first + STRIP] for first in range(0, len(order), STRIP)):
        low, high = these[strip, axis].min(), these[strip, axis + 2].max()
        if len(near := np.flatnonzero((those[:, axis + 2] >= low) & (those[:, axis] <= high))):
            yield strip, near


def overlapping(boxes: Real[np.ndarray, "boxes 4"]) -> Int[np.ndarray, "2 pairs"]:
    """Each pair of boxes that overlap, once, with the lower index in the first row."""
    pairs = [np.empty((2, 0), int)]
    for strip, near in neighbours(boxes, boxes):
        a, b = boxes[strip].T[:, :, None], boxes[near].T[:, None]
        meet = (a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])
        rows, columns = np.nonzero(meet & (strip[:, None] < near[None]))
        pairs.append(np.stack([strip[rows], near[columns]]))
    return np.hstack(pairs)
