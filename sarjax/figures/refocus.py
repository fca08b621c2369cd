"""A ship before and after refocusing, on one scale, with the range history that was taken out."""

import math
import os
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from sarjax.formats.files import atomic
from sarjax.imaging.image import Image

SPAN_DB = 45.0
MOST_ROWS = 600
"""A longer box is drawn by the brightest of each few rows, so that no point is lost."""


def comparison(
    images: Mapping[str, Image], time_s: Sequence[float] = (), range_m: Sequence[float] = ()
) -> Figure:
    """Each titled image in decibels below the brightest pixel of all, with azimuth across."""
    amplitudes = [np.abs(np.nan_to_num(np.asarray(image.pixels))) for image in images.values()]
    peak = max(amplitude.max() for amplitude in amplitudes)
    figure = Figure((8, 1.9 * (len(images) + bool(time_s)) + 0.4), layout="constrained")
    panels = figure.subplots(len(images) + bool(time_s), squeeze=False)[:, 0]
    for axes, (title, image), amplitude in zip(panels, images.items(), amplitudes, strict=False):
        (rows, columns), (along, across) = image.grid.shape, image.grid.step_m
        pooled = np.maximum.reduceat(amplitude, range(0, rows, math.ceil(rows / MOST_ROWS)))
        shown = axes.imshow(
            20 * np.log10(np.maximum(pooled.T / peak, 1e-6)),
            cmap="gray",
            vmin=-SPAN_DB,
            vmax=0,
            aspect="auto",
            origin="lower",
            interpolation="nearest",
            extent=(0, rows * along, 0, columns * across),
        )
        axes.set_title(title, loc="left", fontsize=10)
        axes.set(ylabel="slant range (m)")
    panels[len(images) - 1].set(xlabel="azimuth from the box's edge (m)")
    figure.colorbar(shown, ax=list(panels[: len(images)]), label="dB", aspect=30, pad=0.02)
    if time_s:
        panels[-1].plot(time_s, range_m)
        panels[-1].set_title("Range history taken out", loc="left", fontsize=10)
        panels[-1].set(xlabel="slow time (s)", ylabel="slant range (m)")
        panels[-1].grid(alpha=0.3)
    return figure


def draw_comparison(
    path: str | os.PathLike[str],
    images: Mapping[str, Image],
    time_s: Sequence[float],
    range_m: Sequence[float],
) -> None:
    with atomic(path) as temporary:
        comparison(images, time_s, range_m).savefig(temporary, dpi=130)
