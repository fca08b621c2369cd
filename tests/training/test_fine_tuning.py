"""Runs that start from other weights, and runs that go on after a loss that was not finite."""

import json
import shutil

import jax.numpy as jnp
import labelled
import numpy as np
import pytest
from flax import nnx
from tiny_run import Tiny, logged

import sarjax
from sarjax.detection.letterbox import Framing
from sarjax.errors import InputError
from sarjax.formats.weights import write_model
from sarjax.models.parts import OWN
from sarjax.training.runs import Trainer
from sarjax.training.selection import is_better

pytestmark = pytest.mark.unoptimised

FRAMING = Framing(64, 80, 80, 120)


def tiny(rngs):
    return Tiny()


def recipe(home, **changes):
    """Three steps. It names no size."""
    config = {"data": {"root": str(home / "data"), "validation_fraction": 0.25, "records": False}}
    config |= {"model": tiny, "batch": 6, "epochs": 3, "initial_weights": str(home / "start.npz")}
    return sarjax.load_config(config | {"schedule": {}}, changes)


def arrays(path):
    with np.load(path) as file:
        return {key: file[key].tolist() for key in file if key != "metadata"}


@pytest.fixture
def home(tmp_path):
    """Holds `data`, and the weights `start.npz`."""
    labelled.yolo(tmp_path / "data")
    architecture = recipe(tmp_path).runs[""].architecture
    detector = sarjax.Detector(Tiny(seed=1), ["ship"], FRAMING)
    write_model(tmp_path / "start.npz", detector, [architecture], {})
    yield tmp_path
    OWN.pop(architecture.name)


def test_the_input_size_is_that_of_the_initial_weights_unless_it_is_given(home):
    def size(**changes):
        return sarjax.load_config("images", changes).data.folder.size

    assert size(initial_weights=str(home / "start.npz")) == FRAMING.size
    assert (size(), size(initial_weights="ssdd", size=320)) == (320, 320)


@pytest.mark.parametrize(
    ("scores", "better"), [((0.7, 0.6), True), ((0.6, 0.55), False), ((0.49, 0.9), False)]
)
def test_a_gain_in_one_score_does_not_excuse_a_fall_below_the_start_in_the_other(scores, better):
    first, best = {"map50": 0.5, "map": 0.4}, {"map50": 0.7, "map": 0.5}
    assert is_better(dict(zip(first, scores, strict=True)), best, first) == better


@pytest.mark.slow
def test_fine_tuning_ends_with_its_best_step_which_may_be_its_start(home, monkeypatch):
    def scoring(*scores):
        seen, left = [], iter(scores)

        def score(detector, run):
            seen.append(np.array(detector.network.head.kernel[...]))
            return dict.fromkeys(("map50", "map"), next(left))

        monkeypatch.setattr("sarjax.training.selection.validation_scores", score)
        return seen

    scoring(0.7, 0.6, 0.65, 0.53)
    weights = sarjax.train(recipe(home), home / "worse")
    assert arrays(weights) == arrays(home / "start.npz")
    assert sarjax.read_detector(weights)[0].framing == FRAMING
    assert list(logged(home / "worse", "validation/map")) == [0, 1, 2, 3]

    seen = scoring(0.5, 0.8, 0.7, 0.6)
    assert sarjax.train(recipe(home), home / "run", time_limit_s=0) is None
    detector, record = sarjax.read_detector(sarjax.train(recipe(home), home / "run"))
    assert (record["kept_step"], record["steps"]) == (1, 3)
    same = [np.array_equal(detector.network.head.kernel[...], kernel) for kernel in seen]
    assert same == [False, True, False, False]

    monkeypatch.undo()
    _, record = sarjax.read_detector(sarjax.train(recipe(home), home / "scored"))
    began = sarjax.evaluate(home / "start.npz", recipe(home), split="validation")
    ended = sarjax.evaluate_run(home / "scored", split="validation")
    assert record["initial_validation"]["map50"] == began["map50"] <= ended["map50"]
    assert record["validation"]["map"] == ended["map"] >= began["map"]

    shutil.copy(home / "run/weights.npz", home / "start.npz")
    with pytest.raises(InputError, match="began from other weights"):
        sarjax.train(recipe(home), home / "run")


@pytest.mark.parametrize(
    ("frozen", "words"), [("stem.nrom", "Did you mean norm"), ("stem, head", "every layer")]
)
def test_a_wrong_layer_to_freeze_is_named_before_the_folder_is_made(home, frozen, words):
    with pytest.raises(InputError, match=words):
        sarjax.train(recipe(home, **{"schedule.frozen": frozen}), home / "run")
    assert not (home / "run").exists()


def unstable(home, rate, **changes):
    """Descent on cosh(w) from 1. At a rate of 2.2, w goes to -3.9, to 98 and past all bounds."""
    schedule = {"optimiser": "sgd", "learning_rate": rate, "final_fraction": 1, "weight_decay": 0}
    schedule |= {"clip_norm": 1e30, "ema_decay": 0}
    changes = {"initial_weights": "", "size": 64, "checkpoint_every": 1} | changes
    return recipe(home, model=one_weight, loss=steep, schedule=schedule, **changes)


def one_weight(rngs):
    return nnx.Linear(1, 1, use_bias=False, kernel_init=nnx.initializers.ones, rngs=rngs)


def steep(model, batch):
    return jnp.cosh(model.kernel[...]).sum()


@pytest.mark.slow
def test_the_advice_after_a_loss_that_is_not_finite_works(home):
    for rate, kept in (2.2, "step 1 is kept"), (2.1, "no checkpoint"), (2.2, "step 1 is kept"):
        with pytest.raises(InputError, match=rf"{kept}.*lower schedule\.learning_rate"):
            sarjax.train(unstable(home, rate), home / "run")
    for name in "run", "run/checkpoints/1":
        again = unstable(home, 1e-9, initial_weights=str(home / name)).runs[""]
        network = Trainer(again, home / "next", "next").network
        # One step of Nesterov's momentum.
        assert network.kernel[0, 0] == pytest.approx(1 - 2.2 * 1.9 * np.sinh(1), abs=0.01)

    with pytest.raises(InputError, match="epochs = 3"):
        sarjax.train(unstable(home, 1e-9, epochs=5), home / "run")
    assert sarjax.train(unstable(home, 1e-9), home / "run") == home / "run/weights.npz"
    stored = json.loads((home / "run/run.json").read_text())
    assert stored["config"]["schedule"]["learning_rate"] == 1e-9
    with pytest.raises(InputError, match="learning_rate = 1e-09"):
        sarjax.train(unstable(home, 1e-10), home / "run")


def test_a_folder_too_small_to_hold_an_image_out_is_not_fine_tuned_unguarded(home):
    with pytest.raises(InputError, match=r"too few images.*keep=last"):
        sarjax.train(recipe(home, **{"data.validation_fraction": 0.01}), home / "run")
