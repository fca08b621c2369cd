import jax
import numpy as np
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from sarjax.models.layers import BatchNorm, initial_kernel


def test_kernels_are_uniform_within_the_fan_in_bound():
    kernel = np.asarray(initial_kernel((3, 3, 16, 200), nnx.Rngs(0))[...])
    assert_allclose([kernel.min(), kernel.max()], [-1 / 12, 1 / 12], rtol=1e-2)
    assert_allclose(kernel.std(), 1 / 12 / np.sqrt(3), rtol=2e-2)


def test_kernels_depend_on_the_seed_and_not_on_jit():
    def two_kernels(seed):
        rngs = nnx.Rngs(jax.random.key(seed))
        return [initial_kernel((4, 4), rngs)[...] for _ in range(2)]

    first, second = two_kernels(1)
    assert_array_equal(jax.jit(two_kernels)(1), [first, second])
    assert not np.allclose(first, second)
    assert not np.allclose(first, two_kernels(2)[0])


def test_batch_norm_learns_statistics_in_training_and_uses_them_after():
    features = np.random.default_rng(0).normal(2, 3, (2, 2, 2, 5)).astype(np.float32)
    samples = features.reshape(-1, 5)
    norm, run = BatchNorm(5), nnx.jit(lambda norm, x: norm(x))
    expected = (features - samples.mean(0)) / np.sqrt(samples.var(0) + 1e-3)
    assert_allclose(run(norm, features), expected, atol=1e-5)

    mean, variance = 0.03 * samples.mean(0), 0.97 + 0.03 * samples.var(0, ddof=1)
    norm.eval()
    assert_allclose(run(norm, features), (features - mean) / np.sqrt(variance + 1e-3), atol=1e-5)
    assert_allclose(norm.mean[...], mean, rtol=1e-5)
