import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy.signal import correlate2d

from sarjax.errors import InputError
from sarjax.models.layers import ComplexConvolution, ComplexStem
from sarjax.models.yolo import Architecture

pytestmark = [pytest.mark.unoptimised, pytest.mark.usefixtures("full_precision")]

IMAGE = np.random.default_rng(0).normal(size=(9, 9, 2)) @ [1, 1j]
run = nnx.jit(lambda layer, features: layer(features))


def parts(image):
    return jnp.asarray(np.stack([image.real, image.imag], -1)[None], jnp.float32)


def test_the_convolution_is_scipys_of_complex_numbers():
    layer = ComplexConvolution(1, 1, 3, rngs=nnx.Rngs(0))
    kernel = np.asarray(layer.real[...] + 1j * layer.imaginary[...])[..., 0, 0]
    expected = correlate2d(IMAGE, kernel.conj(), "same")  # SciPy conjugates the kernel.
    np.testing.assert_allclose(run(layer, parts(IMAGE)), parts(expected), atol=1e-5)


def test_the_stem_sees_doppler_but_not_the_overall_phase():
    stem = ComplexStem(rngs=nnx.Rngs(0))
    stem.bias[...] -= 0.3
    plain, ramp = run(stem, parts(IMAGE)), np.exp(1j * np.arange(9))[:, None]
    np.testing.assert_allclose(run(stem, parts(IMAGE * np.exp(0.7j))), plain, atol=1e-4)
    assert np.abs(run(stem, parts(IMAGE * ramp)) - plain).max() > 0.5


def test_the_stem_needs_its_two_channels():
    for changes in {"channels": 1}, {"channels": 5, "ignored_channels": (3,)}:
        with pytest.raises(InputError, match="complex_stem"):
            Architecture(complex_stem=True, **changes)
