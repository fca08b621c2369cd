"""Still points, through the echo and chirp scaling, against closed forms."""

import dataclasses

import numpy as np
import pytest
from fleets import REGIMES, acquisition_of, moved, peak, pixel_at, pixels_of, point, ship
from oracle import Oracle, error_db
from scipy.signal import resample

from sarjax.scenes.acquisition import Acquisition

pytestmark = pytest.mark.slow

FINE = 64


def lobes(cut):
    """The half-power width in pixels and the peak sidelobe in dB, of a cut at baseband."""
    level = np.abs(resample(cut, FINE * cut.size)) ** 2
    top = level.argmax()
    sides = level[top:] / level[top], level[top::-1] / level[top]
    nulls = [np.argmax(np.diff(side) > 0) for side in sides]
    halves = (np.interp(-0.5, -s[:n], np.arange(n)) for s, n in zip(sides, nulls, strict=True))
    sidelobe = max(side[null:].max() for side, null in zip(sides, nulls, strict=True))
    return sum(halves) / FINE, 10 * np.log10(sidelobe)


def middle_of(acquisition):
    return tuple(round(place) for place in pixel_at(acquisition, 0, acquisition.sensor.range_m))


@pytest.mark.parametrize("regime", [name for name in REGIMES if name != "radarsat1"])
def test_a_points_width_and_sidelobes(regime, record_property):
    acquisition = acquisition_of(regime)
    oracle, pixels = Oracle(acquisition.sensor), pixels_of(acquisition, point())
    row, column = peak(pixels)
    doppler = oracle.rate(oracle.centre_range) * oracle.dwell(oracle.centre_range)
    cells = np.array([oracle.speed / doppler, oracle.resolution]) / acquisition.grid.step_m
    widths, sidelobes = np.transpose([lobes(pixels[:, column]), lobes(pixels[row])])
    ratio = widths / (0.8859 * cells)
    record_property(
        f"point, {regime}, width over theory, sidelobe dB",
        f"{ratio.round(3)}, {sidelobes.round(2)}",
    )
    np.testing.assert_allclose(ratio, 1, atol=0.02)
    np.testing.assert_allclose(sidelobes, -13.26, atol=0.3)


@pytest.mark.parametrize("regime", REGIMES)
def test_an_eighth_of_a_wavelength_is_a_quarter_turn(regime, record_property):
    acquisition = acquisition_of(regime)
    oracle, (row, column) = Oracle(acquisition.sensor), middle_of(acquisition)
    row, column = row + acquisition.grid.shape[0] // 3, column - acquisition.grid.shape[1] // 3
    azimuth, closest = acquisition.grid.azimuth_m[row], acquisition.grid.range_m[column]
    places = (
        oracle.ground(azimuth, closest - oracle.centre_range + extra)
        for extra in (0, oracle.wavelength / 8)
    )
    near, far = (pixels_of(acquisition, moved(point(), place))[row, column] for place in places)
    record_property(f"eighth of a wavelength, {regime}, rad", f"{np.angle(far / near):.4f}")
    assert np.angle(far / near) == pytest.approx(-np.pi / 2, abs=2e-3)
    assert np.angle(near * np.exp(4j * np.pi * closest / oracle.wavelength)) == pytest.approx(
        0, abs=0.01
    )
    if regime != "radarsat1":
        assert abs(near) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("chirp", "centroid"), [(-1, 0.0), (1, 0.4)])
def test_three_points_are_in_their_places_with_no_mirror_image(chirp, centroid):
    acquisition = acquisition_of("short_cpi")
    sensor, radar = acquisition.sensor, acquisition.sensor.radar
    radar = dataclasses.replace(
        radar,
        chirp_rate_hz_per_s=chirp * abs(radar.chirp_rate_hz_per_s),
        doppler_centroid_hz=centroid * radar.prf_hz,
    )
    acquisition = Acquisition(dataclasses.replace(sensor, radar=radar), acquisition.extent_m)
    oracle, grid = Oracle(acquisition.sensor), acquisition.grid
    rows, columns = (middle_of(acquisition) + np.array([[-70, -31], [15, 52], [60, -12]])).T
    azimuth, closest = grid.azimuth_m[rows], grid.range_m[columns]
    points = np.column_stack([*oracle.ground(azimuth, closest - oracle.centre_range), np.zeros(3)])
    vessel = ship(points=points, amplitudes=[1.0, 0.7, 0.5])
    pixels = pixels_of(acquisition, vessel)
    assert error_db(pixels[rows, columns], oracle.image(vessel, azimuth, closest)) < -45
    for row, column in zip(rows, columns, strict=True):
        assert peak(pixels) == (row, column)
        pixels[row - 20 : row + 21, column - 4 : column + 5] = 0
    assert np.abs(pixels).max() < 0.11, "nothing but sidelobes may be left"


@pytest.mark.parametrize("order", [-1, 1])
def test_an_azimuth_ambiguity_has_the_predicted_place_and_energy(order, record_property):
    acquisition = acquisition_of("radarsat1")
    oracle, radar, grid = Oracle(acquisition.sensor), acquisition.sensor.radar, acquisition.grid
    # A point one PRF of Doppler ahead of the centre has the same phase steps from pulse to pulse.
    sines = oracle.squint_sine + oracle.wavelength / (2 * oracle.speed) * oracle.prf * np.array(
        [0, order]
    )
    distance = oracle.centre_range / np.sqrt(1 - sines[0] ** 2)
    place = oracle.ground(
        distance * np.diff(sines)[0], distance * np.sqrt(1 - sines[1] ** 2) - oracle.centre_range
    )
    ghost = np.abs(pixels_of(acquisition, moved(point(), place))) ** 2
    main = np.abs(pixels_of(acquisition, point())) ** 2

    offset = np.linspace(-0.5, 0.5, 1001) * oracle.prf
    lit, aliased = (
        np.sinc((offset + n * oracle.prf) * radar.antenna_m / (2 * oracle.speed)) ** 4
        for n in (0, order)
    )
    found, expected = 10 * np.log10([ghost.sum() / main.sum(), aliased.sum() / lit.sum()])
    record_property(f"ambiguity {order:+d}, dB", f"{found:.2f} (predicted {expected:.2f})")
    assert found == pytest.approx(expected, abs=0.2)

    # Each Doppler bin is taken for one a PRF away, and its migration is corrected as for that one.
    taken = sines[0] + oracle.wavelength * offset / (2 * oracle.speed)
    true = taken + np.diff(sines)
    seen_at = distance * np.sqrt(1 - sines[1] ** 2) / np.sqrt(1 - true**2)
    closest = np.average(seen_at * np.sqrt(1 - taken**2), weights=aliased)
    assert grid.azimuth_m[ghost.sum(axis=1).argmax()] == pytest.approx(0, abs=grid.step_m[0])
    assert np.average(grid.range_m, weights=ghost.sum(axis=0)) == pytest.approx(closest, abs=2.0)
