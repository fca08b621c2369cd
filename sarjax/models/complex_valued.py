"""Complex-valued layers, whose maps hold their real parts and then their imaginary ones."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.models.layers import BatchNorm, initial_kernel
from sarjax.models.operations import FeatureMap, convolve

WIDTH = 8


class ComplexConvolution(nnx.Module):
    """(a + j b) * (x + j y) = (a * x - b * y) + j (b * x + a * y), with no bias."""

    def __init__(self, inputs: int, outputs: int, size: int, *, rngs: nnx.Rngs) -> None:
        self.real = initial_kernel((size, size, inputs, outputs), rngs)
        self.imaginary = initial_kernel((size, size, inputs, outputs), rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        a, b = self.real[...], self.imaginary[...]
        return convolve(features, jnp.block([[a, b], [-b, a]]))


class ComplexStem(nnx.Module):
    """Two complex convolutions with modReLU, `z relu(|z| + b) / |z|`, between them, and then the
    modulus. It can learn any filter in Doppler, and is blind to an image's overall phase.
    """

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.first = ComplexConvolution(1, WIDTH, 7, rngs=rngs)
        self.bias = nnx.Param(jax.device_put(np.zeros(WIDTH, np.float32)))
        self.second = ComplexConvolution(WIDTH, WIDTH, 3, rngs=rngs)
        self.norm = BatchNorm(WIDTH)

    def __call__(self, image: FeatureMap) -> FeatureMap:
        features = self.first(image)
        modulus, bias = _modulus(features), self.bias[...].astype(features.dtype)
        gain = jax.nn.relu(modulus + bias[None, None, None]) / modulus
        return self.norm(_modulus(self.second(features * jnp.tile(gain, 2))))


def _modulus(features: FeatureMap) -> FeatureMap:
    real, imaginary = jnp.split(features, 2, axis=-1)
    return jnp.sqrt(real**2 + imaginary**2 + 1e-6)
