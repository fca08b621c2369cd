"""Labels as each tool saves them, and the lists that split a data set."""

import json
import math
import shutil

import labelled
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from labelled import HEIGHT, SPLITS, WIDTH, boxes, voc_text, write, write_image
from numpy.testing import assert_allclose

import sarjax
from sarjax.data.folder import DataSettings, read_catalogue
from sarjax.errors import InputError
from sarjax.formats.labels.annotations import read_marks

# A ship of 40 x 10 about (40, 25), turned 30 degrees clockwise on the screen.
CORNERS = (40 + 25j) + np.array([-20 - 5j, 20 - 5j, 20 + 5j, -20 + 5j]) * np.exp(1j * math.pi / 6)
POINTS = np.column_stack([CORNERS.real, CORNERS.imag])
UPRIGHT = [*POINTS.min(0), *POINTS.max(0)]
PERCENT = POINTS * 100 / [WIDTH, HEIGHT]


def surveyed(root, **settings):
    catalogue = read_catalogue(DataSettings(str(root), validation_fraction=0, **settings))
    assert not catalogue.faults
    return catalogue


def numbers(root):
    """Of each split's images, whose boxes must be their own."""
    splits = surveyed(root).splits
    for entry in (entry for entries in splits.values() for entry in entries):
        assert_allclose(entry.labels.boxes, np.reshape(boxes(int(entry.path.stem)), (-1, 4)))
    return {name: [int(entry.path.stem) for entry in entries] for name, entries in splits.items()}


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def voc_object(**parts):
    return tags(annotation=tags(object=tags(name="ship", **parts)))


def cvat(shape, name="a.png"):
    image = f'<image id="0" name="{name}" width="{WIDTH}" height="{HEIGHT}">{shape}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


def labelme(*shapes):
    shapes = [{"label": "ship", "group_id": None} | shape for shape in shapes]
    return json.dumps({"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT})


def studio(*values, image="/data/upload/1/0a1b2c3d-a.png", copies=1):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    result = [{"id": "x", "value": value} | size for value in values]
    done = [{"result": result, "was_cancelled": False}] * copies
    waiting = {"data": {"image": "/data/upload/1/b.png"}, "annotations": []}
    return json.dumps([{"data": {"image": image}, "annotations": done}, waiting])


RECTANGLE = {"x": PERCENT[0, 0], "y": PERCENT[0, 1], "width": 50, "height": 20, "rotation": 30}
EIGHT = {f"{axis}{n}": v for n, p in enumerate(POINTS, 1) for axis, v in zip("xy", p, strict=True)}
TURNED = {
    "SSDD": ("a.xml", voc_object(rotated_bndbox=tags(rotated_bbox_theta=30, **EIGHT))),
    "roLabelImg": ("a.xml", voc_object(robndbox=tags(cx=40, cy=25, w=40, h=10, angle=math.pi / 6))),
    "CVAT's VOC": (
        "a.xml",
        voc_object(
            bndbox=tags(xmin=20, ymin=20, xmax=60, ymax=30),
            attributes=tags(attribute=tags(name="rotation", value=30)),
        ),
    ),
    "CVAT box": (
        "annotations.xml",
        cvat('<tag/><box label="ship" xtl="20" ytl="20" xbr="60" ybr="30" rotation="30"/>'),
    ),
    "CVAT polygon": (
        "job 7.xml",
        cvat(f'<polygon label="ship" points="{";".join(f"{x},{y}" for x, y in POINTS)}"/>'),
    ),
    "labelme": ("a.json", labelme({"shape_type": "polygon", "points": POINTS.tolist()})),
    "labelme in parts": (
        "a.json",
        labelme(*({"points": part.tolist(), "group_id": 1} for part in (POINTS[:3], POINTS[1:]))),
    ),
    "labelme backwards": (
        "a.json",
        labelme({"shape_type": "rectangle", "points": [UPRIGHT[2:], UPRIGHT[:2]]}),
    ),
    "Label Studio": ("project-1.json", studio(RECTANGLE | {"rectanglelabels": ["Vessel"]})),
    "Label Studio, labelled apart": ("p.json", studio(RECTANGLE, RECTANGLE | {"labels": ["ship"]})),
    "Label Studio polygon": (
        "p.json",
        studio({"points": PERCENT.tolist()}, image="/data/local-files/?d=my%20sar/a.png"),
    ),
    "Label Studio JSON-MIN": (
        "p.json",
        json.dumps(
            [{"image": "a.png", "box": [RECTANGLE | {"original_width": 80, "original_height": 50}]}]
        ),
    ),
    "YOLO-OBB": ("a.txt", " ".join(map(str, [0, *PERCENT.ravel() / 100]))),
    "DOTA": ("a.txt", " ".join(map(str, [*POINTS.ravel(), "ship", 0]))),
}


@pytest.mark.parametrize(("name", "text"), TURNED.values(), ids=TURNED)
def test_each_tools_turned_box_becomes_the_upright_box_round_it(tmp_path, name, text):
    write_image(tmp_path / "a.png", 0)
    write(tmp_path / name, text)
    write(tmp_path / "README.txt", "Exported on Monday.")
    (entry,) = surveyed(tmp_path).split("train")
    assert_allclose(entry.labels.boxes, [UPRIGHT])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.xml", cvat('<ellipse label="ship" cx="40" cy="25" rx="20" ry="5" rotation="30"/>')),
        ("p.json", studio({"x": 50, "y": 50, "radiusX": 25, "radiusY": 10, "rotation": 30})),
    ],
)
def test_a_turned_ellipse_gets_the_box_round_its_edge(tmp_path, name, text):
    write_image(tmp_path / "images/a.png", 0)
    write(tmp_path / name, text)
    angles = np.linspace(0, 2 * np.pi, 999)
    edge = 40 + 25j + (20 * np.cos(angles) + 5j * np.sin(angles)) * np.exp(1j * np.pi / 6)
    expected = [edge.real.min(), edge.imag.min(), edge.real.max(), edge.imag.max()]
    assert_allclose(surveyed(tmp_path).split("train")[0].labels.boxes, [expected], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "0 .5 .5 .2 .2 .9 1", "line 1 has 7 values. Tools put a score"),
        ("a.txt", "0 .5 .5 .2 .2 .9", "line 1 has 6 values"),
        ("a.json", labelme({"shape_type": "point", "points": [[1, 2]]}), "shape 1 is a point"),
        ("p.xml", cvat('<polyline label="ship" points="1,2;3,4"/>'), "is a polyline"),
        ("p.json", studio(RECTANGLE, copies=2), "task 1 has 2 annotations"),
        ("p.json", studio(RECTANGLE | {"x": "left"}), "task 1 is not as Label Studio"),
    ],
)
def test_what_gives_no_sure_box_is_a_fault(tmp_path, name, text, words):
    write_image(tmp_path / "a.png", 0)
    write(tmp_path / name, text)
    (fault,) = read_catalogue(DataSettings(str(tmp_path))).faults
    assert name in fault and words in fault


