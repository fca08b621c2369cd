"""A depthwise convolution as shifted multiply-adds, with a gradient as quick as its value."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

Offsets = tuple[tuple[int, int], ...]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def shifted_sum(offsets: Offsets, features: Array, taps: Array) -> Array:
    """out[n, y, x, c] = sum over t of taps[t, c] features[n, y + dy_t, x + dx_t, c]."""
    (_, height, width, _), (padded, corners) = features.shape, _padded(features, offsets)
    terms = [
        padded[:, y : y + height, x : x + width] * tap[None, None, None]
        for (y, x), tap in zip(corners, jnp.unstack(taps), strict=True)
    ]
    return functools.reduce(jnp.add, terms)


def _forward(offsets: Offsets, features: Array, taps: Array) -> tuple[Array, tuple[Array, Array]]:
    return shifted_sum(offsets, features, taps), (features, taps)


def _backward(offsets: Offsets, kept: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    """JAX's own would pad each term apart, and sum each tap's products by a slow reduction."""
    features, taps = kept
    (batch, height, width, channels), (padded, corners) = slope.shape, _padded(features, offsets)

    def columns(corner: Array) -> Array:
        start = 0, corner[0], corner[1], 0
        shifted = jax.lax.dynamic_slice(padded, start, slope.shape, allow_negative_indices=False)
        return jnp.ones(batch * height, slope.dtype) @ (shifted * slope).reshape(batch * height, -1)

    by_taps = jax.lax.map(columns, corners).reshape(-1, width, channels).sum(1)
    return shifted_sum(tuple((-y, -x) for y, x in offsets), slope, taps), by_taps


shifted_sum.defvjp(_forward, _backward)


def _padded(features: Array, offsets: Offsets) -> tuple[Array, np.ndarray]:
    """The features with room for every offset, and where each one's window starts in them."""
    reach = int(np.abs(offsets).max())
    padded = jnp.pad(features, [(0, 0), (reach, reach), (reach, reach), (0, 0)])
    return padded, np.array(offsets, np.int32) + reach
