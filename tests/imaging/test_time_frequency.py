import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.imaging.backtracking import spectrogram, spectrum_at


@pytest.mark.parametrize(
    ("rows", "window", "hop"), [(64, 16, 2), (90, 32, 5), (100, 16, 21), (130, 64, 41)]
)
def test_both_transforms_against_direct_sums(rows, window, hop):
    signal = np.random.default_rng(0).normal(size=(rows, 3, 2)) @ [1, 1j]
    taps = np.arange(window) - window // 2
    frames = signal[(np.arange(0, rows, hop)[:, None] + taps) % rows]
    waves = np.exp(-2j * np.pi * np.outer(taps, np.arange(-window, window)) / (2 * window))
    hamming = 0.54 + 0.46 * np.cos(2 * np.pi * taps / window)
    expected = np.abs(np.einsum("far,a,ad->frd", frames, hamming, waves)) ** 2

    both = jax.jit(lambda s: (spectrogram(s, window, hop), spectrum_at(s, window, hop)))
    summed, second = both(jnp.asarray(signal))
    np.testing.assert_allclose(summed, expected.sum(axis=1), atol=1e-5 * expected.max())
    np.testing.assert_allclose(np.abs(second) ** 2, expected[1], atol=1e-5 * expected.max())
