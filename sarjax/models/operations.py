"""Convolution and pooling, each in the form that XLA runs fastest on the device in use.

Both forms take the same weights and give the same result, so a model trained on a GPU runs
unchanged on a CPU. Padding is PyTorch's, half the kernel on every side; at stride 2 that is not
what XLA calls "SAME".
"""

import functools
from contextlib import AbstractContextManager

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from sarjax._backend import convolutions
from sarjax._backend.devices import on_cpu

FeatureMap = Float[Array, "_batch _height _width _channels"]

_stock = jax.make_user_context(False)


def stock_operations() -> AbstractContextManager[None]:
    """Whatever is traced inside uses XLA's stock convolutions and pooling, on any device.

    Example:
        >>> import sarjax
        >>> from sarjax.models.operations import stock_operations, tuned_for_cpu
        >>> with stock_operations():
        ...     tuned_for_cpu()
        False
    """
    return _stock(True)


def tuned_for_cpu() -> bool:
    """Whether to replace the stock operations, which suit a GPU, by equivalents for a CPU."""
    return on_cpu() and not _stock.value


def convolve(
    features: FeatureMap, kernel: Float[Array, "size size inputs outputs"], stride: int = 1
) -> FeatureMap:
    """Correlate with an odd, square kernel, in the features' precision."""
    kernel = kernel.astype(features.dtype)
    if tuned_for_cpu() and (result := convolutions.dense(features, kernel, stride)) is not None:
        return result
    return convolutions.correlated(features, kernel, stride=stride)


def convolve_depthwise(features: FeatureMap, *kernels: tuple[Array, int]) -> FeatureMap:
    """Correlate each channel with its own odd, square kernel, in the features' precision.

    Each kernel is [size, size, 1, channels] and comes with its dilation. The results are summed.
    """
    if tuned_for_cpu():
        return convolutions.depthwise(features, kernels)
    terms = (
        convolutions.correlated(features, kernel, dilation=dilation, groups=features.shape[-1])
        for kernel, dilation in kernels
    )
    return functools.reduce(jnp.add, terms)


def max_pool(features: FeatureMap, size: int) -> FeatureMap:
    """The maximum over an odd, square window about each pixel."""
    if tuned_for_cpu():
        return convolutions.max_pool(features, size)
    window = (1, size, size, 1)
    return jax.lax.reduce_window(features, -jnp.inf, jax.lax.max, window, (1,) * 4, "SAME")


def upsample(features: FeatureMap) -> FeatureMap:
    """Double the height and width by repeating each pixel."""
    return features.repeat(2, axis=1).repeat(2, axis=2)
