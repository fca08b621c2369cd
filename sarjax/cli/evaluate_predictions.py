"""`sarjax evaluate --predictions`: scoring any detector's file of results."""

import math
import os
from pathlib import Path
from typing import Any

from sarjax.detection import THRESHOLD
from sarjax.detection.outcomes import Outcome, Outcomes
from sarjax.errors import InputError
from sarjax.formats.coco import read_detections, read_truth
from sarjax.formats.labels.places import listed_images, stem
from sarjax.formats.products.fair_csar import is_patch_folder, read_patch_truth

PathLike = str | os.PathLike[str]


def evaluate_predictions(
    predictions: PathLike,
    truth: PathLike,
    *,
    threshold: float = THRESHOLD,
    inshore: PathLike | None = None,
    label_offset_px: tuple[float, float] = (0.0, 0.0),
    figures: PathLike | None = None,
) -> dict[str, Any]:
    """Scores a COCO results list, as `sarjax evaluate --predictions` does.

    Args:
        predictions: The results list, such as a `detections.json`.
        truth: A COCO truth file, or a FAIR-CSAR split.
        threshold: The lowest score that counts in precision, recall and F1.
        inshore: A file that lists the images to score apart from the rest.
        label_offset_px: How far the truth's boxes lie from their ships, in x and y. It is added to
            the predictions.
        figures: A new folder for the precision-recall curves.

    Example:
        >>> import json, pathlib, sarjax
        >>> ship = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 30, 8]}
        >>> truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "ship"}]}
        >>> _ = pathlib.Path("truth.json").write_text(json.dumps(truth | {"annotations": [ship]}))
        >>> _ = pathlib.Path("found.json").write_text(json.dumps([ship | {"score": 0.9}]))
        >>> sarjax.evaluate_predictions("found.json", "truth.json")["f1"]
        1.0
    """
    labelled = read_patch_truth(truth) if is_patch_folder(truth) else read_truth(truth)
    listed = frozenset() if inshore is None else listed_images(Path(inshore))
    pairs = zip(labelled.file_names, labelled.image_ids, strict=True)
    shores = ["inshore" if stem(name or str(at)) in listed else "offshore" for name, at in pairs]
    if inshore is not None and "inshore" not in shores:
        raise InputError(f"{inshore} names no image of {truth}. Give a file name a line.")
    if len(label_offset_px) != 2 or not all(map(math.isfinite, label_offset_px)):
        raise InputError(f"The label offset is {label_offset_px}. Give x and y in pixels.")
    moved = (ships.moved(label_offset_px) for ships in read_detections(predictions, labelled))
    each = map(Outcome, labelled.labels, moved, shores)
    found = Outcomes(list(each), labelled.classes)
    scores = found.scores(threshold)
    if figures is not None:
        from sarjax.figures.diagnostics import figures_folder, write_diagnostics  # Slow to import.

        task = {"command": "evaluate", "predictions": predictions, "truth": truth}
        with figures_folder(figures, task) as place:
            write_diagnostics(place, found, None, threshold)
    return scores
