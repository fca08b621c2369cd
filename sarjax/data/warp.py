"""Moving a batch's pixels on the device, by the affine maps that the host drew."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from sarjax._backend import devices
from sarjax.detection.letterbox import PADDING, WHITE


class Plan(NamedTuple):
    """Where a batch's pixels come from. Each map takes (x, y, 1) to a source's x and y."""

    seams: Float[np.ndarray | Array, "batch 2"]
    sources: Int[np.ndarray | Array, "batch 4"]
    extents: Int[np.ndarray | Array, "batch 4 2"]
    maps: Float[np.ndarray | Array, "batch 4 2 3"]
    gains: Float[np.ndarray | Array, "batch 4"]


@functools.partial(jax.jit, static_argnames="side")
def warp(
    pixels: UInt8[Array, "sources size size"], plan: Plan, side: int
) -> Float[Array, "batch side side 1"]:
    """The planned images as a network takes them, interpolated bilinearly."""
    parts = devices.split([jnp.asarray(part) for part in plan])
    return jax.vmap(functools.partial(_warp_one, pixels, side))(*parts)[..., None]


def _warp_one(
    pixels: Array, side: int, seam: Array, sources: Array, extents: Array, maps: Array, gains: Array
) -> Array:
    size = pixels.shape[1]
    y, x = jnp.indices((side, side), jnp.float32) + 0.5
    right, below = x >= seam[0], y >= seam[1]

    def own(values: Array) -> Array:
        """Each pixel's quarter's value. Choosing fuses with the arithmetic; a gather would not."""
        upper, lower = (jnp.where(right, values[i + 1], values[i]) for i in (0, 2))
        return jnp.where(below, lower, upper)

    def along(axis: int) -> tuple[Array, Array, Array, Array]:
        place = own(maps[:, axis, 0]) * x + own(maps[:, axis, 1]) * y + own(maps[:, axis, 2])
        extent = own(extents[:, axis])
        between = jnp.clip(place - 0.5, 0, extent - 1)
        before = between.astype(jnp.int32)
        after = jnp.minimum(before + 1, extent - 1)
        return before, after, between - before, (place >= 0) & (place < extent)

    (x0, x1, across, in_x), (y0, y1, down, in_y) = along(0), along(1)

    def row(y: Array) -> Array:
        start, flat = (own(sources) * size + y) * size, pixels.ravel()
        a, b = (
            flat.at[start + x].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for x in (x0, x1)
        )
        return a * (1 - across) + b * across

    shade = jnp.minimum((row(y0) * (1 - down) + row(y1) * down) * own(gains), WHITE)
    return jnp.where(in_x & in_y, shade, PADDING) / WHITE
