"""Each way of finding ships in scenes through the launcher, with tiny networks and stored chips."""

import dataclasses
import shutil
from unittest import mock

import numpy as np
import pytest
from small import TWO_BOATS

from sarjax.data.stream import SPLITS
from sarjax.formats.weights import read_cascade
from sarjax.training.evaluation import labelled_scene
from sarjax.training.fitting import batches
from sarjax.training.sweeps.launch import launch
from sarjax.training.sweeps.methods import Method
from sarjax.training.sweeps.plan import SCORED_SPLITS, Table, Variant
from sarjax.training.sweeps.results import read_results
from sarjax.training.sweeps.store import Store
from sarjax.training.sweeps.trial import trial_of

pytestmark = pytest.mark.unoptimised

REGIME = {
    "chips.patches": ((64, 64),),
    "screening": {"scenes": 1, "examples": 2},
    "classifying": {"scenes": 1, "examples": 2, "passes": 2},
}
STAGE = {"model.block": "filter", "model.neck": "none", "model.attention": "none"}
TINY = {f"regimes.short_cpi.{key}": value for key, value in REGIME.items()} | {"chip": 64}
TINY |= TWO_BOATS
for stage in "screening", "classifying":
    TINY |= {f"{stage}.{key}": value for key, value in (STAGE | {"schedule.steps": 2}).items()}
COMPLEX = TINY | {"extras": ("complex",), "classifying.model.complex_stem": True}
ONE_STAGE = TINY | {"screening_states": True, "tile": 64}
TABLE = Table(
    "Tiny",
    [
        Variant("complex", "short_cpi", COMPLEX, seeds=(0, 1)),
        Variant("after CFAR", "short_cpi", COMPLEX, method="cfar-first"),
        Variant("CFAR", "short_cpi", TINY, method="cfar"),
        Variant("one", "short_cpi", ONE_STAGE, method="one-stage"),
    ],
    columns=("recall", "gflops", "scene_gflops"),
    count=2,
    screening_weights="cascade",
    stored=True,
)


@pytest.fixture(scope="module")
def home(tmp_path_factory, tiny_parts):
    home = tmp_path_factory.mktemp("methods")
    with mock.patch.multiple("sarjax.training.sweeps.methods", TIMED_SIDE=128, TIMINGS=1):
        assert launch(TABLE, "tiny", home / "runs", home / "out").finished
        yield home


def experiment(index):
    return trial_of(TABLE, TABLE.variants[index], 0, {}).config


def test_each_method_trains_what_it_needs_and_seeds_share_their_chips(home):
    folders = sorted(path.name.partition("-")[0] for path in home.glob("runs/*/"))
    assert folders == ["chips", "classifying", "classifying", "screening"]
    stored = sorted(path.name.partition("-")[0] for path in home.glob("runs/chips-v1/*"))
    assert stored == ["test", "test", "training"]
    results = {r["method"]: r["scores"] for r in read_results(home / "out/trials").values()}
    assert results["cfar"]["recall"] > 0.5 and results["cfar"]["scene_gflops"] == 0
    assert results["one-stage"]["scene_gflops"] == results["one-stage"]["gflops"], "one tile"
    assert results["cascade"]["screening_recall"] > 0.5


def test_the_table_is_the_same_when_stored_chips_are_lost(home, tmp_path):
    shutil.copytree(home / "runs", tmp_path / "runs")
    for path in tmp_path.glob("runs/chips-v1/*/1.npz"):
        path.unlink()
    fewer = dataclasses.replace(TABLE, variants=TABLE.variants[1:2])
    row = launch(fewer, "tiny", tmp_path / "runs", tmp_path).markdown.splitlines()[4]
    assert "after CFAR" in row and row in (home / "out/tiny.md").read_text()


def test_a_validation_table_scores_the_same_run_on_other_scenes(home, tmp_path):
    for name in "runs", "out":
        shutil.copytree(home / name, tmp_path / name)
    table = dataclasses.replace(TABLE, variants=TABLE.variants[1:2], split="validation")
    markdown = launch(table, "other", tmp_path / "runs", tmp_path / "out").markdown
    assert "Scored on the validation split." in markdown
    assert len(list(tmp_path.glob("runs/*/"))) == len(list(home.glob("runs/*/")))
    scored = {int(path.stem) for path in tmp_path.glob("runs/chips-v1/test-*/*.npz")}
    assert scored == {*SPLITS["test"][:2], *SPLITS["validation"][:2]}
    results = read_results(tmp_path / "out/trials").values()
    assert sorted(r["split"] for r in results if r["method"] == "cfar-first") == list(SCORED_SPLITS)


def test_stored_chips_are_those_that_the_cascade_would_cut(home):
    cascade = read_cascade()[0]
    (regime,), method = experiment(0).regimes, Method(cascade.screening, cascade.classifying)
    image, truth, _ = labelled_scene(regime, 0, 1)
    stored, kept_truth, _ = Store(home / "runs").scored_scene(method, regime, 0, 1)
    fresh = method.proposals(regime.view, image)
    assert stored.chips.shape[1:] == (64, 64, 5) and len(stored.chips) >= 2
    np.testing.assert_allclose(stored.chips, fresh.chips, atol=2e-3)
    np.testing.assert_array_equal(stored.frames, fresh.frames)
    np.testing.assert_array_equal(kept_truth.boxes, truth.boxes)


def test_one_stage_learns_the_states(home):
    supply = batches(experiment(3), "screening")
    targets = [supply(step)[1] for step in range(4)]
    assert {int(c) for t in targets for c in t.classes[t.valid]} == {0, 1}
