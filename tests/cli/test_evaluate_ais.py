"""`sarjax evaluate` against AIS, for a fleet whose tracks and images are worked out here."""

import csv
import datetime
import gzip
import json
import math
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

import sarjax
from sarjax.analysis.ais.scores import auc
from sarjax.analysis.ais.tracks import fleet_at
from sarjax.cli.main import main
from sarjax.detection.ground import earth_centred
from sarjax.formats.ais import read_ais
from sarjax.formats.results.ships import write_csv

TIME, KNOT = datetime.datetime(2021, 4, 1, 15, 28, 55, tzinfo=datetime.UTC), 1852 / 3600
TRACK, INCIDENCE, SHIFT_S = 350.0, 35.0, 115.0
# North + j east in metres, knots, course and length. The first is imaged 543 m from the second.
FLEET = [(0j, 16.0, 80.0, 200), (30j, 0.0, 20.0, 100), (3e3 - 900j, 10.0, 200.0, 150)]
DARK = 5e3 + 5e3j
HEADERS = {
    "old": "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,Length,Width",
    "new": "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,length,width",
    "danish": "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,SOG,COG,Heading,Width,Length",
    "plain": "Time;Lon;Lat;Speed (m/s);Course (°);Heading;Length (m);Beam (m);ID",
}
LINES = {
    "old": '{mmsi},{time:%Y-%m-%dT%X},{lat},{lon},{sog},{wrapped},{cog},"A, B",{length},{beam}',
    "new": "{mmsi},{time:%Y-%m-%d %X},{lon},{lat},{sog},{cog},{cog},A,{length},{beam}",
    "danish": "{time:%d/%m/%Y %X},Class A,{mmsi},{lat},{lon},{sog},{cog},{cog},{beam},{length}",
    "plain": "{local};{lon};{lat};{mps};{cog};{cog};{length};{beam};{mmsi}",
}


def place(north_east):
    """By the antimeridian at 60 N, where a degree is 55,800 m east and 111,412 m north."""
    return (north_east.imag / 55_800) % 360 - 180, 60 + north_east.real / 111_412


def velocity(knots, course):
    return knots * KNOT * np.exp(1j * math.radians(course))


