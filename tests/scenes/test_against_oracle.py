"""The complex image against back-projection in float64, with no fitted scale or phase."""

import dataclasses

import jax
import numpy as np
import pytest
from accuracy import TARGET_DB, corner_db, image_error_db, six_motions_db, waves_db
from fleets import (
    REGIMES,
    SIX_MOTIONS,
    acquisition_of,
    imaged_at,
    pixels_of,
    point,
    ship,
    six_motions,
)
from oracle import Oracle, error_db

from sarjax.formats.scene_file import scene_from
from sarjax.physics.presets import PRESETS
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.simulation import simulate

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("regime", REGIMES)
def test_a_ship_with_all_six_motions(regime, record_property):
    error = six_motions_db(regime)
    record_property(f"oracle, {regime}, six motions, dB", f"{error:.1f}")
    assert error < TARGET_DB


@pytest.mark.parametrize("regime", REGIMES)
def test_at_20_metres_a_second_in_the_corner(regime, record_property):
    error = corner_db(regime)
    record_property(f"oracle, {regime}, 20 m/s in the corner, dB", f"{error:.1f}")
    assert error < TARGET_DB


@pytest.mark.parametrize("regime", ["short_cpi", "radarsat1", "long_cpi"])
def test_a_ship_driven_by_waves(regime, record_property):
    error = waves_db(regime)
    record_property(f"oracle, {regime}, driven by waves, dB", f"{error:.1f}")
    assert error < TARGET_DB


@pytest.mark.parametrize("azimuth_m", [0, -470])
def test_a_folded_block_is_right_over_the_whole_length_of_the_image(azimuth_m, record_property):
    """Far from a ship are the sidelobes that a short block would wrap round."""
    acquisition = acquisition_of("short_cpi")
    grid, block = acquisition.grid, acquisition.block
    assert acquisition.smallest_block.shape[0] < block.shape[0] / 2
    vessel = imaged_at(acquisition, ship(20.0, 2.0, **SIX_MOTIONS), azimuth_m, 0)
    pixels = pixels_of(acquisition, vessel)
    column = np.sum(np.abs(pixels) ** 2, axis=0).argmax()
    closest = np.full(grid.shape[0], grid.range_m[column])
    error = error_db(
        pixels[:, column], Oracle(acquisition.sensor).image(vessel, grid.azimuth_m, closest)
    )
    record_property(f"oracle, short_cpi, a whole column, ship at {azimuth_m} m, dB", f"{error:.1f}")
    assert error < TARGET_DB


@pytest.mark.parametrize(
    ("regime", "extent_m", "azimuth_m", "heave"),
    [
        ("long_cpi", None, 7500, (1.0, 8.0, 0.7)),
        ("long_cpi_stripmap", None, 7500, (3.0, 6.0, 0.7)),
        ("ultra_long_cpi", None, 0, (1.5, 8.0, 0.7)),
        ("long_cpi_stripmap", (800.0, 60.0), 0, (2.0, 8.0, 0.7)),
    ],
)
def test_a_rough_seas_smear_that_swings_in_and_out(
    regime, extent_m, azimuth_m, heave, record_property
):
    """A fade that is too short for the smear would diffract into the image."""
    acquisition = acquisition_of(regime, extent_m)
    vessel, grid = imaged_at(acquisition, point(heave=heave), azimuth_m, 0), acquisition.grid
    rows, pixels = np.arange(grid.shape[0])[:-400:-4], pixels_of(acquisition, vessel)
    columns = np.abs(pixels[rows]).argmax(axis=1)
    places = grid.azimuth_m[rows], grid.range_m[columns]
    expected = Oracle(acquisition.sensor).image(vessel, *places, pulses=24000)
    error = error_db(pixels[rows, columns], expected)
    record_property(f"oracle, {regime} of {extent_m}, a rough sea, dB", f"{error:.1f}")
    assert error < TARGET_DB


def test_a_vibrations_ghost_beyond_the_image_does_not_come_round():
    heave = [{"amplitude_m": 0.002, "period_s": 1 / 50}]
    ships = [{"scatterers": [[0, 0, 0, 1]], "position_m": [0, 0], "motion": {"heave": heave}}]
    written = scene_from({"radar": "long_cpi", "extent_m": [2000, 30], "ships": ships}, "s.yaml")
    grid, vessel = written.acquisition.grid, jax.tree.map(lambda x: x[0], written.scene.ships)
    pixels = simulate(written.acquisition, written.scene, written.key).image.pixels
    column = grid.shape[1] // 2
    places = grid.azimuth_m, np.full(grid.shape[0], grid.range_m[column])
    expected = Oracle(written.acquisition.sensor).image(vessel, *places, pulses=6000)
    assert error_db(pixels[:, column], expected) < TARGET_DB


def test_an_up_chirp_that_doppler_coupling_cancels(record_property):
    """Within the longest aperture, a short up-chirp has no length at all at one Doppler."""
    sensor = acquisition_of("ultra_long_cpi").sensor
    radar = dataclasses.replace(sensor.radar, chirp_rate_hz_per_s=20e6 / 0.5e-6, pulse_s=0.5e-6)
    acquisition = Acquisition(dataclasses.replace(sensor, radar=radar), (3e3, 1200.0))
    vessel = imaged_at(acquisition, ship(**six_motions(0.05)), 0, 480)
    error = image_error_db(acquisition, vessel)
    record_property("oracle, ultra_long_cpi with an up-chirp, dB", f"{error:.1f}")
    assert error < TARGET_DB


def test_a_spotlight_of_fine_resolution(record_property):
    acquisition = Acquisition(PRESETS["gaofen3_spotlight"], (700.0, 150.0))
    vessel = imaged_at(acquisition, ship(6.0, 0.7, **SIX_MOTIONS), 100, -20)
    error = image_error_db(acquisition, vessel)
    record_property("oracle, gaofen3_spotlight, six motions, dB", f"{error:.1f}")
    assert error < TARGET_DB
