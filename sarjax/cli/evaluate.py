"""Scoring a run or weights on their kind of data, or any detector's results against the truth."""

import dataclasses
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from sarjax.cli.output import Outcome, shown
from sarjax.detection import THRESHOLD
from sarjax.detection.cascade import Cascade
from sarjax.detection.detector import Detector
from sarjax.errors import InputError
from sarjax.figures.diagnostics import figures_folder, write_curves
from sarjax.formats.labels.coco import read_detections, read_truth
from sarjax.formats.labels.folder import listed_images, stem
from sarjax.formats.products.fair_csar import is_patch_folder, read_patch_truth
from sarjax.formats.weights import holds_detector, read_cascade, read_detector
from sarjax.training.config import STAGES, Experiment
from sarjax.training.evaluation import (
    by_shore,
    checked_catalogue,
    evaluate_cascade,
    evaluate_detector,
    evaluate_network,
    summary,
)
from sarjax.training.fitting import latest_cascade
from sarjax.training.recipe import Recipe
from sarjax.training.runs import latest_network, read_run, recorded_config


def evaluate_predictions(
    predictions: str | os.PathLike[str],
    truth: str | os.PathLike[str],
    *,
    threshold: float = THRESHOLD,
    inshore: str | os.PathLike[str] | None = None,
    figures: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Scores a COCO results list against a COCO truth file or a FAIR-CSAR split.

    `inshore` lists the images to score apart from the rest, and `figures` is a folder for curves.
    """
    labelled = read_patch_truth(truth) if is_patch_folder(truth) else read_truth(truth)
    found = read_detections(predictions, labelled)
    labels, classes = labelled.labels, labelled.classes
    scores = summary(labels, found, classes, threshold) | {"threshold": threshold}
    if inshore is not None:
        listed, names = listed_images(Path(inshore)), labelled.file_names
        pairs = zip(names, labelled.image_ids, strict=True)
        flags = [stem(name or str(number)) in listed for name, number in pairs]
        if not any(flags):
            raise InputError(f"{inshore} names no image of {truth}. Give a file name a line.")
        scores |= by_shore(labels, found, flags, classes, threshold)
    with figures_folder(figures) as place:
        if place is not None:
            write_curves(place, labels, found, classes)
    return scores


def evaluate_run(
    workdir: str | os.PathLike[str], overrides: dict[str, str] | None = None, **options: Any
) -> dict[str, Any]:
    """Scores a run's last checkpoints on its own config's scenes or images.

    The options are those of `evaluate_cascade` and `evaluate_detector`.
    """
    config = read_run(workdir, overrides)
    if isinstance(config, Recipe):
        network, done = latest_network(config.architecture, config.schedule_of(1), Path(workdir))
        return evaluate_network(network, config, **options) | {"steps": done["steps"]}
    cascade, record = latest_cascade(config, Path(workdir))
    steps = {stage: record[stage]["steps"] for stage in STAGES}
    return evaluate_cascade(cascade, config, **options) | {"steps": steps}


def evaluate_weights(
    weights: str | os.PathLike[str],
    experiment: Experiment | Recipe | None = None,
    overrides: dict[str, str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores a weights file, by default on the config that it was trained with, as overridden."""
    model, record = (read_detector if holds_detector(weights) else read_cascade)(weights)
    config = experiment or recorded_config(record, overrides or {}, str(weights))
    if isinstance(model, Cascade) and isinstance(config, Experiment):
        return evaluate_cascade(model, config, **options)
    if isinstance(model, Detector) and isinstance(config, Recipe):
        data = dataclasses.replace(config.data, classes=model.classes)
        return evaluate_detector(model, checked_catalogue(data), **options)
    raise InputError(
        f"Of {weights} and the config {config.name}, one is for complex scenes and the other for "
        "images without phase. Give two of a kind."
    )


def run(options: Namespace) -> Outcome:
    if (options.predictions is None) != (options.truth is None):
        raise InputError("--predictions and --truth go together. Give both, or neither.")
    if options.config is not None and options.weights is None:
        raise InputError("--config goes with --weights only. Leave it out.")
    if options.predictions is not None and (options.count or options.split):
        raise InputError("--count and --split do not apply to --predictions. Leave them out.")
    if options.predictions is None and options.inshore is not None:
        raise InputError("--inshore goes with --predictions only. Leave it out.")

    from sarjax.training.recipe import load_config

    chosen = {"threshold": options.threshold, "figures": options.figures}
    if options.predictions is not None:
        files = options.predictions, options.truth
        return shown(evaluate_predictions(*files, inshore=options.inshore, **chosen), options)
    chosen |= {"count": options.count, "split": options.split or "test"}
    if options.workdir is not None:
        return shown(evaluate_run(options.workdir, options.overrides, **chosen), options)
    config = None if options.config is None else load_config(options.config, options.overrides)
    return shown(evaluate_weights(options.weights, config, options.overrides, **chosen), options)
