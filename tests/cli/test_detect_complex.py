"""`sarjax detect` on exported scenes, whose ships' true places on the Earth are known.

An exported radar flies north and looks east, so a scene's x is north and its y is east.
"""

import csv
import dataclasses
import json
import math
import shutil
from unittest import mock

import numpy as np
import pytest
from agreement import assert_same
from manual import run_examples
from products import write_tiff
from rasterio import Affine

import sarjax
from sarjax.cli.main import main
from sarjax.detection.cascade import Cascade
from sarjax.detection.metrics import match
from sarjax.formats.image_file import read_image, write_image
from sarjax.formats.products import export
from sarjax.formats.scene_file import read_scene
from sarjax.formats.weights import read_cascade
from sarjax.scenes.simulation import simulate

METRES_PER_DEGREE = np.array([96_486.0, 110_852.0])
"""Of longitude and of latitude, at 30 degrees north."""

SHIPS = [
    {"hull": "cargo", "position_m": [0, -700], "heading_deg": 30, "speed_mps": 0},
    {"hull": "cargo", "position_m": [1000, 0], "heading_deg": 70, "speed_mps": 12},
    {"hull": "destroyer", "position_m": [-1200, 700], "heading_deg": 260, "speed_mps": 14},
]
LENGTHS_M = 175, 175, 142

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("complex")
    scene = {"radar": {"preset": "sentinel1_stripmap", "pulse_s": 2e-6}, "extent_m": [1400, 1150]}
    scene |= {"clutter": {"scr_db": 25, "shape": 4}, "ships": SHIPS}
    (folder / "scene.json").write_text(json.dumps(scene))
    written = read_scene(folder / "scene.json")
    image = simulate(written.acquisition, written.scene, written.key).image
    export.write_geotiff(folder / "scene.tif", image, written.acquisition.sensor)
    export.write_sicd(folder / "turned.nitf", image, written.acquisition.sensor, "turned")
    write_image(folder / "own.npz", image)
    radar = dataclasses.replace(image.radar, carrier_hz=1.2e9)
    write_image(folder / "unlike.npz", image.replace(radar=radar))
    return folder


