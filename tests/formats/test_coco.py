import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sarjax.boxes import Boxes
from sarjax.detection.metrics import score
from sarjax.errors import InputError
from sarjax.formats import coco

BOX = [1, 2, 10, 20]


def truth_file(**changes):
    return {
        "images": [{"id": "a", "file_name": "a.png"}, {"id": "b", "file_name": "b.png"}],
        "categories": [{"id": 0, "name": "ship"}],
        "annotations": [{"id": 0, "image_id": "b", "category_id": 0, "bbox": BOX}],
    } | changes


def result(**changes):
    return {"image_id": "b", "category_id": 0, "bbox": BOX, "score": 0.9} | changes


def detected(ships, file_name, states=True):
    """As `detect` gives them."""
    same = {"file_name": file_name, "weights": "w", "part": "", "category": "ship"}
    state = np.array(["static", "moving"] if states else ["unknown"] * 2)[ships.classes]
    return ships.with_fields(state=state, **{k: np.full(len(ships), v) for k, v in same.items()})


def evaluate(folder):
    truth = coco.read_truth(folder / "truth.json")
    found = coco.read_detections(folder / "found.json", truth)
    return score(truth.labels, found, classes=truth.classes)


def evaluate_json(folder, truth, results, encoding="utf-8"):
    (folder / "truth.json").write_text(json.dumps(truth), encoding=encoding)
    (folder / "found.json").write_text(json.dumps(results), encoding=encoding)
    return evaluate(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_class_zero_annotation_zero_and_string_ids_count_as_any_other(tmp_path, encoding):
    assert evaluate_json(tmp_path, truth_file(), [result()], encoding).map == pytest.approx(1)


def test_no_detections_score_zero(tmp_path):
    assert evaluate_json(tmp_path, truth_file(), []).map50 == 0


def test_an_unknown_state_is_not_taken_for_static(tmp_path):
    truth = truth_file(categories=[{"id": 0, "name": "static"}, {"id": 1, "name": "moving"}])
    with pytest.raises(InputError, match="state is unknown"):
        evaluate_json(tmp_path, truth, [result(state="unknown", category="ship")])


def test_sparse_category_ids_and_crowds_are_read(tmp_path):
    truth = truth_file(
        categories=[{"id": 7, "name": "buoy"}, {"id": 3, "name": "ship"}],
        annotations=[
            {"image_id": "b", "category_id": 3, "bbox": BOX},
            {"image_id": "a", "category_id": 3, "bbox": BOX, "iscrowd": 1},
        ],
    )
    metrics = evaluate_json(tmp_path, truth, [result(category_id=3)])
    assert metrics.ap50 == {"buoy": None, "ship": pytest.approx(1)}


def under_a_parent(parent, child):
    """As Roboflow writes it."""
    categories = [
        {"id": 0, "name": parent, "supercategory": "none"},
        {"id": 1, "name": child, "supercategory": parent},
    ]
    return truth_file(categories=categories, annotations=[result(category_id=1)])


@pytest.mark.parametrize(
    "truth",
    [
        under_a_parent("ships", "ship"),
        under_a_parent("ship", "ship"),
        under_a_parent("ship", "vessel"),
        truth_file(categories=[{"id": 1, "name": "Boat"}], annotations=[result(category_id=1)]),
    ],
)
@pytest.mark.parametrize(
    "said",
    [
        {"state": "unknown", "category": "ship"},
        {"state": "static"},
        {"state": "moving", "category_id": 1},
        {"category_id": 1},
    ],
)
def test_perfect_results_score_one_whatever_the_only_class_is_called(tmp_path, truth, said):
    assert evaluate_json(tmp_path, truth, [result(**said)]).map == pytest.approx(1)


def test_a_parents_id_means_its_only_child_but_another_classs_does_not(tmp_path):
    assert evaluate_json(tmp_path, under_a_parent("all", "boat"), [result()]).f1 == 1
    categories = [{"id": 0, "name": "buoy"}, {"id": 1, "name": "boat"}]
    with pytest.raises(InputError, match=r"every category_id is 0, and all .* have 1"):
        evaluate_json(tmp_path, under_a_parent("", "") | {"categories": categories}, [result()])


def test_states_are_paired_by_name_and_an_unknown_name_is_not_paired_by_number(tmp_path):
    def two(*names):
        categories = [{"id": n, "name": name} for n, name in enumerate(names)]
        return truth_file(
            categories=categories, annotations=[result(), result(category_id=1, image_id="a")]
        )

    found = [result(state="moving", category_id=1), result(state="static", image_id="a")]
    assert evaluate_json(tmp_path, two("Moving", "Static"), found).f1 == 1
    with pytest.raises(InputError, match="category ship is none of the truth's"):
        evaluate_json(tmp_path, two("cargo", "tanker"), [result(state="unknown", category="ship")])


def test_a_box_that_cvat_turned_is_set_upright(tmp_path):
    turned = result(bbox=[10, 20, 40, 10], attributes={"occluded": False, "rotation": 90.0})
    truth = truth_file(annotations=[turned])
    assert evaluate_json(tmp_path, truth, [result(bbox=[25, 5, 10, 40])]).map == pytest.approx(1)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "truth.json").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(InputError, match=r"truth\.json.*over 256 MiB"):
        coco.read_truth(tmp_path / "truth.json")


