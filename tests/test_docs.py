"""The reference is current, the manual's links lead somewhere, and its examples run."""

import ast
import doctest
import re
import runpy
from unittest import mock

import jax
import numpy as np
import PIL.Image
import pytest
import yaml
from manual import ROOT, commands, examples, run_examples

import sarjax
from sarjax.boxes import iou
from sarjax.cli.arguments import parse
from sarjax.models.losses import BOX_LOSSES
from sarjax.models.parts import BLOCKS
from sarjax.models.yolo import parameter_count
from sarjax.training.sweeps.plan import read_table

pytestmark = pytest.mark.unoptimised

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("sarjax/weights/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def script(name):
    return runpy.run_path(ROOT / "docs" / f"{name}.py")


def test_the_reference_is_current():
    page = script("make_api")["page"]()
    assert (ROOT / "docs" / "api.md").read_text() == page, "run: python docs/make_api.py"
    assert sorted(re.findall(r"^### (?:class )?(\w+)$", page, re.MULTILINE)) == sorted(
        sarjax.__all__
    )


def test_every_public_name_has_a_docstring_with_an_example():
    entries = script("make_api")["entries"]()
    pattern = r"\S.*\nExample:\n +>>> "
    assert not [
        entry.name for entry in entries if not re.match(pattern, entry.docstring, re.DOTALL)
    ]


def test_the_presets_example_runs():
    """Doctest does not collect a constant's docstring."""
    docstring = script("make_api")["find"]("physics.presets", "PRESETS").docstring
    example = doctest.DocTestParser().get_doctest(docstring, {}, "PRESETS", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/[a-z]*.py")), ids=lambda path: path.stem)
def test_a_config_starts_with_its_command_and_result(path):
    _, command, result = ast.get_docstring(ast.parse(path.read_text())).split("\n\n")
    assert f"--config {path.stem} " in command or "experiments/launch.py" in command
    assert re.match(r"Score: .*\nTime: .*cores|Not run|It has no score", result, re.DOTALL)


def test_the_citation_is_of_this_version_and_has_the_readmes_papers():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert f"\nversion = {citation['version']}\n" in (ROOT / "setup.cfg").read_text()
    papers = [cited["title"] for cited in citation["references"] if cited["type"] == "article"]
    assert len(papers) == 2 and all(title in (ROOT / "README.md").read_text() for title in papers)


@pytest.mark.slow
def test_the_readmes_batch_streams_and_is_drawn(tmp_path):
    batch = run_examples("../README", slice(1))["batch"]
    assert batch["image"].shape == (8, 96, 96, 3)
    assert np.array_equal(batch["moving"], batch["speed_mps"] > 0.5)
    script("make_batch")["draw"](batch, tmp_path / "batch.png")
    drawn, shown = (PIL.Image.open(d / "batch.png") for d in (tmp_path, ROOT / "docs" / "images"))
    assert drawn.size == shown.size


@pytest.mark.slow
def test_the_readmes_detection_finds_each_ship_and_its_state():
    names = run_examples("../README", slice(1, None), sarjax=sarjax)
    ships, truth = names["ships"], names["simulated"].labels.unpadded()
    overlap = np.asarray(iou(truth.boxes[:, None], ships.boxes[None]))
    assert (overlap.max(axis=1) > 0.5).all()
    assert np.array_equal(ships.state[overlap.argmax(axis=1)] == "moving", truth.moving)


@pytest.mark.slow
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


def test_the_scripts_and_tests_that_the_manual_names_exist():
    pattern = r"\b(?:experiments|docs|tests)/[\w/]+\.py\b"
    pages = [page for page in PAGES if page.name != "CHANGELOG.md"]
    named = {(page.name, path) for page in pages for path in re.findall(pattern, page.read_text())}
    assert named and not [(page, path) for page, path in named if not (ROOT / path).is_file()]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_have_real_options_configs_and_scenes(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page.read_text(), re.DOTALL):
        (tmp_path / name).write_text(text)
    for words in commands(page):
        options = parse(words)
        if getattr(options, "config", None) and not getattr(options, "parts", None):
            config = sarjax.load_config(options.config, options.overrides)
            assert config.name == options.config.removesuffix(".py")
        assert all((ROOT / word).is_file() for word in words if word.startswith("experiments/"))


@pytest.mark.slow
def test_the_simulators_examples_run():
    slopes = run_examples("simulator")["slopes"]
    values = np.array([slopes.ships.speed[4], slopes.ships.heading[4], slopes.sea.wind])
    assert np.isfinite(values).all()
    assert values.all()


def test_a_configs_regime_has_its_stream_and_chips():
    regime = sarjax.load_experiment("short_cpi").regimes[0]
    stream = sarjax.Stream(regime.acquisition, sarjax.Distribution(), seed=0)
    assert regime.stream(seed=0) == stream
    assert regime.view.chips == sarjax.ChipSettings()


def test_the_example_config_has_its_changes(tmp_path):
    (tmp_path / "mine.py").write_text(examples("training")[-1])
    experiment = sarjax.load_experiment(tmp_path / "mine.py")
    assert experiment.regimes[0].view.radar.carrier_hz == 5.4e9
    assert experiment.classifying.architecture.attention == "se"


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_example_study_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = run_examples("sensitivity")
    assert names["row"].measure == "spread" and np.isfinite(names["row"].gradient)


@pytest.mark.slow
def test_the_data_sets_feed_a_plain_nnx_loop():
    names = run_examples("data-sets", slice(1))
    assert names["optimiser"].step[...] == 3


@pytest.mark.slow
def test_the_data_sets_feed_pytorch():
    pytest.importorskip("torch", reason="PyTorch is not a dependency")
    names = run_examples("data-sets", slice(1, 2))
    assert names["model"][1].weight.grad.abs().sum() > 0
