"""Scores by class and size, and curves, against pycocotools used as its own guide does."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sarjax.boxes import Boxes
from sarjax.detection.metrics import precision_curves, score
from sarjax.formats import coco


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_every_figure_agrees_with_pycocotools(tmp_path, seed):
    random, truth, found = np.random.default_rng(seed), [], []
    for ships in 0, 3, 9, 20, 70:
        corners = random.integers(0, 900, (ships, 2))
        boxes = np.hstack([corners, corners + random.integers(16, 140, (ships, 1))])
        classes = random.integers(2, size=ships)
        truth.append(Boxes.of(boxes, classes, crowd=random.random(ships) < 0.1))
        guesses = np.repeat(boxes, 4, 0) + random.integers(-7, 8, (4 * ships, 4))
        guessed = np.repeat(classes, 4) ^ (random.random(4 * ships) < 0.2)
        found.append(Boxes.of(guesses, guessed, random.random(4 * ships)))
    images = [("", (999, 999), labels) for labels in truth]
    coco.write_truth(tmp_path / "t.json", lambda: images)
    unnamed = "file_name", "state", "weights", "part"
    results = [f.with_fields(**dict.fromkeys(unnamed, np.full(len(f), ""))) for f in found]
    coco.write_detections(tmp_path / "f.json", results)

    def peer(categories):
        index = COCO(str(tmp_path / "t.json"))
        evaluation = COCOeval(index, index.loadRes(str(tmp_path / "f.json")), "bbox")
        evaluation.params.catIds = categories
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return evaluation.stats.tolist()

    ours, curves = (f(truth, found, classes=["a", "b"]) for f in (score, precision_curves))
    sizes = [ours.by_size[size].map for size in ("small", "medium", "large")]
    assert [ours.map, ours.map50, ours.map75, *sizes] == pytest.approx(peer([0, 1])[:6], abs=1e-4)
    for category, (name, own) in enumerate(ours.by_class.items()):
        expected = peer([category])[:3]
        assert [own.map, own.map50, own.map75] == pytest.approx(expected, abs=1e-4)
        areas = [curves[f"{name} at IoU {iou}"].mean() for iou in (0.5, 0.75)]
        assert areas == pytest.approx(expected[1:], abs=1e-4)
