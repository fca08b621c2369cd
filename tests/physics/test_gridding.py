import jax
import numpy as np
import pytest
from oracle import error_db

from sarjax.physics import gridding

pytestmark = pytest.mark.unoptimised


@pytest.mark.parametrize(("samples", "band", "places"), [(50, 1 / 1.2, 50), (51, 0.95, 60)])
def test_spectra_are_direct_sums_even_for_impulses_that_wrap_round(samples, band, places):
    random = np.random.default_rng(0)
    column = random.uniform(-2 * samples, 2 * samples, (40, 3)).astype(np.float32)
    real, imaginary = random.normal(size=(2, 40, 3)).astype(np.float32)
    frequency = np.fft.fftfreq(samples)
    passed = (np.abs(frequency) <= band / 2) + 0j
    assert gridding.places_for(samples, band) == places

    @jax.jit
    def spectra(row, column, real, imaginary):
        lines = gridding.empty_lines(3, places, column.dtype)
        lines = gridding.spread(lines, row, column * places / samples, real, imaginary)
        return gridding.in_band(jax.numpy.fft.fft(gridding.periodic(lines)), passed)

    waves = np.exp(-2j * np.pi * column[..., None] * frequency)
    expected = np.einsum("sp,spf,f->pf", real + 1j * imaginary, waves, passed)
    assert error_db(spectra(np.array([[2, 1, 0]]), column, real, imaginary)[::-1], expected) < -80
