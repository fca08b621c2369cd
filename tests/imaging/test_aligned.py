"""The aligned channels of images whose spectra are written down, and chips of mirrored images."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.data.examples import mirrored
from sarjax.errors import InputError
from sarjax.imaging.aligned import CENTROID_GAIN, DRIFT_SCALE
from sarjax.imaging.features import ChipSettings, chip, chip_frame
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PRESETS

pytestmark = pytest.mark.unoptimised

ROWS, COLUMNS, MIDDLE = 256, 64, (31, 31)
SETTINGS = ChipSettings(64, ((ROWS, COLUMNS),), 1.0, (16, 8), ("motion", "complex"))
REGION = jnp.array([16.5, 80.5, 48.5, 176.5])
cut = jax.jit(chip, static_argnums=2)


def channels(name, pixels, region=REGION):
    radar, range_m = PRESETS[name].radar, PRESETS[name].range_m
    step = radar.azimuth_step_m, radar.range_step_m
    grid = Grid((-ROWS / 2 * step[0], range_m - COLUMNS / 2 * step[1]), step, pixels.shape)
    made = np.asarray(cut(Image(pixels.astype(np.complex64), grid, radar), region, SETTINGS))
    return dict(zip(SETTINGS.channels, np.moveaxis(made, -1, 0), strict=True))


def band_of(name):
    return (
        PRESETS[name].radar.doppler_bandwidth_hz(PRESETS[name].range_m) / PRESETS[name].radar.prf_hz
    )


def point(name, shift=0.0, drift=0.0, row=0):
    """With a flat spectrum that is moved by `shift` bands. Its later half, which has the lower
    Doppler, is imaged `drift` rows after its earlier.
    """
    radar, band = PRESETS[name].radar, band_of(name)
    offset = np.linspace(-band / 2, band / 2, 2001)
    rows = np.arange(ROWS) - ROWS / 2
    turns = (offset + shift * band)[:, None] * (rows - row) + drift * offset[:, None] ** 2 / band
    line = np.exp(2j * np.pi * turns).mean(0)
    seconds = rows / radar.prf_hz
    ramp = radar.spotlight * radar.azimuth_rate_hz_per_s(PRESETS[name].range_m) * seconds**2 / 2
    line *= np.exp(2j * np.pi * (radar.doppler_centroid_hz * seconds + ramp))
    return np.outer(line, np.sinc((np.arange(COLUMNS) - COLUMNS / 2) / 2))


@pytest.mark.parametrize("shift", [-0.2, 0.0, 0.1])
@pytest.mark.parametrize("name", ["radarsat1", "gaofen3_spotlight"])
def test_the_centroid_is_the_spectrums_shift_from_a_still_points(name, shift):
    band, found = band_of(name), channels(name, point(name, shift))["centroid"][MIDDLE]
    expected = np.sinc(band) * np.sin(2 * np.pi * shift * band)
    assert np.arctanh(found) / CENTROID_GAIN == pytest.approx(expected, rel=0.2, abs=0.005)


@pytest.mark.parametrize("drift", [-1.0, 0.0, 2.0])
def test_the_drift_is_how_far_the_later_look_lies_from_the_earlier(drift):
    name = "gaofen3_spotlight"
    _, top, _, bottom = chip_frame(REGION, SETTINGS)
    found = channels(name, point(name, drift=drift))["drift"][MIDDLE]
    rows = np.arctanh(found) * DRIFT_SCALE * (bottom - top) / SETTINGS.size
    assert rows == pytest.approx(drift, rel=0.35, abs=0.05)


def test_a_point_is_coherent_between_looks_and_speckle_is_not():
    speckle = np.random.default_rng(0).normal(size=(ROWS, COLUMNS, 2)) @ [1, 1j]
    found = channels("radarsat1", speckle + 100 * point("radarsat1"))["coherence"]
    assert found[MIDDLE] > 0.9 and found[:8].mean() < 0.15


def test_extras_ignore_calibration_and_the_complex_ones_keep_the_phase():
    pixels = point("radarsat1", 0.1, 1.0)
    plain, turned = channels("radarsat1", pixels), channels("radarsat1", 1e3j * pixels)
    for name in "centroid", "drift", "coherence":
        np.testing.assert_allclose(turned[name], plain[name], atol=2e-3)
    np.testing.assert_allclose(turned["imaginary"], plain["real"], atol=2e-3)
    assert np.hypot(plain["real"], plain["imaginary"]).max() == pytest.approx(1)
    empty = channels("radarsat1", 0 * pixels)
    assert all(np.abs(values).max() < 0.01 for values in empty.values())


@pytest.mark.slow
def test_a_mirrored_chip_is_the_chip_of_the_mirrored_image():
    name, names = "sentinel1_stripmap", SETTINGS.channels[:6]
    pixels = point(name, 0.15, 1.5, row=20) + 0.5 * np.roll(point(name, -0.1, row=-9), 7, 1)

    def stacked(pixels):
        return jnp.stack([channels(name, pixels)[each] for each in names], -1)[None]

    labels = {"boxes": jnp.array([[[1.0, 2.0, 10.0, 30.0]]]), "valid": jnp.ones((1, 1), bool)}
    for axes, expected in ([1, 0], [54, 2, 63, 30]), ([0, 1], [1, 34, 10, 62]):
        ours = mirrored(labels | {"image": stacked(pixels)}, names, jnp.array([axes], bool))
        axis = axes[0]  # The middle pixel stays where it is.
        theirs = stacked(np.roll(np.flip(pixels, axis), 1, axis))
        assert np.abs(ours["image"] - theirs).mean((0, 1, 2)).max() < 0.015
        assert np.abs(stacked(pixels) - theirs).mean() > 0.03
        np.testing.assert_array_equal(ours["boxes"][0, 0], expected)


def test_unknown_extras_are_refused():
    with pytest.raises(InputError, match="give some of"):
        ChipSettings(extras=("doppler",))
