"""Refocusing back-projected points whose motion is known, and leaving alone what has none."""

import numpy as np
import pytest
from blurred import BOX, SENSORS, SHAPE, heaving, image_of
from scipy.ndimage import gaussian_filter

from sarjax.analysis.autofocus import Aperture
from sarjax.analysis.quality import entropy_of
from sarjax.analysis.refocus import refocus, whole_pixels
from sarjax.errors import InputError
from sarjax.imaging.backtracking import Patch, backtrack
from sarjax.imaging.image import doppler_offsets_hz


def regained(result, sharp, name="after"):
    before = entropy_of(result.before)
    return (before - entropy_of(getattr(result, name))) / (before - entropy_of(sharp))


def centroid(image):
    intensity = np.abs(image.pixels) ** 2
    return np.array([np.average(axis, weights=intensity) for axis in np.indices(SHAPE)])


def assert_same_ship(result):
    assert result.after.grid == result.before.grid
    before, after = (np.linalg.norm(image.pixels) for image in (result.before, result.after))
    assert after == pytest.approx(before, rel=1e-5)
    assert centroid(result.after) == pytest.approx(centroid(result.before), abs=2.5)


@pytest.mark.parametrize(("name", "azimuth_m"), [("long", 3000.0), ("squinted", 0.0)])
def test_slow_time_is_that_of_backtracking(name, azimuth_m, monkeypatch):
    monkeypatch.setattr(Aperture, "aligned", lambda self, signal: signal)
    image = image_of(name, azimuth_m=azimuth_m)
    aperture = Aperture(image)
    place = np.float32(azimuth_m), np.float32(image.grid.middle_range_m)
    expected = np.asarray(backtrack(Patch(image.pixels, *place, image.radar))).T
    assert aperture.signal * np.abs(expected).std() / np.abs(aperture.signal).std() == (
        pytest.approx(expected, abs=1e-4)
    )
    assert aperture.image(aperture.signal).pixels == pytest.approx(image.pixels, abs=1e-5)


@pytest.mark.slow
def test_a_heave_is_taken_out_and_measured_far_from_a_spotlights_centre():
    result = refocus(image_of("long", heaving, azimuth_m=5000.0), BOX)
    sharp, swing = image_of("long", azimuth_m=5000.0), result.motion.oscillation
    assert_same_ship(result)
    assert regained(result, sharp) > 0.97
    assert regained(result, sharp, "autofocused") > 0.9
    assert (swing.amplitude_m, swing.period_s) == pytest.approx((0.08, 6.5), rel=0.02)
    assert swing.phase_deg == pytest.approx(np.degrees(1.0), abs=3)
    assert result.motion.radial_speed_mps is None
    assert "radial_speed" in result.motion.not_observable


@pytest.mark.parametrize(
    ("name", "acceleration"), [("half_second", -0.9), ("squinted", 2.5), ("ultra", 3e-5)]
)
def test_an_acceleration_is_taken_out_and_measured(name, acceleration):
    result = refocus(image_of(name, lambda t, *_: acceleration * t**2 / 2), BOX)
    assert_same_ship(result)
    assert regained(result, image_of(name)) > 0.97
    assert result.motion.radial_acceleration_mps2 == pytest.approx(acceleration, rel=0.02)
    assert result.motion.oscillation is None
    along = -acceleration * SENSORS[name].range_m / (2 * SENSORS[name].radar.velocity_mps)
    assert result.motion.equivalent_along_track_speed_mps == pytest.approx(along, rel=0.02)


def test_a_stripmap_shows_radial_speed():
    result = refocus(image_of("squinted", lambda t, *_: 1.5 * t), BOX)
    assert result.motion.radial_speed_mps == pytest.approx(1.5, abs=0.3)


def test_an_error_in_the_spectrum_is_taken_out_and_not_called_motion():
    sharp = image_of("squinted")
    band = doppler_offsets_hz(sharp.radar, SHAPE[0]) / sharp.radar.prf_hz
    error = np.exp(15j * np.cos(6 * np.pi * band))[:, None]
    pixels = np.fft.ifft(np.fft.fft(sharp.pixels, axis=0) * error, axis=0).astype(np.complex64)
    result = refocus(sharp.replace(pixels=pixels), BOX)
    assert regained(result, sharp) > 0.97
    assert "cause" in result.motion.not_observable


@pytest.mark.slow
@pytest.mark.parametrize(
    ("correction", "name", "moved"),
    [
        ("range", "long", lambda t, row, column: column / 6 * heaving(t, row, column)),
        ("azimuth", "half_second", lambda t, row, column: 0.01 * row * t**2),
    ],
)
def test_an_error_that_varies_over_the_hull_is_beyond_autofocus_alone(correction, name, moved):
    spread = [(row, 3.0 * (k % 3 - 1), 1.0) for k, row in enumerate(range(-35, 36, 10))]
    points = {"points": spread} if correction == "azimuth" else {}
    result, sharp = refocus(image_of(name, moved, **points), BOX), image_of(name, **points)
    assert_same_ship(result)
    assert correction in result.corrections
    assert regained(result, sharp) > 0.8 > regained(result, sharp, "autofocused")


@pytest.mark.parametrize(("name", "sea"), [("long", 0.0), ("squinted", 0.02)])
def test_a_sharp_ship_is_left_as_it_is(name, sea):
    image = image_of(name, sea=sea)
    result = refocus(image, BOX)
    assert np.array_equal(result.after.pixels, image.pixels)
    assert result.motion.ship_found
    assert result.motion.radial_acceleration_mps2 is result.motion.oscillation is None


@pytest.mark.parametrize("seed", range(3))
def test_the_sea_gives_no_ship_and_no_motion(seed):
    generator = np.random.default_rng(seed)
    texture = np.exp(4 * gaussian_filter(generator.normal(size=SHAPE), (4, 2)))
    pixels = (texture * (generator.normal(size=(*SHAPE, 2)) @ [1, 1j])).astype(np.complex64)
    result = refocus(image_of("squinted", points=()).replace(pixels=pixels), BOX)
    assert entropy_of(result.autofocused) < entropy_of(result.before)
    assert np.array_equal(result.after.pixels, pixels)
    assert not result.motion.ship_found
    assert result.motion.radial_speed_mps is result.motion.oscillation is None


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_neither_scale_nor_missing_data_matters(scale):
    image = image_of("long", heaving)
    pixels = image.pixels * np.float32(scale)
    pixels[:, 0] = np.nan
    result = refocus(image.replace(pixels=pixels), BOX)
    assert result.motion.oscillation.period_s == pytest.approx(6.5, rel=0.02)


def test_a_box_takes_every_pixel_that_it_touches():
    assert whole_pixels((1.7, 2.0, 5.2, 9.0), (9, 6)) == ((2, 1), (7, 5))


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((5, 0, 2, 9), "X0 < X1"),
        ((0, 0, np.nan, 9), "X0 < X1"),
        ((0, 0, 9), "X0 < X1"),
        ((0, 0, 127, 21), "X, which is range, from 0 to 21"),
        ((0, 3, 9, 5), "too short"),
        (BOX, "no data"),
    ],
)
def test_a_bad_box_is_refused(box, message):
    with pytest.raises(InputError, match=message):
        refocus(image_of("long", points=(), sea=0.0), box)
