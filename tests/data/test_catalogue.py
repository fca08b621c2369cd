import json
import shutil

import labelled
import numpy as np
import pytest
from labelled import SPLITS, voc_text, write
from numpy.testing import assert_allclose

from sarjax.data.folder import DataSettings, fingerprint, read_catalogue
from sarjax.errors import InputError
from sarjax.formats.coco import read_truth
from sarjax.formats.labels.annotations import read_marks
from sarjax.formats.labels.layouts import SplitPaths


def surveyed(root, **settings):
    return read_catalogue(DataSettings(str(root), **{"validation_fraction": 0} | settings))


def numbers(catalogue, split):
    return [int(entry.path.stem) for entry in catalogue.split(split)]


@pytest.mark.parametrize("form", [labelled.yolo, labelled.voc, labelled.dota, labelled.coco])
def test_every_form_of_label_gives_the_same_boxes(tmp_path, form):
    catalogue = surveyed(form(tmp_path))
    assert not catalogue.faults and not catalogue.in_two_splits()
    assert catalogue.inshore == ({"09"} if form is labelled.coco else set())
    for split, expected in SPLITS.items():
        assert numbers(catalogue, split) == list(expected)
        for n, entry in zip(expected, catalogue.split(split), strict=True):
            assert_allclose(entry.labels.boxes, np.reshape(labelled.boxes(n), (-1, 4)))


def test_a_folder_without_splits_is_cut_by_name_and_any_layout_can_be_spelt_out(tmp_path):
    shutil.rmtree(labelled.voc(tmp_path) / "ImageSets")
    assert numbers(surveyed(tmp_path, test_names="*[19]"), "test") == [1, 9]
    with pytest.raises(InputError, match=r"no test images. Set data.test_names"):
        surveyed(tmp_path).split("test")
    (tmp_path / "Annotations").rename(tmp_path / "mine")
    with pytest.raises(InputError, match=r"data\.splits"):
        surveyed(tmp_path)
    own = surveyed(tmp_path, splits={"train": SplitPaths("JPEGImages", "mine")})
    assert numbers(own, "train") == list(range(11))


def test_voc_with_a_capital_in_difficult_loads(tmp_path):
    text = voc_text([[1, 2, 30, 40]], "Ship", "<Difficult>1</Difficult>")
    write(labelled.voc(tmp_path) / "Annotations/03.xml", text)
    catalogue = surveyed(tmp_path)
    assert not catalogue.faults
    assert catalogue.split("train")[3].labels.crowd.tolist() == [True]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("03.xml", voc_text([[1, 2, 30, 40]], "shpi"), "object 1: the class is 'shpi'"),
        ("03.xml", voc_text([[7, 2, 7, 40]]), "object 1: the box is 0 x 38"),
        ("03.xml", voc_text([[90, 2, 99, 40]]), "outside the 80 x 50 image"),
        ("03.xml", voc_text([["1,5", 2, 9, 40]]), "'1,5' is not a number"),
        ("03.xml", voc_text([["", 2, 9, 40]]), "has no bndbox/xmin"),
        ("03.xml", "<annotation><obj", "Correct the XML"),
        ("03.txt", "1 .5 .5 .1 .1", "line 1: the class is 1"),
        ("03.txt", "\n0 40 20 10 10", "line 2 holds 40"),
        ("03.txt", "0,.5,.5,.1,.1", "has 1 values between spaces"),
        ("03.txt", "0 .5 nan .1 .1", "'nan' is not a number"),
        ("77.txt", "0 .5 .5 .1 .1", "the image 77, which is not in"),
    ],
)
def test_a_bad_label_is_reported_with_its_file(tmp_path, name, text, words):
    is_voc = name.endswith("xml")
    root = (labelled.voc if is_voc else labelled.yolo)(tmp_path)
    write(root / ("Annotations" if is_voc else "labels/train") / name, text)
    (fault,) = surveyed(root).faults
    assert name in fault and words in fault


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.5 0.5 0.25 0.5\r\n\r\n",
        " 0.0\t.5  5e-1 0.25 0.50 ",
        "0 0.375 0.5 0.5 0.25 0.625 0.5 0.5 0.75",
    ],
)
def test_ordinary_ways_of_writing_a_yolo_line_mean_the_same(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    (mark,) = read_marks(tmp_path / "a.txt")
    assert (mark.category, mark.box) == (0, (0.375, 0.25, 0.625, 0.75))


def coco_changed(root, change):
    path = labelled.coco(root) / "annotations/train2017.json"
    change(file := json.loads(path.read_text()))
    path.write_text(json.dumps(file))
    return root


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda f: f["images"][3].update(width=160, height=100), "160 x 100, and"),
        (lambda f: f["images"].append({"id": 99, "file_name": "03.png"}), "03.png twice"),
        (lambda f: f["annotations"][0].update(bbox=[30, 4, -20, 10]), "the box is -20 x 10"),
        (lambda f: f["annotations"][0].update(bbox=[0.1, 0.1, 0.2, 0.2]), "shares"),
    ],
)
def test_a_bad_coco_entry_is_one_fault(tmp_path, change, words):
    (fault,) = surveyed(coco_changed(tmp_path, change)).faults
    assert "train2017.json" in fault and words in fault


