"""What earlier releases wrote still opens, continues and gives the same.

`make.py` had them write it. The tests that compile a simulator of their own take longer than all
the rest, and run only on request:

    SARJAX_TEST_RELEASES=1 pytest tests/released
"""

import csv
import json
import os
import shutil

import jax
import numpy as np
import pytest
from flax import nnx
from released import cases, tiny_network
from released.cases import FIXTURES

import sarjax
from sarjax.physics import gridding

LABELLED, LATEST = FIXTURES / "labelled", FIXTURES / "0.5.0"
OLDEST_AND_LATEST = pytest.mark.parametrize("release", ["0.2.0", "0.5.0"])
MOST_CHANGED = 0.05
"""The share of a network's numbers that rounding may change, as kernels are stored in float16.
It changes under 1%, and a wrong batch at the last step alone changes 40%."""
TRAINED_S = 36_000.0
"""A run that began again would reach the same weights, but would not report so long a training."""

on_request = pytest.mark.skipif(
    not os.environ.get("SARJAX_TEST_RELEASES"), reason="slow to compile: set SARJAX_TEST_RELEASES=1"
)
on_cpu = pytest.mark.skipif(
    jax.default_backend() != "cpu", reason="the runs began on a CPU, and a GPU trains in bfloat16"
)


@pytest.fixture
def tiny():
    with tiny_network.registered():
        yield


@pytest.fixture
def released_kernel(monkeypatch):
    """The releases gridded echoes with four taps, to -68 dB. Today's kernel is more exact, and that
    difference in the batches would pass for a fault in the resume.
    """
    monkeypatch.setattr(gridding, "TAPS", 4)
    monkeypatch.setattr(gridding, "OVERSAMPLING", 2.4)
    monkeypatch.setattr(gridding, "_kernel", lambda x: np.exp(9.2 * (np.sqrt(1 - x**2) - 1)))
    monkeypatch.setattr(gridding, "_polynomials", gridding._polynomials.__wrapped__)
    jax.clear_caches()
    yield
    jax.clear_caches()


@pytest.fixture
def copied(tmp_path):
    """Copies a fixture's folder, and winds the clock of any checkpoint on to `TRAINED_S`."""

    def copy(release, name):
        folder = shutil.copytree(FIXTURES / release / name, tmp_path / name)
        for path in folder.rglob("checkpoints/*/run/metadata"):
            path.write_text(json.dumps(read_json(path) | {"seconds": TRAINED_S}))
        return folder

    return copy


