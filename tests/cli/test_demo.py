import json

import pytest

from sarjax.cli import demo
from sarjax.training import checkpoints

pytestmark = pytest.mark.unoptimised


@pytest.mark.slow
def test_the_demo_trains_detects_and_draws(tmp_path):
    summary = demo.demo(out := tmp_path / "out", steps=2)
    assert checkpoints.latest_step(out / "training/classifying") == 2
    found = json.loads((out / "detections.json").read_text())
    assert found and f"found {len(found)} of the {len(found)} ships" in summary
    assert (out / "scene.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_demo_keeps_its_run_and_goes_on_with_it(tmp_path, monkeypatch):
    found = []

    def interrupted(experiment, workdir, **_):
        found.append(workdir.exists())
        workdir.mkdir(exist_ok=True)
        raise KeyboardInterrupt

    monkeypatch.setattr(demo, "train", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            demo.demo(tmp_path / "out")
    assert found == [False, True]
