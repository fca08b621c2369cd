import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sarjax.models import operations


@pytest.fixture(params=[True, False], ids=["tuned", "stock"], autouse=True)
def either_form(request, monkeypatch):
    monkeypatch.setattr(operations, "tuned_for_cpu", lambda: request.param)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "size", "stride"),
    [((6, 4), 1, 1), ((6, 4), 3, 2), ((2, 2), 3, 1), ((2, 1), 3, 2), ((2, 3), 7, 1)],
)
def test_convolution_is_centred_on_every_strideth_pixel(shape, size, stride):
    features, kernel = normal(2, *shape, 3), normal(size, size, 3, 4)
    expected = np.zeros((2, *shape, 4))
    for i, o in np.ndindex(3, 4):
        taps = kernel[None, :, :, i, o]
        expected[..., o] += ndimage.correlate(features[..., i], taps, mode="constant")
    result = jax.jit(lambda x, k: operations.convolve(x, k, stride))(features, kernel)
    assert_allclose(result, expected[:, ::stride, ::stride], atol=1e-5)


def test_pooling_finds_each_maximum_and_sends_it_the_gradient():
    features = normal(2, 7, 4, 3) - 5  # Negative, so that padding with zeros would show.
    expected = ndimage.maximum_filter(features, (1, 5, 5, 1), mode="nearest")
    assert_array_equal(jax.jit(lambda x: operations.max_pool(x, 5))(features), expected)
    gradient = jax.jit(jax.grad(lambda x: operations.max_pool(x, 5).sum()))(features)
    assert_array_equal(gradient, (features[..., None] == expected.ravel()).sum(-1))
