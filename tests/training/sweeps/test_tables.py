"""The papers' tables without running them: what they share, and what their files say."""

import csv
import json
import shutil

import pytest
from manual import ROOT

from sarjax.errors import InputError
from sarjax.formats.migrations import stage_folder_of_0_5
from sarjax.training.config import load_config
from sarjax.training.sweeps.launch import launch
from sarjax.training.sweeps.plan import BUDGETS, Table, Variant, read_table
from sarjax.training.sweeps.report import rows_of, write_report
from sarjax.training.sweeps.trial import Trial

EXPERIMENTS = ROOT / "experiments"
TABLES = sorted(EXPERIMENTS.glob("tables/[!_]*.py"))


def trials(name, budget="cpu"):
    table = read_table(EXPERIMENTS / f"tables/{name}.py", budget)
    return [Trial.of(table, v, seed, {}) for v in table.variants for seed in table.seeds_of(v)]


@pytest.mark.slow
@pytest.mark.parametrize("path", TABLES, ids=lambda path: path.stem)
def test_the_committed_tables_follow_from_the_committed_results(path, tmp_path):
    for budget in BUDGETS:
        name, out = f"{path.stem}_{budget}", tmp_path / budget
        if kept := list(EXPERIMENTS.glob(f"results/{name}.*")):
            shutil.copytree(EXPERIMENTS / "results/trials", out / "trials")
        launch(read_table(path, budget), name, tmp_path, out, time_limit_s=0)
        for file in kept:
            assert (out / file.name).read_text() == file.read_text()


@pytest.mark.slow
def test_tables_share_their_common_runs():
    names = "afn_methods", "afn_presets", "ssdd_pretraining", "afn_ablation"
    assert len({trial.name for name in names for trial in trials(name)}) == 4 + 1 + 2 + 7

    names = "modalities", "attention", "aligned", "methods", "cost"
    fusion = {trial.name: trial for name in names for trial in trials(f"fusion_{name}")}
    stages = [
        run.partition("-")[0]
        for run in {run for t in fusion.values() for run in map(t.run_name, t.configs)}
    ]
    assert (stages.count("screening"), stages.count("classifying")) == (1, (4 + 2 + 2 + 2) * 3)
    assert len(fusion) == 10 * 3 + 1 + 1 + 3, "with one stage, CFAR alone and CFAR first"
    for trial in [*fusion.values()][-5:] + trials("fusion_attention", "full")[-1:]:
        assert Trial.recorded(json.loads(json.dumps(trial.record()))).name == trial.name


def test_the_folders_that_released_sweeps_gave_their_stages_are_found():
    config = load_config("mixed")
    names = [stage_folder_of_0_5(*pair, config.regimes, None) for pair in config.runs.items()]
    assert names == ["screening-ad9ed91f3be0", "classifying-48ec47ba08cc"]


def test_mean_and_spread_are_those_of_the_regimes_own_scores(tmp_path):
    variant = Variant("a", "mixed", paper={"long": {"map": 0.7}})
    scores = [{"map": 0.0, "regimes": {"long": {"map": value}}} for value in (0.5, 0.6, 0.7)]
    rows = list(rows_of(variant, ["long"], scores, "3 seeds"))
    text = write_report(tmp_path / "t", Table("T", [variant], columns=["map"]), rows, [])
    assert "| long | a | 0.600 ± 0.100 (0.700) | 3 seeds |" in text
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert [row[f"map{part}"] for part in ("", "_spread", "_paper")] == ["0.6", "0.1", "0.7"]


def test_a_shared_first_stage_must_suit_every_variant():
    table = Table("T", [Variant("a", "short_cpi"), Variant("b", "long_cpi")], one_screening=True)
    with pytest.raises(InputError, match="one_screening"):
        Trial.of(table, table.variants[1], 0, {})
    coarser = Variant("a", "short_cpi", {"regimes.short_cpi.looks": ((4, 4),)})
    with pytest.raises(InputError, match="has not learnt short_cpi"):
        Trial.of(Table("T", [coarser], screening_weights="cascade"), coarser, 0, {})


@pytest.mark.parametrize(
    ("text", "cause"), [("x = 1", "get_table"), ("def get_table(budget): return 3", "returned")]
)
def test_a_file_that_makes_no_table_is_named(text, cause, tmp_path):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=f"mine.py.*{cause}"):
        read_table(tmp_path / "mine.py", "cpu")
