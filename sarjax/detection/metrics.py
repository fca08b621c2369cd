"""Scoring detections by COCO's rules. Boxes are x0, y0, x1, y1 in pixels."""

import contextlib
import dataclasses
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Real
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sarjax.boxes import Boxes
from sarjax.errors import InputError

# Average precision counts this many of the best detections of each class in each image.
COCO_DETECTIONS = 100
# It counts them down to this score.
LOWEST_SCORE = 0.001
RECALLS = np.linspace(0, 1, 101)
# The least and greatest area of a box, in pixels.
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
_ANY_SIZE = (0, np.inf)


@dataclasses.dataclass(frozen=True)
class Precisions:
    """Average precision at IoU 0.5, at 0.75, and averaged over 0.5 to 0.95."""

    map50: float
    map75: float
    map: float


@dataclasses.dataclass(frozen=True)
class Metrics:
    """Scores from 0 to 1.

    `map` averages over IoU 0.5 to 0.95. A class or size with no true box has None, and is left
    out of the means. Precision, recall and F1 pool the classes, at one threshold and IoU 0.5.
    """

    map50: float
    map75: float
    map: float
    precision: float
    recall: float
    f1: float
    ap50: dict[str, float | None]
    by_class: dict[str, Precisions | None]
    by_size: dict[str, Precisions | None]


def score(
    truth: Sequence[Boxes],
    detections: Sequence[Boxes],
    *,
    classes: Sequence[str],
    threshold: float = 0.25,
) -> Metrics:
    """Scores each image's detections against its truth. `classes` names the class indices.

    Average precision uses every score; `threshold` applies to precision, recall and F1 only.
    """
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is {threshold}. Give a score from 0 to 1.")
    evaluation = _evaluation(truth, detections, classes, threshold)
    # Axes: IoU 0.5, 0.55 ... 0.95; class; all sizes and then each. With no true box it holds -1.
    average = evaluation.eval["precision"][..., 0].mean(axis=1)
    overall = _means(average[:, :, 0]) or Precisions(0.0, 0.0, 0.0)
    by_class = {name: _means(average[:, [i], 0]) for i, name in enumerate(classes)}
    found, claimed, ships = _count(evaluation, threshold)
    return Metrics(
        **vars(overall),
        precision=found / max(claimed, 1),
        recall=found / max(ships, 1),
        f1=2 * found / max(claimed + ships, 1),
        ap50={name: None if own is None else own.map50 for name, own in by_class.items()},
        by_class=by_class,
        by_size={name: _means(average[:, :, i]) for i, name in enumerate(SIZES, 1)},
    )


def precision_curves(
    truth: Sequence[Boxes], detections: Sequence[Boxes], *, classes: Sequence[str]
) -> dict[str, Float[np.ndarray, " recalls"]]:
    """The best precision at or beyond each of `RECALLS`, for each class at IoU 0.5 and 0.75."""
    precision = _evaluation(truth, detections, classes, 1.0).eval["precision"][..., 0, 0]
    return {
        f"{name} at IoU {iou}": precision[place, :, category]
        for category, name in enumerate(classes)
        for place, iou in ((0, 0.5), (5, 0.75))
        if precision[place, 0, category] >= 0
    }


def match(truth: Boxes, detections: Boxes, iou: float = 0.5) -> Int[np.ndarray, " ships"]:
    """For each true box, the index of its detection or -1, whatever their classes.

    As in COCO, detections choose in order of score, each the free box that it overlaps most.
    """
    matches = np.full(len(truth.boxes), -1)
    if not len(truth.boxes) or not len(detections.boxes):
        return matches
    overlaps = mask.iou(coco_boxes(detections.boxes), coco_boxes(truth.boxes), [0] * len(matches))
    for index in np.argsort(-detections.scores, kind="stable"):
        free = np.where(matches < 0, overlaps[index], -np.inf)
        if free.max() >= iou:
            matches[free.argmax()] = index
    return matches


def coco_boxes(boxes: Real[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
    """Corners as COCO's x, y, width, height."""
    corners = boxes.astype(np.float64)
    return np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], axis=1)


def _evaluation(
    truth: Sequence[Boxes],
    detections: Sequence[Boxes],
    classes: Sequence[str],
    threshold: float,
) -> COCOeval:
    if not truth or len(truth) != len(detections):
        raise InputError(
            f"There is truth for {len(truth)} images and detections for {len(detections)}. "
            "Give both for each of at least one image."
        )
    most = max(int(np.sum(image.scores >= threshold)) for image in detections)
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_index(truth, classes), _index(detections, classes), "bbox")
        evaluation.params.areaRng = [_ANY_SIZE, *SIZES.values()]
        evaluation.params.areaRngLbl = ["all", *SIZES]
        # The second limit lets precision and recall count every ship of a crowded scene.
        evaluation.params.maxDets = [COCO_DETECTIONS, max(COCO_DETECTIONS, most)]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


def _means(average: Float[np.ndarray, "ious classes"]) -> Precisions | None:
    if not (present := average[0] >= 0).any():
        return None
    by_iou = average[:, present].mean(axis=1)
    return Precisions(float(by_iou[0]), float(by_iou[5]), float(by_iou.mean()))


def _index(images: Sequence[Boxes], classes: Sequence[str]) -> COCO:
    annotations: list[dict[str, Any]] = []
    for image_id, image in enumerate(images):
        for row, box in enumerate(coco_boxes(image.boxes).tolist()):
            category = int(image.classes[row])
            if not 0 <= category < len(classes):
                raise InputError(
                    f"Image {image_id} has class {category}; the classes are {classes}."
                )
            # pycocotools takes an id of 0 to mean "unmatched".
            annotation = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category}
            annotation |= {"bbox": box, "area": box[2] * box[3]}
            if image.scores is None:
                annotations.append({**annotation, "iscrowd": int(image.crowd[row])})
            else:
                annotations.append({**annotation, "score": float(image.scores[row])})
    index = COCO()
    index.dataset = {
        "images": [{"id": image_id} for image_id in range(len(images))],
        "categories": [{"id": category} for category in range(len(classes))],
        "annotations": annotations,
    }
    index.createIndex()
    return index


def _count(evaluation: COCOeval, threshold: float) -> tuple[int, int, int]:
    """The numbers of right detections, of all detections and of true boxes, at IoU 0.5."""
    found = claimed = ships = 0
    for image in (e for e in evaluation.evalImgs if e and e["aRng"] == _ANY_SIZE):
        counted = (np.array(image["dtScores"]) >= threshold) & ~image["dtIgnore"][0]
        found += int(np.sum(counted & (image["dtMatches"][0] > 0)))
        claimed += int(np.sum(counted))
        ships += int(np.sum(image["gtIgnore"] == 0))
    return found, claimed, ships
