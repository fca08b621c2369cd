"""Real and complex-valued layers, with PyTorch's initial values and batch statistics.

Weights are float32, and a layer computes in its input's precision. A complex feature map holds
its real parts and then its imaginary parts along the channel axis.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from sarjax.models.operations import FeatureMap, convolve, convolve_depthwise

MOMENTUM = 0.97
EPSILON = 1e-3
WIDTH = 8
"""The complex stem's channels."""


def initial_kernel(shape: tuple[int, ...], rngs: nnx.Rngs) -> nnx.Param:
    """Weights uniform within 1 / sqrt(fan-in) of zero. The last axis is the outputs.

    NumPy draws them, because `jax.random` would compile a program for each new shape.
    """
    bound = 1 / math.sqrt(math.prod(shape[:-1]))

    def draw(seed: Array) -> np.ndarray:
        generator = np.random.default_rng(np.asarray(seed))
        return generator.uniform(-bound, bound, shape).astype(np.float32)

    seed = jax.random.key_data(rngs.params())
    if isinstance(seed, jax.core.Tracer):  # The model is being made under `jit` or `eval_shape`.
        return nnx.Param(jax.pure_callback(draw, jax.ShapeDtypeStruct(shape, jnp.float32), seed))
    return nnx.Param(jax.device_put(draw(seed)))


class BatchNorm(nnx.Module):
    """Batch normalisation as one multiply-add, x a + b, with a = scale / sqrt(variance + epsilon).

    Unlike Flax's own, it keeps the unbiased variance, which matters on a 2 x 2 map.
    """

    def __init__(self, channels: int) -> None:
        self.scale = nnx.Param(jax.device_put(np.ones(channels, np.float32)))
        self.bias = nnx.Param(jax.device_put(np.zeros(channels, np.float32)))
        self.mean = nnx.BatchStat(jax.device_put(np.zeros(channels, np.float32)))
        self.variance = nnx.BatchStat(jax.device_put(np.ones(channels, np.float32)))
        self.use_running_average = False

    def __call__(self, features: FeatureMap) -> FeatureMap:
        values = features.astype(jnp.float32)
        if self.use_running_average:
            mean, variance = self.mean[...], self.variance[...]
        else:
            mean = values.mean((0, 1, 2))
            variance = jnp.maximum(jnp.square(values).mean((0, 1, 2)) - jnp.square(mean), 0)
            self._remember(mean, variance, count=math.prod(values.shape[:3]))
        gain = self.scale[...] * jax.lax.rsqrt(variance + EPSILON)
        offset = self.bias[...] - mean * gain
        return (values * gain[None, None, None] + offset[None, None, None]).astype(features.dtype)

    def _remember(self, mean: Array, variance: Array, count: int) -> None:
        mean, unbiased = jax.lax.stop_gradient((mean, variance * (count / max(count - 1, 1))))
        self.mean[...] = MOMENTUM * self.mean[...] + (1 - MOMENTUM) * mean
        self.variance[...] = MOMENTUM * self.variance[...] + (1 - MOMENTUM) * unbiased


class Convolution(nnx.Module):
    """Convolution, batch normalisation and SiLU: the unit that YOLOv8 is made of."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 1, stride: int = 1, *, rngs: nnx.Rngs
    ) -> None:
        self.kernel = initial_kernel((size, size, inputs, outputs), rngs)
        self.norm = BatchNorm(outputs)
        self.stride = stride

    def __call__(self, features: FeatureMap) -> FeatureMap:
        return jax.nn.silu(self.norm(convolve(features, self.kernel[...], self.stride)))


class Linear(nnx.Module):
    """A bare convolution, with no bias, normalisation or activation."""

    def __init__(self, inputs: int, outputs: int, size: int = 1, *, rngs: nnx.Rngs) -> None:
        self.kernel = initial_kernel((size, size, inputs, outputs), rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        return convolve(features, self.kernel[...])


class Depthwise(nnx.Module):
    """A bare convolution of each channel by itself."""

    def __init__(self, channels: int, size: int, dilation: int = 1, *, rngs: nnx.Rngs) -> None:
        self.kernel = initial_kernel((size, size, 1, channels), rngs)
        self.dilation = dilation

    def __call__(self, features: FeatureMap) -> FeatureMap:
        return convolve_depthwise(features, (self.kernel[...], self.dilation))


class Projection(nnx.Module):
    """A 1 x 1 convolution to logits that start near `bias`. It always computes in float32."""

    def __init__(self, inputs: int, bias: np.ndarray, *, rngs: nnx.Rngs) -> None:
        self.kernel = initial_kernel((1, 1, inputs, len(bias)), rngs)
        self.bias = nnx.Param(jax.device_put(bias.astype(np.float32)))

    def __call__(self, features: FeatureMap) -> FeatureMap:
        logits = convolve(features.astype(jnp.float32), self.kernel[...])
        return logits + self.bias[...][None, None, None]


class ComplexConvolution(nnx.Module):
    """(a + j b) * (x + j y) = (a * x - b * y) + j (b * x + a * y), with no bias."""

    def __init__(self, inputs: int, outputs: int, size: int, *, rngs: nnx.Rngs) -> None:
        self.real = initial_kernel((size, size, inputs, outputs), rngs)
        self.imaginary = initial_kernel((size, size, inputs, outputs), rngs)

    def __call__(self, features: FeatureMap) -> FeatureMap:
        a, b = self.real[...], self.imaginary[...]
        return convolve(features, jnp.block([[a, b], [-b, a]]))


class ComplexStem(nnx.Module):
    """Two complex convolutions with modReLU, `z relu(|z| + b) / |z|`, between, then the modulus.

    It can learn any Doppler filter, and is invariant to the image's global phase.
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
