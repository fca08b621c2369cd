"""The cues of a point whose Doppler shift and drift are written down, against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.data.examples import mirrored
from sarjax.errors import InputError
from sarjax.imaging.cues import CUES, SCALES, SPAN, cues
from sarjax.imaging.features import ChipSettings
from sarjax.physics.presets import PRESETS

pytestmark = pytest.mark.unoptimised

ROWS, COLUMNS, SIZE = 128, 32, 64
INSIDE = np.pad(np.ones((8, 32)), [(12, 12), (48, 48)]).astype(np.float32)
compiled = jax.jit(cues, static_argnums=(0, 1))


def field(random, centroid):
    """Speckle in half of the band, about a centroid in cycles a row."""
    spectrum = random.normal(size=(COLUMNS, ROWS, 2)) @ [1, 1j]
    return np.fft.ifft(spectrum * (abs(np.fft.fftfreq(ROWS) - centroid) < 0.25))


def measured(name, ship=0.0, sea=0.0, apart=0.0, recorded=1.0):
    sensor, random = PRESETS[name], np.random.default_rng(0)
    pixels = (field(random, sea) + 30 * INSIDE * field(random, ship)).astype(np.complex64)
    rows = np.arange(SIZE)[:, None] - SIZE / 2
    halves = tuple(np.exp(-((rows - end * apart / 2) ** 2) / 8) * np.ones(SIZE) for end in (1, -1))
    shown = jnp.array([ROWS, COLUMNS], float)
    values = compiled(sensor.radar, sensor.range_m, shown, pixels, INSIDE, halves, recorded)
    return dict(zip(CUES, np.array(values), strict=True))


def speed(value):
    return np.sinh(SPAN * np.arctanh(value))


@pytest.mark.parametrize("name", ["radarsat1", "sentinel1_iw"])
def test_radial_speeds_are_the_shifts_over_the_modes_gain(name):
    sensor, found = PRESETS[name], measured(name, ship=0.15, sea=-0.1)
    per_cycle = -sensor.radar.wavelength_m * sensor.radar.prf_hz / 2 / sensor.doppler_gain
    assert speed(found["radial"]) == pytest.approx(0.15 * per_cycle, rel=0.15)
    assert speed(found["radial_to_sea"]) == pytest.approx(0.25 * per_cycle, rel=0.15)


@pytest.mark.parametrize("apart", [-7.3, 0.0, 2.5])
def test_a_staring_beam_shows_drift_and_no_radial_speed(apart):
    radar = PRESETS["gaofen3_spotlight"].radar
    found = measured("gaofen3_spotlight", ship=0.15, apart=apart, recorded=0.75)
    along_m = apart / SIZE * ROWS * radar.azimuth_step_m
    assert speed(found["drift_speed"]) == pytest.approx(along_m / radar.integration_s, abs=0.06)
    assert found["radial"] == found["radial_to_sea"] == found["gain"] == 0
    assert found["recorded"] == 0.5
    seconds = SCALES["aperture"] * np.exp(SPAN * np.arctanh(found["aperture"]))
    assert seconds == pytest.approx(radar.integration_s, rel=1e-4)


def test_a_flip_in_azimuth_changes_the_sign_of_radial_speeds_alone():
    batch = {"boxes": jnp.zeros((1, 1, 4)), "valid": jnp.ones((1, 1), bool)}
    batch["image"] = jnp.ones((1, 2, 2, len(CUES)))
    flipped = jax.jit(mirrored, static_argnums=1)(batch, CUES, jnp.array([[False, True]]))
    changed = [
        name for name, value in zip(CUES, flipped["image"][0, 0, 0], strict=True) if value < 0
    ]
    assert changed == ["radial", "radial_to_sea"]


def test_the_cues_need_the_motion_maps():
    with pytest.raises(InputError, match="put 'motion' before 'radar'"):
        ChipSettings(extras=("radar",))
