"""Each way of finding ships in scenes through the launcher, with tiny networks and stored chips."""

import dataclasses
import shutil
from unittest import mock

import numpy as np
import pytest
from agreement import assert_same
from small import TWO_BOATS

from sarjax.data.stream import SPLITS
from sarjax.training.evaluation import evaluate, labelled_scene
from sarjax.training.sweeps.launch import launch, read_results
from sarjax.training.sweeps.plan import SCORED_SPLITS, Table, Variant
from sarjax.training.sweeps.trial import Trial

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]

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
    with mock.patch.multiple("sarjax.training.sweeps.trial", TIMED_SIDE=128, TIMINGS=1):
        assert launch(TABLE, "tiny", home / "runs", home / "out").finished
        yield home


def experiment(index):
    return Trial.of(TABLE, TABLE.variants[index], 0, {}).config


def test_each_method_trains_what_it_needs_and_seeds_share_their_chips(home):
    folders = sorted(path.name.partition("-")[0] for path in home.glob("runs/*/"))
    assert folders == ["chips", "classifying", "classifying", "screening"]
    stored = sorted(path.name.partition("-")[0] for path in home.glob("runs/chips-v3/*"))
    assert stored == ["test", "test", "train"]
    results = {r["method"]: r["scores"] for r in read_results(home / "out/trials").values()}
    assert results["cfar"]["recall"] > 0.5 and results["cfar"]["scene_gflops"] == 0
    assert results["one-stage"]["scene_gflops"] == results["one-stage"]["gflops"], "one tile"
    assert results["cascade"]["screening_recall"] > 0.5


def test_the_table_is_the_same_when_stored_chips_are_lost(home, tmp_path):
    shutil.copytree(home / "runs", tmp_path / "runs")
    for path in tmp_path.glob("runs/chips-v3/*/1.npz"):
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
    scored = {int(path.stem) for path in tmp_path.glob("runs/chips-v3/test-*/*.npz")}
    assert scored == {*SPLITS["test"][:2], *SPLITS["validation"][:2]}
    results = read_results(tmp_path / "out/trials").values()
    assert sorted(r["split"] for r in results if r["method"] == "cfar-first") == list(SCORED_SPLITS)


def test_stored_chips_give_the_scores_of_detection_itself(home):
    stored = Trial.of(TABLE, TABLE.variants[1], 0, {})
    cascade, _ = stored.trained(home / "runs")
    kept = read_results(home / "out/trials")[stored.name]["scores"]
    direct = evaluate(cascade, stored.config, count=2)
    assert kept["screening_recall"] > 0.5
    for key in "map50", "map", "f1", "screening_recall", "ships":
        assert kept[key] == pytest.approx(direct[key], abs=0.01)

    (regime,) = stored.config.regimes
    fresh = cascade.propose(labelled_scene(regime, 0, 1)[0])
    files = [np.load(path) for path in home.glob("runs/chips-v3/test-*/1.npz")]
    alike = [file for file in files if file["frames"].shape == fresh.frames.shape]
    same = min(alike, key=lambda file: np.abs(file["frames"] - fresh.frames).max())
    assert_same(same["frames"], fresh.frames)
    assert fresh.chips.shape[1:] == (64, 64, 5) and len(fresh.chips) >= 2
    np.testing.assert_allclose(same["chips"][..., [0, 1, 2, 6, 7]], fresh.chips, atol=2e-3)


def test_one_stage_learns_the_states(home):
    batches = map(experiment(3).screening.dataset().batch, range(4))
    assert {int(c) for batch in batches for c in batch["labels"][batch["valid"]]} == {0, 1}
