"""`sarjax refocus`, from file to files."""

import json

import numpy as np
import pytest
from blurred import heaving, image_of

from sarjax.cli.main import main
from sarjax.formats.image_file import read_image, write_image


@pytest.fixture
def path(tmp_path):
    image = image_of("long", heaving)
    wider = image.replace(pixels=np.pad(image.pixels, [(0, 5), (0, 3)]))
    grid = type(image.grid)(image.grid.origin_m, image.grid.step_m, wider.pixels.shape)
    write_image(tmp_path / "image.npz", wider.replace(grid=grid))
    return tmp_path / "image.npz"


@pytest.mark.slow
def test_the_box_comes_back_sharp_on_the_inputs_grid(path, capsys):
    out = path.parent / "out"
    command = ["refocus", str(path), "--box", "1.6, 2.2, 21.5, 128.1", "--out", str(out)]
    assert main(command) == 0
    assert "Oscillation in slant range" in capsys.readouterr().out
    box, sharp = read_image(path).crop((2, 1), (127, 21)), read_image(out / "refocused.npz")
    assert (sharp.grid, sharp.radar) == (box.grid, box.radar)
    assert np.linalg.norm(sharp.pixels) == pytest.approx(np.linalg.norm(box.pixels), rel=1e-5)
    assert np.abs(sharp.pixels).max() > 0.9
    report = json.loads((out / "motion.json").read_text())
    assert (report["version"], report["box"]) == (1, [1, 2, 22, 129])
    assert report["oscillation"]["period_s"] == pytest.approx(6.5, rel=0.02)
    assert len(report["time_s"]) == len(report["range_m"]) > 50
    assert (out / "refocused.png").read_bytes().startswith(b"\x89PNG")
    assert main(command) == 2
    assert "already holds files" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("box", "message"),
    [("1,2,3", "four numbers"), ("0,0,99,9", "leaves the image"), ("21,0,24,9", "no data")],
)
def test_a_bad_box_leaves_nothing_behind(path, box, message, capsys):
    assert main(["refocus", str(path), "--box", box, "--out", str(path.parent / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not (path.parent / "out").exists()
