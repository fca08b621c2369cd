import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.imaging.image import Grid, Image
from sarjax.imaging.strips import Window, resampling
from sarjax.physics.presets import PRESETS

pytestmark = pytest.mark.unoptimised


def test_resampling_is_jaxs_whether_it_shrinks_stretches_or_runs_off_the_end():
    @jax.jit
    def both(values, start, stop):
        scale = 16 / (stop - start)[None]
        theirs = jax.image.scale_and_translate(values, (16,), (0,), scale, -start * scale, "linear")
        return values @ resampling(len(values), start, stop, 16), theirs

    values = np.random.default_rng(0).normal(size=50).astype(np.float32)
    for span in (0.5, 49.0), (20.3, 26.1), (-7.0, 58.0):
        np.testing.assert_allclose(*both(values, *np.float32(span)), atol=1e-4)


def test_strips_count_each_range_cell_once_wherever_the_patch_lies():
    random, shape = np.random.default_rng(0), (8, 150)
    pixels = random.normal(size=(2, 12, 140, 2)) @ [1, 1j]
    images = Image(
        jnp.asarray(pixels), Grid((0, 1e6), (1, 1), (12, 140)), PRESETS["long_cpi"].radar
    )

    @jax.jit
    def sums(corner, weights):
        window = Window(images, corner, shape)
        return window.summed(lambda strip, own: strip.pixels @ own, weights), *window.levels()

    for number, row, column, used in (
        (0, -3, -5, (0, 150)),
        (1, 7, 20, (30, 149)),
        (1, 2, -90, (95, 99)),
    ):
        weights = np.zeros((150, 1), np.float32)
        weights[slice(*used), 0] = random.uniform(size=used[1] - used[0])
        patch = np.pad(pixels[number], 200)[200 + row :, 200 + column :][:8, :150]
        level = np.abs(patch[patch != 0]) ** 2
        expected = patch @ weights, np.exp(np.log(level).mean()), level.max()
        for pair in zip(sums(np.array([number, row, column]), weights), expected, strict=True):
            np.testing.assert_allclose(*pair, atol=1e-4, rtol=1e-5)
