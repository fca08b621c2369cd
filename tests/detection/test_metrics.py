import numpy as np
import pytest

from sarjax.boxes import Boxes
from sarjax.detection.metrics import _evaluation, match, score
from sarjax.errors import InputError

STATES = ("static", "moving")
A, B, FAR = [0, 0, 10, 10], [20, 20, 40, 30], [90, 90, 99, 99]


def labelled(boxes, classes=None, crowd=None):
    classes = np.zeros(len(boxes), int) if classes is None else np.array(classes)
    return Boxes.of(
        np.array(boxes, float).reshape(-1, 4),
        classes,
        crowd=[False] * len(boxes) if crowd is None else crowd,
    )


def detected(boxes, scores, classes=None):
    labels = labelled(boxes, classes)
    return Boxes.of(labels.boxes, labels.classes, np.array(scores, float))


def test_two_ships_and_one_perfect_detection_score_as_in_coco(capsys):
    metrics = score([labelled([A, B])], [detected([A], [0.9])], classes=STATES)
    # Precision is 1 at 51 of COCO's 101 recall points.
    assert (metrics.map50, metrics.map75, metrics.map) == pytest.approx([51 / 101] * 3)
    assert (metrics.precision, metrics.recall, metrics.f1) == pytest.approx((1, 0.5, 2 / 3))
    assert metrics.ap50 == {"static": pytest.approx(51 / 101), "moving": None}
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("ships", "found"), [([A], []), ([], [A]), ([], [])])
def test_nothing_detected_or_nothing_to_detect_scores_zero(ships, found):
    metrics = score([labelled(ships)], [detected(found, [0.9] * len(found))], classes=STATES)
    assert (metrics.map50, metrics.map, metrics.precision, metrics.recall, metrics.f1) == (0,) * 5


def test_a_loose_box_counts_at_low_overlaps_only():
    metrics = score([labelled([A])], [detected([[0, 0, 10, 7.2]], [0.9])], classes=STATES)
    assert (metrics.map50, metrics.map75, metrics.map) == pytest.approx((1, 0, 0.5))


def test_the_wrong_class_is_a_miss_and_a_false_alarm():
    found = detected([A, B], [0.9, 0.8], [0, 0])
    metrics = score([labelled([A, B], [0, 1])], [found], classes=STATES)
    assert metrics.ap50 == pytest.approx({"static": 1, "moving": 0})
    assert (metrics.map50, metrics.precision, metrics.recall) == pytest.approx((0.5, 0.5, 0.5))


def test_the_threshold_moves_precision_and_recall_but_not_average_precision():
    truth, found = [labelled([A, B])], [detected([A, FAR, B], [0.9, 0.5, 0.25])]
    low, high = (score(truth, found, classes=STATES, threshold=t) for t in (0.25, 0.6))
    assert (low.precision, low.recall, high.precision, high.recall) == (2 / 3, 1, 1, 0.5)
    assert low.map50 == high.map50 == pytest.approx((51 + 50 * 2 / 3) / 101)


def test_a_crowd_is_neither_missed_nor_a_false_alarm():
    truth = [labelled([A, B], crowd=np.array([False, True]))]
    for found in detected([A], [0.5]), detected([[21, 21, 25, 25], A], [0.9, 0.5]):
        metrics = score(truth, [found], classes=STATES)
        assert (metrics.map50, metrics.precision, metrics.recall) == pytest.approx((1, 1, 1))


def test_recall_counts_past_the_hundred_detections_of_average_precision():
    boxes = [[20 * i, 0, 20 * i + 10, 10] for i in range(200)]
    metrics = score([labelled(boxes)], [detected(boxes, [0.9] * 200)], classes=STATES)
    assert (metrics.map50, metrics.recall) == pytest.approx((51 / 101, 1))


def test_the_best_score_chooses_first_whatever_its_class():
    found = detected([FAR, A, [0, 0, 10, 6]], [0.9, 0.5, 0.8], [0, 0, 1])
    assert match(labelled([B, A]), found).tolist() == [-1, 2]
    assert match(labelled([B, A]), found, iou=0.7).tolist() == [-1, 1]
    assert match(labelled([A]), detected([], [])).tolist() == [-1]
    assert match(labelled([]), found).shape == (0,)


