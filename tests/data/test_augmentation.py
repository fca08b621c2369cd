import dataclasses
from pathlib import Path

import jax
import labelled
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sarjax.data.augmentation import Augmentation
from sarjax.data.batches import targets_of
from sarjax.data.folder import Catalogue, DataSettings, read_catalogue
from sarjax.data.images import FileRecords, Folder, tfds_records
from sarjax.detection.letterbox import letterbox
from sarjax.errors import InputError
from sarjax.formats.grey_image import read_grey

pytestmark = pytest.mark.unoptimised

SIZE = 160
EVERYTHING = Augmentation(closing_epochs=2, gain=0.1, flip_y=0.5, transpose=0.5)
NOTHING = Augmentation(mosaic=0, scale=0, shift=0, gain=0, flip_x=0)


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    root = labelled.yolo(tmp_path_factory.mktemp("labelled"))
    return read_catalogue(DataSettings(str(root), validation_fraction=0)).split("train")


def batches(entries, settings, steps, seed=0):
    folder = Folder(DataSettings(records=False), settings, SIZE, epochs=6, seed=seed, rows=4)
    vars(folder)["catalogue"] = Catalogue(Path(), {"train": entries}, frozenset(), [])
    made = map(folder.open("train").batch, steps)
    return [jax.device_get((batch["image"], targets_of(batch))) for batch in made]


@pytest.mark.parametrize("crop", [0, 96])
def test_boxes_follow_their_pixels_through_every_change(entries, crop):
    y, x = np.indices((crop or SIZE,) * 2) + 0.5
    boxed = bright = 0
    for images, targets in batches(entries, dataclasses.replace(EVERYTHING, crop=crop), range(12)):
        for image, boxes, valid in zip(images[..., 0], targets.boxes, targets.valid, strict=True):
            near = np.zeros(x.shape, bool)
            for x0, y0, x1, y1 in boxes[valid]:
                assert (
                    image[(x > x0 + 2) & (x < x1 - 2) & (y > y0 + 2) & (y < y1 - 2)] > 0.8
                ).all()
                near |= (x > x0 - 0.6) & (x < x1 + 0.6) & (y > y0 - 0.6) & (y < y1 + 0.6)
            boxed, bright = boxed + (image[near] > 0.65).sum(), bright + (image > 0.65).sum()
    # The rest is slivers at the edge, whose boxes are dropped.
    assert boxed > 0.99 * bright > 0


def test_an_aimed_window_holds_a_whole_ship_at_the_scale_of_detection(entries):
    entries = [entry for entry in entries if len(entry.labels.boxes)]
    sides = np.concatenate([e.labels.boxes[:, 2:] - e.labels.boxes[:, :2] for e in entries])
    sides *= SIZE / labelled.WIDTH
    for _, targets in batches(entries, dataclasses.replace(NOTHING, crop=96, aim=1), range(6)):
        for boxes, valid in zip(targets.boxes, targets.valid, strict=True):
            shown = boxes[valid, 2:] - boxes[valid, :2]
            assert np.abs(shown[:, None] - sides).max(-1).min() < 0.01


def test_without_augmentation_an_epoch_is_each_image_as_detection_sees_it(entries):
    seen = np.concatenate([images[..., 0] for images, _ in batches(entries, NOTHING, (2, 3))])
    for entry in entries:
        square, _, _ = letterbox(read_grey(entry.path), SIZE, labelled.WIDTH)
        assert sum(np.allclose(image * 255, square, atol=0.01) for image in seen) == 1


def test_mosaic_closes_for_the_last_epochs(entries):
    most = [t.valid.sum(1).max() for _, t in batches(entries, EVERYTHING, range(12))]
    assert min(max(most[:4]), max(most[4:8])) > 2 >= max(most[8:])


def test_a_batch_depends_on_the_seed_and_the_step_alone(entries):
    in_order = batches(entries, EVERYTHING, range(6))
    jax.tree.map(assert_array_equal, batches(entries, EVERYTHING, (5, 3)), in_order[5:2:-2])
    assert not np.array_equal(batches(entries, EVERYTHING, [0], seed=1)[0][0], in_order[0][0])


def test_a_labelling_offset_keeps_its_direction_under_flips(entries):
    flipped = dataclasses.replace(NOTHING, flip_x=1, transpose=1)
    moved = [
        dataclasses.replace(
            e, labels=dataclasses.replace(e.labels, boxes=e.labels.boxes - [1, 2, 1, 2])
        )
        for e in entries
    ]
    ((_, true),) = batches(entries, flipped, [0])
    ((_, ours),) = batches(moved, dataclasses.replace(flipped, label_offset_px=(-1, -2)), [0])
    assert_allclose(ours.boxes[true.valid], true.boxes[true.valid], atol=1e-3)


def test_the_tfds_copy_holds_the_same_records_and_is_written_once(entries, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = [FileRecords(entries, 64)[index] for index in range(len(entries))]
    tfds_records(entries, 64)
    gone = [dataclasses.replace(entry, path=tmp_path / "gone.png") for entry in entries]
    source = tfds_records(gone, 64)
    jax.tree.map(assert_array_equal, [source[index] for index in range(len(source))], expected)


@pytest.mark.parametrize(
    "change", [{"mosaic": 2}, {"scale": 1}, {"closing_epochs": -1}, {"crop": 100}]
)
def test_a_bad_setting_is_refused_by_name(change):
    with pytest.raises(InputError, match=f"{next(iter(change))} is"):
        Augmentation(**change)