def test_a_triangle_among_outlines_is_read(tmp_path):
    write(tmp_path / "a.txt", "0 .1 .2 .3 .2 .2 .4\n0 .5 .5 .6 .5 .6 .7 .5 .7")
    assert read_marks(tmp_path / "a.txt")[0].box == (0.1, 0.2, 0.3, 0.4)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(InputError, match=r"a\.txt.*over 16 MiB"):
        read_marks(tmp_path / "a.txt")


def test_labels_that_are_all_difficult_are_refused(tmp_path):
    write_image(tmp_path / "a.png", 1)
    write(tmp_path / "a.xml", voc_text(boxes(1), more="<difficult>1</difficult>"))
    with pytest.raises(InputError, match="difficult or iscrowd, as is every other"):
        surveyed(tmp_path)


LISTED = {"train": [0, 1, 2, 3, 4, 5], "validation": [6, 7], "test": [8, 9, 10]}


def pooled(root):
    """YOLO's labels, with all images in one folder."""
    for path in [*labelled.yolo(root).glob("*/*/*")]:
        path.rename(path.parents[1] / path.name)
    for folder in [*root.glob("*/*/")]:
        folder.rmdir()
    return root


@pytest.mark.parametrize(
    "line", ["./images/{:02}.png", "data/images/{:02}.png", "C:\\sets\\old\\images\\{:02}.png"]
)
def test_the_lists_of_a_data_yaml_make_the_splits_wherever_it_was_written(tmp_path, line):
    for name, own in zip("abc", LISTED.values(), strict=True):
        write(tmp_path / f"{name}.txt", "\r\n".join(map(line.format, own)))
    write(
        pooled(tmp_path) / "data.yaml", "path: ../sets/old\ntrain: a.txt\nval: b.txt\ntest: c.txt"
    )
    assert numbers(tmp_path) == LISTED
    (tmp_path / "c.txt").unlink()
    with pytest.raises(InputError, match=r"data\.yaml: test is c\.txt, which is not there"):
        surveyed(tmp_path)


