"""Tiles, windows, coarsening and grey levels: what lets a detector take an image of any size."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from sarjax.boxes import Boxes
from sarjax.detection.blocks import multilooked
from sarjax.detection.coarsening import RUN, Coarsening
from sarjax.detection.rasters import SEA_GREY, grey_levels
from sarjax.detection.scanning import TileDetector, scan
from sarjax.detection.view import View
from sarjax.detection.windows import Windows
from sarjax.imaging.features import ChipSettings, chip
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PRESETS


def windows_of(pixels, radar=PRESETS["radarsat1"].radar, origin=(0.0, 9e5)):
    grid = Grid(origin, (radar.azimuth_step_m, radar.range_step_m), pixels.shape)
    return Windows.of(Image(pixels.astype(np.complex64), grid, radar))


def perfect(tiles):
    """Boxes each bright blob of each tile."""
    boxes, valid = np.zeros((len(tiles), 8, 4)), np.zeros((len(tiles), 8), bool)
    for index, tile in enumerate(tiles):
        for slot, (rows, columns) in enumerate(ndimage.find_objects(ndimage.label(tile > 2)[0])):
            boxes[index, slot] = columns.start, rows.start, columns.stop, rows.stop
            valid[index, slot] = True
    return Boxes(boxes, np.zeros(valid.shape, int), valid, 0.9 * valid)


@pytest.mark.parametrize(("batch", "looks"), [(1, (1, 1)), (3, (1, 1)), (2, (4, 2))])
def test_a_scan_boxes_each_ship_once_past_a_border_and_a_hole(batch, looks):
    ships = np.array([[12, 8, 16, 560], [40, 44, 70, 80], [100, 300, 110, 320]])
    pixels = np.ones((600, 200))
    for x0, y0, x1, y1 in ships:
        pixels[y0:y1, x0:x1] = 10
    pixels[350:, 40:] = 0
    windows = windows_of(np.pad(pixels, 37))
    found = scan(TileDetector(perfect, 64, batch), windows.amplitude, windows.inside, looks)
    assert sorted((found.boxes - 37).tolist()) == ships.tolist()


def test_multilooking_is_over_the_pixels_that_have_data():
    amplitude = np.array([[3, 4, 5], [0, 0, 0], [0, 0, 2]], np.float32) * np.float32(1e30)
    expected = np.array([[np.sqrt(12.5), 5], [0, 2]]) * 1e30
    np.testing.assert_allclose(multilooked(amplitude, (2, 2)), expected, rtol=1e-6)


def test_grey_levels_follow_the_sea_and_not_the_calibration_ships_or_land():
    sea = np.random.default_rng(0).rayleigh(size=(256, 256)).astype(np.float32)
    empty = grey_levels(sea)
    assert empty.mean() == pytest.approx(SEA_GREY, rel=0.03) and empty.max() < 128
    np.testing.assert_allclose(grey_levels(sea * np.float32(1e-12)), empty, rtol=1e-4)
    busy = sea.copy()
    busy[:128] *= 8
    busy[200:210, 20:60], busy[:, 240:] = 300, 0
    grey = grey_levels(busy)
    np.testing.assert_allclose(grey[128:200, :240], empty[128:200, :240], rtol=0.03)
    assert (grey[200:210, 20:60] == 255).all()
    np.testing.assert_allclose(grey[:, 240:], SEA_GREY, rtol=1e-5)


def test_a_chip_made_for_another_radar_and_place_is_the_images_own():
    reference = PRESETS["long_cpi"]
    radar = dataclasses.replace(reference.radar, doppler_centroid_hz=90.0, velocity_mps=4400.0)
    pixels = np.random.default_rng(1).normal(size=(90, 70, 2)) @ np.array([1, 1j])
    windows = windows_of(pixels, radar, (900.0, 1.1 * reference.range_m))
    settings, region = ChipSettings(64, ((64, 64),)), np.array([[40.3, 50.1, 60.0, 71.5]])
    (made,), _ = windows.chips(region, settings, reference.radar, reference.range_m)
    image = Image(jnp.asarray(pixels, jnp.complex64), windows.grid, radar)
    own = jax.jit(chip, static_argnums=2)(image, jnp.asarray(region[0]), settings)
    np.testing.assert_allclose(made, own, atol=2e-3)


def test_coarsening_keeps_what_is_in_band_and_drops_the_rest():
    known = PRESETS["radarsat1"]
    view = View("radarsat1", known.radar, known.range_m, ((1, 1),), 256, ChipSettings())
    radar = dataclasses.replace(PRESETS["sentinel1_stripmap"].radar, doppler_centroid_hz=2500.0)
    coarsening = Coarsening.toward(view, radar, 8e5)
    assert view.unlikeness(coarsening.radar, 8e5) < 1.3 < 2 < view.unlikeness(radar, 8e5)

    def blob(rows, columns, doppler_hz, cycles):
        envelope = np.exp(-((rows[:, None] - 150) ** 2 + (columns[None] - 130) ** 2) / 200)
        turns = doppler_hz / radar.prf_hz * rows[:, None] + cycles * columns[None]
        return envelope * np.exp(2j * np.pi * turns)

    fine = np.arange(300), np.arange(300)
    pixels = blob(*fine, 2800, 0.1) + blob(*fine, 2500, 0.35) + blob(*fine, 3400, 0) + 1e-9
    coarse = coarsening(windows_of(pixels, radar)).read((70, 41), (60, 50))
    rows, columns = np.arange(70, 130), np.arange(41, 91)
    expected = blob(rows * coarsening.fine[0] / RUN, columns * coarsening.fine[1] / RUN, 2800, 0.1)
    np.testing.assert_allclose(coarse, expected, atol=1e-3)
    row, column = np.unravel_index(np.abs(coarse).argmax(), coarse.shape)
    peak = coarsening.to_fine(np.array([[41.5 + column, 70.5 + row] * 2]))
    np.testing.assert_allclose(peak[0, :2], [130.5, 150.5], atol=0.2)
