"""`sarjax demo`: stream scenes into a short training run, then find a fresh scene's ships."""

import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sarjax.cli.output import Outcome
from sarjax.detection.metrics import match
from sarjax.figures.detections import draw_detections
from sarjax.formats.coco import write_detections
from sarjax.formats.folders import results_folder
from sarjax.formats.image_file import write_image
from sarjax.formats.scenes.truth import scene_truth
from sarjax.inference import detect
from sarjax.training.config import Config, load_config
from sarjax.training.runs import train

STEPS = 40
SCENE = 0


def demo(out: str | os.PathLike[str], steps: int = STEPS) -> str:
    """Trains briefly on the stream, then detects and draws the ships of a fresh scene.

    Args:
        out: A new or empty folder, for the run, the scene, its detections and their picture.
        steps: Of training. The detection uses the bundled weights.

    Returns:
        A summary to print.

    Example:
        >>> import sarjax
        >>> print(sarjax.demo("demo"))  # doctest: +SKIP
    """
    overrides = {"classifying.schedule.steps": steps, "regimes.short_cpi.classifying.scenes": 2}
    config, workdir = load_config("short_cpi", overrides), Path(out) / "training"
    with results_folder(out, {"command": "demo", "steps": steps}) as place:
        train(config, workdir, stage="classifying")
        found = _detect_in_fresh_scene(config, place)
    return f"Trained the second stage for {steps} steps on streamed scenes, in {workdir}\n{found}"


def run(options: Namespace) -> Outcome:
    return Outcome(demo(options.out))


def _detect_in_fresh_scene(config: Config, place: Callable[[str], Path]) -> str:
    (regime,) = config.regimes
    scene, simulation = regime.stream(config.seed)(SCENE)
    image, labels = simulation.image, simulation.labels
    truth = scene_truth(regime.acquisition, scene, labels)
    write_image(path := place("scene.npz"), image, labels=labels, truth=truth)

    ships, picture = detect(path), place("scene.png")
    write_detections(place("detections.json"), [ships])
    draw_detections(picture, image, ships, title="A simulated short-CPI scene")

    true = labels.unpadded()
    matches = match(true, ships)
    hits = matches >= 0
    right = np.sum(ships.classes[matches[hits]] == true.classes[hits])
    return (
        f"The bundled weights found {hits.sum()} of the {len(true)} ships in a fresh scene, "
        f"{right} with the right state. False alarms: {len(ships) - hits.sum()}\n"
        f"See {picture}"
    )
