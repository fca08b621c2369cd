"""The commands, as a user types them."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from agreement import assert_same
from small import AT_MOST_ONE_SHIP, as_typed

from sarjax.cli import benchmark as benchmark_command
from sarjax.cli.arguments import parse
from sarjax.cli.main import main
from sarjax.cli.output import Outcome
from sarjax.formats.coco import read_truth
from sarjax.formats.image_file import read_image

pytestmark = pytest.mark.unoptimised

SCENE = """\
radar: short_cpi
extent_m: [400, 50]
sea: {wind_mps: 12, direction_deg: 45}
clutter: {scr_db: 40}
ships:
  - {hull: patrol, position_m: [5000, 0], motion: waves}
  - scatterers: [[0, 0, 0, 4]]
    position_m: [20, 10]
    heading_deg: 090
    speed_mps: 2
    motion: {roll: [{amplitude_deg: 3, period_s: 12, phase_deg: 60}]}
"""
# The radial speed is 2 sin(30 degrees), and the shift is that times -R / V.
SHIFT_M = -600e3 / math.cos(math.radians(30)) / 7600

RADAR = """\
carrier_hz: 1e9
prf_hz: 100
sample_rate_hz: 20e6
chirp_rate_hz_per_s: -8e12
pulse_s: 2e-6
velocity_mps: 100
near_range_m: 3000
antenna_m: 4
"""


@pytest.fixture
def sarjax(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and returns its output or its one line of complaint."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        actual = main(command.split())
        out, err = capsys.readouterr()
        assert actual == status, err
        if status == 2:
            assert err.startswith("sarjax: ") and err.count("\n") == 1
        return err if status else out

    return run


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sarjax", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in result.stdout
    assert not {"jax", "numpy", "pydantic"} & set(result.stderr.split())


def test_every_option_is_documented(sarjax, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "commands.md").read_text(encoding="utf-8")
    names = "demo", "describe", "simulate", "focus", "train", "evaluate", "detect", "benchmark"
    for name in names:
        section = page.split(f"\n## {name}\n")[1].split("\n## ")[0]
        options = parse_usage(sarjax(f"{name} --help"))
        assert options and all(option in section for option in options)
    for name, guide in {
        "sensitivity": "sensitivity",
        "refocus": "refocusing",
        "fit": "refocusing",
    }.items():
        page = (pytestconfig.rootpath / "docs" / f"{guide}.md").read_text(encoding="utf-8")
        assert all(option in page for option in parse_usage(sarjax(f"{name} --help")))


def parse_usage(text):
    words = (word.strip("[]()") for word in text.split("\n\n")[0].split())
    return [word for word in words if word.startswith("--")]


def test_overrides_take_an_equals_sign_or_a_space():
    options = parse(["describe", "--config.a.b=x=1", "--config", "c", "--config.d", "-3"])
    assert (options.config, options.overrides) == ("c", {"a.b": "x=1", "d": "-3"})


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulat", "invalid choice"),
        ("describe", "--config --scene is required"),
        ("describe --scene s.yaml --jsn", "describe does not take --jsn"),
        ("describe --scene s.yaml", "Cannot read s.yaml"),
        ("describe --scene s.yaml --config.seed=1", "no config to change"),
        ("describe --config short_cpi --config.seed --json", "has no value"),
        ("describe --config short_cpi --config.sed=1", "seed"),
        ("simulate --config short_cpi --count 0 --out o", "--count"),
        ("simulate --scene s.yaml --count 2 --out o", "Leave out --count"),
        ("detect a.npz --out o --threshold nan", "from 0 to 1"),
        ("evaluate --predictions p.json", "--truth"),
        ("evaluate --workdir w --config short_cpi", "with --weights only"),
        ("focus raw.npy --radar r.yaml --out image.png", "does not end in .npz"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(sarjax, command, message):
    assert message in sarjax(command, 2)
    assert not list(Path().iterdir())


def test_stray_printing_interruption_and_partial_failure(sarjax, monkeypatch):
    def stand_in(work):
        def benchmark(_):
            return work()

        monkeypatch.setattr(benchmark_command, "run", benchmark)

    def interrupt():
        raise KeyboardInterrupt

    stand_in(lambda: print("chatter") or Outcome("{}"))
    assert sarjax("benchmark --json") == "{}\n"
    stand_in(interrupt)
    assert "Stopped" in sarjax("benchmark", 130)
    stand_in(lambda: Outcome("found", ["b.npz is damaged"]))
    assert "b.npz" in sarjax("benchmark", 2)


@pytest.mark.slow
def test_a_scene_file_is_simulated_as_described(sarjax):
    Path("scene.yaml").write_text(SCENE)
    described = json.loads(sarjax("describe --scene scene.yaml --json"))
    assert [ship["in_image"] for ship in described["ships"]] == [False, True]
    assert described["ships"][1]["shift_m"] == pytest.approx(SHIFT_M, abs=0.02)
    assert "pulses_in_aperture" in sarjax("describe --scene scene.yaml")

    assert "ships.0 lands outside" in sarjax("simulate --scene scene.yaml --out out")
    with np.load("out/scene_0000.npz") as file:
        stored = dict(file)
    slc = np.abs(stored["slc"])
    row, column = np.unravel_index(slc.argmax(), slc.shape)
    assert list(slc.shape) == described["image"]["pixels"]
    assert stored["azimuth_m"][row] == pytest.approx(20 + SHIFT_M, abs=2)
    assert stored["range_m"][column] == pytest.approx(692_820.3 + 5, abs=0.6)
    ((x0, y0, x1, y1),) = stored["boxes"]
    assert x0 < column < x1 and y0 < row < y1 and stored["moving"].tolist() == [True]
    with PIL.Image.open("out/scene_0000.png") as picture:
        assert picture.size == slc.shape[::-1] and picture.getpixel((column, row)) == 255
    (labelled,) = read_truth("out/annotations.json").labels
    assert np.allclose(labelled.boxes, stored["boxes"], atol=2e-3) and labelled.classes == [1]

    anchored, point = json.loads(str(stored["truth"]))["ships"]
    assert (anchored["class"], anchored["state"], anchored["box"]) == ("patrol", "static", None)
    # A small boat follows the surface, whose standard deviation is 0.79 m in this wind.
    assert 0.6 < anchored["motion"]["waves"]["standard_deviation"]["heave_m"] < 0.9
    assert point["motion"] == {"roll": [{"amplitude_deg": 3, "period_s": 12, "phase_deg": 60}]}
    assert (point["box"], point["radial_speed_mps"]) == (0, pytest.approx(1, abs=1e-3))

    files = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}
    assert "seed = 0" in sarjax("simulate --scene scene.yaml --seed 1 --out out", 2)
    assert "already holds files" in sarjax("simulate --scene scene.yaml --out .", 2)
    assert files == {path: path.stat().st_mtime_ns for path in Path("out").rglob("*")}
    Path("scene.yaml").write_text(SCENE.replace("[20, 10]", "[2000, 10]"))
    assert "scr_db has no ship" in sarjax("simulate --scene scene.yaml --out empty", 2)
    assert not Path("empty").exists()


def test_a_scene_too_large_is_refused_with_its_size(sarjax):
    Path("scene.yaml").write_text(SCENE.replace("[400, 50]", "[2e5, 1.8e5]"))
    message = sarjax("simulate --scene scene.yaml --out out", 2)
    assert "GiB" in message and "extent_m" in message and not Path("out").exists()


@pytest.mark.slow
def test_exported_scenes_are_the_streams(sarjax):
    from sarjax.training.config import load_experiment

    overrides = as_typed(AT_MOST_ONE_SHIP)
    config = " ".join(["--config short_cpi", *(f"--config.{k}={v}" for k, v in overrides.items())])
    said = sarjax(f"simulate {config} --seed 7 --count 4 --out out")
    stream = load_experiment("short_cpi", overrides).regimes[0].stream(7)
    ships, expected = sum(stream(i)[1].labels.valid.sum() for i in range(4)), stream(1)[1]
    assert ships and f"4 scenes with {ships} ship" in said
    assert_same(read_image("out/scene_0001.npz").pixels, expected.image.pixels)
    assert read_truth("out/annotations.json").file_names == tuple(
        f"scene_000{i}.png" for i in range(4)
    )

    described = json.loads(sarjax(f"describe {config} --json"))
    assert described["regimes"][0]["image"]["pixels"] == list(expected.image.grid.shape)
    assert described["networks"]["screening"]["parameters"] > 1e5


def test_an_echo_made_by_hand_focuses_where_it_began(sarjax):
    c, row, column = 299_792_458.0, 150, 30
    closest = 3000 + column * c / 40e6
    along = np.arange(256)[:, None] - row
    distance = np.hypot(closest, along)
    time = np.arange(128)[None] / 20e6 + 2 * (3000 - distance) / c - 1e-6
    phase = -4 * np.pi * distance * 1e9 / c - np.pi * 8e12 * time**2
    np.save("raw.npy", np.exp(1j * phase) * (np.abs(time) <= 1e-6) * (np.abs(along) < 100))
    Path("radar.yaml").write_text(RADAR)

    sarjax("focus raw.npy --radar radar.yaml --out image.npz")
    image = read_image("image.npz")
    power = np.abs(image.pixels) ** 2
    assert power.shape == (256, 128) and power.argmax() == row * 128 + column
    assert power[row - 2 : row + 3, column - 1 : column + 2].sum() > 0.8 * power.sum()
    assert image.grid.range_m[column] == pytest.approx(closest)

    Path("image.npz").unlink()
    assert "image.png already" in sarjax("focus raw.npy --radar radar.yaml --out image.npz", 2)
    np.save("raw.npy", np.ones((128, 20), complex))
    assert "pulses as rows" in sarjax("focus raw.npy --radar radar.yaml --out other.npz", 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rank 0", "go together"),
        ("--coordinator 127.0.0.1 --processes 2 --rank 0", "HOST:PORT"),
        ("--coordinator 127.0.0.1:7000 --processes 2 --rank 2", "Give 0 to 1"),
    ],
)
def test_a_cluster_that_cannot_form_is_refused(options, cause, sarjax):
    assert cause in sarjax(f"train --config short_cpi --workdir run {options}", 2)
