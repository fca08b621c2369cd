"""The ridge of a chip's TFD, read back in seconds and hertz."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fleets import accelerating, acquisition_of, imaged_at, moved, pixel_at, point, run
from oracle import Oracle

from sarjax.errors import InputError
from sarjax.imaging.features import ChipSettings, chip, chip_frame, patch_index

pytestmark = pytest.mark.slow

SETTINGS = ChipSettings(size=128, patches=((2048, 32),))
LONG = ("long_cpi_stripmap", "long_cpi")
SAR, TFD, RID = range(3)


class View:
    """The chip of a region about the scene's centre, with its axes."""

    def __init__(self, regime, vessel, rows=500, settings=SETTINGS, **clutter):
        acquisition = acquisition_of(regime)
        oracle = Oracle(acquisition.sensor)
        row, column = np.add(pixel_at(acquisition, 0, oracle.centre_range), 0.25)
        region = jnp.array([column - 8, row - rows / 2, column + 8, row + rows / 2])
        image = run(acquisition, vessel, **clutter).image
        self.chip = np.asarray(jax.jit(chip, static_argnums=2)(image, region, settings))
        left, top, right, bottom = np.asarray(chip_frame(region, settings))
        part, rate = (
            (np.arange(settings.size) + 0.5) / settings.size,
            oracle.rate(oracle.centre_range),
        )
        self.azimuth = (top + part * (bottom - top) - row - 0.25) * acquisition.grid.step_m[0]
        self.slant = (left + part * (right - left) - column - 0.25) * acquisition.grid.step_m[1]
        self.doppler, self.time = (
            self.azimuth * rate / oracle.speed,
            (part - 0.5) * oracle.prf / rate,
        )
        self.power = 1000.0 ** self.chip[..., TFD] - 1  # the channel spans 30 dB

    def ridge(self, within_s):
        inner = np.abs(self.time) < within_s
        return self.time[inner], (self.doppler @ self.power)[inner] / self.power.sum(axis=0)[inner]


@pytest.mark.parametrize("regime", LONG)
def test_a_still_point_is_a_level_line_on_its_own_row_in_every_channel(regime):
    oracle = Oracle(acquisition_of(regime).sensor)
    view = View(regime, moved(point(), oracle.ground(500, 10)))
    _, doppler = view.ridge(3.0)
    np.testing.assert_allclose(
        doppler, 500 * oracle.rate(oracle.centre_range) / oracle.speed, rtol=0.02
    )
    for channel in (SAR, RID):
        row, column = np.unravel_index(view.chip[..., channel].argmax(), view.chip.shape[:2])
        assert view.azimuth[row] == pytest.approx(500, abs=np.diff(view.azimuth)[0])
        assert view.slant[column] == pytest.approx(10, abs=1.0)
    np.testing.assert_allclose(
        [view.chip.min((0, 1)), view.chip.max((0, 1))], [[0] * 3, [1] * 3], atol=1e-6
    )


@pytest.mark.parametrize(("regime", "radial"), [("short_cpi", 6.0), ("radarsat1", -3.0)])
def test_radial_speed_shifts_the_line_in_time(regime, radial, record_property):
    acquisition = acquisition_of(regime)
    oracle = Oracle(acquisition.sensor)
    vessel = imaged_at(acquisition, point(radial / np.sin(oracle.incidence), np.pi / 2), 0, 0)
    view = View(regime, vessel, 60, ChipSettings(size=128, patches=((256, 32),)))
    level = view.power.sum(axis=0)
    found = np.average(view.time, weights=np.maximum(level - level.max() / 2, 0))
    ratio = found / (radial * oracle.centre_range / oracle.speed**2)
    record_property(f"TFD shift over theory, {regime}", f"{ratio:.3f}")
    assert ratio == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("radial", [0.0, 6.0, -12.0])
def test_the_rid_shows_a_ship_at_any_radial_speed(radial):
    acquisition = acquisition_of("short_cpi")
    vessel = point(radial / np.sin(acquisition.sensor.incidence), np.pi / 2)
    settings = ChipSettings(size=128, patches=((256, 32),))
    view = View("short_cpi", imaged_at(acquisition, vessel, 0, 0), 60, settings, sigma0_db=-40)
    row, column = np.unravel_index(view.chip[..., RID].argmax(), view.chip.shape[:2])
    assert (view.azimuth[row], view.slant[column]) == pytest.approx((0, 0), abs=5)
    # The channel spans 50 dB, so the point stands at least 15 dB over the sea.
    assert np.median(view.chip[..., RID]) < 0.55


@pytest.mark.parametrize("regime", LONG)
def test_acceleration_is_a_slope(regime, record_property):
    """Eq. 9. A ship at the crest of its heave accelerates away, so its Doppler falls."""
    acquisition, length_m = acquisition_of(regime), 2000.0
    oracle = Oracle(acquisition.sensor)
    acceleration = (
        length_m * oracle.speed / (oracle.centre_range * oracle.dwell(oracle.centre_range))
    )
    view = View(regime, accelerating(acquisition, length_m))
    ratio = np.polyfit(*view.ridge(3.0), 1)[0] / (-2 * acceleration / oracle.wavelength)
    record_property(f"TFD slope over theory, {regime}", f"{ratio:.3f}")
    assert ratio == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("regime", LONG)
def test_sway_is_a_sinusoid(regime, record_property):
    """Eq. 15. The window's length takes about 1 % off the swing."""
    sway, period = 1.0, 7.0
    oracle = Oracle(acquisition_of(regime).sensor)
    time, doppler = View(regime, point(sway=(sway, period, 0.6))).ridge(4.0)
    index = 4 * np.pi * sway * np.sin(oracle.incidence) / oracle.wavelength
    expected = index / period * np.sin(2 * np.pi * time / period + 0.6)
    error = np.linalg.norm(doppler - expected) / np.linalg.norm(expected)
    record_property(f"TFD sinusoid error, {regime}", f"{error:.1%}")
    assert error < 0.03


@pytest.mark.parametrize("setting", [{"size": 100}, {"patches": ((33, 64),)}, {"margin": (0, 4)}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        ChipSettings(**setting)


def test_a_huge_region_far_down_a_product_has_the_last_patch():
    settings = ChipSettings(patches=((64, 64), (192, 160)))
    tops = 32_768 - np.linspace(0, 190, 200, dtype=np.float32)
    regions = jnp.stack([0 * tops, tops, 0 * tops + 20, tops + 170.3], axis=1)
    assert set(jax.vmap(lambda region: patch_index(region, settings))(regions).tolist()) == {1}
