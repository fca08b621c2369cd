"""The figures that go with a score: curves, frequency weights and Grad-CAM pictures."""

import csv
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from flax import nnx

from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import WHITE, letterbox
from sarjax.detection.metrics import RECALLS, Detected, Labelled, precision_curves
from sarjax.detection.saliency import grad_cam
from sarjax.figures.diagnostics import draw_curves, draw_frequency_weights
from sarjax.figures.grey_detections import draw_grey_detections
from sarjax.files import atomic
from sarjax.formats.grey_image import read_grey
from sarjax.models.frequency import FrequencyFilter
from sarjax.models.yolo import Yolo
from sarjax.workflows.outputs import results_folder

Place = Callable[[str], Path]
GRAD_CAM_PICTURES = 12


@contextmanager
def figures_folder(path: str | os.PathLike[str] | None) -> Iterator[Place | None]:
    """A `results_folder`, or None where no figures are wanted."""
    if path is None:
        yield None
    else:
        with results_folder(path) as place:
            yield place


def write_curves(
    place: Place, truth: Sequence[Labelled], found: Sequence[Detected], classes: Sequence[str]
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
