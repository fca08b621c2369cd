"""The Doppler centroid of echoes and of images."""

import numpy as np
import pytest
from products import shifted, speckle

from sarjax.imaging.centroid import baseband_centroid, centroid_line


@pytest.mark.parametrize("centroid", [-0.49, -0.2, 0.0, 0.4])
def test_it_is_found_whatever_the_receivers_offset(centroid):
    echoes = shifted(speckle((600, 64)), centroid) + (2 - 1j)
    assert baseband_centroid(echoes) == pytest.approx(centroid, abs=0.005)


def test_noise_and_zeros_have_none():
    for echoes in (speckle((600, 64), band=2), np.zeros((64, 8), complex)):
        assert baseband_centroid(echoes) is None
        assert centroid_line(echoes.reshape(8, -1, 8), np.arange(8.0), drifts=True) is None


def test_a_drift_through_several_prfs_is_followed():
    strips = shifted(speckle((1024, 64)), 0.3, -0.003).reshape(32, 32, 64)
    strips[5:9] = np.nan
    first, slope = centroid_line(strips, 32 * np.arange(32) + 15.5, drifts=True)
    assert (first, slope) == (pytest.approx(0.3, abs=0.01), pytest.approx(-0.003, abs=2e-5))
