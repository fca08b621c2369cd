"""Folders of scenes: their labels, echoes and motion, and taking them up again."""

import json
import math
import random
import shutil

import numpy as np
import pytest
import yaml
from manual import run_examples
from pycocotools.coco import COCO
from small import AT_MOST_ONE_SHIP, as_typed
from stops import contents, failing, room_for, what_kills_leave

from sarjax.cli.focus import focus_file
from sarjax.data import scene_export as workflow
from sarjax.data.config import Regime
from sarjax.errors import InputError
from sarjax.formats.image_file import read_image
from sarjax.formats.scene_file import read_scene
from sarjax.formats.scenes.folder import opened
from sarjax.scenes.simulation import simulate

pytestmark = pytest.mark.unoptimised

SMALL = as_typed(AT_MOST_ONE_SHIP)
COUNT = 6
RANDOM = """\
radar: ultra_long_cpi
extent_m: [6000, 160]
ships:
  - scatterers: [[0, 0, 0, 1]]
    position_m: [0, 0]
    motion: {random: {heave: {deviation_m: 0.115, correlation_s: 40}}}
"""


def export(out, count=COUNT, seed=0, changes=None, **extras):
    return workflow.simulate_scenes(
        "short_cpi", seed, count, out, SMALL | (changes or {}), **extras
    )


def arrays(folder, index):
    with np.load(folder / f"scene_{index:04d}.npz") as file:
        return dict(file)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    written = export(folder, raw=True)
    assert written.scenes == COUNT and 0 < written.ships < COUNT, "some have a ship, some none"
    return folder


