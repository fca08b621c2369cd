"""`sarjax sensitivity` on a ship in waves, and the scene files that it reads and writes."""

import csv
import json

import jax
import numpy as np
import PIL.Image
import pytest
from manual import run_examples

from sarjax.analysis import hardest_motion
from sarjax.analysis.sensitivity import Study
from sarjax.analysis.subject import Body, Subject
from sarjax.cli.main import main
from sarjax.cli.sensitivity import _summary
from sarjax.formats.scene_file import edited, read_scene, scene_from
from sarjax.physics.motion import oscillation

pytestmark = pytest.mark.unoptimised

SCENE = {
    "radar": "short_cpi",
    "extent_m": [600, 200],
    "sea": {"wind_mps": 10, "direction_deg": 165},
    "ships": [
        {"hull": "patrol", "position_m": [90, 0], "heading_deg": 30, "speed_mps": 4}
        | {"motion": "waves"}
    ],
}
WIDTH = "azimuth_width_m"


def sensitivity(folder, *options, scene=SCENE):
    (path := folder / "scene.json").write_text(json.dumps(scene))
    return main(["sensitivity", "--scene", str(path), "--out", str(folder / "out"), *options])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    assert sensitivity(folder, "--measure", WIDTH, "azimuth_shift_m", "--seas", "2") == 0
    return folder / "out"


@pytest.mark.slow
def test_the_table_and_figures(out):
    with (out / "sensitivity.csv").open() as file:
        rows = list(csv.DictReader(file))
    columns = "ship parameter unit measure value gradient finite_difference"
    assert list(rows[0])[:7] == columns.split()
    names = {row["parameter"] for row in rows}
    assert {"sea.wind_mps", "rao_gain.roll", "particulars.beam_m", "radar.integration_s"} < names
    for row in rows:
        assert float(row["gradient"]) == pytest.approx(float(row["finite_difference"]), 1e-3, 1e-5)
        assert float(row["gradient_error"]) > 0
    for kind in ("ranking", "sweep", "map", "derivative"):
        assert np.asarray(PIL.Image.open(out / f"ship_0_{kind}.png")).std() > 10


@pytest.mark.slow
def test_each_parameter_is_the_scene_files_key():
    """Changing a key in the file gives what the study finds by varying it."""
    subject = Subject(scene_from(SCENE, "scene"), 0)
    changes = {name: 1.1 * parameter.value for name, parameter in subject.parameters.items()}
    changes |= {"rao_gain.heave": 0.3, "rao_gain.pitch": 2.0, "particulars.beam_m": 8.0}
    varied, sea = jax.jit(Body.varied)(subject.in_sea(0), subject.changed(changes))

    def read(changes):
        scene = scene_from(edited(SCENE, 0, changes), "changed")
        return Subject(scene, 0).ship, scene.scene.sea

    def motion(ship, sea):
        return jax.jit(oscillation)(ship, sea, np.linspace(0, 20, 9))

    ship, its_sea = read(changes)
    np.testing.assert_allclose(varied.scatterers.position, ship.scatterers.position, 1e-5)
    np.testing.assert_allclose(varied.scatterers.amplitude, ship.scatterers.amplitude, 1e-5)
    np.testing.assert_allclose(motion(varied, sea), motion(ship, its_sea), atol=1e-4)
    unscaled = motion(*read({key: value for key, value in changes.items() if "gain" not in key}))
    gains = np.array([[1.1], [1.1], [0.3], [1.1], [2.0], [1.1]])
    np.testing.assert_allclose(motion(ship, its_sea), gains * unscaled, atol=1e-4)


