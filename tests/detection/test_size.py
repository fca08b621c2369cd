"""Sizes and axes, against hulls that are imaged here by their definition, and real geometry."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
from products import write_safe
from scipy import ndimage

import sarjax
from sarjax.detection.ground import ground_at, orbit_incidence
from sarjax.detection.hull_fit import speckle_cell
from sarjax.detection.raster import ArrayRaster, as_raster
from sarjax.detection.size import corners_in_raster, sizes_of
from sarjax.formats.products.geolocation import ControlPoints
from sarjax.imaging.image import Grid

SIDE, LENGTH_M, BEAM_M = 96, 200.0, 30.0
GRD = (10.0, 10.0)


def imaged(hulls, spacing=GRD, cell=(2.0, 2.0), glint=0.0, seed=0, window=0.75):
    """A sea with hulls of an axis and an offset across it, 25 dB up; and their tight boxes."""
    random = np.random.default_rng(seed)
    band = [np.fft.fftfreq(SIDE) * size for size in cell]
    gains = [(abs(f) < 0.5) * (window + (1 - window) * np.cos(2 * np.pi * f)) for f in band]
    spectrum, boxes = SIDE * (random.normal(size=(SIDE, SIDE, 2)) @ [1, 1j]), []
    for axis_deg, offset_m in hulls:
        outline = [[0.5, 0], [0.5, 0.5], [0.5, -0.5], [-0.5, 0.5], [-0.5, -0.5]]
        body = np.r_[outline, random.uniform(-0.5, 0.5, (200, 2))] @ [LENGTH_M, 1j * BEAM_M]
        ground = (body + 1j * offset_m) * np.exp(1j * math.radians(axis_deg))
        y, x = ground.real / spacing[0] + SIDE / 2, ground.imag / spacing[1] + SIDE / 2
        echo = 18 * math.sqrt(LENGTH_M * BEAM_M / 200 / math.prod(spacing))
        echo = echo * (random.normal(size=(len(x), 2)) @ [1, 1j])
        echo[0] += glint
        down, across = (
            np.exp(-2j * np.pi * np.outer(np.fft.fftfreq(SIDE), p - 0.5)) for p in (y, x)
        )
        spectrum += (down * echo) @ across.T
        boxes.append([x.min() - 1, y.min() - 1, x.max() + 1, y.max() + 1])
    return np.fft.ifft2(spectrum * np.outer(*gains)), np.array(boxes).reshape(-1, 4)


def detected(pixels):
    return ArrayRaster(np.abs(pixels)).described(GRD, None)


def turned_deg(found, true):
    return np.abs((np.subtract(found, true) + 90) % 180 - 90)


@pytest.mark.parametrize(("glint", "grown"), [(0, 0), (2000, 0), (0, 0.3), (0, -0.08)], ids=str)
def test_a_hull_is_measured_at_any_heading_through_a_glint_and_from_any_box(glint, grown):
    axes, found = np.arange(5.0, 180, 20), []
    for seed, axis in enumerate(axes):
        pixels, boxes = imaged([(axis, 0)], glint=glint, seed=seed)
        boxes += grown * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * [-1, -1, 1, 1]
        sizes = sizes_of(detected(pixels), boxes)
        found.append([sizes[name][0] for name in ("length_m", "beam_m", "axis_deg")])
    length, beam, axis = np.transpose(found)
    errors = abs(length / LENGTH_M - 1)
    assert np.median(errors) < (0.1 if glint else 0.06) and errors.max() < 0.2
    assert np.median(beam) == pytest.approx(BEAM_M, rel=0.25)
    assert np.median(turned_deg(axis, axes)) < 2.5 and turned_deg(axis, axes).max() < 8


def test_a_smear_down_the_rows_adds_less_than_its_own_length():
    """The hull's points are each spread over 80 m, as by waves."""
    lengths = []
    for seed in range(9):
        pixels, boxes = imaged([(0, 0)], seed=seed)
        power = ndimage.uniform_filter1d(abs(pixels) ** 2, 8, axis=0)
        lengths += [*sizes_of(detected(power**0.5), boxes + np.array([0, -4, 0, 4]))["length_m"]]
    assert LENGTH_M < np.median(lengths) < LENGTH_M + 60


