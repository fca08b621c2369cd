import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sarjax.models import operations

pytestmark = [pytest.mark.usefixtures("either_side", "full_precision"), pytest.mark.unoptimised]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "size", "stride", "outputs"),
    [
        ((6, 4, 3), 1, 1, 4),
        ((6, 4, 3), 3, 2, 4),
        ((2, 2, 3), 3, 1, 4),
        ((2, 1, 3), 3, 2, 4),
        ((6, 5, 1), 3, 2, 4),
        ((2, 3, 3), 7, 1, 1),
        ((8, 9, 2), 7, 2, 1),
    ],
)
def test_convolution_is_centred_on_every_strideth_pixel(shape, size, stride, outputs):
    features, kernel = normal(2, *shape), normal(size, size, shape[2], outputs)
    expected = np.zeros((2, *shape[:2], outputs))
    for i, o in np.ndindex(shape[2], outputs):
        taps = kernel[None, :, :, i, o]
        expected[..., o] += ndimage.correlate(features[..., i], taps, mode="constant")
    result = jax.jit(lambda x, k: operations.convolve(x, k, stride))(features, kernel)
    assert_allclose(result, expected[:, ::stride, ::stride], atol=1e-5)


def test_depthwise_sums_and_their_gradients_are_those_of_dilated_correlations():
    def expected(features, near, far):
        dense = np.zeros((5, 5, 3))
        dense[1:4, 1:4] += near[:, :, 0]
        dense[::2, ::2] += far[:, :, 0]
        planes = zip(np.moveaxis(features, 3, 0), np.moveaxis(dense, 2, 0), strict=True)
        return np.stack([ndimage.correlate(x, k[None], mode="constant") for x, k in planes], -1)

    def run(features, near, far):
        return operations.convolve_depthwise(features, (near, 1), (far, 2))

    inputs, slope = (normal(2, 6, 4, 3), *normal(2, 3, 3, 1, 3)), normal(2, 6, 4, 3, 1)[..., 0]
    assert_allclose(jax.jit(run)(*inputs), expected(*inputs), atol=1e-5)
    gradients = jax.jit(lambda *given: jax.vjp(run, *given)[1](jnp.asarray(slope)))(*inputs)
    for index, gradient in enumerate(gradients):  # Linear in each input, so a step is exact.
        step = normal(*gradient.shape, 1, 1)[..., 0, 0]
        moved = [*inputs[:index], inputs[index] + step, *inputs[index + 1 :]]
        change = ((expected(*moved) - expected(*inputs)) * slope).sum()
        assert_allclose((gradient * step).sum(), change, rtol=1e-4)


def test_pooling_finds_each_maximum_and_sends_it_the_gradient():
    features = normal(2, 7, 4, 3) - 5  # Negative, so that padding with zeros would show.
    expected = ndimage.maximum_filter(features, (1, 5, 5, 1), mode="nearest")
    assert_array_equal(jax.jit(lambda x: operations.max_pool(x, 5))(features), expected)
    gradient = jax.jit(jax.grad(lambda x: operations.max_pool(x, 5).sum()))(features)
    assert_array_equal(gradient, (features[..., None] == expected.ravel()).sum(-1))


@pytest.mark.parametrize("shape", [(6, 4, 3), (8, 10, 2), (5, 4, 3)])
def test_a_strided_convolutions_gradients_are_those_of_xlas_own(shape):
    def gradients(features, kernel):
        return jax.grad(lambda *both: jnp.sin(operations.convolve(*both, 2)).sum(), (0, 1))(
            features, kernel
        )

    given = normal(2, *shape), normal(3, 3, shape[2], 4)
    with operations.stock_operations():
        expected = jax.jit(gradients)(*given)
    for ours, theirs in zip(jax.jit(gradients)(*given), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-4)
