"""Recordings that end within a ship's aperture, from echoes that are made and focused in NumPy."""

import numpy as np
import pytest
from recordings import ANTENNA, COLUMNS, PULSES, RANGE_M, UNIFORM, box_at, focused

import sarjax
from sarjax.detection.aperture import BINS, ends_of
from sarjax.detection.raster import as_raster

RADARS = pytest.mark.parametrize("radar", [ANTENNA, UNIFORM], ids=["antenna", "uniform"])
RATE = ANTENNA.azimuth_rate_hz_per_s(RANGE_M)


def found(image, row, called):
    """What `detect` makes of a detector's verdict on the ship at `row`."""

    def verdict(raster, threshold):
        return sarjax.Boxes.of([box_at(row)], [verdict.classes.index(called)], [0.9])

    verdict.classes = "static", "moving"
    (ship,) = sarjax.detect(image, weights=verdict)
    return ship


@RADARS
@pytest.mark.parametrize(("sea", "noise"), [(1, 0.3), (0, 1), (0, 0)])
@pytest.mark.parametrize("row", [12, 150, PULSES - 90])
def test_a_still_ship_near_an_end_is_not_moving(radar, sea, noise, row):
    image = focused(radar, row, sea=sea, noise=noise)
    ship = found(image, row, "moving")
    assert ship.state != "moving" and ship.aperture_share < 1
    assert ship.radial_speed_mps is None or abs(ship.radial_speed_mps) < 1
    # The pulse at t gives the Doppler -Ka t.
    doppler_hz = ((np.arange(BINS) + 0.5) / BINS - 0.5) * radar.prf_hz
    pulse = row - doppler_hz / RATE * radar.prf_hz
    lit = np.abs(doppler_hz) < radar.doppler_bandwidth_hz(RANGE_M) / 2 - 20
    raster = as_raster(image)
    (ends,) = ends_of(raster, box_at(row)[None])
    wrong = ends.recorded_band(raster.beam) != ((pulse >= 0) & (pulse < PULSES))
    assert wrong[lit].sum() <= 4


@RADARS
def test_a_detectors_verdict_on_a_cut_aperture_does_not_count(radar):
    still, moving = (found(focused(radar, 150), 150, called) for called in ("static", "moving"))
    assert still.moving_probability == moving.moving_probability < 0.5


@RADARS
@pytest.mark.parametrize("blank", [np.s_[:500], np.s_[700:], np.s_[680:800]])
def test_blank_pulses_inside_a_block_are_an_end_too(radar, blank):
    assert found(focused(radar, 600, blank=blank), 600, "moving").state != "moving"


@RADARS
@pytest.mark.parametrize(("row", "radial_mps"), [(150, 9.0), (PULSES - 140, -9.0)])
def test_a_fast_ship_near_an_end_keeps_its_true_speed(radar, row, radial_mps):
    ship = found(focused(radar, row, radial_mps), row, "moving")
    assert ship.state != "static" and ship.radial_speed_mps == pytest.approx(radial_mps, abs=0.5)


@RADARS
@pytest.mark.parametrize(("sea", "noise", "band"), [(1, 0.3, 1), (1, 0, 1), (0, 0, 1), (1, 1, 0.6)])
@pytest.mark.parametrize("radial_mps", [0.0, 2.0])
def test_a_crop_of_a_whole_aperture_is_no_recordings_end(radar, sea, noise, band, radial_mps):
    whole = focused(radar, 600, radial_mps, sea, noise, band=band)
    for first, rows in (570, 300), (400, 230):
        ship = found(whole.crop((first, 0), (rows, COLUMNS)), 600 - first, "moving")
        assert ship.state == "moving"