@pytest.mark.slow
def test_seas_are_drawn_until_the_leader_is_known_or_shown_as_a_tie(monkeypatch):
    monkeypatch.setattr("sarjax.analysis.sensitivity.MOMENT_SEAS", (8, 32))
    scene, names = scene_from(SCENE, "scene"), ["particulars.length_m", "sea.wind_mps"]
    rows = Study(scene, measures=[WIDTH]).derivatives(names)
    assert rows[0].draws == 32 or {row.rank for row in rows} == {1, 2}
    truth = Study(scene, measures=[WIDTH], seas=64).values(
        WIDTH,
        [{r.parameter: r.parameter_value + by * r.typical_change} for r in rows for by in (0.1, 0)],
    )
    effects = (truth.mean[::2] - truth.mean[1::2]) / 0.1
    assert rows[abs(effects).argmax()].rank == 1
    assert all(
        r.effect_low < effect < r.effect_high for r, effect in zip(rows, effects, strict=True)
    )
    few = Study(scene, measures=[WIDTH], seas=2).derivatives(names)
    assert [row.draws for row in few] == [2, 2]
    assert "a tie, after 2 draws" in "\n".join(_summary(few))


@pytest.mark.slow
def test_the_waves_gains_sum_to_the_motions():
    """Both scale the whole of the motion."""
    study = Study(scene_from(SCENE, "scene"), measures=[WIDTH], seas=1)
    (estimator,) = study.estimators([WIDTH], study.subject.values)
    (gradient,) = estimator.gradients(study.subject.values, 0)
    assert len(study.subject.wave_components) == 256
    assert gradient["waves"][0].sum() == pytest.approx(gradient["rao_gain"].sum(), rel=1e-9)


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ([], {"ships": []}, "no ship 0 to study. Add one"),
        (["--sweep", "sea.wind"], {}, "Did you mean sea.wind_mps?"),
        (["--sweep", "sea.wind_mps=3:90"], {}, "sea.wind_mps is 90.0. Give 40 or less"),
        (["--sweep", "speed_mps=3"], {}, "KEY=LOW:HIGH"),
        pytest.param(
            ["--measure", "detector_score", "--sweep", "radar.integration_s"],
            {},
            "json: detector",
            marks=pytest.mark.slow,
        ),
        (["--measure", "missing.py:f"], {}, "missing.py"),
        (["--hardest", "--waves"], {}, "--hardest takes no --waves"),
        (["--weights", "cascade"], {}, "--weights goes with --measure detector_score"),
        (["--steps", "9"], {}, "--steps goes with --hardest"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(tmp_path, capsys, options, changes, message):
    assert sensitivity(tmp_path, *options, scene=SCENE | changes) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_hardest_scene_is_imaged_where_the_ship_was(tmp_path, monkeypatch):
    """For a ship in waves, with the search cut short. test_detector_score.py runs it in full."""
    point = np.linspace(0.9, 0.2, 20)
    monkeypatch.setattr(hardest_motion, "descend", lambda *_: point)
    monkeypatch.setattr(hardest_motion.MonteCarlo, "measure", lambda *_: np.ones(1))
    scene = SCENE | {"clutter": {"scr_db": 12}}
    assert sensitivity(tmp_path, "--hardest", "--draws", "1", scene=scene) == 0
    found, given = read_scene(tmp_path / "out" / "hardest.yaml"), scene_from(SCENE, "scene")
    assert found.entry.ships[0].speed_mps == 18
    assert found.entry.clutter.scr_db is None and found.entry.clutter.sigma0_db < 0
    places = [
        hardest_motion._imaged(subject.sensor, subject.in_sea(0), subject.values)
        for subject in (Subject(found, 0), Subject(given, 0))
    ]
    np.testing.assert_allclose(*places, atol=2)


@pytest.mark.slow
def test_the_tutorial_finds_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("tutorials/sensitivity-study")
    top, sweep, width = names["rows"][0], names["sweep"], names["as_it_is"]
    assert top.parameter == "sea.wind_mps"
    assert top.gradient == pytest.approx(top.finite_difference, rel=1e-3)
    assert sweep.values.mean[4] == pytest.approx(width) == top.value
    assert (np.diff(sweep.values.mean) > 0).all()
    assert names["without_roll"] == pytest.approx(width, rel=0.05)
    assert names["without_pitch_and_heave"] < 2 / 3 * width
