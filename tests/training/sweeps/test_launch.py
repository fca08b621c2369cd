"""A table of two seeds of a tiny network, run whole and from what each kill would leave."""

import ast
import csv
import dataclasses
import json
import shutil
import sys
from functools import cache
from unittest import mock

import jax
import labelled
import numpy as np
import pytest
from agreement import TRAINING, assert_same

from sarjax.errors import InputError
from sarjax.formats.folders import claimed
from sarjax.formats.results.runs import write_trial
from sarjax.models import cost
from sarjax.training.sweeps.launch import launch, read_results
from sarjax.training.sweeps.plan import Table, Variant
from sarjax.training.sweeps.trial import Trial

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]

CHANGES = {
    key: text if key.startswith("model") else ast.literal_eval(text)
    for key, text in labelled.CHANGES.items()
} | {"data.validation_fraction": 0.0, "checkpoint_every": 4}
TABLE = Table(
    "Tiny",
    [
        Variant("=tiny | <b>", "images", CHANGES, "boxes", {"map50": 0.5}),
        Variant("elsewhere", "images", CHANGES, "hrsid"),
        Variant("quoted", None, data="boxes", paper={"map50": 0.25}),
    ],
    seeds=(0, 1),
    columns=("map50", "parameters_m"),
)


def run(home, folder, table=TABLE, **options):
    data = {"boxes": home / "data"}
    return launch(table, "tiny", folder / "runs", folder / "out", data=data, **options)


@pytest.fixture(scope="module")
def home(tmp_path_factory, tiny_parts):
    """Holds `data`, the finished `whole`, and in `killed` a copy of it before each rename."""
    home = tmp_path_factory.mktemp("sweep")
    labelled.coco(home / "data")
    watched, moments = [str(home / "whole")], []

    def watch(event, arguments):
        if event == "os.rename" and watched and str(arguments[1]).startswith(watched[0]):
            moments.append(arguments[1])
            shutil.copytree(home / "whole", home / "killed" / str(len(moments)))

    sys.addaudithook(watch)
    counts = {name: cache(getattr(cost, name)) for name in ("flop_count", "parameter_count")}
    with mock.patch.multiple(cost, images_per_second=lambda *_: 1.0, **counts):
        assert run(home, home / "whole").finished
        watched.clear()
        yield home


def outcome(folder):
    """The tables, and each run's weights, which tell more than a tiny network's scores."""
    tables = {path.name: path.read_text() for path in folder.glob("out/tiny.*")}
    weights = {}
    for path in folder.glob("runs/*/weights.npz"):
        with np.load(path) as arrays:
            weights[path.parent.name] = [arrays[k] for k in arrays if k != "metadata"]
    return tables, weights


def test_the_table_has_each_kind_of_row_and_keeps_names_as_text(home):
    results = read_results(home / "whole/out/trials").values()
    with (home / "whole/out/tiny.csv").open() as file:
        ours, quoted, elsewhere = csv.DictReader(file)
    assert sorted(result["config"]["seed"] for result in results) == [0, 1]
    assert (ours["variant"], ours["status"], ours["map50_paper"]) == (
        "'=tiny | <b>",
        "2 seeds",
        "0.5",
    )
    assert (quoted["status"], quoted["map50"], quoted["map50_paper"]) == ("paper only", "", "0.25")
    assert (elsewhere["status"], elsewhere["map50"]) == ("not run: needs hrsid", "")
    assert r"| =tiny \| \<b\> |" in (home / "whole/out/tiny.md").read_text()
    for result in results:
        assert result["environments"][0].keys() == {"versions", "commit", "hardware"}
        assert str(home) not in json.dumps(result)


def test_a_kill_at_any_rename_leads_to_the_same_table(home):
    whole, moments = outcome(home / "whole"), sorted((home / "killed").iterdir())
    first_seed = [folder for folder in moments if len(list(folder.glob("runs/[!.]*.json"))) < 2]
    assert len(whole[1]) == 2 and len(first_seed) >= 8
    second = max(home.glob("whole/out/trials/*"), key=lambda path: path.stat().st_mtime)
    for folder in first_seed:  # The second seed's moments are the same again, so it is handed over.
        (folder / "out/trials").mkdir(exist_ok=True)
        shutil.copy(second, folder / "out/trials")
        assert run(home, folder).finished
        tables, weights = outcome(folder)
        assert weights and tables.keys() == whole[0].keys()
        assert_same(weights, {name: whole[1][name] for name in weights}, TRAINING)
        if jax.default_backend() == "cpu":  # A score's last digit follows the weights' rounding.
            assert tables == whole[0]


