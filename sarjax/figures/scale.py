"""Where a picture's scale bars go, and what they say."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MOST_SHARE = 0.25
"""Of the picture's side, that a bar may take."""


class Bar(NamedTuple):
    """A line x0, y0, x1, y1, and its label with the place where that text's baseline begins."""

    ends: tuple[int, int, int, int]
    label: str
    place: tuple[int, int]


def scale_bars(
    size: tuple[int, int], spacing: Sequence[float] | np.ndarray, letters: int, metres: bool = True
) -> list[Bar]:
    """One across the lower left corner, and one up from it if the picture is stretched.

    Args:
        size: The picture's width and height, in dots.
        spacing: What lies between two of its rows, and two of its columns.
        letters: The height of the labels, in dots.
        metres: Whether `spacing` is in metres, or else in the input's pixels.
    """
    down, across = spacing
    x, y, gap = letters, size[1] - letters, letters // 2
    dots, label = _round_length(size[0], across, metres)
    bars = [Bar((x, y, x + dots, y), label, (x + gap, y - gap))]
    if not math.isclose(down, across, rel_tol=0.03):
        dots, label = _round_length(size[1], down, metres)
        bars = [
            bars[0]._replace(place=(bars[0].ends[2] + gap, y + gap // 2)),
            Bar((x, y, x, y - dots), label, (x - gap // 2, y - dots - gap)),
        ]
    return bars


def _round_length(side: int, spacing: float, metres: bool) -> tuple[int, str]:
    """The longest that fits of 1, 2 or 5 times a power of ten, in dots and in words."""
    most = MOST_SHARE * side * spacing
    power = 10.0 ** math.floor(math.log10(most))
    length = max((step for step in (2, 5) if step * power <= most), default=1) * power
    label = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    return round(length / spacing), label if metres else f"{length:g} px"
