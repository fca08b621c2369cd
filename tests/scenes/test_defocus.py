"""What motion does to a point's image, against the paper's closed forms."""

import numpy as np
import pytest
from fleets import REGIMES, accelerating, acquisition_of, moved, pixel_at, pixels_of, point, run
from oracle import Oracle, error_db
from scipy.special import jv

pytestmark = pytest.mark.slow


def profile(acquisition, vessel):
    """Energy by row."""
    return np.sum(np.abs(pixels_of(acquisition, vessel)) ** 2, axis=1)


@pytest.mark.parametrize("regime", REGIMES)
def test_radial_speed_shifts_a_point_by_r_v_over_v(regime, record_property):
    acquisition = acquisition_of(regime)
    oracle, expected = Oracle(acquisition.sensor), -0.2 * acquisition.extent_m[0]
    radial = -expected * oracle.speed / oracle.centre_range
    vessel = point(radial / np.sin(oracle.incidence), np.pi / 2)
    energy, edges = (
        profile(acquisition, vessel),
        acquisition.grid.azimuth_m + acquisition.grid.step_m[0] / 2,
    )
    ratio = np.interp(0.5, np.cumsum(energy) / energy.sum(), edges) / expected
    record_property(f"azimuth shift over theory, {regime}", f"{ratio:.4f}")
    assert ratio == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("regime", [name for name in REGIMES if name != "radarsat1"])
def test_acceleration_smears_a_point_over_its_swept_doppler(regime, record_property):
    """Eq. 11. Near the crest of so slow a heave, acceleration is constant to 1 %."""
    acquisition = acquisition_of(regime)
    expected = min(0.6 * acquisition.extent_m[0], 4000.0)
    energy = profile(acquisition, accelerating(acquisition, expected))
    # A chirp's spectrum has fallen to half its amplitude at the ends of its band.
    plateau = np.median(energy[energy > energy.max() / 4])
    length = np.ptp(np.flatnonzero(energy > plateau / 4)) * acquisition.grid.step_m[0]
    record_property(f"defocus length over theory, {regime}", f"{length / expected:.4f}")
    assert length == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("regime", ["long_cpi", "long_cpi_stripmap", "ultra_long_cpi"])
def test_periodic_motion_gives_evenly_spaced_bessel_ghosts(regime, record_property):
    """Eq. 13 and 14, with ten periods in the aperture."""
    acquisition, index, orders = acquisition_of(regime), 1.7, np.arange(-3, 4)
    oracle = Oracle(acquisition.sensor)
    rate, dwell = oracle.rate(oracle.centre_range), oracle.dwell(oracle.centre_range)
    period = dwell / 10
    spacing = oracle.speed / (rate * period)
    height = index * oracle.wavelength / (4 * np.pi * np.cos(oracle.incidence))
    pixels = pixels_of(acquisition, point(heave=(height, period, -np.pi / 2)))
    line = pixels[:, round(pixel_at(acquisition, 0, oracle.centre_range)[1])]

    # Read the line between its samples, near each order's place.
    azimuth = spacing * (orders[:, None] + np.linspace(-0.3, 0.3, 121))
    weights = np.sinc(
        (azimuth[..., None] - acquisition.grid.azimuth_m) / acquisition.grid.step_m[0]
    )
    level = np.abs(weights @ line)
    found = np.polyfit(orders, azimuth[np.arange(orders.size), level.argmax(axis=1)], 1)[0]
    # A ghost stays at the point's range, and so walks across its pixel's as the look angle turns.
    angles = oracle.speed * dwell / oracle.centre_range * np.linspace(-0.5, 0.5, 201)
    kept = np.sinc(np.outer(orders * spacing, angles) / oracle.resolution).mean(axis=1)
    error = np.abs(level[:, 60] / np.abs(kept * jv(orders, index)) - 1).max()
    record_property(
        f"ghosts, {regime}, spacing over theory, amplitude error",
        f"{found / spacing:.4f}, {error:.1%}",
    )
    assert found == pytest.approx(spacing, rel=0.02)
    assert error < 0.01


@pytest.mark.parametrize("regime", ["short_cpi", "long_cpi", "ultra_long_cpi"])
def test_a_smear_that_leaves_the_image_is_cropped_and_never_wraps(regime, record_property):
    acquisition = acquisition_of(regime)
    oracle, grid, extent = Oracle(acquisition.sensor), acquisition.grid, acquisition.extent_m[0]
    vessel = accelerating(acquisition, 0.4 * extent, 0.53 * extent, dwells=3)
    visible = np.mean(oracle.cloud(vessel, count=1001)[0] < extent / 2)
    assert 0.2 < visible < 0.5
    result = run(acquisition, vessel)
    pixels = np.asarray(result.image.pixels)
    energy = np.sum(np.abs(pixels) ** 2, axis=1)
    whole = profile(acquisition, point()).sum()
    record_property(
        f"visible part, {regime}: label, image",
        f"{result.labels.visible[0]:.3f}, {energy.sum() / whole:.3f}",
    )
    assert energy[grid.azimuth_m < -0.1 * extent].sum() < 5e-3 * whole
    assert float(result.labels.visible[0]) == pytest.approx(energy.sum() / whole, abs=0.04)
    assert energy.sum() / whole == pytest.approx(visible, abs=0.03)

    rows = np.linspace(0.88 * grid.shape[0], grid.shape[0] - 1, 60).astype(int)
    columns = np.abs(pixels[rows]).argmax(axis=1)
    expected = oracle.image(vessel, grid.azimuth_m[rows], grid.range_m[columns], pulses=6000)
    error = error_db(pixels[rows, columns], expected)
    record_property(f"oracle, {regime}, smear up to the edge, dB", f"{error:.1f}")
    assert error < -45


@pytest.mark.parametrize("regime", [name for name in REGIMES if name != "radarsat1"])
@pytest.mark.parametrize("away", ["azimuth", "range", "Doppler"])
def test_a_point_outside_the_window_leaves_no_image_and_no_label(regime, away):
    acquisition = acquisition_of(regime)
    oracle, (long, wide) = Oracle(acquisition.sensor), acquisition.extent_m
    for distance in np.array([0.9, -1.3, 2.1, -3.4]):
        # A radial speed whose Doppler is so many PRFs, which would alias back into the image.
        speed = np.round(distance) * oracle.prf * oracle.wavelength / (2 * np.sin(oracle.incidence))
        vessel = {
            "azimuth": moved(point(), oracle.ground(distance * long, 0)),
            "range": moved(point(), oracle.ground(0, distance * wide)),
            "Doppler": point(speed, np.pi / 2),
        }[away]
        result = run(acquisition, vessel)
        assert np.abs(result.image.pixels).max() < 0.02, distance
        assert not result.labels.valid[0]