def detect(out, *words):
    """The rows of the table by image, from west to east, with numbers as numbers."""
    # As a whole scene is drawn, which is quicker too.
    with mock.patch("sarjax.figures.report.MOST_FIGURE_PIXELS", 0):
        assert main(["detect", *map(str, words), "--out", str(out)]) == 0
    with (out / "detections.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    text = {"file_name", "part", "state", "category", "weights", "time", "land_sense"}
    rows = [{k: v if k in text else float(v or "nan") for k, v in row.items()} for row in rows]
    return sorted(
        rows, key=lambda row: (row["image_id"], np.nan_to_num(row["longitude"]), row["x"])
    )


def east_and_north_m(row, prefix=""):
    place = np.array([row[f"{prefix}longitude"], row[f"{prefix}latitude"]])
    return (place - export.CENTRE[1::-1]) * METRES_PER_DEGREE


@pytest.fixture(scope="module")
def rows(home):
    inputs = (home / name for name in ("scene.tif", "turned.nitf", "own.npz"))
    return detect(home / "found", *inputs, "--incidence-deg", 32)


@pytest.fixture(scope="module")
def bundled():
    return read_cascade()[0]


def test_detect_on_a_product_and_on_an_image_equals_the_command(rows, home):
    with sarjax.open_product(home / "turned.nitf") as product:
        results = [sarjax.detect(product, incidence_deg=32)]
    results.append(sarjax.detect(read_image(home / "own.npz"), incidence_deg=32))
    for ships, own in zip(results, (rows[3:6], rows[6:]), strict=True):
        own = sorted(own, key=lambda row: row["ship"])
        for name in own[0].keys() - {"image_id", "file_name"}:
            assert_same(ships.fields[name], np.array([row[name] for row in own]), 1e-2)
        np.testing.assert_allclose(ships.boxes[:, :2], np.c_[ships.x, ships.y], atol=1e-3)
        assert ships.chips.shape == (3, 96, 96, 3) and (match(ships, ships.regions) >= 0).all()


def test_an_own_reader_with_a_radar_gets_the_cascade(rows, home):
    image = read_image(home / "own.npz")

    class Reader(sarjax.Raster):
        shape, values, radar, grid = image.grid.shape, "complex", image.radar, image.grid

        def read(self, rows, columns):
            return np.asarray(image.pixels)[rows, columns]

    ships = sarjax.detect(Reader())
    speeds = ships.radial_speed_mps[np.argsort(ships.x)]
    assert_same(speeds, np.array([row["radial_speed_mps"] for row in rows[6:]]), 1e-2)


@pytest.mark.parametrize("first", ["network", "cfar"])
@pytest.mark.parametrize("stages", [1, 2])
def test_proposing_and_then_classifying_is_detecting(home, bundled, first, stages):
    screening = bundled.screening if first == "network" else sarjax.Cfar()
    cascade = Cascade(screening, bundled.classifying if stages == 2 else None, bundled.views)
    image = read_image(home / "own.npz")
    known = cascade.preprocessing_for(image.radar, image.grid.middle_range_m)
    whole, apart = cascade.detect(image), cascade.classify(cascade.propose(image), known)
    assert len(whole) >= 3 and cascade.classes == (("ship",), ("static", "moving"))[stages - 1]
    np.testing.assert_allclose(apart.boxes, whole.boxes, atol=1e-3)
    np.testing.assert_allclose(apart.scores, whole.scores, atol=1e-5)


def test_the_tutorial_maps_the_ships(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("tutorials/ships-on-a-map")
    assert sorted(names["ships"].state) == ["moving", "moving", "static"]
    mapped = sorted((f["properties"] for f in names["features"]), key=lambda ship: ship["x"])
    for ship, true in zip(mapped[1:], SHIPS[1:], strict=True):
        assert np.linalg.norm(east_and_north_m(ship, "corrected_") - true["position_m"][::-1]) < 225
    assert (tmp_path / "map.png").stat().st_size > 10_000


def test_moving_ships_are_put_back_where_they_are(rows):
    assert [row["state"] for row in rows] == ["static", "moving", "moving"] * 3
    assert east_and_north_m(rows[0]) == pytest.approx([-700, 0], abs=30)
    assert abs(rows[0]["radial_speed_mps"]) < 2 * rows[0]["radial_speed_error_mps"] < 3
    assert math.isnan(rows[0]["corrected_x"])
    for row, ship in zip(rows[1:3], SHIPS[1:], strict=True):
        radial = ship["speed_mps"] * np.prod(np.sin(np.radians([ship["heading_deg"], 32])))
        # A hull's scatterers fade with aspect, which moves its centroid. 2 m/s is 225 m.
        assert row["radial_speed_mps"] == pytest.approx(radial, abs=2)
        true = np.array(ship["position_m"][::-1])
        assert np.linalg.norm(east_and_north_m(row) - true) > 600
        assert np.linalg.norm(east_and_north_m(row, "corrected_") - true) < 225
    # The second's stern points at the radar, and its house of 30 m is laid over beyond that.
    layover_m = 0, 30 / math.tan(math.radians(32)) * math.sin(math.radians(70)), 0
    for row, length_m, more_m in zip(rows, LENGTHS_M * 3, layover_m * 3, strict=True):
        assert 0.85 * length_m < row["length_m"] < max(1.15 * length_m, length_m + more_m)


def test_a_sicd_has_the_same_ships_in_its_own_pixels(rows, home):
    for plain, turned in zip(rows[:3], rows[3:6], strict=True):
        pairs = ("x", "y"), ("width", "height"), ("corrected_x", "corrected_y")
        for a, b in (*pairs, *(pair[::-1] for pair in pairs)):
            assert turned[a] == pytest.approx(plain[b], abs=0.2, nan_ok=True)
        assert east_and_north_m(turned) == pytest.approx(east_and_north_m(plain), abs=2)
    entries = json.loads((home / "found/detections.json").read_text())
    listed = sorted(entry["bbox"] for entry in entries if entry["file_name"] == "turned.nitf")
    assert listed == sorted([row[k] for k in ("x", "y", "width", "height")] for row in rows[3:6])
    page = (home / "found/report.html").read_text(encoding="utf-8")
    assert [page.count(f">{name}<") for name in ("SAR", "TFD", "RID")] == [9] * 3
    assert page.count("Corrected to") == 6


def test_ais_reports_are_matched_through_the_azimuth_shift(rows, home):
    lines, time = ["mmsi,time,lon,lat,speed_mps,cog,heading"], "2000-01-01T00:00:00Z"
    for mmsi, ship in enumerate(SHIPS):
        place = export.CENTRE[1::-1] + ship["position_m"][::-1] / METRES_PER_DEGREE
        told = mmsi, time, *place, ship["speed_mps"], *[ship["heading_deg"]] * 2
        lines.append(",".join(map(str, told)))
    (home / "ais.csv").write_text("\n".join(lines))
    scores = sarjax.evaluate_ais(home / "found", home / "ais.csv", time=time)
    assert scores["matched"] == 6 and scores["median_miss_m"] < 50


def test_cfar_can_be_the_first_stage(rows, home, tmp_path):
    found = detect(tmp_path, home / "scene.tif", "--method", "cfar-first")
    assert [(r["state"], r["weights"]) for r in found] == [
        (row["state"], "cfar+cascade") for row in rows[:3]
    ]
    for ours, theirs in zip(found, rows, strict=False):
        assert east_and_north_m(ours) == pytest.approx(east_and_north_m(theirs), abs=20)


def test_a_finer_image_is_downsampled_for_a_cascade_that_lacks_its_radar(rows, home, bundled):
    coarser = [known for known in bundled.views if known.name == "radarsat1"]
    cascade = Cascade(bundled.screening, bundled.classifying, coarser)
    ships = cascade(read_image(home / "own.npz"), coarsen=True).ships
    ships = ships[np.argsort(ships.boxes[:, 0])]
    assert ships.classes.tolist() == [0, 1, 1]
    np.testing.assert_allclose(ships.boxes[:, :2], [[r["x"], r["y"]] for r in rows[6:]], atol=6)


def test_a_cascade_that_is_not_told_the_radar_refuses_an_unlike_one(
    home, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(Cascade, "judges_any_radar", False)
    words = ["detect", str(home / "unlike.npz"), "--weights", "cascade", "--out", str(tmp_path)]
    assert main(words) == 2
    assert "train a cascade" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_the_manuals_examples_run(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(home / "turned.nitf", "slc.nitf"), shutil.copy(home / "own.npz", "bay.npz")
    level = 10 * np.log10(np.random.default_rng(0).gamma(4, size=(200, 200)), dtype="f")
    level[90:96, 80:110] += 20
    grid = {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, 3, 0, -1e-4, 50)}
    write_tiff(tmp_path / "sigma0.tif", level, **grid)
    coast = {"type": "Polygon", "coordinates": [[[2, 49], [3.002, 49], [3.002, 51], [2, 49]]]}
    (tmp_path / "coast.geojson").write_text(json.dumps(coast))
    names = run_examples("detecting")
    assert names["ship"].longitude == pytest.approx(3.0095, abs=1e-3)
    assert len(names["baseline"].ships) >= len(SHIPS)
    for found in names["ships"], names["own"], names["from_raw"]:
        np.testing.assert_allclose(found.boxes, [[200, 100, 210, 140]], atol=2)
    assert run_examples("sea")["fit"].shape > 0