def reports(kind="new", seconds=(-4000, -100, 140)):
    lines = [HEADERS[kind]]
    for second in seconds:
        for mmsi, (start, sog, cog, length) in enumerate(FLEET, 219_000_001):
            lon, lat = place(start + second * velocity(sog, cog))
            time = TIME + datetime.timedelta(seconds=second)
            local = time.astimezone(datetime.timezone(datetime.timedelta(hours=2))).isoformat()
            row = {"mmsi": mmsi, "time": time, "local": local, "lon": lon, "lat": lat, "sog": sog}
            row |= {"cog": cog, "wrapped": cog - 409.6 * (cog > 190), "mps": sog * KNOT}
            line = LINES[kind].format(**row, length=length, beam=length // 5)
            lines.append(line.replace(".", ",") if kind == "plain" else line)
    return "\n".join(lines) + "\n"


def detections(geometry=True):
    """Each is 10 % long, 4 degrees and 0.3 m/s off, and the last has no AIS."""
    ships = []
    for number, (start, knots, course, length) in enumerate([*FLEET, (DARK, 0, 0, 50)], 1):
        way = velocity(knots, course)
        radial = (way / np.exp(1j * math.radians(TRACK))).imag * math.sin(math.radians(INCIDENCE))
        longitude, latitude = place(start - SHIFT_S * radial * np.exp(1j * math.radians(TRACK)))
        ship = {"file_name": "=scene.zip", "ship": number, "score": 0.9, "time": TIME.isoformat()}
        ship |= {"x": 0, "y": 0, "width": 9, "height": 9, "length_m": 1.1 * length}
        ship |= {"longitude": longitude, "latitude": latitude, "bearing_deg": (course + 4) % 180}
        ship |= {"state": ["moving", "moving", "unknown", "static"][number - 1]}
        ship |= {"moving_probability": [1.0, 0.9, 0.5, 0.0][number - 1]}
        ship |= {"radial_speed_mps": radial + 0.3, "radial_speed_error_mps": 0.2 * number}
        seen = {"track_deg": TRACK, "look_deg": 80, "incidence_deg": INCIDENCE, "shift_s": SHIFT_S}
        ships.append(SimpleNamespace(**ship, **seen if geometry else {}))
    return ships


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, name="ais.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def pairs(scores):
    return [(match["ship"], match["ais"][-1]) for match in scores["matches"]]


@pytest.mark.parametrize("kind", HEADERS)
def test_each_archives_table_gives_the_errors_that_were_put_in(kind, capsys):
    ships = detections()
    ships[1].longitude = place(0j)[0]  # The still ship is seen just where the fast one truly is.
    write_csv("found/detections.csv", ships)
    words = ["evaluate", "--predictions", "found", "--truth", table(reports(kind))]
    assert main([*words, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert pairs(scores) == [(1, "1"), (2, "2"), (3, "3")] and scores["median_miss_m"] < 2
    assert [(s["file_name"], s["ship"]) for s in scores["without_ais"]] == [("=scene.zip", 4)]
    state = {"moving": 2, "static": 1, "auc": 0.5, "brier": 1.06 / 3, "given": 2 / 3, "right": 0.5}
    assert scores["state"] == pytest.approx(state)
    radial = {"median_error_mps": 0.3, "moving_within_error": 0.5, "all_within_error": 2 / 3}
    assert scores["radial_speed"] == pytest.approx(radial | {"moving": 2}, abs=0.01)
    length = {"ships": 3, "median_error": 0.1, "median_ratio": 1.1, "mean_error_m": 15}
    assert scores["length"] == pytest.approx(length)
    assert scores["axis"] == pytest.approx({"ships": 3, "median_error_deg": 4})
    assert main(words) == 0 and "=scene.zip, ship 4, score 0.9" in capsys.readouterr().out


def test_a_table_of_version_1_is_matched_without_the_radars_geometry():
    header = (
        "image_id,file_name,part,ship,score,state,category,x,y,width,height,weights,longitude,"
        "latitude,length_m,radial_speed_mps,unambiguous_speed_mps,corrected_x,corrected_y,"
        "corrected_longitude,corrected_latitude,time,land_share,land_sense,version"
    )
    with Path("old.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, header.split(","), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(vars(s) | {"version": 1, "time": ""} for s in detections()[2:])
    with pytest.raises(sarjax.InputError, match=r"old\.csv: its ships have no time\. Give --time"):
        sarjax.evaluate_ais("old.csv", table(reports()))
    scores = sarjax.evaluate_ais("old.csv", "ais.csv", time="2021-04-01 15:28:55 UTC")
    assert pairs(scores) == [(3, "3")] and len(scores["without_ais"]) == 1
    assert scores["radial_speed"]["median_error_mps"] is scores["state"]["auc"] is None


def test_an_image_that_the_table_does_not_cover_has_no_dark_ships():
    far = SimpleNamespace(**vars(detections()[0]) | {"file_name": "far.zip", "latitude": 20.0})
    late = SimpleNamespace(
        **vars(detections()[0]) | {"file_name": "late", "time": "2022-01-01 0:00"}
    )
    scores = sarjax.evaluate_ais([*detections(), far, late], table(reports()))
    assert scores["not_covered"] == ["far.zip", "late"] and len(scores["without_ais"]) == 1
    with pytest.raises(sarjax.InputError, match="no AIS vessel is within 100 km"):
        sarjax.evaluate_ais([far], "ais.csv")


def test_archives_are_read_as_they_are_downloaded():
    Path("day.csv.gz").write_bytes(gzip.compress(reports().encode()))
    with zipfile.ZipFile("day.zip", "w") as archive:
        archive.writestr("day.csv", reports().replace(",A,", ",Æ,").encode("cp1252"))
    joined = f"AIS\n\n{reports()}{reports().replace('219000001', '219 000 001')}"
    for name in "day.csv.gz", "day.zip", table(joined):
        matches = sarjax.evaluate_ais(detections(), name)["matches"]
        assert [match["ais"] for match in matches] == ["219000001", "219000002", "219000003"]
    Path("cut.csv.gz").write_bytes(Path("day.csv.gz").read_bytes()[:-30])
    for name in "cut.csv.gz", "absent.csv":
        with pytest.raises(sarjax.InputError, match=f"{name}: it cannot be read"):
            sarjax.evaluate_ais(detections(), name)


@pytest.mark.parametrize("seed", range(6))
def test_skipping_far_times_loses_no_report_and_no_line_number(seed, monkeypatch):
    monkeypatch.setattr("sarjax.formats.rows.LONGEST_LINE", 97)
    monkeypatch.setattr("sarjax.formats.rows.MOST_SKIPPED", 3)
    random, noon = np.random.default_rng(seed), int(TIME.timestamp())
    columns = random.permutation(["mmsi", "time", "lon", "lat", "name"]).tolist()
    times = noon + random.choice([-9000, -1801, -1800, 0, 1800, 1801, 5000, 7200, 9001], 300)
    names = random.choice(["A", "", f'"B,{noon - 9000},"', '"two\nlines"'], 300)
    with Path("ais.csv").open("w", newline="\r\n") as file:
        print(*columns, sep=",", file=file)
        for mmsi, (time, name) in enumerate(zip(times, names, strict=True)):
            row = {"mmsi": mmsi, "time": time, "lon": 5, "lat": 6, "name": name}
            print(*map(row.get, columns), sep=",", file=file)
    near = (abs(times - noon) <= 1800) | (abs(times - noon - 7200) <= 1800)
    ais = read_ais("ais.csv", [noon + 7200, noon])
    assert ais.names.astype(int).tolist() == np.flatnonzero(near).tolist()
    assert ais.values["time_s"].tolist() == times[near].tolist()
    text = Path("ais.csv").read_text()
    with pytest.raises(sarjax.InputError, match=f"line {len(text.splitlines()) + 1} has one cell"):
        read_ais(table(f"{text}{noon - 9000}"), [noon])
    with pytest.raises(sarjax.InputError, match="a line of over 97 characters"):
        read_ais(table(text + "x" * 97), [noon])


def test_codes_for_what_is_not_available_and_stations_are_left_out():
    rows = ["Class A,1,91,181,0,0,0,9,50", "Class B,2,5,6,102.3,360,511,0,"]
    rows += ["Base Station,3,5,6,,,,,", "Class A,992190001,5,6,,,,,"]
    lines = [HEADERS["danish"], *(f"01/04/2021 15:28:55,{row}" for row in rows)]
    fleet = fleet_at(read_ais(table("\n".join(lines)), [TIME.timestamp()]), TIME.timestamp())
    assert fleet["name"].tolist() == ["2"]
    assert np.isnan([fleet[k] for k in ("speed_mps", "heading_deg", "length_m", "beam_m")]).all()


@pytest.mark.parametrize(
    ("seconds", "turn", "stated"),
    [
        ((-80, 100), 0.005, True),
        ((-200,), 0, True),
        ((-90, 30), 0, False),
        ((60, 60, 90), 0, False),
    ],
)
def test_a_track_is_followed_round_a_turn_and_beyond_its_reports(seconds, turn, stated):
    lines = ["mmsi,time,lon,lat,speed_mps,cog,heading"]
    for second in seconds:
        along = 8 * (np.exp(1j * turn * second) - 1) / (1j * turn) if turn else 8.0 * second + 0j
        course = math.degrees(turn * second) % 360
        told = [8, course, course] if stated else [""] * 3
        lines.append(",".join(map(str, [1, TIME.timestamp() + second, *place(along), *told])))
    fleet = fleet_at(read_ais(table("\n".join(lines)), [TIME.timestamp()]), TIME.timestamp())
    # The chord of the turn passes 157 m from the ship.
    assert np.linalg.norm(fleet["position_m"] - earth_centred(np.array([place(0j)]))) < 10
    assert fleet["speed_mps"] == pytest.approx([8], abs=0.05)
    assert not stated or np.cos(np.radians(fleet["heading_deg"])) > 0.9999


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("2021-04-01", "2021-04-02", "run from 2021-04-02T14:22:15Z to .* 2021-04-01T15:28:55Z"),
        ("2021-04-01", "01/04/2021", "line 2: base_date_time .* either of two days"),
        ("2021-04-01 ", "", "line 2: base_date_time .* no date with a time of day"),
        (",sog,", ",speed,", "the unit of its column speed is not known"),
        (",length,", ",length (ft),", "the unit of its column length_ft is not known"),
        ("latitude", "northing", "no column latitude"),
        (",16.0,", ",fast,", "line 5: sog is 'fast'"),
        (",16.0,", ",160,", "line 5: sog is 160"),
        ("\n219000002", "\nSource: NOAA\n219000002", "line 3 has one cell"),
        (",A,", ",A, B,", "line 5 has 11 cells"),
        ("219000002", "2.19E+08", "line 6: mmsi is 2.19E.08"),
    ],
)
def test_a_fault_is_named(old, new, complaint):
    with pytest.raises(sarjax.InputError, match=rf"^ais\.csv: .*{complaint}"):
        sarjax.evaluate_ais(detections(), table(reports().replace(old, new)))


def test_chips_go_from_detect_to_evaluate():
    random = np.random.default_rng(0)
    for name in "chip_007.npy", "chip_8.npy":
        amplitude = np.sqrt(random.gamma(4, 1 / 4, (96, 96)))
        amplitude[46:50, 38:58], amplitude[5:30, 5:10] = 20, 40  # A brighter one lies beside it.
        np.save(name, amplitude)
    words = ["--method", "cfar", "--spacing-m", "10", "--values", "amplitude", "--out", "found"]
    assert main(["detect", "chip_007.npy", "chip_8.npy", *words]) == 0
    assert Path("found/report.html").read_text().count("<polygon") == 4
    truth = table("chip,length_m,heading_deg,track_deg\n7,200,80,350\n9,100,,\n")
    scores = sarjax.evaluate_ais("found/detections.json", truth)
    assert (scores["ais_ships"], scores["matched"], len(scores["without_ais"])) == (2, 1, 1)
    assert scores["length"]["median_error"] < 0.05 and scores["axis"]["median_error_deg"] < 1
    assert scores["not_covered"] == ["chip_8.npy"]
    placed = sarjax.evaluate_ais("found", table("file,x,y,length\nchip_8.png,7,18,250\n"))
    assert placed["length"]["median_error"] < 0.05
    with pytest.raises(sarjax.InputError, match="match no chip, such as 3"):
        sarjax.evaluate_ais("found", table("chip,length_m\n3,200\n"))


def test_a_crowd_is_paired_one_to_one():
    random, count = np.random.default_rng(0), 1000
    places = random.uniform(0, 4e4, (count, 2)) @ [1, 1j]
    rows = (
        f"{n},{TIME.timestamp()},{lon},{lat}" for n, (lon, lat) in enumerate(map(place, places))
    )
    seen, like = places + random.normal(0, 5, (count, 2)) @ [1, 1j], vars(detections()[0])
    ships = [
        SimpleNamespace(**like | {"ship": n, "longitude": lon, "latitude": lat})
        for n, (lon, lat) in enumerate(map(place, seen))
    ]
    scores = sarjax.evaluate_ais(ships, table("\n".join(["mmsi,time,lon,lat", *rows])))
    assert [int(m["ais"]) for m in scores["matches"]] == list(range(count))


def test_auc_is_mann_and_whitneys():
    positives, negatives = np.random.default_rng(0).integers(5, size=(2, 40)) + np.eye(2, 1)
    expected = mannwhitneyu(positives, negatives).statistic / 1600
    assert auc(np.append(positives, np.nan), negatives) == pytest.approx(expected)
