"""A ship in the overlap of two swaths, or of two bursts, is reported once."""

import csv
import datetime
import json
import re

import numpy as np
import products
import pytest
import shapely
from products import grd_annotation, write_safe

import sarjax

STEM = "s1a-{}-grd-vv-20210101t000010-20210101t000011-000001-000001-001"
SHIPS = [[20, 20, 26, 40], [105, 10, 109, 30], [112, 10, 116, 30], [110, 60, 130, 64]]
SHIPS += [[180, 50, 186, 70]]
"""Swaths see the columns 0 to 120 and 100 to 220. Two ships lie in both, and one on an edge."""


@pytest.fixture
def swaths(tmp_path):
    for number, (swath, first) in enumerate([("iw1", 0), ("iw2", 100)]):
        sea = np.sqrt(np.random.default_rng(number).gamma(4, 1 / 4, (96, 220)))
        for x0, y0, x1, y1 in SHIPS:
            sea[y0 + 2 * number : y1 + 2 * number, x0:x1] = 20  # They move between the two looks.
        text = re.sub(
            r"<longitude>([\d.]+)",
            lambda match, first=first: f"<longitude>{float(match[1]) + 1e-4 * first}",
            grd_annotation(96, 120),
        )
        pixels = (100 * sea[:, first : first + 120] + 1).astype(np.uint16)
        write_safe(tmp_path / "S1.SAFE", STEM.format(swath), text, pixels)
    return tmp_path / "S1.SAFE"


def test_ships_in_two_swaths_are_reported_once_and_with_their_time(swaths, tmp_path):
    ships = sarjax.detect(swaths, method="cfar")
    columns = np.sort(ships.longitude - 10) / 1e-4 + 0.5
    np.testing.assert_allclose(columns, [23, 107, 114, 115, 183], atol=0.1)

    sarjax.detect_files([swaths], tmp_path / "out", method="cfar")
    with (tmp_path / "out/detections.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    features = json.loads((tmp_path / "out/detections.geojson").read_text())["features"]
    assert sorted(float(row["longitude"]) for row in rows) == sorted(ships.longitude)
    times = [row["time"] for row in rows] + [f["properties"]["time"] for f in features]
    assert times == ["2021-01-01T00:00:10.000Z"] * 10


def test_a_swath_that_is_all_land_costs_the_others_nothing(swaths, tmp_path):
    (land := tmp_path / "land.json").write_text(shapely.to_geojson(shapely.box(10.008, 44, 11, 46)))
    assert sarjax.detect(swaths, method="cfar", land=land).boxes.tolist() == SHIPS[:1]
    land.write_text(shapely.to_geojson(shapely.box(9, 44, 11, 46)))
    with pytest.raises(sarjax.InputError, match=r"S1\.SAFE: the land mask leaves no sea"):
        sarjax.detect(swaths, method="cfar", land=land)


def test_a_readers_time_is_given_in_utc():
    class Local(sarjax.Raster):
        shape, time = (8, 8), datetime.datetime.fromisoformat("2024-03-01T01:30+08:00")

        def read(self, rows, columns):
            return np.ones(self.shape)[rows, columns]

    ships = sarjax.detect(Local(), weights=lambda *_: sarjax.Boxes.of([[1, 1, 3, 3]], scores=[1.0]))
    assert ships.time.tolist() == ["2024-02-29T17:30:00.000Z"]


def test_a_ship_in_two_bursts_is_reported_once(real_data, tmp_path):
    """The second burst begins 1,341 lines after the first, and they meet at its line 81."""
    pixels = np.zeros((400, 60), np.complex64)
    pixels[1370 - 1300, 10] = pixels[1501 + 29 - 1300, 10] = 900  # Still.
    pixels[1420 - 1300, 30] = pixels[1501 + 83 - 1300, 30] = 900  # Moved past the join.
    pixels[1300 - 1300, 50] = pixels[1304 - 1300, 50] = 900  # Neighbours in one burst.
    text = (real_data / "metadata" / products.IW).read_text()
    stem = STEM.format("iw1").replace("grd", "slc")

    def points(raster, threshold):
        y, x = np.nonzero(raster.amplitude((1200, 4000), (600, 60))) + np.array([[1200], [4000]])
        assert len(x) == 5
        return sarjax.Boxes.of(np.c_[x, y, x + 1, y + 1], scores=np.ones(len(x)))

    folder = write_safe(tmp_path / "S1.SAFE", stem, text, pixels, (1300, 4000))
    assert sorted(sarjax.detect(folder, weights=points).x - 4000) == [10, 30, 50, 50]
