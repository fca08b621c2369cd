import json
import math

import jax
import numpy as np
import pytest
import yaml

from sarjax.errors import InputError
from sarjax.formats.scene_file import edited, read_scene, scene_from, write_scene
from sarjax.physics.presets import PRESETS

SCENE = """\
radar: short_cpi
extent_m: [300, 60]
sea: {wind_mps: 10, direction_deg: 45}
clutter: {scr_db: 15, shape: 2}
ships:
  - hull: destroyer
    position_m: [0, 0]
    heading_deg: 5
    speed_mps: 8
    motion: waves
  - scatterers: [[0, 0, 0, 1.0], [30, 0, 12, 4.0]]
    position_m: [500, 1999.123456]
    heading_deg: 0
    speed_mps: 0
    motion:
      heave: [{amplitude_m: 0.4, period_s: 8, phase_deg: 0}]
      roll: [{amplitude_deg: 3, period_s: 12, phase_deg: 60}]
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="scene.yaml", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_scene(tmp_path / name, **options)

    return read


def same(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first.scene, second.scene))


def test_values_arrive_in_si_units(read):
    written = read(SCENE)
    scene, ships = written.scene, jax.device_get(written.scene.ships)
    assert written.acquisition.sensor == PRESETS["short_cpi"]
    assert (scene.sea.wind, scene.clutter.scr_db, scene.clutter.sigma0_db) == (10, 15, None)
    assert float(scene.sea.direction) == pytest.approx(math.pi / 4)
    assert ships.heading == pytest.approx([math.radians(5), 0])
    assert ships.kind.tolist() == [1, -1] and ships.seaway.gain.tolist() == [1, 0]
    assert ships.scatterers.amplitude[1].tolist() == [1, 2] + [0] * 190
    terms = ships.oscillations
    assert terms.amplitude[1, :, 0] == pytest.approx([0, 0, 0.4, math.radians(3), 0, 0])
    assert terms.phase[1, 3, 0] == pytest.approx(math.pi / 3)
    assert not terms.amplitude[0].any() and (terms.period > 0).all()
    exact = float(ships.position[1, 1]) + float(ships.position_remainder[1, 1])
    assert exact == pytest.approx(1999.123456, abs=1e-9)


def test_json_windows_text_and_other_spellings_are_the_same_scene(read):
    plain = read(SCENE)
    assert same(plain, read(json.dumps(yaml.safe_load(SCENE), indent="\t"), "scene.json"))
    assert same(plain, read(SCENE.replace("\n", "\r\n").encode("utf-8-sig")))
    assert same(plain, read(SCENE.replace(": 45", ": 045").replace("500", "5e2")))


def test_a_hull_depends_on_the_seed_and_its_place_alone(read):
    def hull(text, **options):
        return np.asarray(read(text, **options).scene.ships.scatterers.position)

    alone = SCENE[: SCENE.index("  - scatterers")]
    twice = hull(alone + "  - {hull: destroyer, position_m: [0, 0]}")
    assert np.array_equal(hull(alone)[0], twice[0]) and not np.array_equal(*twice)
    assert np.array_equal(hull(alone + "seed: 3"), hull(alone + "seed: 4", seed=3))
    assert not np.array_equal(hull(alone + "seed: 3"), hull(alone))


def test_a_hulls_height_and_rcs_follow_its_size(read):
    half = "motion: waves\n    particulars: {length_m: 71, beam_m: 9.55}"
    usual, small = (
        jax.device_get(read(text).scene.ships.scatterers)
        for text in (SCENE, SCENE.replace("motion: waves", half))
    )
    np.testing.assert_allclose(small.position[0], usual.position[0] / 2, rtol=1e-5)
    assert 10 * np.log10(np.sum(small.amplitude[0] ** 2)) == pytest.approx(39 - 9.03, abs=0.01)


@pytest.mark.parametrize("ships", ["", "ships:", "ships: []"])
def test_a_scene_may_be_empty(read, ships):
    scene = read(f"radar: short_cpi\nextent_m: [300, 60]\n{ships}").scene
    assert scene.clutter is None and not np.any(np.asarray(scene.ships.scatterers.amplitude))


def test_reach_covers_offset_surge_and_travel(read):
    ship = "scatterers: [[900, 0, 0, 1]], position_m: [0, 0], speed_mps: 100"
    surge = "motion: {surge: [{amplitude_m: 60, period_s: 5}]}"
    written = read(f"radar: radarsat1\nextent_m: [300, 60]\nships: [{{{ship}, {surge}}}]")
    # The antenna lights a point for four dwells of 0.53 s.
    least = 900 + 60 + 100 * 4 * 0.53 / 2
    assert least < written.acquisition.reach_m < 1.1 * least


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("speed_mps: 8", "sped_mps: 8", r"ships\.0: unknown key 'sped_mps'.*mean speed_mps"),
        ("speed_mps: 8", "speed: 8", "mean speed_mps"),
        ("speed_mps: 8", "speed_mps: yes", r"ships\.0\.speed_mps: true is not a number"),
        ("speed_mps: 8", "speed_mps: .nan", "speed_mps is nan. Give a finite"),
        ("speed_mps: 8", "speed_mps: 8,5", "speed_mps is '8,5'"),
        ("speed_mps: 8", "speed_mps: 1:30", "speed_mps is '1:30'"),
        ("speed_mps: 8", "speed_mps: -1", "speed_mps is -1. Give 0 or more"),
        ("speed_mps: 8", "heading_deg: 8", "line 9: the key heading_deg is given twice"),
        ("4.0]", "-4.0]", r"ships\.1\.scatterers\.1\.3: the RCS is -4"),
        (", 4.0]", "]", r"scatterers\.1: give 4 numbers"),
        ("period_s: 8", "period_s: 0", r"motion\.heave\.0\.period_s is 0"),
        ("amplitude_deg", "amplitude_m", r"roll\.0: unknown key.*mean amplitude_deg"),
        ("destroyer", "destroier", "mean destroyer"),
        ("hull: destroyer", "scatterers: [[0, 0, 0, 1]]", "waves needs the dimensions"),
        ("hull: destroyer", "hull:", "either hull"),
        ("motion: waves", "motion: wave", "motion: give waves"),
        ("sea: {wind_mps: 10, direction_deg: 45}", "", "waves needs a sea"),
        ("shape: 2", "shape: 0.01", r"clutter\.shape is 0.01"),
        ("shape: 2", "sigma0_db: -18", "either scr_db or sigma0_db"),
        (SCENE[SCENE.index("ships:") :], "", "scr_db has no ship"),
        ("short_cpi", "shortcpi", "radar: unknown preset.*mean short_cpi"),
        ("[300, 60]", "[300, 6e9]", "extent_m is"),
        ("extent_m: [300, 60]", "", "extent_m is missing"),
        ("[300, 60]", "[300, 60", "line 3"),
        ("    motion: waves", "\tmotion: waves", "line 10.*spaces for its tabs"),
        ("radar:", "version: 2\nwake: 1\nradar:", "Upgrade sarjax"),
        ("short_cpi", "!!python/name:os.getcwd", "line 1"),
        (SCENE, "", "top level is empty"),
        (SCENE, "\0", "not YAML or JSON"),
        (SCENE, "#" * (2**22 + 1), "over 4 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_names_the_file_and_the_field(read, old, new, message):
    with pytest.raises(InputError, match=rf"scene\.yaml: .*{message}"):
        read(SCENE.replace(old, new))


def test_json_refuses_a_key_given_twice(read):
    with pytest.raises(InputError, match="radar is given twice"):
        read('{"radar": "short_cpi", "radar": "radarsat1"}', "scene.json")


def test_a_written_scene_finds_its_files_and_parts_its_aliases(tmp_path):
    (tmp_path / "hull.csv").write_text("x_m,y_m,z_m,rcs_m2\n1,2,3,4\n")
    ships = "[&ship {scatterers: hull.csv, position_m: [0, 0]}, *ship]"
    document = yaml.safe_load(f"{{radar: short_cpi, extent_m: [600, 200], ships: {ships}}}")
    path = tmp_path / "deeper" / "scene.yaml"
    write_scene(path, edited(document, 1, {"speed_mps": 1e-5}), tmp_path / "source.yaml")
    fleet = read_scene(path).scene.ships
    np.testing.assert_allclose(fleet.speed, [0, 1e-5])
    np.testing.assert_array_equal(fleet.scatterers.position, [[[1, 2, 3]]] * 2)


@pytest.mark.parametrize("key", ["particulars", "rao_gain"])
def test_a_key_that_would_do_nothing_is_refused(key):
    ship = {"scatterers": [[0, 0, 0, 1]], "position_m": [0, 0], key: {}}
    with pytest.raises(InputError, match=f"ships.0: {key}"):
        scene_from({"radar": "short_cpi", "extent_m": [600, 200], "ships": [ship]}, "scene")