def test_results_alone_spare_the_runs_however_a_config_is_spelt(home, tmp_path):
    shutil.copytree(home / "whole/out", tmp_path / "out")
    respelt = CHANGES | {"checkpoint_every": 5, "model.attention": "none"}
    variants = [Variant("same", "images", respelt, "boxes")]
    assert "2 seeds" in run(home, tmp_path, dataclasses.replace(TABLE, variants=variants)).markdown
    assert not (tmp_path / "runs").exists()

    shutil.copytree(home / "whole/runs", tmp_path / "runs")
    fewer = dataclasses.replace(TABLE, variants=variants, seeds=(0,), count=1)
    assert "1 seed" in run(home, tmp_path, fewer).markdown
    assert len(list(tmp_path.glob("runs/*/"))) == 2, "the finished run is only scored again"

    variants = [
        Variant("other", "images", CHANGES | {"schedule.learning_rate": np.float64(0.01)}, "boxes")
    ]
    launched = run(home, tmp_path, dataclasses.replace(TABLE, variants=variants), time_limit_s=0)
    assert not launched.finished and "| not run |" in launched.markdown


def test_a_result_counts_only_for_the_images_and_labels_that_it_came_from(home, tmp_path):
    shutil.copytree(home / "whole", tmp_path, dirs_exist_ok=True)
    data = shutil.copytree(home / "data", tmp_path / "data")
    table = dataclasses.replace(TABLE, variants=TABLE.variants[:1], seeds=(0,))
    assert run(tmp_path, tmp_path, table, time_limit_s=0).finished, "they have only moved"

    labelled.write(data / "annotations/test2017.json", labelled.coco_text([8]))
    assert "| not run |" in run(tmp_path, tmp_path, table, time_limit_s=0).markdown
    assert run(tmp_path, tmp_path, table).finished
    assert len(list(tmp_path.glob("runs/*/"))) == 2, "new test labels need no new training"
    results = read_results(tmp_path / "out/trials").values()
    assert sorted(result["scores"]["images"] for result in results) == [1, 3, 3]
    with pytest.raises(InputError, match=r"2 results .* from different images"):
        launch(table, "tiny", tmp_path / "runs", tmp_path / "out")

    labelled.write_image(data / "JPEGImages/03.png", 4)
    assert run(tmp_path, tmp_path, table).finished
    assert len(list(tmp_path.glob("runs/*/"))) == 3, "a new training image does"


def test_other_initial_weights_under_one_name_make_another_trial(home, tmp_path):
    changes = CHANGES | {"initial_weights": str(tmp_path / "start.npz")}
    table = Table("T", [Variant("tuned", "images", changes, "boxes")])
    first, second = sorted(home.glob("whole/runs/*/weights.npz"))
    shutil.copy(first, tmp_path / "start.npz")
    trial = Trial.of(table, table.variants[0], 0, {"boxes": home / "data"})
    result = {"scores": {"map50": 0.192}, "environments": [], "inputs": trial.inputs}
    write_trial(tmp_path / "out/trials/old.json", result | trial.record())
    folder = trial.run_folder("", tmp_path)
    assert "0.192" in run(home, tmp_path, table, time_limit_s=0).markdown
    shutil.copy(second, tmp_path / "start.npz")
    assert "| not run |" in run(home, tmp_path, table, time_limit_s=0).markdown
    trial = Trial.of(table, table.variants[0], 0, {"boxes": home / "data"})
    assert trial.run_folder("", tmp_path) != folder


def test_a_second_launch_into_one_folder_is_refused(home, tmp_path):
    with claimed(tmp_path / "out"), pytest.raises(InputError, match="Another run"):
        run(home, tmp_path)


def test_a_mistake_in_the_last_variant_shows_before_any_training(home, tmp_path):
    wrong = Variant("late", "images", {"model.blok": "c2f"}, "boxes")
    with pytest.raises(InputError, match=r"'late'.*Did you mean block"):
        run(home, tmp_path, dataclasses.replace(TABLE, variants=[*TABLE.variants, wrong]))
    assert not any(tmp_path.iterdir())


def test_a_split_that_the_data_lacks_is_refused_before_training(home, tmp_path):
    with pytest.raises(InputError, match=r"no validation images.*validation_fraction"):
        run(home, tmp_path, dataclasses.replace(TABLE, split="validation"))
    assert not any(tmp_path.glob("runs/*/"))
    with pytest.raises(InputError, match="Did you mean validation"):
        dataclasses.replace(TABLE, split="validaton")
