"""The figures that go with a score: precision against recall, frequency weights and Grad-CAM."""

import csv
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from jaxtyping import Float
from matplotlib.figure import Figure

from sarjax.boxes import Boxes
from sarjax.data.config import STAGES
from sarjax.detection.cascade import Cascade
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import WHITE, letterbox
from sarjax.detection.metrics import RECALLS, precision_curves
from sarjax.detection.outcomes import Outcomes
from sarjax.detection.saliency import grad_cam
from sarjax.figures.grey_detections import draw_grey_detections
from sarjax.formats.files import atomic
from sarjax.formats.folders import results_folder
from sarjax.formats.grey_image import read_grey
from sarjax.models.afn import FrequencyFilter
from sarjax.models.yolo import Yolo

Place = Callable[[str], Path]
GRAD_CAM_PICTURES = 12


def figures_folder(
    path: str | os.PathLike[str] | None, task: Mapping[str, Any]
) -> AbstractContextManager[Place | None]:
    """A `results_folder`, or None where no figures are wanted."""
    return nullcontext() if path is None else results_folder(path, task)


def write_diagnostics(
    place: Place | None, found: Outcomes, detector: Any, threshold: float
) -> None:
    """Those of the figures that the detector and the kind of data allow."""
    if place is None:
        return
    write_curves(place, found.truth, [outcome.ships for outcome in found.each], found.classes)
    if isinstance(detector, Cascade):
        write_frequency_weights(place, {stage: getattr(detector, stage) for stage in STAGES})
    elif isinstance(detector, Detector) and isinstance(detector.network, Yolo):
        write_frequency_weights(place, {"detector": detector.network})
        if paths := [outcome.path for outcome in found.each if outcome.path]:
            write_grad_cams(place, detector, paths, threshold)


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


def write_curves(
    place: Place, truth: Sequence[Boxes], found: Sequence[Boxes], classes: Sequence[str]
) -> None:
    """Precision against recall, as a picture and as numbers."""
    curves = precision_curves(truth, found, classes=classes)
    draw_curves(place("precision_recall.png"), curves)
    with atomic(place("precision_recall.csv")) as path, path.open("w", encoding="utf-8") as file:
        rows = np.column_stack([RECALLS, *curves.values()]).round(6).tolist()
        csv.writer(file, lineterminator="\n").writerows([["recall", *curves], *rows])


def write_frequency_weights(place: Place, networks: Mapping[str, Yolo]) -> None:
    """A plot for each network that learns any."""
    for name, network in networks.items():
        filters = {
            " ".join(map(str, path[:2])): 1 + np.asarray(module.excess[...])
            for path, module in nnx.iter_modules(network)
            if isinstance(module, FrequencyFilter)
        }
        if filters:
            draw_frequency_weights(place(f"frequency_weights_{name}.png"), filters)


def write_grad_cams(
    place: Place, detector: Detector, paths: Sequence[Path], threshold: float
) -> None:
    """Pictures of a few images, spread evenly. One that would be tiled shows its first tile."""
    assert isinstance(detector.network, Yolo)
    for index in np.unique(np.linspace(0, len(paths) - 1, GRAD_CAM_PICTURES).astype(int)):
        pixels, size = read_grey(paths[index]), detector.framing.size
        window = detector.framing.window(pixels.shape)
        pixels = pixels[:window, :window]
        square, gain, offset = letterbox(pixels, size, window)
        heat = np.asarray(grad_cam(detector.network, square[..., None] / WHITE, threshold))
        x0, y0, x1, y1 = (offset + gain * [0, 0, *pixels.shape[::-1]]).round().astype(int)
        picture = place(f"grad_cam_{paths[index].stem}.png")
        ships = detector(pixels, threshold)
        draw_grey_detections(picture, pixels, ships, detector.classes, heat[y0:y1, x0:x1])
