"""Convolution and pooling in the forms that XLA runs fastest on a CPU: products and shifted sums.

Features are [batch, height, width, channel]. `sarjax.models.operations` chooses the form.
"""

import functools
import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

Offsets = tuple[tuple[int, ...], ...]

NARROW = 32
"""Up to so many inputs, XLA's gradient of a strided convolution is two to five times too slow."""


def correlated(
    features: Array,
    kernel: Array,
    stride: int = 1,
    padding: Sequence[tuple[int, int]] | None = None,
    dilation: int = 1,
    groups: int = 1,
) -> Array:
    """XLA's own convolution, in the features' precision. By default it pads by half the kernel."""
    return jax.lax.conv_general_dilated(
        features,
        kernel.astype(features.dtype),
        window_strides=(stride, stride),
        padding=padding or [(len(kernel) // 2 * dilation,) * 2] * 2,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
    )


def dense(features: Array, kernel: Array, stride: int) -> Array | None:
    """A convolution as a matrix product, or None for the shapes where XLA's own is as quick."""
    size, _, inputs, outputs = kernel.shape
    if size == 1:
        return _product(features[:, ::stride, ::stride], kernel)
    if size == 3 and max(features.shape[1:3]) < size:
        return _product(_patches(features, size)[:, ::stride, ::stride], kernel)
    if inputs == 1:
        return _by_planes(features, kernel, stride)
    if outputs == 1:
        return _by_bands(features, kernel)[:, ::stride, ::stride]
    if (size, stride) == (3, 2) and inputs <= NARROW and not np.mod(features.shape[1:3], 2).any():
        return _halved(features, kernel)
    return None


def depthwise(features: Array, kernels: Sequence[tuple[Array, int]]) -> Array:
    """The sum of dilated depthwise convolutions, as one multiply-add for each distinct offset."""
    taps: dict[tuple[int, ...], Array] = {}
    for kernel, dilation in kernels:
        reach = len(kernel) // 2 * dilation
        offsets = itertools.product(range(-reach, reach + 1, dilation), repeat=2)
        for offset, tap in zip(offsets, jnp.unstack(jax.lax.collapse(kernel, 0, 3)), strict=True):
            taps[offset] = taps[offset] + tap if offset in taps else tap
    weights = jnp.stack(list(taps.values())).astype(features.dtype)
    return _shifted_sum(tuple(taps), features, weights)


def max_pool(features: Array, size: int) -> Array:
    """A square window's maximum, along one axis and then the other."""
    for axis in (1, 2):
        features = functools.reduce(jnp.maximum, _shifts(features, size, axis, fill=-jnp.inf))
    return features


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _shifted_sum(offsets: Offsets, features: Array, taps: Array) -> Array:
    """out[n, y, x, c] = sum over t of taps[t, c] features[n, y + dy_t, x + dx_t, c]."""
    (_, height, width, _), (padded, corners) = features.shape, _padded(features, offsets)
    terms = [
        padded[:, y : y + height, x : x + width] * tap[None, None, None]
        for (y, x), tap in zip(corners, jnp.unstack(taps), strict=True)
    ]
    return functools.reduce(jnp.add, terms)


def _forward(offsets: Offsets, features: Array, taps: Array) -> tuple[Array, tuple[Array, Array]]:
    return _shifted_sum(offsets, features, taps), (features, taps)


def _backward(offsets: Offsets, kept: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    """JAX's own would pad each term apart, and sum each tap's products by a slow reduction."""
    features, taps = kept
    (batch, height, width, channels), (padded, corners) = slope.shape, _padded(features, offsets)

    def columns(corner: Array) -> Array:
        start = 0, corner[0], corner[1], 0
        shifted = jax.lax.dynamic_slice(padded, start, slope.shape, allow_negative_indices=False)
        return jnp.ones(batch * height, slope.dtype) @ (shifted * slope).reshape(batch * height, -1)

    by_taps = jax.lax.map(columns, corners).reshape(-1, width, channels).sum(1)
    return _shifted_sum(tuple((-y, -x) for y, x in offsets), slope, taps), by_taps


_shifted_sum.defvjp(_forward, _backward)


def _padded(features: Array, offsets: Offsets) -> tuple[Array, np.ndarray]:
    """The features with room for every offset, and where each one's window starts in them."""
    reach = int(np.abs(offsets).max())
    padded = jnp.pad(features, [(0, 0), (reach, reach), (reach, reach), (0, 0)])
    return padded, np.array(offsets, np.int32) + reach


@jax.custom_jvp
def _halved(features: Array, kernel: Array) -> Array:
    """A 3 x 3 convolution at stride 2, of a map with even sides."""
    return correlated(features, kernel, 2)


@_halved.defjvp
def _halved_change(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """The features' part has no stride: it takes columns in pairs, and odd and even rows apart."""
    (features, kernel), (moved, kernel_change) = primals, tangents
    batch, height, width, channels = features.shape
    pairs = jnp.pad(kernel, [(0, 0), (1, 0), (0, 0), (0, 0)]).reshape(3, 2, 2 * channels, -1)
    rows = moved.reshape(batch, height // 2, 2, width // 2, 2 * channels)
    change = correlated(rows[:, :, 0], pairs[1:2], 1, [(0, 0), (1, 0)])
    change += correlated(rows[:, :, 1], pairs[::2], 1, [(1, 0), (1, 0)])
    return _halved(*primals), change + correlated(features, kernel_change, 2)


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