@pytest.mark.parametrize("seed", range(10))
def test_match_finds_as_many_ships_as_pycocotools(seed):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 30, (12, 2))
    boxes = np.hstack([corners, corners + random.uniform(10, 30, (12, 2))])
    truth = labelled(boxes)
    found = detected(np.repeat(boxes[:9], 2, 0) + random.normal(0, 2, (18, 4)), random.random(18))
    matched = [index for index in match(truth, found) if index >= 0]
    assert len(set(matched)) == len(matched) > 0
    assert len(matched) / 12 == score([truth], [found], classes=["ship"], threshold=0).recall


def test_the_best_f1_is_at_its_own_threshold_and_equal_scores_pass_together():
    truth = [labelled([A, B])]
    metrics = score(truth, [detected([A, B, FAR], [0.2, 0.1, 0.05])], classes=STATES)
    assert (metrics.f1, metrics.best_f1, metrics.best_f1_threshold) == (0, 1, 0.1)
    tied = score(truth, [detected([A, B, FAR], [0.2, 0.1, 0.1])], classes=STATES)
    assert (tied.best_f1_precision, tied.best_f1_recall) == pytest.approx((2 / 3, 1))
    nothing = score(truth, [detected([FAR], [0.9])], classes=STATES)
    assert (nothing.best_f1, nothing.best_f1_threshold) == (0, None)


@pytest.mark.parametrize("seed", range(3))
def test_precision_and_recall_follow_pycocotools_matches_at_every_threshold(seed, monkeypatch):
    monkeypatch.setattr("sarjax.detection.overlaps.STRIP", 7)
    random, truth, found = np.random.default_rng(seed), [], []
    for _ in range(3):
        corners = random.uniform(0, 60, (20, 2))
        boxes = np.hstack([corners, corners + random.uniform(10, 30, (20, 2))])
        classes = random.integers(2, size=20)
        truth.append(labelled(boxes, classes, random.random(20) < 0.15))
        guesses = np.repeat(boxes, 2, 0) + random.normal(0, 2, (40, 4))
        found.append(detected(guesses, random.random(40).round(2), np.repeat(classes, 2)))
    images = [e for e in _evaluation(truth, found, STATES).evalImgs if e["aRng"] == (0, np.inf)]

    def counts(threshold, category):
        rows = []
        for image in (each for each in images if each["category_id"] == category):
            counted = (np.array(image["dtScores"]) >= threshold) & ~image["dtIgnore"][0]
            right = counted & (image["dtMatches"][0] > 0)
            rows.append([right.sum(), counted.sum(), (image["gtIgnore"] == 0).sum()])
        return np.sum(rows, axis=0)

    def means(threshold):
        right, claimed, ships = np.transpose([counts(threshold, c) for c in (0, 1)])
        return np.mean([2 * right / (claimed + ships), right / claimed.clip(1), right / ships], 1)

    ours = score(truth, found, classes=STATES)
    right, claimed, ships = counts(0.25, 0) + counts(0.25, 1)
    assert (ours.precision, ours.recall) == (right / claimed, right / ships)
    best = max((means(step / 100) for step in range(101)), key=lambda each: each[0])
    assert (ours.best_f1, ours.best_f1_precision, ours.best_f1_recall) == pytest.approx(tuple(best))
    assert means(ours.best_f1_threshold) == pytest.approx(best)


def test_bad_records_are_refused():
    with pytest.raises(InputError, match="truth for 1 images and detections for 0"):
        score([labelled([A])], [], classes=STATES)
    with pytest.raises(InputError, match="class 2"):
        score([labelled([A])], [detected([A], [0.9], [2])], classes=STATES)
    with pytest.raises(InputError, match="threshold"):
        score([labelled([A])], [detected([A], [0.9])], classes=STATES, threshold=25)
    for scores in [0.9, 0.8], [np.nan]:
        with pytest.raises(InputError, match="scores"):
            detected([A], scores)
