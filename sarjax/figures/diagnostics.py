"""Plots that show how a detector does: precision against recall, and its frequency weights."""

import os
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from sarjax.detection.metrics import RECALLS
from sarjax.files import atomic


def draw_curves(path: str | os.PathLike[str], curves: Mapping[str, np.ndarray]) -> None:
    """Each named curve is the precision at `RECALLS`."""
    figure = Figure((6, 5), layout="constrained")
    axes = figure.subplots()
    for name, precision in curves.items():
        axes.plot(RECALLS, precision, label=f"{name}: AP {precision.mean():.3f}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    if curves:
        axes.legend(loc="lower left")
    _save(path, figure)


def draw_frequency_weights(
    path: str | os.PathLike[str], filters: Mapping[str, Float[np.ndarray, "_ _ _"]]
) -> None:
    """Each filter's alpha, laid out as `rfft2` is: its mean over channels, and against radius."""
    figure = Figure((3.4 * len(filters), 6.4), layout="constrained")
    panels = figure.subplots(2, len(filters), squeeze=False)
    for (name, alpha), (plane, profile) in zip(filters.items(), panels.T, strict=True):
        mean = np.fft.fftshift(alpha.mean(-1), axes=0)
        reach = max(np.abs(mean - 1).max(), 1e-3)
        limits = {"vmin": 1 - reach, "vmax": 1 + reach, "extent": (0, 0.5, 0.5, -0.5)}
        figure.colorbar(plane.imshow(mean, cmap="RdBu_r", **limits), label="mean alpha")
        plane.set(title=name, xlabel="x, cycles per pixel", ylabel="y, cycles per pixel")

        side = len(alpha)
        radius = np.hypot(*np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side)))
        rings = np.round(radius * side)
        by_ring = np.array([alpha[rings == ring].mean(0) for ring in np.unique(rings)])
        profile.plot(np.unique(rings) / side, by_ring, color="grey", alpha=0.3, linewidth=0.6)
        profile.plot(np.unique(rings) / side, by_ring.mean(1), color="crimson")
        profile.set(xlabel="cycles per pixel", ylabel="alpha of each channel")
    _save(path, figure)


def _save(path: str | os.PathLike[str], figure: Figure) -> None:
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=130)
