"""Multilooking and scaling, which training tiles and real rasters share."""

import jax
import numpy as np
import pytest

from sarjax.imaging.detected import (
    SEA_GREY,
    block_sums,
    log_scaled,
    multilook,
    multilook_amplitude,
    to_8bit,
)


def test_multilook_is_the_mean_of_each_block_also_at_the_edges():
    intensity = np.random.default_rng(0).random((11, 7), np.float32)
    expected = [[intensity[r : r + 4, c : c + 3].mean() for c in (0, 3, 6)] for r in (0, 4, 8)]
    np.testing.assert_allclose(multilook(intensity, (4, 3)), expected, rtol=1e-5)


def test_scaling_ignores_calibration_and_missing_data():
    tile = np.random.default_rng(1).exponential(size=(32, 32)).astype(np.float32)
    scaled = jax.jit(log_scaled)
    np.testing.assert_allclose(scaled(tile * 1e-8), scaled(tile), atol=1e-5)
    bordered = np.asarray(scaled(np.pad(tile, 8)))
    np.testing.assert_allclose(bordered[8:-8, 8:-8], scaled(tile), atol=1e-5)
    assert not bordered[:8].any()


def test_multilooking_is_over_the_pixels_that_have_data():
    amplitude = np.array([[3, 4, 5], [0, 0, 0], [0, 0, 2]], np.float32) * np.float32(1e30)
    expected = np.array([[np.sqrt(12.5), 5], [0, 2]]) * 1e30
    np.testing.assert_allclose(multilook_amplitude(amplitude, (2, 2)), expected, rtol=1e-6)


def sea(side=512):
    return np.random.default_rng(0).rayleigh(size=(side, side)).astype(np.float32)


def test_8_bits_follow_the_sea_and_not_the_calibration_or_ships():
    empty = to_8bit(sea())
    assert empty.mean() == pytest.approx(SEA_GREY, rel=0.03) and empty.max() < 128
    np.testing.assert_allclose(to_8bit(sea() * np.float32(1e-12)), empty, rtol=1e-4)
    busy = sea()
    busy[200:240, 20:220], busy[:, 480:] = 300, 0
    grey = to_8bit(busy)
    np.testing.assert_allclose(grey[:200, :480], empty[:200, :480], rtol=0.04)
    assert (grey[200:240, 20:220] == 255).all()
    np.testing.assert_allclose(grey[:, 480:], SEA_GREY, rtol=1e-5)


@pytest.mark.parametrize("gain", [0.02, 0.1, 0.3, 3, 10, 100])
@pytest.mark.parametrize("patch", [np.s_[:200, :200], np.s_[100:130], np.s_[:190], np.s_[:, :40]])
def test_a_slick_front_or_coast_changes_nothing_far_off_and_leaves_no_bright_rim(gain, patch):
    changed = sea()
    changed[patch] *= gain
    grey, plain = to_8bit(changed), to_8bit(sea())
    np.testing.assert_allclose(grey[360:, 360:], plain[360:, 360:], rtol=1e-5)
    if 0.1 <= gain < 1:
        assert block_sums(grey, (8, 8)).max() / 64 < 4.5 * SEA_GREY


def test_a_traced_tile_is_scaled_as_a_rasters_is():
    tiles = np.random.default_rng(2).rayleigh(size=(3, 70, 90)).astype(np.float32)
    tiles[0, 10:20, 30:40], tiles[1, :, 40:], tiles[2] = 1e6, 0, 0
    traced = jax.jit(jax.vmap(to_8bit))(tiles)
    np.testing.assert_allclose(traced, [to_8bit(tile) for tile in tiles], rtol=1e-5)
    np.testing.assert_allclose(traced[2], SEA_GREY, rtol=1e-6)
