"""A tour: stream scenes into a short training run, then find the ships of a fresh scene."""

import os

import numpy as np

from sarjax.detection.metrics import Labelled, match
from sarjax.figures.detections import draw_detections
from sarjax.files import fresh_directory
from sarjax.formats.cascade_file import DEFAULT, read_cascade
from sarjax.formats.coco import DetectedImage, write_detections
from sarjax.formats.image_file import write_image
from sarjax.formats.truth import scene_truth
from sarjax.workflows.detect import DETECTIONS
from sarjax.workflows.experiment import load_experiment
from sarjax.workflows.train import train

STEPS = 30
SCENE = 0


def demo(out: str | os.PathLike[str], steps: int = STEPS) -> str:
    """Writes the run, the scene and its picture to `out`, and returns a summary."""
    folder = fresh_directory(out)
    overrides = {"classifying.schedule.steps": str(steps)}
    overrides["regimes.short_cpi.classifying.scenes"] = "2"
    experiment = load_experiment("short_cpi", overrides)
    train(experiment, folder / "training", stage="classifying")

    (regime,) = experiment.regimes
    scene, simulation = regime.stream(experiment.seed)(SCENE)
    image, labels = simulation.image, simulation.labels
    truth = scene_truth(regime.acquisition, scene, labels)
    write_image(folder / "scene.npz", image, labels=labels, truth=truth)
    found = read_cascade()[0](image)
    ships = found.ships
    write_detections(folder / DETECTIONS, [DetectedImage("scene.npz", ships, DEFAULT)])
    drawn = ships.boxes, ships.classes, ships.scores, found.chips
    draw_detections(folder / "scene.png", image, *drawn, title="A simulated short-CPI scene")

    valid = np.asarray(labels.valid)
    true = Labelled(np.asarray(labels.boxes)[valid], np.asarray(labels.moving, int)[valid])
    matches = match(true, ships)
    hits = matches >= 0
    right = np.sum(ships.classes[matches[hits]] == true.classes[hits])
    return (
        f"Trained the second stage for {steps} steps on streamed scenes, in {folder / 'training'}.\n"
        f"In a fresh scene, the bundled weights found {hits.sum()} of {valid.sum()} ships, told the "
        f"state of {right} rightly, and raised {len(ships.boxes) - hits.sum()} false alarms.\n"
        f"See {folder / 'scene.png'}"
    )