def test_neighbours_whose_boxes_overlap_are_measured_apart():
    pixels, boxes = imaged([(40, -40), (40, 40)])
    sizes = sizes_of(detected(pixels), boxes)
    np.testing.assert_allclose(sizes["length_m"], LENGTH_M, rtol=0.12)
    assert (sizes["beam_m"] < 45).all() and (turned_deg(sizes["axis_deg"], 40) < 4).all()


def test_slant_range_is_laid_on_the_ground():
    sensor, incidence = sarjax.PRESETS["radarsat1"], math.radians(25)
    step = sensor.radar.azimuth_step_m, sensor.radar.range_step_m
    pixels, boxes = imaged([(60, 0)], (step[0], step[1] / math.sin(incidence)), sensor.cell_pixels)
    raster = ArrayRaster(pixels)
    raster.radar, raster.grid = sensor.radar, Grid((0.0, sensor.range_m), step, pixels.shape)
    sizes = sizes_of(raster.described(None, incidence), boxes)
    assert sizes["length_m"] == pytest.approx([LENGTH_M], rel=0.06)
    assert sizes["axis_deg"] == pytest.approx([60], abs=4)
    assert sizes["shift_s"] == pytest.approx([sensor.range_m / sensor.radar.velocity_mps], abs=0.1)
    unknown = sizes_of(raster, boxes)
    assert np.isnan([unknown["length_m"], unknown["incidence_deg"]]).all()


@pytest.mark.parametrize("mirror", [1, -1])
def test_the_bearing_follows_the_map_and_the_axis_does_not(mirror):
    pixels, boxes = imaged([(30, 0)])
    raster, grid = ArrayRaster(np.abs(pixels)), SIDE * np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    # Rows run toward 190 degrees. At 60 N a degree is 55,800 m east and 111,412 m north.
    north_east = 10 * (grid[:, 1] + 1j * mirror * grid[:, 0]) * np.exp(1j * math.radians(190))
    places = np.c_[north_east.imag / 55_800, 60 + north_east.real / 111_412]
    raster.geolocation = ControlPoints(grid, places)
    sizes = sizes_of(raster, boxes)
    assert sizes["length_m"] == pytest.approx([LENGTH_M], rel=0.08)
    assert sizes["axis_deg"] == pytest.approx([30], abs=4)
    assert turned_deg(sizes["bearing_deg"], 190 + mirror * sizes["axis_deg"]) < 0.2


def test_corners_are_the_hulls_in_the_files_own_pixels():
    class Turned(ArrayRaster):
        def to_input(self, boxes):
            return np.c_[SIDE - boxes[:, 3], boxes[:, 0], SIDE - boxes[:, 1], boxes[:, 2]]

    pixels, boxes = imaged([(30, 100)])
    plain, raster = sizes_of(ArrayRaster(np.abs(pixels)), boxes), Turned(np.abs(pixels))
    body = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    true = (10 * body.real + 1.5j * body.imag + 10j) * np.exp(1j * np.pi / 6) + 48 + 48j
    np.testing.assert_allclose(plain["corners"][0], np.c_[true.imag, true.real], atol=1.2)
    assert np.isnan(plain["length_m"]) and plain["length_px"] == pytest.approx([20], rel=0.08)
    assert [plain["x2"], plain["y2"]] == plain["corners"][0, 1].tolist()
    corners = sizes_of(raster, boxes)["corners"]
    np.testing.assert_allclose(
        corners, plain["corners"][..., ::-1] * [-1, 1] + [SIDE, 0], atol=0.02
    )
    back = corners_in_raster(raster, sarjax.Boxes.of(boxes, corners=corners))
    np.testing.assert_allclose(back, plain["corners"], atol=0.02)


