import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.physics.sea import BAND, Sea, draw_waves, root_spectrum, wave_amplitudes

FREQUENCY = np.geomspace(0.1, 12.0, 24_000, dtype=np.float32)
WIND = 12.25 / 1.026  # at 10 m, for 12.25 m/s at 19.5 m


@pytest.fixture(scope="module")
def waves():
    return jax.jit(jax.vmap(draw_waves))(jax.random.split(jax.random.key(0), 200))


def spectrum(wind):
    return np.asarray(jax.jit(root_spectrum)(FREQUENCY, wind), float) ** 2


def test_height_and_period_of_a_fully_developed_sea(record_property):
    height = 4 * np.sqrt(np.trapezoid(spectrum(WIND), FREQUENCY))
    period = 2 * np.pi / FREQUENCY[spectrum(WIND).argmax()]
    record_property("Hs in m and Tp in s at 12.25 m/s", f"{height:.3f}, {period:.3f}")
    assert height == pytest.approx(3.20, abs=0.005)
    assert period == pytest.approx(8.94, abs=0.007)


def test_the_spectrum_is_that_of_waveresponse():
    waveresponse = pytest.importorskip("waveresponse")
    _, expected = waveresponse.ModifiedPiersonMoskowitz(FREQUENCY.astype(float))(3.20, 8.94)
    np.testing.assert_allclose(spectrum(WIND), expected, atol=0.005 * expected.max())


@pytest.mark.parametrize("wind", [3.0, 8.0, 16.0, 25.0])
def test_drawn_waves_have_the_spectrums_height(waves, wind):
    sea = Sea(jnp.asarray(wind), jnp.zeros(()))
    amplitudes = np.asarray(jax.jit(jax.vmap(wave_amplitudes, (None, 0)))(sea, waves))
    closed_form = 2 * np.sqrt(0.0081 / 0.74) * (1.026 * wind) ** 2 / 9.81
    in_band = np.diff(np.exp(-0.74 * (9.81 / (1.026 * wind * np.array(BAND))) ** 4)).item()
    heights = 4 * np.sqrt(np.sum(amplitudes**2, axis=1) / 2)
    np.testing.assert_allclose(heights, closed_form * np.sqrt(in_band), rtol=0.01)
    assert closed_form * (1 - np.sqrt(in_band)) < 0.01, "over a centimetre is outside the band"


def test_directions_spread_as_cosine_squared(waves):
    spread = np.asarray(waves.spread)
    assert np.abs(spread).max() <= np.pi / 2 + 1e-6
    assert spread.mean() == pytest.approx(0, abs=0.02)
    assert np.cos(spread).mean() == pytest.approx(8 / (3 * np.pi), abs=0.005)


def test_the_sea_does_not_repeat_within_the_longest_aperture(waves):
    frequency = np.asarray(waves.frequency[0], float)
    weight = np.interp(frequency, FREQUENCY, spectrum(WIND)) * np.asarray(waves.bandwidth[0])
    likeness = np.cos(np.outer(np.arange(30, 500, 0.25), frequency)) @ weight / weight.sum()
    assert likeness.max() < 0.5


@pytest.mark.parametrize("wind", [0.0, 0.5, 3.0])
def test_a_calm_has_a_finite_gradient(wind):
    assert np.isfinite(jax.grad(lambda wind: root_spectrum(FREQUENCY, wind).sum())(wind))