def test_a_file_name_outranks_the_image_id_where_the_truth_has_names(tmp_path):
    named = [result(image_id="a", file_name="scenes/b.npz")]
    assert evaluate_json(tmp_path, truth_file(), named).recall == 1
    assert evaluate_json(tmp_path, truth_file(images=[{"id": "a"}, {"id": "b"}]), named).recall == 0


def test_a_shared_stem_needs_the_whole_name(tmp_path):
    images = [{"id": "a", "file_name": "x/1.png"}, {"id": "b", "file_name": "y/1.png"}]
    truth = truth_file(images=images)
    assert evaluate_json(tmp_path, truth, [result(image_id=0, file_name="y/1.png")]).recall == 1
    with pytest.raises(InputError, match="matches 2 images"):
        evaluate_json(tmp_path, truth, [result(file_name="1.npz")])


@pytest.mark.parametrize(
    ("truth", "results", "message"),
    [
        (truth_file(), [result(image_id="c")], "found.json: image_id c"),
        (truth_file(), [result(category_id=1)], "found.json: category_id 1"),
        (truth_file(), [result(file_name="c.npz")], "found.json: file_name c.npz"),
        (truth_file(), [result(file_name=f"{d}/b.npz") for d in "xy"], "both match"),
        (truth_file(), [result(bbox=[0, 0, -1, 5])], r"found.json, 0.bbox.2"),
        (truth_file(), [result(score=float("nan"))], r"found.json, 0.score"),
        (truth_file(), truth_file(), "found.json, top level.*results list"),
        ([result()], [], "truth.json, top level.*truth file"),
        (truth_file(annotations=[result(bbox=[0, 0, -1, 5])]), [], "annotations.0.bbox"),
        (truth_file(annotations=[result(iscrowd=1)]), [], "every annotation has iscrowd"),
        (truth_file(images=[{"id": "a"}]), [], "truth.json: image_id b"),
        (truth_file(images=[{"id": "b"}, {"id": "b"}]), [], "image id b appears 2 times"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, truth, results, message):
    with pytest.raises(InputError, match=message):
        evaluate_json(tmp_path, truth, results)


@pytest.mark.parametrize("contents", [None, b"", b'{"images": [', b"\x89PNG"])
def test_a_missing_empty_truncated_or_binary_file_is_named(tmp_path, contents):
    if contents is not None:
        (tmp_path / "truth.json").write_bytes(contents)
    with pytest.raises(InputError, match=r"truth\.json"):
        coco.read_truth(tmp_path / "truth.json")


def test_an_entry_has_its_box_state_and_weights(tmp_path):
    found = Boxes.of(np.float32([[1, 2, 11, 22]]), np.int32([1]), np.float32([0.5]))
    images = [detected(found, "a.npz"), detected(found, "b", states=False)]
    coco.write_detections(tmp_path / "found.json", images)
    entry = {"bbox": BOX, "score": 0.5, "category_id": 1, "weights": "w"}
    assert json.loads((tmp_path / "found.json").read_text()) == [
        entry | {"image_id": 0, "file_name": "a.npz", "state": "moving"},
        entry | {"image_id": 1, "file_name": "b", "state": "unknown", "category": "ship"},
    ]


@pytest.mark.parametrize("seed", range(3))
def test_pycocotools_reads_our_files_and_agrees_with_our_scores(tmp_path, seed):
    random, truth, found = np.random.default_rng(seed), [], []
    for ships in range(8):
        corners = random.uniform(0, 200, (ships, 2))
        boxes = np.hstack([corners, corners + random.uniform(20, 60, (ships, 2))])
        classes = random.integers(2, size=ships)
        truth.append((f"{ships}.png", (256, 256), Boxes.of(boxes, classes)))
        guesses = np.repeat(boxes, 2, 0) + random.normal(0, 3, (2 * ships, 4))
        guessed = np.repeat(classes, 2) ^ (random.random(2 * ships) < 0.2)
        detections = Boxes.of(guesses, guessed, random.random(2 * ships).round(1))
        found.append(detected(detections, f"{ships}.npz"))
    coco.write_truth(tmp_path / "truth.json", lambda: truth)
    coco.write_detections(tmp_path / "found.json", found)

    index = COCO(str(tmp_path / "truth.json"))
    peer = COCOeval(index, index.loadRes(str(tmp_path / "found.json")), "bbox")
    peer.evaluate()
    peer.accumulate()
    peer.summarize()
    ours = evaluate(tmp_path)
    assert 0 < ours.map < ours.map50 < 1
    assert (ours.map, ours.map50, ours.map75) == pytest.approx(tuple(peer.stats[:3]))


def test_ssdd_scores_one_against_itself(tmp_path, real_data):
    truth = json.loads((real_data / "ssdd" / "test.coco.json").read_text())
    metrics = evaluate_json(tmp_path, truth, [a | {"score": 1} for a in truth["annotations"]])
    assert (metrics.map, metrics.f1) == pytest.approx((1, 1))


def test_ships_are_not_scored_against_the_only_class_that_is_labelled_beside_them(tmp_path):
    categories = [{"id": 0, "name": "ship"}, {"id": 1, "name": "buoy"}]
    truth = under_a_parent("", "") | {"categories": categories}
    with pytest.raises(InputError, match="labels only buoy"):
        evaluate_json(tmp_path, truth, [result(category="ship", state="unknown")])
