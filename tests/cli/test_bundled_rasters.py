"""The bundled weights for images without phase, on rasters in other units than 8 bits."""

import dataclasses
import json

import numpy as np
import PIL.Image
import pytest
from products import write_tiff
from scipy import special

from sarjax.boxes import Boxes
from sarjax.cli.detect import detect_files
from sarjax.cli.evaluate_predictions import evaluate_predictions
from sarjax.detection.any_radar import AnyRadar
from sarjax.detection.metrics import match
from sarjax.detection.raster import as_raster
from sarjax.formats.coco import write_detections
from sarjax.formats.image_file import write_image
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.weights import read_cascade, read_detector
from sarjax.imaging.image import Grid, Image
from sarjax.inference import detect
from sarjax.physics.presets import PRESETS

pytestmark = pytest.mark.slow


def sea_with_hulls(shape, hulls):
    """Single-look speckle. A hull is its x, y, length and heading."""
    random = np.random.default_rng(0)
    y, x = np.indices(shape) + 0.5
    level = np.ones(shape)
    for middle_x, middle_y, length, heading in hulls:
        body = (x - middle_x + 1j * (y - middle_y)) * np.exp(-1j * heading) / (length / 2)
        level[body.real**2 + (5 * body.imag) ** 2 < 1] = 15
    return (level * (random.normal(size=(*shape, 2)) @ np.array([1, 1j]))).astype(np.complex64)


def middles(report):
    return sorted([ship.x + ship.width / 2, ship.y + ship.height / 2] for ship in report.ships)


def test_a_raster_and_an_unlike_radar_get_them_by_default(tmp_path):
    # Four tiles meet on the second hull.
    hulls = [(150, 900, 50, 0.5), (590, 590, 170, 0.8), (1000, 200, 70, 2.0)]
    power = np.abs(sea_with_hulls((1180, 1180), hulls)) ** 2 * 1e-6
    path = write_tiff(tmp_path / "power.tif", power)
    report = detect_files([path], tmp_path / "raster", options=ProductOptions(values="power"))
    assert {(ship.weights, ship.state) for ship in report.ships} == {("ssdd", "unknown")}
    np.testing.assert_allclose(middles(report), [hull[:2] for hull in hulls], atol=10)

    radar = dataclasses.replace(PRESETS["long_cpi"].radar, carrier_hz=1.2e9)
    pixels = sea_with_hulls((300, 300), [(120, 160, 60, 1.0)])
    grid = Grid((0.0, 1.1e7), (radar.azimuth_step_m, radar.range_step_m), pixels.shape)
    write_image(tmp_path / "long.npz", Image(pixels, grid, radar))
    report = detect_files([tmp_path / "long.npz"], tmp_path / "complex")
    assert report.found[0][1] == "ssdd+cascade" and "unlike" in report.remarks[0][0]
    np.testing.assert_allclose(middles(report), [[120, 160]], atol=10)
    assert ">TFD<" in (tmp_path / "complex/report.html").read_text(encoding="utf-8")
    # It is a staring spotlight, so the second stage's log odds are weighed with the drift's.
    raster = as_raster(Image(pixels, grid, radar))
    verdict = AnyRadar(read_cascade()[0], read_detector("ssdd")[0]).detect(raster)
    plain = detect(raster, weights=lambda *_: verdict.replace(fields={}))
    both = plain.moving_probability, verdict.moving_probability
    assert abs(both[0] - both[1]) > 0.01
    expected = special.expit([0.5, 0.25] @ special.logit(both))[0]
    assert [ship.moving_probability for ship in report.ships] == pytest.approx(
        [expected], abs=0.005
    )
    bare = detect(pixels)
    assert (bare.weights.tolist(), bare.state.tolist()) == (["ssdd"], ["unknown"])
    np.testing.assert_allclose(bare.boxes.reshape(2, 2).mean(0), [120, 160], atol=10)


