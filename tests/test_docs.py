"""The public names exist, the docs' links lead somewhere, and their examples run."""

import inspect
import re
from unittest import mock

import jax
import numpy as np
import pytest
from manual import ROOT, commands, examples, run_examples

import sarjax
from sarjax.cli.arguments import parse
from sarjax.detection.losses import BOX_LOSSES
from sarjax.models.parts import BLOCKS
from sarjax.models.yolo import parameter_count
from sarjax.training.recipe import load_config
from sarjax.training.sweeps.plan import read_table

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("sarjax/weights/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_has_every_public_name_with_its_own_arguments():
    page = (ROOT / "docs" / "api.md").read_text()
    for name in sarjax.__all__:
        assert getattr(sarjax, name) is not None and re.search(f"`{name}[`(]", page), name
    for name, listed in re.findall(r"`(\w+)\(([\w, ]+)\)`", page):
        made = getattr(sarjax, name)
        known = inspect.signature(made.__init__ if name == "Yolo" else made).parameters
        assert set(listed.split(", ")) <= known.keys(), name


def test_the_example_table_has_its_trials(tmp_path):
    (example,) = examples("experiments")
    (tmp_path / "rates.py").write_text(example)
    table = read_table(tmp_path / "rates.py", "cpu")
    launched = sarjax.launch(table, "rates", tmp_path, tmp_path, time_limit_s=0)
    assert launched.markdown.count("| not run |") == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_have_real_options_configs_and_scenes(page):
    for words in commands(page):
        options = parse(words)
        if getattr(options, "config", None) and not getattr(options, "parts", None):
            assert load_config(options.config, options.overrides).name == options.config
        assert all((ROOT / word).is_file() for word in words if word.startswith("experiments/"))


def test_the_simulators_examples_run():
    slopes = run_examples("simulator")["slopes"]
    values = np.array([slopes.ships.speed[4], slopes.ships.heading[4], slopes.sea.wind])
    assert np.isfinite(values).all()
    assert values.all()


def test_the_example_config_has_its_changes(tmp_path):
    (tmp_path / "mine.py").write_text(*examples("training"))
    experiment = sarjax.load_experiment(tmp_path / "mine.py")
    assert experiment.regimes[0].view.radar.carrier_hz == 5.4e9
    assert experiment.classifying.architecture.attention == "se"


def test_the_networks_examples_trace():
    def first(**inputs):
        names = run_examples("networks", slice(1), **inputs)
        return names["loss"], names["ships"].boxes

    inputs = {"images": np.zeros((2, 64, 64, 3)), "boxes": np.zeros((2, 1, 4))}
    inputs |= {"classes": np.zeros((2, 1), int), "valid": np.ones((2, 1), bool)}
    assert [made.shape for made in jax.eval_shape(first, **inputs)] == [(), (100, 4)]
    with mock.patch.dict(BLOCKS), mock.patch.dict(BOX_LOSSES):
        run_examples("networks", slice(1, 2))
        assert parameter_count(sarjax.Architecture(block="wide")) > 3_011_027


def test_the_example_study_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = run_examples("sensitivity")
    assert names["row"].measure == "spread" and np.isfinite(names["row"].gradient)