@pytest.mark.slow
def test_an_interrupted_folder_ends_as_one_run_would(folder, tmp_path):
    # The record comes first, and then seven files for each scene.
    with failing(tmp_path, 1 + 2 * 7 + 4, KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        export(tmp_path, 4, raw=True)
    assert export(tmp_path, 4, raw=True).simulated == 2
    assert export(tmp_path, raw=True).simulated == COUNT - 4
    assert export(tmp_path, 1, changes={"screening.schedule.steps": "900"}).scenes == COUNT
    assert contents(tmp_path) == contents(folder)


def test_a_kill_or_a_full_disk_at_a_random_moment_leads_to_the_same_folder(tmp_path):
    killed = what_kills_leave(lambda out: export(out, 2), whole := tmp_path / "whole")
    stopped = random.Random(0).sample(killed, 5)
    with room_for(10**4), pytest.raises(InputError, match="Make room"):
        export(tmp_path / "full", 2)
    for out in [*stopped, tmp_path / "full"]:
        finished = len(list(out.glob("scene_*.npz")))
        assert export(out, 2).simulated == 2 - finished
        assert contents(out) == contents(whole)


def test_splits_share_no_scene_and_each_goes_to_its_own_folder(folder, tmp_path, monkeypatch):
    # Training scenes are then drawn as the others are, so that only the split tells them apart.
    alike = property(lambda regime: regime.distribution, lambda regime, _: None)
    monkeypatch.setattr(Regime, "training_distribution", alike, raising=False)
    seen = [arrays(folder, index)["slc"].tobytes() for index in range(COUNT)]
    assert [path.name for path in (folder / "images").iterdir()] == ["test"]
    for split, own in ("train", "train"), ("validation", "val"), ("test", "test"):
        export(out := tmp_path / split, 2, split=split)
        assert [path.name for path in (out / "images").iterdir()] == [own]
        seen += [arrays(out, index)["slc"].tobytes() for index in range(2)]
    assert seen[-2:] == seen[:2] and len(set(seen)) == COUNT + 4


def test_a_folder_with_test_scenes_under_train_is_put_right(folder, tmp_path):
    old = shutil.copytree(folder, tmp_path / "old")
    record = json.loads((old / "scenes.json").read_text())
    del record["split"]
    (old / "scenes.json").write_text(json.dumps(record))
    for kind in "images", "labels":
        (old / kind / "test").rename(old / kind / "train")
    assert export(old, 1).simulated == 0
    assert contents(old) | {"scenes.json": None} == contents(folder) | {"scenes.json": None}


def test_a_users_own_scenes_json_is_left_alone(tmp_path):
    (tmp_path / "scenes.json").write_text('{"radar": "short_cpi"}')
    with pytest.raises(InputError, match="not a record of scenes"):
        export(tmp_path)
    assert contents(tmp_path) == {"scenes.json": b'{"radar": "short_cpi"}'}


def test_other_scenes_and_other_runs_are_refused(folder, tmp_path):
    before = contents(folder)
    with pytest.raises(InputError, match="seed = 0, and these would have 1"):
        export(folder, seed=1)
    with pytest.raises(InputError, match=r"regimes\.short_cpi\.scenes\.wind_mps"):
        export(folder, changes={"regimes.short_cpi.scenes.wind_mps": "(4,5)"})
    assert contents(folder) == before
    with opened(tmp_path, {}), pytest.raises(InputError, match="Another run"):
        export(tmp_path)


def test_coco_and_yolo_labels_are_the_scenes_boxes(folder):
    coco = COCO(folder / "annotations.json")
    described = yaml.safe_load((folder / "data.yaml").read_text())
    assert described["names"] == {0: "static", 1: "moving"}
    pictures = list((folder / described["test"]).iterdir())
    assert described.keys() == {"test", "names"}
    assert len(pictures) == COUNT
    for index, picture in enumerate(sorted(pictures, key=lambda path: path.name)):
        stored = arrays(folder, index)
        boxes, (rows, columns) = stored["boxes"], stored["slc"].shape
        assert picture.read_bytes() == (folder / coco.imgs[index]["file_name"]).read_bytes()
        text = (folder / "labels" / picture.parent.name / f"{picture.stem}.txt").read_text()
        yolo = np.array(text.split(), float).reshape(-1, 5)
        centre, size = yolo[:, 1:3] * [columns, rows], yolo[:, 3:] * [columns, rows]
        assert np.allclose(np.hstack([centre - size / 2, centre + size / 2]), boxes, atol=1e-3)
        listed = np.reshape(
            [[a["category_id"], *a["bbox"]] for a in coco.imgToAnns[index]], (-1, 5)
        )
        assert np.allclose(listed[:, 1:], np.hstack([boxes[:, :2], size]), atol=2e-3)
        assert listed[:, 0].tolist() == yolo[:, 0].tolist() == stored["moving"].tolist()


def test_stripmap_echoes_focus_as_a_recording_does(folder, tmp_path):
    index = next(i for i in range(COUNT) if len(arrays(folder, i)["boxes"]))
    raw, scene = (
        folder / f"raw/scene_{index:04d}.npy",
        read_image(folder / f"scene_{index:04d}.npz"),
    )
    image = focus_file(raw, raw.with_suffix(".yaml"), tmp_path / "image.npz")
    first_pulse = json.loads(raw.with_suffix(".json").read_text())["block"]["first_pulse"]
    row, column = np.subtract(scene.grid.origin_m, image.grid.origin_m) / scene.grid.step_m
    again = image.crop((round(row - first_pulse), round(column)), scene.grid.shape).pixels
    assert np.linalg.norm(again - scene.pixels) < 0.03 * np.linalg.norm(scene.pixels)


def test_the_tfds_data_set_holds_the_same_scenes(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "scenes")
    export(copy, tfds=True), export(copy, COUNT + 1)
    before, largest = contents(copy), (copy / "scene_0000.npz").stat().st_size
    with room_for(largest), pytest.raises(InputError, match=r"Cannot write .*tfds.*Make room"):
        export(copy, tfds=True)
    assert contents(copy) == before
    export(copy, tfds=True)
    monkeypatch.chdir(tmp_path)
    source = run_examples("data-sets", slice(-1, None))["source"]
    assert len(source) == COUNT + 1
    for index, example in enumerate(source):
        stored = arrays(copy, index)
        assert np.array_equal(example["slc"].view(np.complex64)[..., 0], stored["slc"])
        boxes = np.reshape(example["objects"]["bbox"], (-1, 4)) * (stored["slc"].shape * 2)
        assert np.allclose(boxes[:, [1, 0, 3, 2]], stored["boxes"], atol=1e-3)
        assert np.array_equal(example["motion"][:, 2:], stored["motion"].reshape(-1, 6))


@pytest.mark.slow
def test_random_motion_gives_a_lorentzian_and_is_recorded(tmp_path, record_property):
    path, out = tmp_path / "scene.yaml", tmp_path / "out"
    path.write_text(RANDOM)
    (ship,) = workflow.simulate_scene(path, out, raw=True)["ships"]
    stored, written = arrays(out, 0), read_scene(path)
    again = focus_file(out / "raw/scene_0000.npy", None, tmp_path / "image.npz").pixels
    assert np.linalg.norm(again - stored["slc"]) < 1e-3 * np.linalg.norm(stored["slc"])

    (time,), (motion,) = stored["motion_time_s"], stored["motion"]
    assert ship["motion"] == {"sampled": True} and time[[0, -1]].tolist() == [-250, 250]
    recording = written.scene.ships.recording
    knots = np.interp(time, recording.start[0], recording.coefficients[0, -1, 2])
    assert np.std(motion[:, 2] - knots) < 0.1 * motion[:, 2].std() and not motion[:, 3:].any()

    sensor, grid = written.acquisition.sensor, written.acquisition.grid
    radar, profile, lengths = sensor.radar, 0, []
    for seed in range(16):
        file = read_scene(path, seed=seed)
        result = simulate(file.acquisition, file.scene, file.key)
        profile += np.sum(abs(np.asarray(result.image.pixels)) ** 2, axis=1) / 16
        lengths.append(np.ptp(np.asarray(result.labels.boxes)[0, 1::2]) * grid.step_m[0])
    variance = (4 * np.pi * math.cos(sensor.incidence) * 0.115 / radar.wavelength_m) ** 2
    metres_per_hz = radar.velocity_mps / radar.azimuth_rate_hz_per_s(sensor.range_m)
    half_width = variance / (2 * np.pi * 40) * metres_per_hz
    widths = np.array([0.5, 1, 2, 4, 8])
    within = [profile[abs(grid.azimuth_m) < half_width * width].sum() for width in widths]
    # A Gaussian that has half of its energy within one half-width has 0.99 within four, not 0.84.
    error = np.divide(within, math.prod(sensor.cell_pixels)) - 2 / np.pi * np.arctan(widths)
    record_property("Lorentzian: error in the energy within 0.5 to 8 half-widths", error.round(3))
    assert abs(error).max() < 0.03
    assert np.mean(lengths) == pytest.approx(2 * math.tan(0.475 * np.pi) * half_width, rel=0.15)

    path.write_text(RANDOM.replace("40", "41"))
    with pytest.raises(InputError, match="scene_digest"):
        workflow.simulate_scene(path, out)
