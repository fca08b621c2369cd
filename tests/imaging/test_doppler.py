"""Shift and drift in each mode, from echoes of a hull that are summed and focused in float64."""

import dataclasses

import numpy as np
import pytest

import sarjax
from sarjax.detection.motion import motion_of
from sarjax.detection.raster import as_raster
from sarjax.imaging.image import Grid, Image

RANGE_M, ROWS, COLUMNS = 600e3, 192, 64
STRIPMAP = sarjax.Radar(9.6e9, 3600.0, 60e6, 5e13, 1e-6, 7400.0, 4.8)
RADARS = {
    "stripmap": STRIPMAP,
    "tops": dataclasses.replace(STRIPMAP, mode="tops", steering_hz_per_s=12e3, prf_hz=1200.0),
    "sliding": dataclasses.replace(
        STRIPMAP, mode="sliding_spotlight", steering_hz_per_s=-2900.0, prf_hz=7200.0
    ),
    "staring": dataclasses.replace(STRIPMAP, mode="spotlight", integration_s=0.5),
}


def measured(radar, radial_mps, along_mps, band=1.0):
    """Of a point in each column, on a line whose image is about 0.2 s from the scene's centre."""
    random, speed, wavenumber = np.random.default_rng(0), 7400.0, 4 * np.pi / radar.wavelength_m
    rate, t = 2 * speed**2 / radar.wavelength_m / RANGE_M, np.arange(-1, 1.4, 1 / 9000)
    times = 0.2 + (np.arange(ROWS) - ROWS / 2) / radar.prf_hz
    seen = 0.2 + random.uniform(-6, 6, (24, 1)) / radar.prf_hz
    passing = seen + radial_mps * RANGE_M / speed**2
    lit = 0.0 if radar.spotlight else passing * rate / (rate + radar.steering_hz_per_s)
    ahead_m = speed * (passing - t) + along_mps * (t - lit)
    echoes = np.exp(-1j * wavenumber * (ahead_m**2 / (2 * RANGE_M) + radial_mps * t))
    off_beam = (rate * (passing - t) - radar.steering_hz_per_s * t) * radar.antenna_m / (2 * speed)
    echoes *= np.abs(t) < 0.25 if radar.spotlight else np.sinc(off_beam) ** 2
    # Each row keeps the band about its own centroid.
    gain = 0.0 if radar.spotlight else rate / (rate + radar.steering_hz_per_s)
    kept = np.abs(t - gain * times[:, None]) * rate < band * radar.prf_hz / 2
    some = kept.any(0)
    matched = np.exp(1j * np.pi * rate * (t[some] - times[:, None]) ** 2) * kept[:, some]
    pixels = np.pad(matched @ echoes[:, some].T, [(0, 0), (20, 20)])
    pixels += 1e-4 * (band == 1) * np.abs(pixels).max() * random.normal(size=(ROWS, COLUMNS))
    step = radar.azimuth_step_m, radar.range_step_m
    grid = Grid((times[0] * speed, RANGE_M - 32 * step[1]), step, pixels.shape)
    boxes = np.array([[20.0, ROWS / 2 - 24, 44, ROWS / 2 + 24]])
    return motion_of(as_raster(Image(pixels.astype(np.complex64), grid, radar)), boxes)


@pytest.mark.parametrize("mode", RADARS)
def test_radial_speed_and_speed_along_the_flight_come_back(mode):
    motion = measured(RADARS[mode], 4.0, -8.0)
    assert motion.drift_mps == pytest.approx(-8, rel=0.2)
    assert motion.radial_mps == pytest.approx(
        np.nan if mode == "staring" else 4, abs=0.3, nan_ok=True
    )


def test_a_band_that_the_radar_does_not_state_is_found():
    motion = measured(STRIPMAP, -4.0, 0.0, band=0.6)
    assert motion.radial_mps == pytest.approx(-4, abs=0.3)
    assert motion.unambiguous_mps == pytest.approx(0.6 * 3600 * STRIPMAP.wavelength_m / 4, rel=0.03)


def test_a_smear_that_no_drift_explains_is_not_measured_as_still():
    """Its two looks are unrelated speckle, which agree by chance somewhere."""
    radar, shape = RADARS["staring"], (1024, 32)
    pixels = np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]
    pixels[100:900, 12:20] *= 30
    grid = Grid((0.0, RANGE_M), (radar.azimuth_step_m, radar.range_step_m), shape)
    raster = as_raster(Image(pixels.astype(np.complex64), grid, radar))
    motion = motion_of(raster, np.array([[12.0, 100, 20, 900]]))
    smear_mps = (800 * radar.azimuth_step_m - 500) / (2 * radar.integration_s)
    assert abs(motion.drift_mps) + motion.drift_error_mps >= smear_mps