@pytest.mark.parametrize(("width", "faults"), [("80", 0), ("0", 0), ("", 0), ("160", 1)])
def test_a_voc_files_size_must_be_its_images(tmp_path, width, faults):
    size = f"<annotation><size><width>{width}</width><height>50</height></size>"
    text = voc_text([[1, 2, 30, 40]]).replace("<annotation>", size)
    write(labelled.voc(tmp_path) / "Annotations/03.xml", text)
    assert len(surveyed(tmp_path).faults) == faults


def test_lists_of_names_split_one_coco_file(tmp_path):
    shutil.rmtree(labelled.voc(tmp_path) / "Annotations")
    write(tmp_path / "annotations.json", labelled.coco_text(range(11)))
    catalogue = surveyed(tmp_path)
    assert not catalogue.faults
    assert all(numbers(catalogue, split) == list(own) for split, own in SPLITS.items())


def test_no_folder_is_passed_over_for_its_capital_or_its_depth(tmp_path):
    for kind in "images", "labels":
        (labelled.yolo(tmp_path / "a") / kind / "test").rename(tmp_path / "Test")
        (tmp_path / "b" / kind / "train/deeper").mkdir(parents=True)
        (tmp_path / "Test").rename(tmp_path / "b" / kind / "Test")
    catalogue = surveyed(tmp_path / "b")
    assert numbers(catalogue, "test") == list(SPLITS["test"])
    (fault,) = catalogue.faults
    assert "deeper is a subfolder" in fault


def test_missing_and_damaged_images_and_one_in_two_splits_are_all_reported(tmp_path):
    folder = labelled.coco(tmp_path) / "JPEGImages"
    (folder / "02.png").unlink()
    (folder / "03.png").write_bytes((folder / "03.png").read_bytes()[:200])
    shutil.copy(folder / "04.png", folder / "10.png")
    catalogue = surveyed(tmp_path)
    missing, damaged = catalogue.faults
    assert "train2017.json lists the image 02.png" in missing and "03.png" in damaged
    assert catalogue.in_two_splits() == ["04.png (train) = 10.png (test)"]
    assert numbers(catalogue, "train") == [0, 1, 4, 5, 6, 7]


def test_validation_is_a_seeded_cut_of_train_without_any_twin(tmp_path):
    images = labelled.yolo(tmp_path) / "images"
    shutil.copy(images / "train/01.png", images / "train/02.png")
    shutil.copy(images / "test/08.png", images / "train/03.png")
    cuts = []
    for seed in 0, 0, 1, 2, 3:
        catalogue = surveyed(tmp_path, validation_fraction=0.4, validation_seed=seed)
        cuts.append(tuple(held := numbers(catalogue, "validation")))
        assert len(held) == 3 and not {1, 2, 3} & set(held)
        assert sorted(held + numbers(catalogue, "train")) == list(SPLITS["train"])
    assert cuts[0] == cuts[1] and len(set(cuts)) > 1


def test_a_smaller_share_of_train_lies_within_a_larger_and_leaves_test_whole(tmp_path):
    root = labelled.yolo(tmp_path)
    shares = [surveyed(root, train_fraction=share) for share in (0.01, 0.25, 0.5)]
    one, two, four = (set(numbers(share, "train")) for share in shares)
    assert one < two < four and [len(one), len(two), len(four)] == [1, 2, 4]
    assert numbers(shares[0], "test") == list(SPLITS["test"])


def test_the_fingerprint_follows_the_contents_and_not_the_place(tmp_path):
    first = fingerprint(surveyed(labelled.voc(tmp_path / "a")).split("train"))
    assert fingerprint(surveyed(labelled.coco(tmp_path / "b")).split("train")) == first
    write(tmp_path / "a/Annotations/03.xml", voc_text([]))
    assert fingerprint(surveyed(tmp_path / "a").split("train")) != first


@pytest.mark.slow
def test_ssdd_has_its_published_counts_and_its_two_forms_of_label_agree(real_data):
    catalogue = surveyed(real_data / "ssdd")
    counts = [(len(s), sum(len(e.labels.boxes) for e in s)) for s in catalogue.splits.values()]
    assert counts == [(928, 2041), (232, 546)] and not catalogue.faults
    assert (len(catalogue.in_two_splits()), len(catalogue.inshore)) == (10, 46)
    truth = read_truth(real_data / "ssdd" / "test.coco.json")
    for entry, labels in zip(catalogue.split("test"), truth.labels, strict=True):
        assert_allclose(entry.labels.boxes, labels.boxes, atol=1e-6)


def test_ssdds_own_voc_files_load(real_data):
    marks = [read_marks(path) for path in sorted((real_data / "voc-sample").glob("*.xml"))]
    assert len(marks) == 12 and all(marks)
    assert json.dumps(marks[0][0][1:3]) == '["ship", [208.0, 50.0, 273.0, 151.0]]'
