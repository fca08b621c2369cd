"""The launcher and its neighbours in experiments/, as the manual calls them."""

import importlib
import sys

import numpy as np
import pytest
from manual import ROOT, commands

from sarjax.boxes import Boxes

PAGE = ROOT / "docs/experiments.md"


@pytest.fixture
def script(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "experiments")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("launch.tune_process", lambda: None)
    return importlib.import_module


@pytest.mark.parametrize("words", commands(PAGE, ("python", "experiments/launch.py")), ids=str)
def test_the_manuals_commands_write_their_tables(words, script, monkeypatch, tmp_path):
    (tmp_path / "SSDD").mkdir()
    monkeypatch.setattr(sys, "argv", ["launch.py", *words, "--out", "out", "--time-limit", "0"])
    script("launch").main()
    tables = list(tmp_path.glob("out/*.md"))
    named = {word for word in words if word in script("launch").TABLES}
    assert named and {path.stem.rpartition("_")[0] for path in tables} == named
    assert all("| not run |" in path.read_text() for path in tables)


def test_the_campaign_and_the_manual_have_every_table(script):
    tables = script("launch").TABLES
    assert sorted(script("campaign").TABLES) == sorted(tables)
    assert all(f"results/{name}_cpu.md" in PAGE.read_text() for name in tables)


def test_the_overlays_name_each_kind_of_mistake(script):
    boxes = 100.0 * np.arange(4)[:, None] + [0, 0, 10, 10]
    truth = Boxes.of(boxes[:3], np.array([0, 0, 1]))
    found = Boxes.of(boxes=boxes[[0, 1, 3]], scores=np.ones(3), classes=np.array([0, 1, 1]))
    for stateless, matched in (False, ["static", "wrong state"]), (True, ["no state"] * 2):
        kinds = [kind for _, kind in script("overlays").judged(truth, found, stateless)]
        assert kinds == [*matched, "false alarm", "missed"]
