"""Finding the ships in images: `detections.json`, and a picture of each image."""

import functools
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sarjax.detection.cascade import THRESHOLD, Cascade
from sarjax.detection.detector import Detector
from sarjax.detection.metrics import Detected
from sarjax.errors import InputError
from sarjax.figures.detections import draw_detections
from sarjax.figures.grey_detections import draw_grey_detections
from sarjax.formats import cascade_file, detector_file
from sarjax.formats.coco import DetectedImage, write_detections
from sarjax.formats.documents import naming
from sarjax.formats.grey_image import SUFFIXES, read_grey
from sarjax.formats.image_file import read_image
from sarjax.physics.ship import STATES
from sarjax.workflows.memory import require_memory
from sarjax.workflows.outputs import results_folder
from sarjax.workflows.progress import progress

DETECTIONS = "detections.json"
BYTES_PER_PIXEL = 48
_UNSUITED = {
    True: "the weights {} are for images without phase. Leave out --weights, or give a cascade.",
    False: "the weights {} are for images with phase. Train a network on labelled pictures, as "
    "with `sarjax train --config images`, and give it with --weights.",
}


@dataclass
class Report:
    found: list[tuple[Path, str, dict[str, int]]] = field(default_factory=list)
    """Each usable input, the weights' name, and the number of ships in each class."""
    failures: list[str] = field(default_factory=list)


def detect_files(
    inputs: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    threshold: float = THRESHOLD,
) -> Report:
    """Runs a cascade on each complex image, and a single network on each JPEG or PNG.

    An input that cannot be used is reported, and the rest go on.
    """
    models = functools.cache(_model)
    if weights is not None:
        models(os.fspath(weights))
    paths, report = list(dict.fromkeys(map(Path, inputs))), Report()
    results: list[DetectedImage | None] = []
    with results_folder(out) as place:
        for path, (file_name, picture) in progress(
            list(zip(paths, _names(paths), strict=True)), "detecting", "image"
        ):
            has_phase = path.suffix.lower() not in SUFFIXES
            name = os.fspath(cascade_file.DEFAULT if weights is None else weights)
            try:
                with naming(path):
                    if isinstance(model := models(name), Cascade) != has_phase:
                        raise InputError(_UNSUITED[has_phase].format(name))
                if isinstance(model, Cascade):
                    ships = _in_complex_image(model, path, place(picture), threshold)
                else:
                    ships = _in_grey_image(model, path, place(picture), threshold)
            except InputError as error:
                report.failures.append(str(error))
                results.append(None)
                continue
            named = model.classes if isinstance(model, Detector) else ()
            results.append(DetectedImage(file_name, ships, name, has_phase, named))
            classes = named or STATES
            counts = np.bincount(ships.classes, minlength=len(classes)).tolist()
            report.found.append((path, name, dict(zip(classes, counts, strict=True))))
        if not report.found:
            raise InputError(" ".join(report.failures) or "There are no inputs. Give one or more.")
        write_detections(place(DETECTIONS), results)
    return report


def _model(weights: str) -> Cascade | Detector:
    if detector_file.holds_detector(weights):
        return detector_file.read_detector(weights)[0]
    return cascade_file.read_cascade(weights)[0]


def _in_complex_image(cascade: Cascade, path: Path, picture: Path, threshold: float) -> Detected:
    image = read_image(path)
    with naming(path):
        require_memory(BYTES_PER_PIXEL * image.pixels.size, "Crop the image.")
        found = cascade(image, threshold)
    ships = found.ships
    drawn = ships.boxes, ships.classes, ships.scores, found.chips
    draw_detections(picture, image, *drawn, title=path.name)
    return ships


def _in_grey_image(detector: Detector, path: Path, picture: Path, threshold: float) -> Detected:
    pixels = read_grey(path)
    ships = detector(pixels, threshold)
    draw_grey_detections(picture, pixels, ships, detector.classes)
    return ships


def _names(paths: Sequence[Path]) -> list[tuple[str, str]]:
    """Each input's name in the results and its picture's. Namesakes are told apart."""
    stems = Counter(path.stem.lower() for path in paths)
    taken, names = set(stems), []
    for path in paths:
        if stems[path.stem.lower()] == 1:
            names.append((path.name, f"{path.stem}.png"))
            continue
        number = next(
            n for n in range(1, len(taken) + 2) if f"{path.stem}-{n}".lower() not in taken
        )
        taken.add(f"{path.stem}-{number}".lower())
        names.append((path.as_posix(), f"{path.stem}-{number}.png"))
    return names
