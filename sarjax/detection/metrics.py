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
from sarjax.detection.overlaps import neighbours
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
    The `best_f1` figures are means over the classes, at the threshold where that of F1 peaks.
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
    best_f1: float = 0.0
    best_f1_precision: float = 0.0
    best_f1_recall: float = 0.0
    best_f1_threshold: float | None = None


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
    evaluation = _evaluation(truth, detections, classes)
    # Axes: IoU 0.5, 0.55 ... 0.95; class; all sizes and then each. With no true box it holds -1.
    average = evaluation.eval["precision"][..., 0].mean(axis=1)
    overall = _means(average[:, :, 0]) or Precisions(0.0, 0.0, 0.0)
    by_class = {name: _means(average[:, [i], 0]) for i, name in enumerate(classes)}
    judged = _Judged.of(truth, detections, len(classes))
    return Metrics(
        **vars(overall),
        **judged.pooled(threshold),
        **judged.at_best_f1(),
        ap50={name: None if own is None else own.map50 for name, own in by_class.items()},
        by_class=by_class,
        by_size={name: _means(average[:, :, i]) for i, name in enumerate(SIZES, 1)},
    )


def precision_curves(
    truth: Sequence[Boxes], detections: Sequence[Boxes], *, classes: Sequence[str]
) -> dict[str, Float[np.ndarray, " recalls"]]:
    """The best precision at or beyond each of `RECALLS`, for each class at IoU 0.5 and 0.75."""
    precision = _evaluation(truth, detections, classes).eval["precision"][..., 0, 0]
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
    if len(truth.boxes) and len(detections.boxes):
        taken = _taken(truth, detections, iou, by_class=False)
        matches[taken[taken >= 0]] = np.flatnonzero(taken >= 0)
    return matches


def coco_boxes(boxes: Real[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
    """Corners as COCO's x, y, width, height."""
    corners = boxes.astype(np.float64)
    return np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], axis=1)


def _evaluation(
    truth: Sequence[Boxes], detections: Sequence[Boxes], classes: Sequence[str]
) -> COCOeval:
    if not truth or len(truth) != len(detections):
        raise InputError(
            f"There is truth for {len(truth)} images and detections for {len(detections)}. "
            "Give both for each of at least one image."
        )
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_index(truth, classes), _index(detections, classes), "bbox")
        evaluation.params.areaRng = [_ANY_SIZE, *SIZES.values()]
        evaluation.params.areaRngLbl = ["all", *SIZES]
        evaluation.params.maxDets = [COCO_DETECTIONS]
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


@dataclasses.dataclass(frozen=True)
class _Judged:
    """The detections that count, best first, and each class's number of true boxes."""

    scores: np.ndarray
    classes: np.ndarray
    right: np.ndarray
    ships: np.ndarray

    @classmethod
    def of(cls, truth: Sequence[Boxes], detections: Sequence[Boxes], classes: int) -> "_Judged":
        columns = []
        for labels, found in zip(truth, detections, strict=True):
            taken = _taken(labels, found, 0.5, by_class=True)
            counted = np.logical_not(np.append(labels.crowd, False)[taken])
            columns.append((found.scores[counted], found.classes[counted], taken[counted] >= 0))
        scores, kinds, right = map(np.concatenate, zip(*columns, strict=True))
        ships = np.concatenate([t.classes[np.logical_not(t.crowd)] for t in truth]).astype(int)
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], kinds[order], right[order], np.bincount(ships, minlength=classes))

    def pooled(self, threshold: float) -> dict[str, float]:
        passed = self.scores >= threshold
        found, claimed, ships = (int(a.sum()) for a in (self.right & passed, passed, self.ships))
        return {
            "precision": found / max(claimed, 1),
            "recall": found / max(ships, 1),
            "f1": 2 * found / max(claimed + ships, 1),
        }

    def at_best_f1(self) -> dict[str, Any]:
        # Equal scores pass a threshold together.
        ends = np.flatnonzero(np.diff(self.scores, append=-np.inf))
        present = np.flatnonzero(self.ships)
        curves = np.zeros((3, len(ends) + 1))  # Led by a threshold that nothing passes.
        for kind, ships in zip(present, self.ships[present], strict=True):
            own = self.classes == kind
            found, claimed = np.cumsum(own & self.right)[ends], np.cumsum(own)[ends]
            curves[:, 1:] += 2 * found / (claimed + ships), found / claimed.clip(1), found / ships
        best = int(curves[0].argmax())
        f1, precision, recall = (curves[:, best] / max(len(present), 1)).tolist()
        return {
            "best_f1": f1,
            "best_f1_precision": precision,
            "best_f1_recall": recall,
            "best_f1_threshold": float(self.scores[ends[best - 1]]) if best else None,
        }


def _taken(truth: Boxes, found: Boxes, iou: float, by_class: bool) -> Int[np.ndarray, " found"]:
    """For each detection, the true box that it takes, or -1. `by_class` also heeds crowds."""
    taken, free = np.full(len(found.boxes), -1), np.ones(len(truth.boxes), bool)
    crowd = np.logical_and(truth.crowd, by_class)
    ours, theirs, overlaps = _overlapping(truth.boxes, crowd, found.boxes, iou)
    # In order of score. Each prefers a ship to a crowd, which any number may take.
    order = np.lexsort((-theirs, -overlaps, crowd[theirs], ours, -found.scores[ours]))
    if by_class:
        order = order[(found.classes[ours] == truth.classes[theirs])[order]]
    for index, box in zip(ours[order].tolist(), theirs[order].tolist(), strict=True):
        if taken[index] < 0 and free[box]:
            taken[index], free[box] = box, crowd[box]
    return taken


def _overlapping(
    truth: np.ndarray, crowd: np.ndarray, found: np.ndarray, iou: float
) -> tuple[np.ndarray, ...]:
    """The pairs of a detection and a true box whose IoU is at least `iou`, and that IoU."""
    pairs = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for strip, near in neighbours(found, truth):
        boxes = coco_boxes(found[strip]), coco_boxes(truth[near])
        overlaps = mask.iou(*boxes, crowd[near].astype(np.uint8))
        rows, columns = np.nonzero(overlaps >= iou)
        pairs.append((strip[rows], near[columns], overlaps[rows, columns]))
    return tuple(map(np.concatenate, zip(*pairs, strict=True)))