def test_any_box_on_any_pixels_gives_a_hull_or_nothing():
    random, sea = np.random.default_rng(0), np.abs(imaged([])[0])
    point = np.pad([[1e15]], 47)
    corners = random.uniform(-30, 110, (12, 2))
    boxes = np.c_[corners, corners + random.choice([0, 0.3, 2, 40], (12, 2))]
    boxes = np.r_[boxes, [[47, 47, 48, 48], [0, 0, SIDE, SIDE], [0, 0, 1e6, 1e6]]]
    for pixels in sea, 0 * sea, 1 + 0 * sea, point, sea[:1]:
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            sizes = sizes_of(ArrayRaster(pixels), boxes)
        seen = np.isfinite(sizes["length_px"])
        assert (sizes["length_px"][seen] >= sizes["beam_px"][seen]).all() and not seen[-1]
        assert ((sizes["axis_deg"] >= 0) & (sizes["axis_deg"] < 180) == seen).all()
    assert sizes_of(ArrayRaster(point), boxes[-3:-2])["axis_error_deg"] > 45
    assert sizes_of(ArrayRaster(sea), boxes[:0])["corners"].shape == (0, 4, 2)


def test_speckle_shows_the_resolution():
    power = np.abs(imaged([], cell=(3.0, 1.5))[0]) ** 2
    assert speckle_cell(power) == pytest.approx([1.5, 3.0], rel=0.15)


def test_an_orbit_implies_the_incidence():
    for name in "radarsat1", "sentinel1_stripmap":
        sensor = sarjax.PRESETS[name]
        implied = orbit_incidence(sensor.radar.velocity_mps, sensor.range_m)
        assert implied == pytest.approx(sensor.incidence, abs=math.radians(4))
    assert np.isnan([orbit_incidence(200.0, 2e4), orbit_incidence(7200.0, 5e5)]).all()


def test_a_grds_geometry_is_that_of_its_annotation(real_data, tmp_path):
    (path,) = (real_data / "sentinel1-grd").glob("s1a*.xml")
    write_safe(tmp_path, path.stem, path.read_text(), np.ones((4, 4), np.uint16))
    annotation = ElementTree.parse(path)
    keys = "pixel", "line", "incidenceAngle", "slantRangeTime"
    points = annotation.iter("geolocationGridPoint")
    table = np.array([[float(point.findtext(key)) for key in keys] for point in points])
    with sarjax.open_product(tmp_path) as product:
        ground = ground_at(product, table[:, :2])
    np.testing.assert_allclose(np.degrees(ground.incidence), table[:, 2], atol=0.5)
    np.testing.assert_allclose(ground.shift_s, table[:, 3] * 1.499e8 / 7590, rtol=0.005)
    # It looks to the right, and lines on the ground turn a few degrees from the track beneath it.
    heading = float(annotation.findtext(".//platformHeading"))
    assert (np.cos(ground.across_bearing - math.radians(heading + 90)) > math.cos(0.12)).all()


def test_a_faint_box_has_no_size_and_takes_nothing_from_its_neighbours():
    amplitude = np.random.default_rng(0).rayleigh(size=(96, 96))
    amplitude[20:70, 40:48] = 30
    ship, faint = [38.0, 24, 50, 66], [36.0, 60, 52, 80]

    def lengths(boxes, scores):
        found = sarjax.Boxes.of(boxes, scores=scores)
        own = {"weights": lambda *_: found, "values": "amplitude", "threshold": 0.001}
        return sarjax.detect(amplitude, **own).length_px

    both = lengths([ship, faint], [0.9, 0.01])
    assert both[0] == lengths([ship], [0.9])[0] == pytest.approx(50, abs=2) and np.isnan(both[1])


def test_a_radars_spacing_outranks_one_that_is_given():
    radar = sarjax.PRESETS["short_cpi"].radar
    steps = radar.azimuth_step_m, radar.range_step_m
    image = sarjax.Image(np.ones((8, 8), np.complex64), Grid((0.0, 7e5), steps, (8, 8)), radar)
    np.testing.assert_allclose(as_raster(image).described((10, 10), None).spacing_m, steps)
