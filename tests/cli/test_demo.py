import json

import pytest

from sarjax.cli import demo


def test_the_demo_detects_and_draws(tmp_path, monkeypatch):
    # Training has tests of its own, and compiling another step would double this one's time.
    trained = []
    monkeypatch.setattr(demo, "train", lambda experiment, *_, **__: trained.append(experiment))
    summary = demo.demo(tmp_path / "out", steps=7)
    assert trained[0].classifying.schedule.steps == 7
    found = json.loads((tmp_path / "out" / "detections.json").read_text())
    assert f"found {len(found)} of the {len(found)} ships" in summary
    assert (tmp_path / "out" / "scene.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_demo_leaves_nothing_in_the_way(tmp_path, monkeypatch):
    def interrupted(experiment, workdir, **_):
        (workdir / "checkpoints").mkdir(parents=True)
        raise KeyboardInterrupt

    monkeypatch.setattr(demo, "train", interrupted)
    with pytest.raises(KeyboardInterrupt):
        demo.demo(tmp_path / "out")
    assert not (tmp_path / "out").exists()
