"""`sarjax.dataset` as its users call it, and its export."""

import itertools
import json

import chex
import jax
import labelled
import numpy as np
import PIL.Image
import pytest
import yaml
from agreement import assert_same
from small import TWO_BOATS

import sarjax
from sarjax.cli.main import main
from sarjax.configs import mixed, short_cpi
from sarjax.data.stream import SPLITS, TRUTH
from sarjax.errors import InputError
from sarjax.physics.hulls import CLASSES

pytestmark = pytest.mark.unoptimised
slow = pytest.mark.slow

SMALL_CHIPS = TWO_BOATS | {
    "chip": 64,
    "regimes.short_cpi.chips.patches": ((128, 64),),
    "regimes.short_cpi.training_scenes": {},
    "regimes.short_cpi.scenes.static_ships": (0, 2),
    "regimes.short_cpi.scenes.moving_ships": (0, 2),
}


def chips(**options):
    return sarjax.dataset("short_cpi", "chips", 64, overrides=SMALL_CHIPS, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return labelled.yolo(tmp_path_factory.mktemp("labelled"))


@slow
@pytest.mark.skipif(
    jax.default_backend() != "cpu", reason="an accelerator takes a batch in one call"
)
def test_one_program_serves_any_seed_batch_size_and_number_of_cores(caplog, monkeypatch):
    monkeypatch.setattr("sarjax.data.shares.cores", lambda: 3)
    shared = chips()[3]
    monkeypatch.setattr("sarjax.data.shares.cores", lambda: 1)
    with jax.log_compiles():
        alone = chips()[3]
        other = sarjax.dataset("short_cpi", "chips", 10, seed=5, overrides=SMALL_CHIPS)[0]
    assert "jit(_with_ships)" in caplog.text and "jit(_cut)" not in caplog.text
    chex.assert_trees_all_equal(shared, alone)
    assert len(other["image"]) == 10 and not set(np.asarray(other["heading_deg"])) & set(
        np.asarray(alone["heading_deg"])
    )


@slow
def test_every_chip_is_another_ship_with_the_truth_of_its_scene():
    batch = chips()[3]
    assert all(isinstance(array, jax.Array) and len(array) == 64 for array in batch.values())
    chex.assert_shape([batch["image"]], (64, 64, 64, 3))
    chex.assert_shape([batch[key] for key in TRUTH], (64,))
    batch = jax.device_get(batch)
    assert batch["valid"].all() and len(set(batch["heading_deg"])) == 64
    np.testing.assert_array_equal(batch["moving"], batch["speed_mps"] > 0.5)
    np.testing.assert_array_equal(batch["labels"][:, 0], batch["moving"])
    np.testing.assert_array_equal(batch["boxes"][:, 0], batch["box"])
    assert 16 < batch["moving"].sum() < 48
    # At broadside and 30 degrees of incidence.
    radial = batch["speed_mps"] * np.sin(np.radians(batch["heading_deg"])) / 2
    np.testing.assert_allclose(batch["radial_speed_mps"], radial, atol=0.02)
    for hull, length, beam in zip(batch["hull"], batch["length_m"], batch["beam_m"], strict=True):
        assert (length, beam) == pytest.approx((CLASSES[hull].length, CLASSES[hull].beam))


@slow
def test_the_tfd_of_a_chip_shows_its_own_radial_speed():
    batch = jax.device_get(chips()[3])
    power = batch["image"][..., 1].max(1) ** 8
    centroid = (power * np.arange(64)[None]).sum(1) / power.sum(1)
    assert abs(np.corrcoef(centroid, batch["radial_speed_mps"])[0, 1]) > 0.9


@slow
def test_a_batch_depends_on_its_index_alone_and_costs_no_compilation_or_transfer(caplog):
    third = chips()[2]
    with jax.log_compiles(), jax.transfer_guard("disallow"):
        looped = list(itertools.islice(chips(), 3))
    assert "ompil" not in caplog.text
    assert_same(looped[2], third, 1e-2)
    scenes = [set(batch["scene"].tolist()) for batch in looped]
    assert not any(a & b for a, b in itertools.combinations(scenes, 2))
    assert all(scene in SPLITS["train"] for scene in set.union(*scenes))


@slow
def test_chips_export_by_split_as_arrays_and_as_a_labelled_folder(tmp_path):
    def export(split, count):
        words = [f"--config.{key}={value!r}" for key, value in SMALL_CHIPS.items()]
        options = f"--kind chips --split {split} --count {count} --out {tmp_path}".split()
        assert main(["simulate", "--config", "short_cpi", *words, *options]) == 0
        return [dict(np.load(path)) for path in sorted(tmp_path.glob(f"arrays/{split}/*"))]

    export("train", 5)
    (first, second), (test,) = export("train", 70), export("test", 3)
    expected = jax.device_get(chips()[1])
    assert_same({k: second[k] for k in expected}, {k: a[:6] for k, a in expected.items()}, 1e-2)
    assert len(first["image"]) == 64 and all(
        scene in SPLITS["test"] for scene in test["scene"].tolist()
    )
    with PIL.Image.open(tmp_path / "images/train/chip_0000065.png") as picture:
        np.testing.assert_allclose(np.asarray(picture) / 255, second["image"][1], atol=0.003)
    assert yaml.safe_load((tmp_path / "data.yaml").read_text())["test"] == "images/test"
    coco = json.loads((tmp_path / "annotations/test.json").read_text())
    assert [entry["category_id"] for entry in coco["annotations"]] == test["moving"].tolist()
    changes = {"data.classes": ("static", "moving"), "size": 64}
    back = sarjax.dataset(tmp_path, split="test", overrides=changes)[0]
    np.testing.assert_allclose(back["boxes"], test["boxes"], atol=1e-3)
    with pytest.raises(InputError, match="kind"):
        sarjax.export_dataset("short_cpi", "tiles", 1, tmp_path, overrides=SMALL_CHIPS)


def test_a_folders_test_split_comes_once_in_order_with_boxes_on_its_ships(folder):
    batches = jax.device_get(list(sarjax.dataset(folder, "tiles", 2, split="test", size=160)))
    assert [batch["image"].shape for batch in batches] == [(2, 160, 160, 1), (1, 160, 160, 1)]
    for image, boxes in zip(batches[0]["image"], batches[0]["boxes"].astype(int), strict=True):
        assert all(image[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1].min() == 1 for x0, y0, x1, y1 in boxes)
    with pytest.raises(IndexError):
        sarjax.dataset(folder, "tiles", 2, split="test")[2]


@slow
def test_a_mixture_shows_simulated_tiles_as_a_folders_images_are(folder):
    images = {"data": {"root": folder, "records": False}}
    scenes = sarjax.load_config("short_cpi", SMALL_CHIPS)
    data = sarjax.dataset([scenes, images], batch=8, shares=(3, 1), size=64)
    batch = jax.device_get(data[0])
    assert batch.keys() == {"image", "boxes", "labels", "valid", "source"}
    assert batch["source"].tolist() == [0] * 6 + [1] * 2 and batch["valid"][:6].any()
    chex.assert_shape(batch["image"], (8, 64, 64, 1))
    assert batch["image"].min() >= 0 and batch["image"].max() <= 1
    assert 15 < 255 * np.median(batch["image"][:6]) < 35, "the sea, as in an 8-bit image"
    assert not batch["boxes"][~batch["valid"]].any()


def test_training_reads_the_same_data_sets():
    config = sarjax.load_config("mixed")
    for stage, kind in ("screening", "tiles"), ("classifying", "chips"):
        public = sarjax.dataset("mixed", kind, negatives=True, reuse=True)
        assert tuple(part.source for part in public.parts) == config.runs[stage].sources


def test_a_config_dict_gives_the_data_of_its_name_and_regimes_share_a_batch():
    (named,), (given,) = (
        sarjax.dataset(c, batch=7).parts for c in ("short_cpi", short_cpi.get_config())
    )
    assert named.source == given.source and named.source.rows == 7
    assert sarjax.dataset("short_cpi", batch=7, seed=5).parts[0].stream.seed == 5
    assert [part.source.rows for part in sarjax.dataset("mixed", batch=18).parts] == [8, 8, 2]


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        ("short_cpi", {"kind": "chip"}, "Did you mean chips"),
        ("short_cpi", {"split": "val"}, "unknown split"),
        ("short_cpi", {"batch": 0}, "batch is 0"),
        ("short_cpi", {"size": 100}, "multiple of 32"),
        ("short_cpi", {"seed": -1}, "seed is -1"),
        ("mixed", {"batch": 2}, "larger batch"),
        ("ssdd", {"kind": "chips"}, "no phase"),
        ("ssdd", {}, "data.root"),
        (["short_cpi", "long_cpi"], {"shares": [1]}, "shares"),
        ({"batch": 4}, {}, "no data"),
    ],
)
def test_a_mistake_is_named(config, options, words):
    with pytest.raises(InputError, match=words):
        sarjax.dataset(config, **options)


def test_a_regime_with_no_screening_gives_chips_and_no_tiles():
    changed = mixed.get_config()
    changed.regimes.long_cpi.screening = None
    config = sarjax.load_config(changed)
    sensors = {
        name: [s.acquisition.sensor for s in run.sources] for name, run in config.runs.items()
    }
    assert sensors["screening"] == [sarjax.PRESETS[f"{n}_cpi"] for n in ("short", "ultra_long")]
    assert len(sensors["classifying"]) == 3
    changed.regimes.short_cpi.screening = changed.regimes.ultra_long_cpi.screening = None
    with pytest.raises(sarjax.InputError, match="every regime's screening is None"):
        sarjax.load_config(changed)
