"""Choosing a cascade's preprocessing for a radar, and bringing an image to it."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.detection.chips import cut_chips
from sarjax.detection.preprocessing import (
    RUN,
    Downsampled,
    Preprocessing,
    Staring,
    best_preprocessing,
)
from sarjax.detection.raster import as_raster
from sarjax.imaging.features import ChipSettings, chip
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PRESETS, with_mode

KNOWN = [
    Preprocessing(name, sensor.radar, sensor.range_m, ((1, 1),), 256, ChipSettings())
    for name, sensor in PRESETS.items()
]


def raster_of(pixels, radar, origin):
    grid = Grid(origin, (radar.azimuth_step_m, radar.range_step_m), pixels.shape)
    return as_raster(Image(pixels.astype(np.complex64), grid, radar))


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_gets_its_own(name):
    sensor = PRESETS[name]
    assert best_preprocessing(KNOWN, sensor.radar, sensor.range_m).name == name


def test_a_sliding_spotlight_is_given_a_staring_ones_ramp():
    sensor, rows = PRESETS["gaofen3_sliding"], np.arange(64)[:, None]
    radar, rate = sensor.radar, sensor.radar.azimuth_rate_hz_per_s(sensor.range_m)
    ramp = rate * radar.steering_hz_per_s / (rate + radar.steering_hz_per_s)
    seconds = 900.0 / radar.velocity_mps + rows / radar.prf_hz
    seen = Staring(
        raster_of(np.exp(1j * np.pi * ramp * seconds**2), radar, (900.0, sensor.range_m))
    )
    left = seen.image((0, 0), (64, 1)).pixels * np.exp(-1j * np.pi * rate * seconds**2)
    np.testing.assert_allclose(left, left[0, 0], atol=1e-3)
    assert best_preprocessing(KNOWN, seen.radar, sensor.range_m).name == "gaofen3_spotlight"


def test_a_radar_like_none_gets_none():
    sensor = PRESETS["short_cpi"]
    slow = dataclasses.replace(sensor.radar, velocity_mps=200.0)
    assert best_preprocessing(KNOWN, slow, 5000.0) is None
    assert best_preprocessing(KNOWN, with_mode(sensor, "spotlight").radar, sensor.range_m) is None


@pytest.mark.slow
def test_a_chip_made_for_another_radar_and_place_is_the_images_own():
    reference = PRESETS["long_cpi"]
    radar = dataclasses.replace(reference.radar, doppler_centroid_hz=90.0, velocity_mps=4400.0)
    pixels = np.random.default_rng(1).normal(size=(90, 70, 2)) @ np.array([1, 1j])
    raster = raster_of(pixels, radar, (900.0, 1.1 * reference.range_m))
    settings, region = ChipSettings(64, ((64, 64),)), np.array([[40.3, 50.1, 60.0, 71.5]])
    (made,) = cut_chips(raster, region, settings, reference.radar, reference.range_m).chips
    image = Image(jnp.asarray(pixels, jnp.complex64), raster.grid, radar)
    own = jax.jit(chip, static_argnums=2)(image, jnp.asarray(region[0]), settings)
    np.testing.assert_allclose(made, own, atol=2e-3)


def test_downsampling_keeps_what_is_in_band_and_drops_the_rest():
    known = PRESETS["radarsat1"]
    trained = Preprocessing("radarsat1", known.radar, known.range_m, ((1, 1),), 256, ChipSettings())
    radar = dataclasses.replace(PRESETS["sentinel1_stripmap"].radar, doppler_centroid_hz=2500.0)

    def blob(rows, columns, doppler_hz, cycles):
        envelope = np.exp(-((rows[:, None] - 150) ** 2 + (columns[None] - 130) ** 2) / 200)
        turns = doppler_hz / radar.prf_hz * rows[:, None] + cycles * columns[None]
        return envelope * np.exp(2j * np.pi * turns)

    fine = np.arange(300), np.arange(300)
    pixels = blob(*fine, 2800, 0.1) + blob(*fine, 2500, 0.35) + blob(*fine, 3400, 0) + 1e-9
    coarser = Downsampled(raster_of(pixels, radar, (0.0, 8e5)), trained.radar)
    assert trained.unlikeness(coarser.radar, 8e5) < 1.3 < 2 < trained.unlikeness(radar, 8e5)
    coarse = coarser.samples((70, 41), (60, 50))
    rows, columns = np.arange(70, 130), np.arange(41, 91)
    expected = blob(rows * coarser.fine[0] / RUN, columns * coarser.fine[1] / RUN, 2800, 0.1)
    np.testing.assert_allclose(coarse, expected, atol=1e-3)
    row, column = np.unravel_index(np.abs(coarse).argmax(), coarse.shape)
    peak = coarser.to_input(np.array([[41.5 + column, 70.5 + row] * 2]))
    np.testing.assert_allclose(peak[0, :2], [130.5, 150.5], atol=0.2)
