"""Convolution and pooling, each in the form that XLA runs fastest on the device in use.

Both forms take the same weights and give the same result, so a model trained on a GPU runs
unchanged on a CPU. Padding is PyTorch's, half the kernel on every side; at stride 2 that is not
what XLA calls "SAME".
"""

import contextlib
import contextvars
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sarjax._backend.convolutions import shifted_sum

FeatureMap = Float[Array, "_batch _height _width _channels"]

_stock = contextvars.ContextVar("stock", default=False)


def tuned_for_cpu() -> bool:
    """Whether to replace the stock operations, which suit a GPU, by equivalents for a CPU."""
    return jax.default_backend() == "cpu" and not _stock.get()


@contextlib.contextmanager
def stock_operations() -> Iterator[None]:
    """Whatever is traced inside uses the stock operations, on any device."""
    token = _stock.set(True)
    try:
        yield
    finally:
        _stock.reset(token)


def convolve(
    features: FeatureMap, kernel: Float[Array, "size size inputs outputs"], stride: int = 1
) -> FeatureMap:
    """Correlate with an odd, square kernel, in the features' precision."""
    kernel = kernel.astype(features.dtype)
    size = kernel.shape[0]
    if tuned_for_cpu():
        if size == 1:
            return _product(features[:, ::stride, ::stride], kernel)
        if size == 3 and max(features.shape[1:3]) < size:
            return _product(_patches(features, size)[:, ::stride, ::stride], kernel)
        if kernel.shape[2] == 1:
            return _by_planes(features, kernel, stride)
        if kernel.shape[3] == 1:
            return _by_bands(features, kernel)[:, ::stride, ::stride]
    return jax.lax.conv_general_dilated(
        features,
        kernel,
        window_strides=(stride, stride),
        padding=[(size // 2, size // 2)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def convolve_depthwise(features: FeatureMap, *kernels: tuple[Array, int]) -> FeatureMap:
    """Correlate each channel with its own odd, square kernel, in the features' precision.

    Each kernel is [size, size, 1, channels] and comes with its dilation. The results are summed.
    """
    if not tuned_for_cpu():
        return functools.reduce(jnp.add, (_grouped(features, *pair) for pair in kernels))
    taps: dict[Any, Array] = {}
    for kernel, dilation in kernels:
        reach = len(kernel) // 2 * dilation
        offsets = itertools.product(range(-reach, reach + 1, dilation), repeat=2)
        for offset, tap in zip(offsets, jnp.unstack(jax.lax.collapse(kernel, 0, 3)), strict=True):
            taps[offset] = taps[offset] + tap if offset in taps else tap
    return shifted_sum(tuple(taps), features, jnp.stack(list(taps.values())).astype(features.dtype))


def max_pool(features: FeatureMap, size: int) -> FeatureMap:
    """The maximum over an odd, square window about each pixel."""
    if not tuned_for_cpu():
        window = (1, size, size, 1)
        return jax.lax.reduce_window(features, -jnp.inf, jax.lax.max, window, (1,) * 4, "SAME")
    for axis in (1, 2):
        features = functools.reduce(jnp.maximum, _shifts(features, size, axis, fill=-jnp.inf))
    return features


def upsample(features: FeatureMap) -> FeatureMap:
    """Double the height and width by repeating each pixel."""
    return features.repeat(2, axis=1).repeat(2, axis=2)


def _grouped(features: Array, kernel: Array, dilation: int) -> Array:
    return jax.lax.conv_general_dilated(
        features,
        kernel.astype(features.dtype),
        window_strides=(1, 1),
        padding=[(len(kernel) // 2 * dilation,) * 2] * 2,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=features.shape[-1],
    )


def _by_planes(features: Array, kernel: Array, stride: int) -> Array:
    """A convolution of one channel, as a product with the image's shifted copies."""
    size = len(kernel)
    copies = [
        copy[:, ::stride, ::stride, 0]
        for row in _shifts(features, size, axis=1, fill=0.0)
        for copy in _shifts(row, size, axis=2, fill=0.0)
    ]
    planes = jnp.stack(copies).reshape(size * size, -1)
    result = jnp.einsum("tl,tc->lc", planes, kernel.reshape(size * size, -1))
    return result.reshape(*copies[0].shape, -1)


def _by_bands(features: Array, kernel: Array) -> Array:
    """A convolution to one channel, as whole rows times banded matrices."""
    size, width = len(kernel), features.shape[2]
    diagonals = np.stack([np.eye(width, k=size // 2 - x, dtype=bool) for x in range(size)])
    bands = jnp.einsum("xab,yxi->yaib", diagonals.astype(kernel.dtype), kernel[..., 0])
    rows = _shifts(jax.lax.collapse(features, 2), size, axis=1, fill=0.0)
    return _product(jnp.concatenate(rows, axis=-1), bands)[..., None]


def _product(patches: Array, kernel: Array) -> Array:
    rows = patches.reshape(-1, patches.shape[-1])
    return (rows @ kernel.reshape(rows.shape[1], -1)).reshape(*patches.shape[:-1], -1)


def _patches(features: Array, size: int) -> Array:
    """Each pixel's neighbourhood along the channel axis, in a flattened kernel's order."""
    for axis in (2, 1):
        features = jnp.concatenate(_shifts(features, size, axis, fill=0.0), axis=-1)
    return features


def _shifts(features: Array, size: int, axis: int, fill: float) -> list[Array]:
    margins = [(size // 2, size // 2) if i == axis else (0, 0) for i in range(features.ndim)]
    padded = jnp.pad(features, margins, constant_values=fill)
    length = features.shape[axis]
    return [jax.lax.slice_in_dim(padded, start, start + length, axis=axis) for start in range(size)]
