"""A tour: stream scenes into a short training run, then find the ships of a fresh scene."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sarjax.boxes import Boxes
from sarjax.cli.detect import DETECTIONS
from sarjax.cli.output import Outcome
from sarjax.detection.metrics import match
from sarjax.figures.detections import draw_detections
from sarjax.formats.files import results_folder
from sarjax.formats.image_file import write_image
from sarjax.formats.labels.coco import DetectedImage, write_detections
from sarjax.formats.scenes.truth import scene_truth
from sarjax.formats.weights import DEFAULT, read_cascade
from sarjax.training.config import Experiment, load_experiment
from sarjax.training.fitting import train

STEPS = 40
SCENE = 0


def demo(out: str | os.PathLike[str], steps: int = STEPS) -> str:
    """Writes the run, the scene and its picture to `out`, and returns a summary."""
    overrides = {"classifying.schedule.steps": str(steps)}
    overrides["regimes.short_cpi.classifying.scenes"] = "2"
    experiment, run = load_experiment("short_cpi", overrides), Path(out) / "training"
    with results_folder(out) as place:
        try:
            train(experiment, run, stage="classifying")
            found = _detect_in_fresh_scene(experiment, place)
        except BaseException:
            shutil.rmtree(run, ignore_errors=True)  # It would block the next attempt.
            raise
    return f"Trained the second stage for {steps} steps on streamed scenes, in {run}\n{found}"


def _detect_in_fresh_scene(experiment: Experiment, place: Callable[[str], Path]) -> str:
    (regime,) = experiment.regimes
    scene, simulation = regime.stream(experiment.seed)(SCENE)
    image, labels = simulation.image, simulation.labels
    truth = scene_truth(regime.acquisition, scene, labels)
    write_image(place("scene.npz"), image, labels=labels, truth=truth)

    cascade, _ = read_cascade()
    found = cascade(image)
    ships, picture = found.ships, place("scene.png")
    write_detections(place(DETECTIONS), [DetectedImage("scene.npz", ships, DEFAULT)])
    drawn = ships.boxes, ships.classes, ships.scores, found.chips
    draw_detections(picture, image, *drawn, title="A simulated short-CPI scene")

    valid = np.asarray(labels.valid)
    true = Boxes.of(np.asarray(labels.boxes)[valid], np.asarray(labels.moving, int)[valid])
    matches = match(true, ships)
    hits = matches >= 0
    right = np.sum(ships.classes[matches[hits]] == true.classes[hits])
    return (
        f"The bundled weights found {hits.sum()} of the {valid.sum()} ships in a fresh scene, "
        f"{right} with the right state. False alarms: {len(ships.boxes) - hits.sum()}\n"
        f"See {picture}"
    )


def run(options: Namespace) -> Outcome:

    return Outcome(demo(options.out))
