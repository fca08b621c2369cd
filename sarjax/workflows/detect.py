"""Finding the ships in complex images: `detections.json`, and a picture of each image."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sarjax.detection.cascade import THRESHOLD
from sarjax.errors import InputError
from sarjax.figures.detections import draw_detections
from sarjax.formats.cascade_file import DEFAULT, read_cascade
from sarjax.formats.coco import DetectedImage, write_detections
from sarjax.formats.documents import naming
from sarjax.formats.image_file import read_image
from sarjax.physics.ship import STATES
from sarjax.workflows.memory import require_memory
from sarjax.workflows.outputs import results_folder
from sarjax.workflows.progress import progress

DETECTIONS = "detections.json"
BYTES_PER_PIXEL = 48


@dataclass
class Report:
    found: list[tuple[Path, str, int, int]] = field(default_factory=list)
    """Each usable input, the weights' name, and the numbers of static and moving ships."""
    failures: list[str] = field(default_factory=list)


def detect_files(
    inputs: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    threshold: float = THRESHOLD,
) -> Report:
    """Runs the cascade on each input. One that cannot be used is reported, and the rest go on."""
    name = os.fspath(DEFAULT if weights is None else weights)
    cascade, _ = read_cascade(name)
    paths, report, results = list(dict.fromkeys(map(Path, inputs))), Report(), []
    with results_folder(out) as place:
        for path, (file_name, picture) in progress(
            list(zip(paths, _names(paths), strict=True)), "detecting", "image"
        ):
            try:
                image = read_image(path)
                with naming(path):
                    require_memory(BYTES_PER_PIXEL * image.pixels.size, "Crop the image.")
                    found = cascade(image, threshold)
            except InputError as error:
                report.failures.append(str(error))
                continue
            ships = found.ships
            drawn = ships.boxes, ships.classes, ships.scores, found.chips
            draw_detections(place(picture), image, *drawn, title=path.name)
            results.append(DetectedImage(file_name, ships, name))
            static, moving = np.bincount(ships.classes, minlength=len(STATES)).tolist()
            report.found.append((path, name, static, moving))
        if not results:
            raise InputError(" ".join(report.failures) or "There are no inputs. Give one or more.")
        write_detections(place(DETECTIONS), results)
    return report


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
