"""Swell, wakes, and clutter that follows the wind or a patch of sea."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.errors import InputError
from sarjax.formats.image_file import write_image
from sarjax.formats.scene_file import read_scene
from sarjax.imaging.image import Image
from sarjax.physics.motion import wave_response
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.sea_state import fit_clutter
from sarjax.scenes.simulation import Layers, combine
from sarjax.scenes.surface import modulation

HEAD = "radar: {preset: short_cpi, integration_s: 0.5, bandwidth_hz: 75e6}\nextent_m: [1600, 500]\n"
WAKE = """clutter: {sigma0_db: -15}
wakes: {turbulent_db: %g, kelvin_db: %g}
ships:
  - {scatterers: [[-20, -4, 0, 1], [20, 4, 0, 1]], position_m: [700, %g], heading_deg: %g,
     speed_mps: %g}
"""
SWELL = """sea: {wind_mps: 0, swell: {height_m: 3, period_s: 10, direction_deg: 60}}
ships: [{hull: patrol, position_m: [0, 0], heading_deg: 150, motion: waves}]
"""
_modulation = jax.jit(modulation, static_argnums=1)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "scene.yaml").write_text(HEAD + text)
        return read_scene(tmp_path / "scene.yaml")

    return read


def decibels(written):
    """Ground coordinates, and the modulation on them."""
    sensor, grid = written.acquisition.sensor, written.acquisition.grid
    y = np.sqrt(grid.range_m**2 - sensor.altitude_m**2) - sensor.ground_range_m
    power = np.asarray(_modulation(written.key, written.acquisition, written.scene))
    return grid.azimuth_m, y, 10 * np.log10(power)


def test_the_dark_strip_trails_the_true_ship(read):
    x, y, level = decibels(read(WAKE % (8, 0, 200, 30, 10)))
    for row in np.searchsorted(x, [-200, 200, 600]):
        track = 200 + (x[row] - 700) * math.tan(math.radians(30))
        assert y[level[row].argmin()] == pytest.approx(track, abs=3)
        assert -8 < level[row].min() < -2
    assert level.max() < 1e-4 and abs(level[x > 720]).max() < 1e-3


def test_kelvins_angle_and_wavelength(read):
    x, y, level = decibels(read(WAKE % (0, 4, 0, 0, 10)))
    behind = 720 - x
    outer = abs(y)[None] > 0.1 * behind[:, None]
    chosen = (behind > 200) & (behind < 1000)
    arm = abs(y[np.where(outer, level, 0)[chosen].argmax(axis=1)])
    assert np.degrees(np.median(np.arctan(arm / behind[chosen]))) == pytest.approx(19.47, abs=0.5)
    line = level[behind > 200, abs(y).argmin()]
    spectrum = abs(np.fft.rfft((line - line.mean()) * np.hanning(line.size), 2**14))
    wavelength = 2**14 * (x[1] - x[0]) / spectrum.argmax()
    assert wavelength == pytest.approx(2 * np.pi * 10**2 / 9.81, rel=0.01)
    assert abs(level[abs(y)[None] > 0.5 * np.maximum(behind, 0)[:, None] + 30]).max() < 0.01


@pytest.mark.slow
def test_a_still_ship_has_no_wake_and_finite_gradients(read):
    written = read(WAKE % (8, 4, 0, 0, 0))

    def total(speed):
        scene = written.scene.replace(ships=written.scene.ships.replace(speed=speed))
        return jnp.sum(jnp.log(modulation(written.key, written.acquisition, scene)) ** 2)

    both = jax.jit(jax.value_and_grad(total))
    assert both(jnp.zeros(1)) == (0, 0)
    above, below = (float(both(jnp.array([8 + step]))[0]) for step in (0.002, -0.002))
    assert both(jnp.array([8.0]))[1].item() == pytest.approx((above - below) / 0.004, rel=0.02)


def test_swell_has_its_wavelength_and_direction_and_heaves_a_boat(read):
    written = read(SWELL)
    x, y, level = decibels(written)
    # One image holds only a few groups of waves, so the spectrum is taken over many.
    seas = [_modulation(jax.random.key(i), written.acquisition, written.scene) for i in range(16)]
    assert np.mean(seas) == pytest.approx(1, abs=0.01) and level.std() > 0.5
    window = np.outer(np.hanning(x.size), np.hanning(y.size))
    power = sum(abs(np.fft.rfft2((np.log(sea) - np.log(sea).mean()) * window)) ** 2 for sea in seas)
    kx = np.average(np.fft.fftfreq(x.size, x[1] - x[0]), weights=power.sum(axis=1))
    ky = np.average(np.fft.rfftfreq(y.size, np.diff(y).mean()), weights=power.sum(axis=0))
    assert 1 / math.hypot(kx, ky) == pytest.approx(9.81 * 10**2 / (2 * np.pi), rel=0.06)
    assert math.degrees(math.atan2(ky, kx)) == pytest.approx(60, abs=3)

    # Beam on to so long a wave, a small boat rises with the surface.
    boat = jax.tree.map(lambda array: array[0], written.scene.ships)
    shares, _ = jax.jit(wave_response)(boat, boat.seaway, written.scene.sea)
    assert np.sqrt(np.sum(abs(shares[2]) ** 2) / 2) == pytest.approx(3 / 4, rel=0.03)


def test_the_modulation_stays_put_when_the_sea_is_rolled(read):
    written = read(SWELL)
    grid, radar = written.acquisition.grid, written.acquisition.sensor.radar
    gain = _modulation(written.key, written.acquisition, written.scene)
    flat = jnp.ones(grid.shape, complex)
    labels = None  # Passed through untouched.
    parts = Layers(Image(0 * flat, grid, radar), flat, labels, gain)
    assert np.array_equal(combine(written.acquisition, parts, written.key).image.pixels, gain)


def test_settings_that_are_off_are_absent(read):
    acquisition, key = read("").acquisition, jax.random.key(0)
    plain = Distribution(static_ships=(0, 0), moving_ships=(1, 1), scatterers=16)
    full = dataclasses.replace(
        plain, swell_height_m=(1, 2), swell_period_s=(9, 9), wake_db=(6, 6), sigma0_offset_db=(0, 0)
    )
    off = jax.eval_shape(lambda: draw_scene(key, acquisition, plain))
    assert off.wakes is None and off.sea.swell is None and off.ships.recording is None
    on = jax.jit(lambda: draw_scene(key, acquisition, full).replace(ships=off.wakes))()
    assert 1 < on.sea.swell.height < 2 and on.sea.swell.period == 9 and on.wakes.kelvin_db == 3
    assert on.clutter.sigma0_db == pytest.approx(-10 + 15 * math.log10(on.sea.wind / 10), abs=1e-3)
    with pytest.raises(InputError, match="both or neither"):
        Distribution(swell_height_m=(1, 2))
    with pytest.raises(InputError, match="wake_db"):
        Distribution(wake_db=(-3, 2))


def test_a_rougher_sea_is_brighter_and_spikier(read):
    calm, rough = (read(f"sea: {{wind_mps: {u}}}\nclutter: sea").scene.clutter for u in (3, 16))
    assert (calm.shape, rough.shape) == (pytest.approx(10), pytest.approx(1))
    assert rough.sigma0_db - calm.sigma0_db == pytest.approx(15 * math.log10(16 / 3), abs=1e-3)
    with pytest.raises(InputError, match="sea that is not given"):
        read("clutter: sea")
    with pytest.raises(InputError, match="wakes show only in clutter"):
        read("wakes: true")


@pytest.mark.parametrize("shape", [0.3, 2.0, 10.0])
def test_a_patchs_shape_and_level_are_recovered(read, tmp_path, shape):
    acquisition, random = read("").acquisition, np.random.default_rng(1)
    sensor, grid = acquisition.sensor, acquisition.grid
    mean = 10**-1.8 * math.prod(sensor.cell_m) / math.sin(sensor.incidence)
    power = mean * random.gamma(shape, 1 / shape, grid.shape) * random.exponential(1, grid.shape)
    power[:9], power[9:20], power[:, -10:] = 0, np.nan, 1e6
    image = Image(np.sqrt(power).astype(np.complex64), grid, sensor.radar)
    box = 0, 0, grid.shape[1] - 10, grid.shape[0]
    fit = fit_clutter(image, box, sensor.incidence)
    assert (fit.shape, fit.intensity) == (pytest.approx(shape, 0.08), pytest.approx(mean, 0.02))

    write_image(tmp_path / "sea.npz", image)
    clutter = read(f"clutter: {{like: sea.npz, box: {list(box)}}}").scene.clutter
    assert clutter.shape == pytest.approx(fit.shape)
    assert clutter.sigma0_db == pytest.approx(-18, abs=0.1)
    with pytest.raises(InputError, match="calibration_db"):
        read("clutter: {like: sea.npz}")
    with pytest.raises(InputError, match="within the image's"):
        read("clutter: {like: sea.npz, box: [0, 0, 9000, 10]}")
