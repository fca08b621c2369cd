"""From a folder of labelled images to detections, with parts that a user registers."""

import json
import shutil

import jax
import labelled
import numpy as np
import PIL.Image
import pytest
from agreement import TRAINING, assert_same
from flax import nnx
from labelled import CHANGES, PARTS

from sarjax import inference
from sarjax.cli.main import main
from sarjax.errors import InputError
from sarjax.formats.weights import borrow_weights, read_description, read_detector
from sarjax.models import parts
from sarjax.models.yolo import Architecture, Yolo
from sarjax.training.config import load_config
from sarjax.training.runs import train

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]


@pytest.fixture(scope="module")
def home(tmp_path_factory, tiny_parts):
    """Holds `data`, `parts.py`, and a finished `run`."""
    home = tmp_path_factory.mktemp("images")
    (home / "parts.py").write_text(PARTS)
    train(recipe(labelled.coco(home / "data")), home / "run")
    return home


def recipe(root, **changes):
    return load_config("images", CHANGES | {"data.root": str(root)} | changes)


@pytest.fixture
def sarjax(home, monkeypatch, capsys):
    monkeypatch.chdir(home)

    def run(command, status=0):
        actual, (out, err) = main(command.split()), capsys.readouterr()
        assert actual == status, err
        return err if status else json.loads(out) if "--json" in command else out

    return run


def test_a_run_stopped_between_updates_and_moved_resumes_to_the_same_weights(home, tmp_path):
    assert train(recipe(home / "data"), tmp_path / "run", time_limit_s=0) is None
    moved = recipe(shutil.copytree(home / "data", tmp_path / "data"))
    with (
        np.load(train(moved, tmp_path / "run")) as ours,
        np.load(home / "run/weights.npz") as whole,
    ):
        assert_same(
            *([file[k] for k in whole if k != "metadata"] for file in (ours, whole)), TRAINING
        )
        assert ours["detector/backbone/stage2/layers/1/excess"].any()
    assert str(home) not in json.dumps(read_description(home / "run/weights.npz"))


def test_a_resume_under_another_config_or_on_other_data_is_refused(home, tmp_path):
    with pytest.raises(InputError, match="epochs = 3, and this config has 4"):
        train(recipe(home / "data", epochs="4"), home / "run")
    labelled.write(
        labelled.coco(tmp_path) / "annotations/train2017.json", labelled.coco_text([1, 2])
    )
    with pytest.raises(InputError, match="other images or labels"):
        train(recipe(tmp_path), home / "run")


def test_detecting_and_then_scoring_the_file_equals_scoring_the_weights(sarjax, home):
    direct = sarjax("evaluate --weights run --config.data.root=data --json")
    inputs = " ".join(f"data/JPEGImages/{n:02}.png" for n in labelled.SPLITS["test"])
    sarjax(f"detect {inputs} --weights run --threshold 0.001 --out found")
    by_file = sarjax(
        "evaluate --predictions found/detections.json --truth data/annotations/test2017.json "
        "--inshore data/inshore_offshore/inshore.json --json"
    )
    assert direct["map50"] > 0
    assert jax.tree.leaves(by_file) == pytest.approx(
        jax.tree.leaves(direct | {"split": None}), abs=1e-4
    )
    assert (direct["inshore"]["images"], direct["offshore"]["images"]) == (1, 2)
    entries = json.loads((home / "found/detections.json").read_text())
    assert {(entry["state"], entry["category"]) for entry in entries} == {("unknown", "ship")}
    with PIL.Image.open(home / "found/08.png") as picture:
        assert picture.size == (labelled.WIDTH, labelled.HEIGHT)


def test_a_run_is_scored_with_figures(sarjax, home):
    scores = sarjax("evaluate --workdir run --split validation --figures figures --json")
    assert (scores["images"], scores["steps"]) == (2, 6)
    names = sorted(path.name[:8] for path in (home / "figures").iterdir())
    assert names == ["frequenc", "grad_cam", "grad_cam", "precisio", "precisio"]
    curves = np.loadtxt(home / "figures/precision_recall.csv", delimiter=",", skiprows=1)
    assert curves[:, 1].mean() == pytest.approx(scores["map50"], abs=1e-5)


def test_bad_inputs_are_named_and_the_rest_are_kept(sarjax, home):
    (home / "empty.jpg").touch()
    inputs = "empty.jpg data/JPEGImages/08.png scene.npz"
    err = sarjax(f"detect {inputs} --weights run --threshold 0 --out mixed", status=2)
    assert "Cannot read empty.jpg" in err and "Cannot read scene.npz" in err
    assert json.loads((home / "mixed/detections.json").read_text())


def test_weights_name_a_users_part_but_never_load_it(sarjax, monkeypatch):
    inference._read.cache_clear()  # As in a new process.
    monkeypatch.delitem(parts.BLOCKS, "filter")
    monkeypatch.setitem(parts.NECKS, "none", parts.NECKS["none"])
    command = "detect data/JPEGImages/08.png --weights run --out own"
    assert "block is 'filter'" in sarjax(command, status=2)
    assert "08.png" in sarjax(f"{command} --parts parts.py")


def test_describe_lists_a_fault_that_stops_training(sarjax, home):
    (labelled.coco(home / "faulty") / "JPEGImages/02.png").unlink()
    options = "--config images --config.data.root=faulty"
    figures = sarjax(f"describe {options} --config.data.validation_fraction=0 --json")
    assert [(s["images"], s["boxes"]) for s in figures["splits"].values()] == [(7, 11), (3, 6)]
    assert figures["network"]["parameters"] == 3_011_027 - 2 * 3 * 3 * 16
    (fault,) = figures["faults"]
    assert "02.png" in fault and "02.png" in sarjax(f"train {options} --workdir no", status=2)
    assert "--config.data.root=" in sarjax("train --config ssdd --workdir no", status=2)
    assert not (home / "no").exists()


def test_initial_weights_fill_what_fits(home):
    def network(**changes):
        architecture = Architecture(block="filter", neck="none", nominal_side=64, **changes)
        return Yolo(architecture, rngs=nnx.Rngs(1))

    trained, fresh = read_detector(home / "run")[0].network, network(classes=2)
    assert 0.99 < borrow_weights(fresh, home / "run/weights.npz") < 1
    assert np.array_equal(fresh.backbone.stem.kernel[...], trained.backbone.stem.kernel[...])
    for changes, words in ({"size": "s"}, "same size"), ({"channels": 3}, "3 channels"):
        with pytest.raises(InputError, match=words):
            borrow_weights(network(**changes), home / "run/weights.npz")
