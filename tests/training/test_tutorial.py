"""The first tutorial, whole."""

import pytest
from manual import run_examples

pytestmark = pytest.mark.slow


def test_an_own_network_learns_moving_from_static(tmp_path, monkeypatch, record_property):
    monkeypatch.chdir(tmp_path)
    names = run_examples("tutorials/train-your-own")
    record_property("the tutorial's test accuracy", f"{names['accuracy']:.3f}")
    assert names["accuracy"] > 0.8
    assert isinstance(names["trained"], names["Classifier"]) and names["record"]["steps"] == 10
