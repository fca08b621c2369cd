"""`sarjax detect` on rasters: units, borders, tiles, land masks, the map, the table and the page.

The network is the bundled cascade's first, which finds bright hulls, saved as a detector.
"""

import csv
import json
import sys
from html.parser import HTMLParser
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import PIL.Image
import pytest
import rasterio
from products import write_tiff

import sarjax
from sarjax.cli.main import main
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.formats.weights import read_detector, write_model

SHIPS = np.array([[40, 30, 48, 70], [200, 100, 236, 108], [120, 190, 128, 220]])
CLASS = '=1+1<img src="x">'
# Near the equator, a ten-thousandth of a degree is 11.1 m.
DEGREES = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 179.985, 0, -1e-4, 0.02)}


def scene(ships=SHIPS, shape=(240, 300)):
    random = np.random.default_rng(0)
    amplitude = np.sqrt(random.gamma(4, 1 / 4, shape))
    for x0, y0, x1, y1 in ships:
        amplitude[y0:y1, x0:x1] = random.uniform(10, 30, (y1 - y0, x1 - x0))
    return (100 * amplitude).astype(np.float32)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "hulls.npz"
    network = read_detector("ssdd")[0].network
    write_model(path, Detector(network, [CLASS], Framing(*[128] * 4)), [network.architecture], {})
    return path


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys):
    """Runs the command, and returns the entries of detections.json, or else its complaint."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sarjax.detection.detector.SIDE", 128)

    def run(*words, out=None, status=0):
        out = out or f"found-{len(list(Path().iterdir()))}"
        actual = main(["detect", *map(str, words), "--out", out])
        complaint = capsys.readouterr().err
        assert actual == status, complaint
        return complaint if status else json.loads(Path(out, "detections.json").read_text())

    return run


@pytest.fixture(params=["cfar", pytest.param("network", marks=pytest.mark.slow)])
def method(request):
    if request.param == "cfar":
        return "--method", "cfar"
    return "--weights", request.getfixturevalue("weights")


def boxes(entries):
    found = np.reshape(sorted(entry["bbox"] for entry in entries), (-1, 4))
    return np.hstack([found[:, :2], found[:, :2] + found[:, 2:]])


def table(folder):
    with Path(folder, "detections.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("kind", ["png", "npy", "tif"])
def test_detect_in_memory_equals_the_command(detect, method, kind):
    pixels, options = scene(), {method[0].removeprefix("--"): method[1]}
    if kind == "png":
        pixels = np.minimum(pixels / 4, 255).astype(np.uint8)
        PIL.Image.fromarray(pixels).save("a.png")
    elif kind == "npy":
        np.save("a.npy", pixels)
    else:
        write_tiff(Path("a.tif"), pixels, **DEGREES)
    entries, before = detect(f"a.{kind}", *method, out="out"), set(Path().rglob("*"))
    with sarjax.open_product(f"a.{kind}") as product:
        sources = [product, f"a.{kind}"] + [pixels, jnp.asarray(pixels)] * (kind != "tif")
        results = [sarjax.detect(source, **options) for source in sources]
    assert set(Path().rglob("*")) == before and len(entries) >= 3
    for ships in results:
        np.testing.assert_allclose(sorted(ships.boxes.tolist()), boxes(entries), atol=2e-3)
        assert ships.scores.tolist() == [entry["score"] for entry in entries]
        for ship, row in zip(ships, table("out"), strict=True):
            cells = {name: getattr(ship, name) for name in row}
            cells["file_name"], row["category"] = (
                ship.file_name or f"a.{kind}",
                row["category"].lstrip("'"),
            )
            assert {name: "" if v is None else str(v) for name, v in cells.items()} == row


def test_amplitude_power_and_decibels_give_the_same_ships_of_unknown_state(detect, method):
    amplitude = scene()
    found = detect(write_tiff(Path("amplitude.tif"), amplitude, **DEGREES), *method)
    np.testing.assert_allclose(boxes(found), sorted(SHIPS.tolist()), atol=8)
    assert {entry["state"] for entry in found} == {"unknown"}
    for values, pixels in ("power", 1e-9 * amplitude**2), ("dB", 20 * np.log10(amplitude) - 90):
        again = detect(
            write_tiff(Path(f"{values}.tif"), pixels, **DEGREES), "--values", values, *method
        )
        np.testing.assert_allclose(boxes(again), boxes(found), atol=0.01)
    complaint = detect("dB.tif", "--values", "amplitude", *method, status=2)
    assert "dB.tif: it has negative values" in complaint


@pytest.mark.parametrize("nothing", [0, np.nan])
def test_a_border_changes_nothing_and_a_slanted_edge_is_no_ship(detect, method, nothing):
    amplitude = scene()
    found = boxes(detect(write_tiff(Path("plain.tif"), amplitude, **DEGREES), *method))
    bordered = np.pad(amplitude, 37, constant_values=nothing)
    again = detect(write_tiff(Path("bordered.tif"), bordered, **DEGREES), *method)
    np.testing.assert_allclose(boxes(again) - 37, found, atol=0.01)
    amplitude[np.tri(240, 300, -110, bool)] = nothing
    slanted = detect(write_tiff(Path("slanted.tif"), amplitude, **DEGREES), *method)
    np.testing.assert_allclose(boxes(slanted), found, atol=2)


@pytest.mark.parametrize("shift", [0, 137, 160])
def test_a_ship_on_four_tiles_two_close_ships_and_a_smear_are_four_boxes(
    detect, monkeypatch, shift
):
    monkeypatch.setattr("sarjax.detection.cfar.TILE", 256)
    ships = np.array([[50, 50, 110, 110], [240, 40, 248, 70], [251, 40, 259, 70]]) + shift
    ships = np.vstack([[10, 5, 16, 465], ships])
    found = detect(
        write_tiff(Path("a.tif"), scene(ships, (470, 470)).astype(np.uint16)), "--method", "cfar"
    )
    assert boxes(found).tolist() == ships.tolist()


def test_ships_are_put_on_the_map_across_the_antimeridian(detect):
    plain, placed = (
        write_tiff(Path("plain.tif"), scene()),
        write_tiff(Path("placed.tif"), scene(), **DEGREES),
    )
    detect(plain, "--method", "cfar", out="unplaced")
    assert not Path("unplaced/detections.geojson").exists()
    detect(plain, placed, "--method", "cfar", out="out")
    features = json.loads(Path("out/detections.geojson").read_text())["features"]
    features.sort(key=lambda feature: feature["properties"]["y"])
    places = [[179.9894, 0.015], [-179.9932, 0.0096], [179.9974, -0.0005]]
    np.testing.assert_allclose([f["geometry"]["coordinates"] for f in features], places, atol=1e-6)
    lengths = 11.1 * np.array([40, 36, 30])
    np.testing.assert_allclose([f["properties"]["length_m"] for f in features], lengths, rtol=0.03)
    rows = table("out")
    assert [row["longitude"] == "" for row in rows] == [True] * 3 + [False] * 3
    assert {row["radial_speed_mps"] for row in rows} == {""}
    with PIL.Image.open("out/placed.png") as picture:
        assert picture.size == (300, 240)


def test_bad_files_are_named_and_the_good_one_is_kept(detect):
    whole = write_tiff(Path("good.tif"), scene()).read_bytes()
    Path("empty.tif").touch()
    Path("cut.tif").write_bytes(whole[: len(whole) // 2])
    Path("notes.txt").write_text("not an image")
    names = "empty.tif", "cut.tif", "good.tif", "notes.txt", "absent.zip"
    complaint = detect(*names, "--method", "cfar", out="out", status=2)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(name in complaint and name in page for name in names if name != "good.tif")
    assert [(row["image_id"], row["file_name"]) for row in table("out")] == [("2", "good.tif")] * 3


def test_many_inputs_make_neither_an_endless_page_nor_an_endless_message(detect, monkeypatch):
    monkeypatch.setattr("sarjax.cli.detect.MOST_PAGE_BYTES", 1)
    inputs = [write_tiff(Path(name), scene()) for name in ("a.tif", "b.tif")]
    assert len(detect(*inputs, "--method", "cfar", out="out")) == 6
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("<section") == 1 and "room for the first 1," in page
    assert '<a href="#image-0">a.tif</a>' in page and '<a href="./b.png">b.tif</a>' in page
    complaint = detect(*(f"{n}.tif" for n in range(99)), "--method", "cfar", status=2)
    assert complaint.count("Cannot read") == 10 and "the other 89" in complaint


def test_masked_land_has_no_ships(detect):
    coast = [[180, 0.012], [180.1, 0.012], [180.1, 0.005], [180, 0.005], [180, 0.012]]
    polygon = {"type": "Polygon", "coordinates": [[[x - 360, y] for x, y in coast]]}
    Path("land.geojson").write_text(json.dumps(polygon))
    words = (
        write_tiff(Path("a.tif"), scene(), **DEGREES),
        "--method",
        "cfar",
        "--land",
        "land.geojson",
    )
    assert boxes(detect(*words, out="out")).tolist() == SHIPS[[0, 2]].tolist()
    assert (
        "15% is masked as land: inside the shapes of land.geojson" in Page("out/report.html").text
    )
    with PIL.Image.open("out/a.png") as file:
        picture = np.asarray(file).astype(int)
    tinted = picture[:240, :, 1] - picture[:240, :, 2] > 20
    assert tinted[85:145, 155:].mean() > 0.95 > 0.05 > tinted[160:].mean()
    assert picture[240:].max() > 200, "the caption, in a strip underneath"


@pytest.mark.parametrize(("across_m", "down_m"), [(10, 10), (10, 25)])
def test_the_page_says_what_was_used_and_its_scale_bars_are_true(detect, across_m, down_m):
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(across_m, 0, 5e5, 0, -down_m, 1e6)}
    words = "--method", "cfar", "--values", "power", "--threshold", "0.3"
    detect(write_tiff(Path("a.tif"), scene() ** 2, **grid), *words, out="out")
    page = Page("out/report.html")
    assert all(text in page.text for text in ("as power (given)", "Weights: cfar", "of 0.3."))
    (view,) = [fields["viewbox"].split() for tag, fields in page.elements if tag == "svg"]
    metres_per_dot = np.array([300 * across_m, 240 * down_m]) / np.array(view[2:], float)
    lines = [fields for tag, fields in page.elements if tag == "line"]
    dots = [[float(line[f"{a}2"]) - float(line[f"{a}1"]) for a in "xy"] for line in lines]
    assert np.linalg.norm(dots * metres_per_dot, axis=1) == pytest.approx([500], rel=0.01)
    assert "500 m" in page.text
    with PIL.Image.open("out/a.png") as file:
        white = (np.asarray(file) == 255).all(-1)
    assert white[225:, :100].sum(1).max() == pytest.approx(500 / across_m, abs=1.5)
    if down_m != across_m:  # The picture keeps the input's pixels, so it has a bar of 1 km too.
        assert white[150:, 8:13].sum(0).max() == pytest.approx(1000 / down_m, abs=2.5)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.elements = "", []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_names_stay_text_and_the_page_needs_nothing_else(detect, weights):
    names = ['@SUM(1);=2,"<script>$a$&amp;.tif', "plain.tif"]
    for name in names:
        write_tiff(Path(name), scene(), **DEGREES)
    detect(*names, "<script>.tif", "--weights", weights, out="out", status=2)
    row = table("out")[0]
    assert row["file_name"] == "'@SUM(1);'=2,\"<script>$a$&amp;.tif"
    assert row["category"] == f"'{CLASS}"
    feature = json.loads(Path("out/detections.geojson").read_text())["features"][0]
    assert feature["properties"]["file_name"] == names[0]

    page = Page("out/report.html")
    assert names[0] in page.text and CLASS in page.text
    tags = [tag for tag, _ in page.elements]
    assert "script" not in tags and tags.count("article") == tags.count("img") == 6
    cards = {f"#{fields['id']}" for _, fields in page.elements if "id" in fields}
    links = [fields[key] for _, fields in page.elements for key in ("src", "href") if key in fields]
    assert {link for link in links if not link.startswith("data:image/")} == cards


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method cfar --weights cascade", "Leave out --weights"),
        ("--false-alarm-rate 1e-5", "Add --method cfar"),
        ("--method cfar --false-alarm-rate 5", "--false-alarm-rate"),
        ("--method cfar-first", "a.tif: it has no phase"),
        pytest.param(
            "--weights cascade",
            "a.tif: the weights cascade are for images with phase",
            marks=pytest.mark.slow,
        ),
        ("--method cfar --land coast.shp", "Cannot read coast.shp"),
        ("--method cfar --land absent.tif", "absent.tif"),
        ("--set near_range_m", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(detect, options, message):
    assert message in detect(
        write_tiff(Path("a.tif"), scene()), *options.split(), out="out", status=2
    )
    assert not Path("out").exists()