def test_real_ships_are_found_in_decibels_of_any_calibration(real_data, tmp_path):
    truth = json.loads((real_data / "ssdd/test.coco.json").read_text())
    inshore = (real_data / "ssdd/test_inshore.txt").read_text()
    images = [image for image in truth["images"] if str(image["id"]) not in inshore][::16]
    paths = []
    for image in images:
        with PIL.Image.open(real_data / "ssdd/images/test" / f"{image['id']}.jpg") as picture:
            decibels = 20 * np.log10(np.asarray(picture.convert("L"), np.float32) + 0.5) - 70
        paths.append(write_tiff(tmp_path / f"{image['id']}.tif", decibels))
    report = detect_files(paths, tmp_path / "found", options=ProductOptions(values="db"))

    hits = []
    for number, image in enumerate(images):
        true = [a["bbox"] for a in truth["annotations"] if a["image_id"] == image["id"]]
        ships = [[s.x, s.y, s.width, s.height] for s in report.ships if s.image_id == number]
        true, ships = (np.reshape(b, (-1, 2, 2)).cumsum(1).reshape(-1, 4) for b in (true, ships))
        found = Boxes.of(ships, np.zeros(len(ships), int), np.ones(len(ships)))
        hits += list(match(Boxes.of(true, np.zeros(len(true), int)), found) >= 0)
    assert len(hits) >= 12 and np.mean(hits) >= 0.85 and len(report.ships) <= 1.3 * len(hits)


def test_they_reach_their_target_on_ssdds_test_split(real_data, tmp_path):
    pictures = sorted((real_data / "ssdd/images/test").glob("*.jpg"))
    found = [detect(picture, weights="ssdd", threshold=0.001) for picture in pictures]
    write_detections(tmp_path / "detections.json", found)
    scores = evaluate_predictions(
        tmp_path / "detections.json",
        real_data / "ssdd/test.coco.json",
        label_offset_px=(-1.4, -1.9),
    )
    assert scores["images"] == 232 and scores["map50"] >= 0.97 and scores["map"] >= 0.68


BUNDLED = ["ssdd", "simulated"]
FLEET = [(60 + 130 * (n % 5) + n % 3 / 3, 60 + 130 * (n // 5), 36 + n, 0.9 * n) for n in range(25)]


def fleet_in(amplitude, weights):
    """For each ship found, its box's middle less its own, and the number of other boxes."""
    boxes = detect(amplitude.astype(np.float32), weights=weights, values="amplitude").boxes
    offsets = boxes.reshape(-1, 1, 2, 2).mean(2) - np.array(FLEET)[:, :2]
    offsets = offsets[np.abs(offsets).max(-1) < 6]
    return offsets, len(boxes) - len(offsets)


@pytest.mark.parametrize("sea", ["plain", "a dark quarter", "slicks", "a border"])
@pytest.mark.parametrize("weights", BUNDLED)
def test_a_dark_quarter_slicks_or_a_border_cost_no_ships_and_add_none(weights, sea, request):
    if (weights, sea) == ("simulated", "slicks"):
        reason = "it takes two even hulls in a slick for islets, as its card says"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    plain = np.abs(sea_with_hulls((640, 640), FLEET))
    y, x = np.indices(plain.shape)
    slicks = (np.sin(x / 60 + np.sin(y / 45)) > 0.3) & (plain < 5)
    gains = {
        "plain": 1,
        "a dark quarter": np.where((x < 255) & (y < 255), 0.1, 1),
        "slicks": np.where(slicks, 0.25, 1),
        "a border": x + y > 50,
    }
    offsets, others = fleet_in(plain * gains[sea], weights)
    assert (len(offsets), others) == (len(FLEET), 0)


@pytest.mark.parametrize("weights", BUNDLED)
def test_boxes_are_centred_on_their_ships(weights):
    offsets, _ = fleet_in(np.abs(sea_with_hulls((640, 640), FLEET)), weights)
    assert np.abs(offsets.mean(0)).max() < 0.3


def test_ships_three_pixels_apart_each_get_a_box_from_the_simulated_weights():
    pairs = [
        (x, y + side * (length / 10 + 1.5), length, 0)
        for x, y, length, _ in FLEET
        for side in (-1, 1)
    ]
    amplitude = np.abs(sea_with_hulls((640, 640), pairs))
    boxes = detect(amplitude, weights="simulated", values="amplitude").boxes
    apart = np.abs(boxes.reshape(-1, 1, 2, 2).mean(2) - np.array(pairs)[:, :2]).max(-1)
    assert (apart.min(0) < 3).all()
