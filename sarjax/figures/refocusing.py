"""The figure of a refocused ship."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sarjax.analysis.quality import entropy_of
from sarjax.analysis.refocus import Refocused
from sarjax.formats.files import atomic

TITLES = {"before": "Before", "autofocused": "Phase-gradient autofocus", "after": "After"}
SPAN_DB = 45.0
MOST_ROWS = 600
"""A longer box is drawn by the brightest of each few rows, so that no point is lost."""


def draw_refocused(path: Path, result: Refocused) -> None:
    """A ship before and after, in decibels on one scale, and the range history taken out."""
    images = {
        f"{title}: entropy {entropy_of(getattr(result, name)):.2f}": getattr(result, name)
        for name, title in TITLES.items()
        if name != "autofocused" or result.corrections
    }
    time_s, range_m = result.motion.time_s, result.motion.range_m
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
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=130)
