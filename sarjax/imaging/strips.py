"""Sums over a patch's range cells, taken a strip at a time, and resampling as a matrix.

A patch is as wide as the widest ship, and most ships fill a small part of it. Every channel of a
chip is a sum over range cells, so a CPU works only on the strips that the chip needs.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from sarjax._backend.batching import accumulate
from sarjax._backend.devices import on_cpu
from sarjax.imaging.backtracking import Patch, cut_patch, nearest_window
from sarjax.imaging.image import Image, power

Sums = TypeVar("Sums")

STRIP, TALL = 64, 512
"""A strip's range cells, or twice those of a patch with so many rows. A smear is long and thin."""


class Window(NamedTuple):
    """The `shape` pixels of an image from `corner` on, as `cut_patch` takes them."""

    image: Image
    corner: Int[Array, " axes"]
    shape: tuple[int, int]

    def patch(self) -> Patch:
        return cut_patch(*self)

    def levels(self) -> tuple[Array, Array]:
        """The geometric mean power of the pixels that have any, and the peak. Or else ones."""
        pixels, offset = nearest_window(*self)
        rows, columns = (jnp.arange(pixels.shape[axis]) - offset[axis] for axis in (0, 1))
        rows, columns = (
            (at >= 0) & (at < n) for at, n in zip((rows, columns), self.shape, strict=True)
        )
        level = jnp.where(rows[:, None] & columns[None], power(pixels), 0)
        count, peak = jnp.where(level > 0, 1.0, 0.0).sum(), level.max()
        mean = jnp.log(jnp.where(level > 0, level, 1)).sum() / jnp.maximum(count, 1)
        return jnp.exp(mean), jnp.where(peak > 0, peak, 1)

    def summed(self, function: Callable[..., Sums], *weights: Float[Array, "range _"]) -> Sums:
        """The sum over strips of `function(strip, *their rows of weights)`.

        No weight is negative, and a range cell whose weights are all zero must add nothing. A
        strip keeps the position of the whole patch.
        """
        (rows, columns), whole = self.shape, self.patch()
        width = STRIP if rows < TALL else STRIP // 2
        if not on_cpu() or columns < 2 * width:
            return function(whole, *weights)
        used = jnp.asarray(sum(each.sum(axis=1) for each in weights)) > 0
        first, end = used.argmax(), columns - used[::-1].argmax()
        starts = first + width * jnp.arange(math.ceil(columns / width))

        @jax.jit  # So that its shapes and its values take one trace.
        def of_strip(start: Array) -> Any:
            # The last may be moved back into the patch, over cells that are already counted.
            at = jnp.minimum(start, columns - width)
            new = at + jnp.arange(width)[:, None] >= start
            strip = cut_patch(self.image, self.corner.at[-1].add(at), (rows, width))
            own = (jax.lax.dynamic_slice_in_dim(each, at, width) * new for each in weights)
            return function(whole.replace(pixels=strip.pixels), *own)

        zeros = jax.tree.map(jnp.zeros_like, of_strip.eval_shape(starts[0]))
        return accumulate(_add, zeros, of_strip, starts, needed=starts < end)


def _add(total: Sums, more: Sums) -> Sums:
    return jax.tree.map(jnp.add, total, more)


def resampling(
    count: int, start: Float[Array, ""] | float, stop: Float[Array, ""] | float, size: int
) -> Float[Array, "count size"]:
    """Linear resampling of `count` pixels, from `start` to `stop`, that averages where it shrinks.

    It is the matrix of `jax.image.scale_and_translate`, of which a strip needs only its own rows.
    """
    step = (stop - start) / size
    places = start + step * (jnp.arange(size)[None] + 0.5)
    distance = jnp.abs(places - (jnp.arange(count)[:, None] + 0.5))
    weights = jnp.maximum(1 - distance / jnp.maximum(step, 1), 0)
    inside = (places >= 0) & (places <= count)
    return weights * (inside / jnp.where(inside, weights.sum(0, keepdims=True), 1))
