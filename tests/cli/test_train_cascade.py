"""One tiny run of both stages, stopped and resumed, as a user would from the command line."""

import ast
import json
from unittest import mock

import jax
import numpy as np
import pytest
from agreement import TRAINING, assert_same
from flax import nnx
from small import TWO_BOATS, as_typed

from sarjax.cli.evaluate_model import evaluate_run
from sarjax.cli.main import main
from sarjax.errors import InputError
from sarjax.formats.weights import read_cascade
from sarjax.training.config import load_experiment
from sarjax.training.loop import Trained
from sarjax.training.runs import begin_or_resume, latest_network, train
from sarjax.training.sweeps.launch import launch, read_results
from sarjax.training.sweeps.plan import Table, Variant

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]

REGIME = "regimes.short_cpi"
TINY = as_typed(TWO_BOATS) | {
    "tile": "64",
    "chip": "64",
    f"{REGIME}.chips.patches": "((64, 64),)",
    f"{REGIME}.screening": "{'scenes': 1, 'examples': 2, 'reuse': 2, 'pool': 2}",
    f"{REGIME}.classifying": "{'scenes': 1, 'examples': 2}",
    "screening.schedule.steps": "3",
    "classifying.schedule.steps": "2",
}
for stage in "screening", "classifying":
    TINY |= {f"{stage}.model.block": "'filter'", f"{stage}.model.neck": "'none'"}
OPTIONS = ["--config", "short_cpi", *(f"--config.{key}={value}" for key, value in TINY.items())]


@pytest.fixture(scope="module")
def workdir(tmp_path_factory, tiny_parts):
    folder = tmp_path_factory.mktemp("run") / "tiny"
    command = ["train", *OPTIONS, "--workdir", str(folder)]
    assert main([*command, "--time-limit", "0"]) == 0
    assert not (folder / "weights.npz").exists()
    assert main(command) == 0
    return folder


def test_one_command_trains_both_stages_into_one_file(workdir):
    cascade, record = read_cascade(workdir)
    assert (record["screening"]["steps"], record["classifying"]["steps"]) == (3, 2)
    assert cascade.classifying.architecture.attention == "cbam"
    assert cascade.views == (load_experiment("short_cpi", TINY).regimes[0].view,)
    assert all(
        any((workdir / stage / "events").iterdir()) for stage in ("screening", "classifying")
    )


def test_a_run_can_start_from_anothers_weights(workdir, tmp_path):
    experiment = load_experiment("short_cpi", TINY | {"initial_weights": str(workdir)})
    with mock.patch(
        "sarjax.training.loop.train", return_value=Trained(None, 0, False, 0.0)
    ) as loop:
        train(experiment, tmp_path / "next")
    before = read_cascade(workdir)[0]
    for call, network in zip(loop.mock_calls, (before.screening, before.classifying), strict=True):
        leaves = (jax.tree.leaves(nnx.state(each)) for each in (call.args[0], network))
        jax.tree.map(np.testing.assert_array_equal, *leaves)


def test_a_resume_under_another_config_names_the_key(workdir, capsys):
    assert main(["train", *OPTIONS, "--config.seed=5", "--workdir", str(workdir)]) == 2
    assert "seed = 0" in capsys.readouterr().err


def test_a_run_from_before_a_key_existed_resumes_with_a_free_change(workdir, tmp_path):
    run = json.loads((workdir / "run.json").read_text())
    del run["config"]["extras"]
    (tmp_path / "run.json").write_text(json.dumps(run))
    free = TINY | {"screening.checkpoint_every": "7"}
    begin_or_resume(load_experiment("short_cpi", free), tmp_path)
    with pytest.raises(InputError, match="seed = 0"):
        begin_or_resume(load_experiment("short_cpi", free | {"seed": "1"}), tmp_path)


def test_a_folder_of_other_files_is_left_alone(tmp_path, capsys, tiny_parts):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["train", *OPTIONS, "--workdir", str(tmp_path)]) == 2
    assert "already holds files" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_run_is_scored_as_json(workdir, capsys):
    assert main(["evaluate", "--workdir", str(workdir), "--count", "2", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert all(0 <= scores[key] <= 1 for key in ("map50", "map75", "map", "precision", "recall"))
    assert scores["scenes"] == 2
    assert scores["ships"] == 4


def test_a_table_of_that_cascade_has_its_scores(workdir, tmp_path):
    changes = {key: ast.literal_eval(text) for key, text in TINY.items()}
    table = Table("Tiny", [Variant("CBAM", "short_cpi", changes)], count=2, one_screening=True)
    with (
        mock.patch.multiple("sarjax.training.sweeps.trial", TIMED_SIDE=128, TIMINGS=1),
        mock.patch("sarjax.models.cost.images_per_second", return_value=1.0),
    ):
        launched = launch(table, "tiny", tmp_path / "runs", tmp_path)
    assert launched.finished and "| short_cpi | CBAM | " in launched.markdown
    (result,) = read_results(tmp_path / "trials").values()
    alone = json.loads(json.dumps(evaluate_run(workdir, count=2)))
    scored = {key: alone[key] for key in alone.keys() - {"steps", "split"}}
    assert_same({key: result["scores"][key] for key in scored}, scored, TRAINING)
    for stage in "screening", "classifying":  # So short a run may score nothing at all.
        own = getattr(load_experiment("short_cpi", TINY), stage)
        folders = *tmp_path.glob(f"runs/{stage}-*/"), workdir / stage
        networks = (latest_network(own, each)[0] for each in folders)
        leaves = (jax.tree.leaves(nnx.state(network)) for network in networks)
        assert_same(*leaves, TRAINING)


def test_a_pooled_batch_depends_on_the_step_alone(tiny_parts):
    experiment = load_experiment("short_cpi", TINY)
    running = experiment.screening.dataset()
    in_order = [running[step] for step in range(7)]
    assert_same(experiment.screening.dataset()[6], in_order[6], 1e-2)
    assert not np.array_equal(in_order[0]["image"], in_order[2]["image"]), (
        "a reused scene gets new crops"
    )


def test_twenty_steps_need_no_compilation_and_no_implicit_transfer(caplog, tiny_parts):
    data = load_experiment("short_cpi", TINY).screening.dataset()
    data[0]
    with jax.log_compiles(), jax.transfer_guard("disallow"):
        masks = [data[step]["valid"] for step in range(1, 21)]
    assert "ompil" not in caplog.text
    assert len({int(mask.sum()) for mask in masks}) > 3