def test_a_data_yaml_outranks_the_folders_names_and_may_name_several(tmp_path):
    labelled.yolo(tmp_path)
    for path in [*tmp_path.glob("*/train/0[67].*")]:
        (inner := path.parents[1] / "more/day 2").mkdir(parents=True, exist_ok=True)
        path.rename(inner / path.name)
    write(tmp_path / "sar.yml", "train: [../images/test, images/more]\ntest: images/train")
    assert numbers(tmp_path) == {"train": [6, 7, 8, 9, 10], "test": LISTED["train"]}


def test_a_val_that_only_repeats_train_or_a_test_that_is_not_there_is_no_split(tmp_path):
    write(pooled(tmp_path) / "data.yaml", "train: images\nval: images\ntest: ../test/images")
    assert numbers(tmp_path) == {"train": list(range(11))}


def test_a_data_yaml_names_the_classes_and_says_where_keypoints_follow(tmp_path):
    write_image(tmp_path / "images/a.png", 0)
    write(tmp_path / "labels/a.txt", "1 .5 .5 .5 .2 .9 .9 .1 .1")
    write(tmp_path / "data.yaml", "train: images\nnames: [buoy, Ship]\nkpt_shape: [2, 2]")
    labels = surveyed(tmp_path).split("train")[0].labels
    assert (labels.classes.tolist(), labels.boxes.tolist()) == ([0], [[20, 20, 60, 30]])


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("{}.txt", "{:02}"),
        ("ImageSets/Main/ship_{}.txt", "{:02}  1"),
        ("imagesets/segmentation/{}.txt", "{:02}.png"),
        ("{}_list.txt", "JPEGImages/{0:02}.png Annotations/{0:02}.xml"),
    ],
)
def test_vocs_lists_make_the_splits_and_trainval_gives_up_val(tmp_path, path, line):
    shutil.rmtree(labelled.voc(tmp_path) / "ImageSets")
    for name, own in ("trainval", range(8)), ("val", [6, 7]), ("test", SPLITS["test"]):
        write(tmp_path / path.format(name), "\n".join(map(line.format, own)))
    assert numbers(tmp_path) == LISTED
    (tmp_path / path.format("trainval")).unlink()
    assert numbers(tmp_path) == LISTED


@pytest.mark.parametrize("drawn_turned", [False, True])
def test_a_picture_with_an_exif_turn_is_scored_as_it_was_labelled(tmp_path, drawn_turned):
    pixels, exif = np.ones((HEIGHT, WIDTH), np.uint8), PIL.Image.Exif()
    pixels[4:14, 6:26], exif[PIL.ExifTags.Base.Orientation] = 255, 6
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    seen = np.rot90(pixels, -1) if drawn_turned else pixels

    def bright(image):
        rows, columns = np.nonzero(image > 128)
        return [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]

    def detector(raster, threshold):
        found = bright(raster.amplitude((0, 0), raster.shape))
        return sarjax.Boxes.of(np.array(found, float), scores=[0.9])

    size = tags(size=tags(width=seen.shape[1], height=seen.shape[0]))
    write(tmp_path / "a.xml", voc_text(bright(seen)).replace("<object>", f"{size}<object>"))
    assert sarjax.evaluate(detector, tmp_path, split="train")["f1"] == 1


def test_a_name_from_macos_pairs_with_its_list_and_its_labels(tmp_path):
    write_image(tmp_path / "images/mare\u0301e.png", 0)
    write(tmp_path / "labels/mar\u00e9e.txt", "0 .5 .5 .5 .2")
    write(tmp_path / "train.txt", "mar\u00e9e")
    assert len(surveyed(tmp_path).split("train")[0].labels) == 1


def test_voc_files_beside_their_images_as_roboflow_saves_them(tmp_path):
    for folder, own in zip(("train", "valid", "test"), LISTED.values(), strict=True):
        for n in own:
            write_image(tmp_path / f"{folder}/{n:02}.png", n)
            write(tmp_path / f"{folder}/{n:02}.xml", voc_text(boxes(n), "boat"))
    assert numbers(tmp_path) == LISTED


def test_a_cvat_projects_subsets_are_its_splits(tmp_path):
    box, images = '<box label="ship" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>', []
    for subset, own in zip(("default", "Validation", "Test"), LISTED.values(), strict=True):
        for n in own:
            write_image(tmp_path / f"images/{subset}/{n:02}.png", n)
            shapes = "".join(box.format(*each) for each in boxes(n))
            images.append(f'<image name="{n:02}.png" subset="{subset}">{shapes}</image>')
    write(tmp_path / "annotations.xml", tags(annotations="".join(images)))
    assert numbers(tmp_path) == LISTED
