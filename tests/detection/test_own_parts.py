"""A user's own detector or reader in `sarjax.detect`, and what is said of their mistakes."""

import json

import numpy as np
import PIL.Image
import pytest
from flax import nnx
from scipy import ndimage

import sarjax
from sarjax.formats.products.geolocation import Geolocation

SHIPS = [[20, 30, 28, 170], [100, 50, 130, 58]]
PIXELS = np.ones((200, 150), np.float32)
PIXELS[30:170, 20:28], PIXELS[50:58, 100:130] = 90, 40


def blobs(tile):
    found = ndimage.find_objects(ndimage.label(tile > 5)[0])
    peaks = np.array([tile[window].max() for window in found])
    boxes = [[x.start, y.start, x.stop, y.stop] for y, x in found]
    return sarjax.Boxes.of(boxes, peaks < 50, peaks / 100, peak=peaks)


def whole(raster, threshold):
    return blobs(raster.amplitude((0, 0), raster.shape))[::-1]


whole.classes = ("tanker", "tug")


class Whole:
    classes, detect = whole.classes, staticmethod(whole)


TILED = sarjax.TileDetector(blobs, 64, classes=whole.classes)


class Equator(Geolocation):
    def to_ground(self, pixels):
        return pixels * 1e-4

    def to_pixels(self, places):
        return places * 1e4


class Decibels(sarjax.Raster):
    shape, values, geolocation = PIXELS.shape, "db", Equator()

    def read(self, rows, columns):
        return 20 * np.log10(PIXELS[rows, columns] + 1e-3, dtype=float)


def reader(**changes):
    return type("Changed", (Decibels,), changes)()


@pytest.mark.parametrize("detector", [whole, Whole(), TILED])
def test_an_own_detector_gets_fields_a_threshold_and_a_land_mask(detector, tmp_path):
    ships = sarjax.detect(PIXELS, weights=detector)
    assert ships.boxes.tolist() == SHIPS and ships.peak.tolist() == [90, 40]
    assert [(s.ship, s.category, s.longitude) for s in ships] == [
        (1, "tanker", None),
        (2, "tug", None),
    ]
    assert sarjax.detect(PIXELS, weights=detector, threshold=0.5).boxes.tolist() == SHIPS[:1]
    PIL.Image.fromarray(np.indices(PIXELS.shape)[1] < 60).save(tmp_path / "land.png")
    masked = sarjax.detect(PIXELS, weights=detector, land=tmp_path / "land.png")
    assert masked.boxes.tolist() == SHIPS[1:]
    assert sarjax.detect(0 * PIXELS, weights=detector).length_m.shape == (0,)


def test_an_own_detector_gets_the_files_and_the_report(tmp_path):
    np.save(tmp_path / "a.npy", PIXELS)
    report = sarjax.detect_files([tmp_path / "a.npy"], tmp_path / "out", weights=TILED)
    assert report.found[0][1:] == ("TileDetector", {"tanker": 1, "tug": 1})
    entries = json.loads((tmp_path / "out/detections.json").read_text())
    assert [entry["category"] for entry in entries] == ["tanker", "tug"]
    assert "tug, state unknown" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_an_own_reader_gives_ships_with_places_and_lengths():
    ships = sarjax.detect(Decibels(), weights=TILED)
    assert ships.boxes.tolist() == SHIPS
    np.testing.assert_allclose([ships.longitude, ships.latitude], [[24e-4, 115e-4], [0.01, 54e-4]])
    np.testing.assert_allclose(ships.length_m, [11.1 * 140, 11.1 * 30], rtol=0.03)


def test_what_slices_like_an_array_is_read_by_windows_and_left_unchanged(monkeypatch):
    monkeypatch.setattr("sarjax.detection.survey.BLOCK", (64, 64))
    power, sizes = PIXELS**2, []

    class Stored:
        shape, dtype = power.shape, power.dtype

        def __getitem__(self, window):
            sizes.append(power[window].size)
            return power[window]

    assert sarjax.detect(Stored(), weights=TILED, values="power").boxes.tolist() == SHIPS
    searched, measured = sizes[: -len(SHIPS)], sizes[-len(SHIPS) :]
    assert max(searched) == 64**2 and max(measured) < power.size / 4
    assert np.array_equal(power, PIXELS**2)


def test_colour_is_its_luma_and_a_mask_is_no_data():
    colour = np.dstack([PIXELS.astype(np.uint8)] * 3)
    assert sarjax.detect(colour, weights=TILED).boxes.tolist() == SHIPS
    assert (
        sarjax.detect(np.ma.masked_greater(PIXELS, 50), weights=TILED).boxes.tolist() == SHIPS[1:]
    )


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.ones((2, 8, 8)), {}, "Give one image"),
        (np.ones((0, 8)), {}, "Give one image"),
        (PIXELS > 1, {}, "bool"),
        (-PIXELS, {}, "negative values"),
        (PIXELS, {"values": "decibels"}, "values is"),
        (PIXELS, {"threshold": 25}, "from 0 to 1"),
        (PIXELS, {"method": "cfar-first"}, "needs a cascade"),
        (PIXELS, {"weights": Whole}, "weights is a type"),
        (PIXELS, {"weights": nnx.Sequential()}, "sarjax.Detector"),
        (PIXELS, {"weights": lambda raster, threshold: SHIPS}, "gave a list"),
        (PIXELS, {"weights": lambda raster, threshold: sarjax.Boxes.of(SHIPS)}, "no scores"),
        (PIXELS, {"weights": sarjax.TileDetector(blobs)}, "class beyond"),
        (PIXELS, {"weights": sarjax.TileDetector(lambda t: blobs(t[0]), batch=2)}, "batch=2"),
        (Decibels(), {"values": "power"}, "holds db"),
        (reader(values="dB"), {}, "one of complex"),
        (reader(shape=(200,)), {}, "rows and columns"),
        (reader(read=lambda *_: PIXELS[:9]), {}, "just that window"),
        (reader(read=lambda _, *window: 1j * PIXELS[window]), {}, "set `values`"),
    ],
)
def test_a_mistake_is_named(source, options, message):
    with pytest.raises(sarjax.InputError, match=message):
        sarjax.detect(source, **{"weights": TILED} | options)