def read_json(path):
    return json.loads(path.read_text())


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_holds(new, old, at=""):
    """`new` has all of `old`, to rounding, and may have more keys."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key], f"{at}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), at
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{at}.{index}")
    else:
        assert new == (pytest.approx(old, rel=1e-3, abs=2e-3) if type(old) is float else old), at


def assert_same_scene(path, old):
    new = cases.scene_summary(path)
    pixels, expected = (np.array(each["pixels"]) @ [1, 1j] for each in (new, old))
    assert_holds(new, {key: value for key, value in old.items() if key != "pixels"})
    # Rounding a drawn position to float32 turns a ship's phase by hundredths of a radian. Another
    # draw of the clutter would be wrong by about the median pixel.
    np.testing.assert_allclose(pixels, expected, 0.15, 0.05 * np.median(np.abs(expected)))


def assert_same_detections(found, old):
    assert old
    assert [entry["state"] for entry in found] == [entry["state"] for entry in old]
    for key, tolerance in ("score", 1e-3), ("bbox", 0.05):
        values, expected = ([entry[key] for entry in entries] for entries in (found, old))
        np.testing.assert_allclose(values, expected, atol=tolerance, err_msg=key)


def share_changed(network, old):
    new, old = (
        np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(nnx.state(each))])
        for each in (network, old)
    )
    return np.mean(~np.isclose(new, old, rtol=1e-5, atol=1e-5))


@OLDEST_AND_LATEST
@pytest.mark.parametrize("folder", ["scenes", "scene"])
def test_a_scene_is_read(release, folder):
    path = FIXTURES / release / folder / "scene_0000.npz"
    image = sarjax.read_image(path)
    with np.load(path) as stored:
        np.testing.assert_array_equal(image.pixels, stored["slc"])
        np.testing.assert_allclose(image.grid.azimuth_m, stored["azimuth_m"])
        np.testing.assert_allclose(image.grid.range_m, stored["range_m"])
    assert image.radar == sarjax.PRESETS["short_cpi"].radar


@pytest.mark.slow
@OLDEST_AND_LATEST
def test_a_folder_of_scenes_continues_with_the_same_scenes(release, tiny, copied):
    out = copied(release, "scenes")
    written = (out / "scene_0000.npz").stat().st_mtime_ns
    cases.simulate(cases.CASCADE, 3, out)
    assert (out / "scene_0000.npz").stat().st_mtime_ns == written
    assert len(read_json(out / "annotations.json")["images"]) == 3
    seeded = read_json(LATEST / "seeded.json")
    for name in "scene_0001.npz", "scene_0002.npz":
        assert_same_scene(out / name, seeded[f"tiny/{name}"])


@on_request
@pytest.mark.slow
@OLDEST_AND_LATEST
def test_a_scene_file_finishes_its_folder_with_the_same_scene(release, copied):
    out = copied(release, "scene")
    old = cases.scene_summary(out / "scene_0000.npz")
    (out / "scene_0000.npz").unlink()
    cases.command("simulate", "--scene", cases.SCENE, "--out", out)
    assert_same_scene(out / "scene_0000.npz", old)


@on_request
@pytest.mark.slow
@pytest.mark.parametrize("config", cases.SEEDED)
def test_a_seed_draws_the_same_scenes(config, tmp_path):
    cases.simulate(config, 3, tmp_path, cases.SEEDED[config])
    seeded = read_json(LATEST / "seeded.json")
    for name in (f"scene_000{index}.npz" for index in range(3)):
        old = seeded[f"{config}/{name}"]
        if config == "radarsat1":
            del old["pixels"]
            assert_holds(cases.scene_summary(tmp_path / name), old)
        else:
            assert_same_scene(tmp_path / name, old)


@on_request
@pytest.mark.slow
def test_a_seed_draws_the_same_pixels_but_for_the_land(tmp_path):
    cases.simulate("radarsat1", 3, tmp_path, cases.AT_SEA)
    for name, old in read_json(LATEST / "seeded_at_sea.json").items():
        assert_same_scene(tmp_path / name, old)


@pytest.mark.slow
@OLDEST_AND_LATEST
@pytest.mark.parametrize("weights", ["untrained_cascade.npz", "detector.npz"])
def test_weights_find_the_same(release, weights, tiny):
    folder = FIXTURES / release
    path = LABELLED / "images/test/09.png"
    if "cascade" in weights:
        path = folder / "scenes/scene_0000.npz"
    found = cases.best_detections(path, folder / weights)
    old = read_json(folder / "found.json")[weights]
    if "cascade" in weights:
        # A state was the networks' alone, and 0.5.0 raised these scores to a power of 1.5.
        own = sarjax.read_cascade(folder / weights)[0].detect(sarjax.read_image(path), 0.02)
        for entry, verdict in zip(found, own.classes, strict=False):
            entry["state"] = ("static", "moving")[verdict]
            entry["score"] **= 1.5 if release == "0.5.0" else 1
    assert_same_detections(found, old)


@on_cpu
@on_request
@pytest.mark.slow
@OLDEST_AND_LATEST
@pytest.mark.usefixtures("released_kernel")
def test_a_cascade_resumes_to_the_same_weights(release, tiny, copied, record_property):
    workdir = copied(release, "cascade_run")
    cases.train_cascade(workdir, cases.CHANGES[release])
    new, record = sarjax.read_cascade(workdir)
    old, _ = sarjax.read_cascade(FIXTURES / release / "cascade.npz")
    for stage in "screening", "classifying":
        changed = share_changed(getattr(new, stage), getattr(old, stage))
        record_property(f"{stage} resumed from {release}, share changed", changed)
        assert changed < MOST_CHANGED, stage
        assert record[stage]["seconds"] >= TRAINED_S, f"{stage} began again"


@on_cpu
@pytest.mark.slow
@OLDEST_AND_LATEST
def test_a_run_on_images_resumes_to_the_same_weights(release, tiny, copied, record_property):
    workdir = copied(release, "images_run")
    cases.train_on_images(workdir, LABELLED)
    new, record = sarjax.read_detector(workdir)
    old, _ = sarjax.read_detector(FIXTURES / release / "detector.npz")
    changed = share_changed(new.network, old.network)
    record_property(f"detector resumed from {release}, share changed", changed)
    assert changed < MOST_CHANGED
    assert record["seconds"] >= TRAINED_S, "it began again"


@pytest.mark.parametrize(("release", "version"), [("0.2.0", 1), ("0.3.0", 2), ("0.5.0", 3)])
def test_finished_trials_are_not_run_again(release, version, tiny, copied, tmp_path):
    out, workdir = copied(release, "results"), tmp_path / "runs"
    assert {read_json(path)["version"] for path in out.glob("trials/*.json")} == {version}
    table = cases.finished_table(release)
    launched = sarjax.launch(table, "again", workdir, out, data={"boxes": LABELLED})
    assert launched.finished
    assert not list(workdir.glob("*"))
    old = read_rows(out / "tiny.csv")
    old = [{key: cell for key, cell in row.items() if key != "version"} for row in old]
    assert_holds(read_rows(out / "again.csv"), old)


@on_cpu
@pytest.mark.slow
@pytest.mark.parametrize("variant", [pytest.param("scenes", marks=on_request), "images"])
def test_a_sweep_resumes_its_runs(variant, tiny, copied, tmp_path):
    workdir, out = copied("0.5.0", "sweep"), tmp_path / "results"
    table = cases.table("0.5.0", variant)
    assert sarjax.launch(table, "tiny", workdir, out, data={"boxes": LABELLED}).finished
    rows = [row for row in read_rows(LATEST / "sweep.csv") if row["variant"] == variant]
    for new, old in zip(read_rows(out / "tiny.csv"), rows, strict=True):
        assert new["group"] == old["group"]
        assert float(new["minutes"]) >= TRAINED_S / 60, "it began again"
        for column in "map50", "map", "parameters_m":
            assert float(new[column]) == pytest.approx(float(old[column]), rel=0.05), column
