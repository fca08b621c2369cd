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

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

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
    return jax.lax.conv_general_dilated(
        features,
        kernel,
        window_strides=(stride, stride),
        padding=[(size // 2, size // 2)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )


def convolve_depthwise(
    features: FeatureMap, kernel: Float[Array, "size size 1 channels"], dilation: int = 1
) -> FeatureMap:
    """Correlate each channel with its own odd, square kernel, in the features' precision."""
    kernel = kernel.astype(features.dtype)
    size, reach = kernel.shape[0], kernel.shape[0] // 2 * dilation
    if not tuned_for_cpu():
        return jax.lax.conv_general_dilated(
            features,
            kernel,
            window_strides=(1, 1),
            padding=[(reach, reach)] * 2,
            rhs_dilation=(dilation, dilation),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=features.shape[-1],
        )
    _, height, width, _ = features.shape
    padded = jnp.pad(features, [(0, 0), (reach, reach), (reach, reach), (0, 0)])
    taps = jnp.unstack(kernel.reshape(size * size, 1, 1, 1, -1))
    corners = itertools.product(range(0, 2 * reach + 1, dilation), repeat=2)
    terms = [
        padded[:, y : y + height, x : x + width] * tap
        for (y, x), tap in zip(corners, taps, strict=True)
    ]
    return functools.reduce(jnp.add, terms)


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
