import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
import scipy.signal
import yaml
from oracle import C, correlation

from sarjax.imaging.margins import focus_recorded
from sarjax.physics.echo import Block, Echo
from sarjax.physics.radar import Radar

SHIPS = [(582, 373), (612, 489), (741, 243), (875, 144)]


@pytest.fixture(scope="module")
def english_bay(real_data):
    settings = yaml.safe_load((real_data / "radarsat1" / "radar.yaml").read_text())
    samples = scipy.io.loadmat(real_data / "radarsat1" / "english_bay_raw.mat")["data"]
    block = Block(0, settings.pop("near_range_m"), samples.shape)
    echo = Echo(jnp.asarray(samples, jnp.complex64), Radar(**settings), block)
    return jax.device_get((echo, jax.jit(focus_recorded)(echo)))


@pytest.mark.slow
def test_real_echoes_focus_sharply(english_bay, record_property):
    window = np.abs(english_bay[1].pixels[352:1184, :650].astype(complex)) ** 2
    record_property("RADARSAT-1 contrast", f"{window.std() / window.mean():.1f}")
    assert window.std() / window.mean() >= 70


def test_the_real_ships_are_in_their_places(english_bay, record_property):
    intensity = np.abs(english_bay[1].pixels.astype(complex)) ** 2
    levels = []
    for row, column in SHIPS:
        near, around = (
            intensity[row - n : row + n + 1, column - n : column + n + 1] for n in (2, 25)
        )
        assert near.max() > around.max() / 2
        levels.append(
            10
            * np.log10(
                near.max() / intensity[row - 70 : row - 40, column - 15 : column + 15].mean()
            )
        )
    record_property("RADARSAT-1 ships, dB over the sea", np.round(levels))
    assert min(levels) > 38


@pytest.mark.slow
def test_a_real_ship_is_where_back_projection_puts_it(english_bay, record_property):
    (echo, image), fine = english_bay, 16
    radar, grid, wavelength = echo.radar, image.grid, C / echo.radar.carrier_hz
    rows, columns = (index.ravel() for index in np.mgrid[562:602, 363:383])
    azimuth, closest = grid.azimuth_m[rows], grid.range_m[columns]

    frequency = np.fft.fftfreq(echo.samples.shape[1], 1 / radar.sample_rate_hz)
    unchirp = np.exp(
        1j * np.pi * frequency * (frequency / radar.chirp_rate_hz_per_s + radar.pulse_s)
    )
    lines = np.fft.ifft(np.fft.fft(echo.samples[100:1100]) * unchirp)[:, :512]
    lines = scipy.signal.resample(lines, fine * 512, axis=1)
    ahead = azimuth - radar.velocity_mps * np.arange(100, 1100)[:, None] / radar.prf_hz
    distance = np.hypot(ahead, closest)
    doppler = 2 * radar.velocity_mps * ahead / (distance * wavelength) - radar.doppler_centroid_hz
    sample = (distance - echo.block.near_range_m) * 2 * radar.sample_rate_hz / C
    signal = np.take_along_axis(lines, np.round(fine * sample).astype(int), axis=1)
    signal *= np.exp(4j * np.pi * (distance - closest) / wavelength)
    expected = np.sum(signal, axis=0, where=np.abs(doppler) < radar.prf_hz / 2)
    likeness = correlation(image.pixels[rows, columns], expected)
    record_property("RADARSAT-1 ship against back-projection, correlation", f"{likeness:.4f}")
    assert likeness > 0.99
