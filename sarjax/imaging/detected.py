"""Detected images, which have no phase: windows, multilooking and the scalings for networks.

Zero is no data throughout. Simulated training tiles and real rasters go through the same code.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from sarjax._backend.portable import namespace

Pixels = TypeVar("Pixels", np.ndarray, jax.Array)

WHITE = 255.0
"""A network sees 8-bit pixels divided by this."""

SEA_GREY = 24.0
"""The median over SSDD's training images."""

PADDING = 114
"""The grey that surrounds a letterboxed image."""

BLOCK, SEA_REACH = 16, 4
"""The sea's level is the median over the blocks of this side, up to so many away."""

MOST_DARKENING = 3.0
"""Bright land or rough sea darkens the water beside it by no more than this factor."""

MOST_SATURATION = 300.0


def multilook(intensity: Float[ArrayLike, "rows columns"], looks: tuple[int, int]) -> Array:
    """The mean intensity over blocks of `looks` pixels. Those at the far edges may be smaller."""
    intensity = jnp.asarray(intensity)
    chex.assert_rank(intensity, 2)
    (rows, columns), (tall, wide) = intensity.shape, looks
    whole = rows - rows % tall
    # A CPU adds whole rows several times as fast as it pads an image or reduces across its rows.
    means = [sum(intensity[row:whole:tall] for row in range(tall)) / tall] if whole else []
    means += [intensity[whole:].mean(0, keepdims=True)] if whole < rows else []
    sizes = np.minimum(wide, columns - np.arange(0, columns, wide))
    blocks = jnp.pad(jnp.concatenate(means), [(0, 0), (0, -columns % wide)])
    return blocks.reshape(-1, sizes.size, wide).sum(-1) / sizes[None]


def multilook_amplitude(
    amplitude: Float[np.ndarray, "rows columns"], looks: tuple[int, int]
) -> Float[np.ndarray, "fewer_rows fewer_columns"]:
    """The RMS of the pixels with data in each block. In NumPy, as JAX compiles for each shape."""
    if looks == (1, 1):
        return amplitude
    # Scaled first, since a square may leave float32's range at either end.
    peak = amplitude.max() or np.float32(1)
    power = np.square(amplitude / peak)
    return peak * np.sqrt(block_sums(power, looks) / np.maximum(block_sums(power > 0, looks), 1))


def log_scaled(tile: Float[ArrayLike, "rows columns"]) -> Float[Array, "rows columns 1"]:
    """A cascade's first input: intensity in units of 20 dB over the tile's geometric mean.

    Calibration therefore does not matter. Pixels without data sit at that mean.
    """
    valid = jnp.asarray(tile) > 0
    level = jnp.log10(jnp.where(valid, tile, 1.0))
    mean = level.sum() / jnp.maximum(valid.sum(), 1)
    return jnp.where(valid, jnp.clip((level - mean) / 2, -1.5, 3.5), 0.0)[..., None]


def to_8bit(amplitude: Pixels, stretch: bool = True) -> Pixels:
    """8-bit scaling: floats from 0 to 255, with the sea at `SEA_GREY`, as are pixels without data.

    The scale comes from the sea round each pixel, and not from the brightest pixels. So calibration
    does not matter, empty sea stays dark, and a slick or a coast changes nothing 160 pixels away.

    Args:
        amplitude: `[rows, columns]` in any unit, in NumPy or in JAX, where it may be traced.
        stretch: False for pixels that are scaled already, to fill in only those without data.
    """
    xp, valid, sea = namespace(amplitude), amplitude > 0, sea_amplitude(amplitude)
    if not stretch:
        return xp.minimum(xp.where(valid, amplitude, sea), WHITE)
    # In an image without noise, a ship's far sidelobes would otherwise be white.
    peak = _round_each(block_maxima(amplitude, (BLOCK, BLOCK)), xp.max, 2 * SEA_REACH, 0)
    unit = xp.maximum(sea / SEA_GREY, enlarged(peak, amplitude.shape) / (MOST_SATURATION * WHITE))
    return xp.minimum(xp.where(valid, amplitude, sea) / unit, WHITE)


def sea_amplitude(amplitude: Pixels) -> Pixels:
    """The mean amplitude of the sea round each pixel. Ships are too small to move it.

    Beside a step in brightness it is that of the brighter side, within `MOST_DARKENING`, so that
    the rim of a slick is never stretched into something like a ship.
    """
    chex.assert_rank(amplitude, 2)
    xp, counts = namespace(amplitude), block_sums(amplitude > 0, (BLOCK, BLOCK))
    means = block_sums(amplitude, (BLOCK, BLOCK)) / xp.maximum(counts, 1)
    near = _near(
        _near(xp.where(counts > 0, means, np.inf), 0, SEA_REACH, np.inf), 2, SEA_REACH, np.inf
    )
    near = xp.moveaxis(near.reshape(-1, *means.shape), 0, -1)
    middle = xp.maximum(xp.isfinite(near).sum(-1, keepdims=True) - 1, 0) // 2
    median = xp.take_along_axis(xp.sort(near, axis=-1), middle, axis=-1)[..., 0]
    brightest = _round_each(xp.where(xp.isfinite(median), median, 0), xp.max, 2, 0)
    level = xp.minimum(brightest, MOST_DARKENING * _round_each(median, xp.min, 3, np.inf))
    lit = _round_each(xp.sign(level), xp.sum, 1, 0)
    level = _round_each(level, xp.sum, 1, 0) / xp.maximum(lit, 1)
    return enlarged(xp.where(level > 0, level, SEA_GREY).astype(amplitude.dtype), amplitude.shape)


def _blocks(values: Pixels, block: tuple[int, int]) -> Pixels:
    """`[rows of blocks, rows, columns of blocks, columns]`, with zeros beyond the far edges."""
    spare = [(0, -length % side) for length, side in zip(values.shape, block, strict=True)]
    padded = namespace(values).pad(values, spare) if np.any(spare) else values
    return padded.reshape(len(padded) // block[0], block[0], -1, block[1])


def _near(values: Pixels, axis: int, reach: int, beyond: float) -> Pixels:
    """The values within `reach` of each along an axis, on a new first axis."""
    xp, length = namespace(values), values.shape[axis]
    edge = xp.full((*values.shape[:axis], reach, *values.shape[axis + 1 :]), beyond, values.dtype)
    places = np.arange(2 * reach + 1)[:, None] + np.arange(length)
    return xp.moveaxis(xp.concatenate([edge, values, edge], axis).take(places, axis), axis, 0)


def _round_each(values: Pixels, reduce: Callable[..., Pixels], reach: int, beyond: float) -> Pixels:
    """The sum, least or greatest of the square of values within `reach` of each."""
    for axis in 0, 1:
        values = reduce(_near(values, axis, reach, beyond), axis=0)
    return values


def enlarged(blocks: Pixels, shape: tuple[int, ...], side: int = BLOCK) -> Pixels:
    """A value for each block, interpolated linearly to each pixel."""
    for axis in 1, 0:
        place = np.clip((np.arange(shape[axis]) + 0.5) / side - 0.5, 0, blocks.shape[axis] - 1)
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        share = np.expand_dims((place - before).astype(np.float32), 1 - axis)
        blocks = blocks.take(before, axis) * (1 - share) + blocks.take(after, axis) * share
    return blocks


def block_sums(values: Pixels, block: tuple[int, int]) -> Pixels:
    """The float32 sum over each block of an image. Blocks at the far edges may be smaller."""
    return _across(np.add, _blocks(values, block).sum(1, dtype=np.float32))


def block_maxima(values: Pixels, block: tuple[int, int]) -> Pixels:
    """The greatest in each block of an image that has no negative values."""
    return _across(np.maximum, _blocks(values, block).max(1))


def _across(combine: np.ufunc, values: Pixels) -> Pixels:
    """Reduces the last axis. NumPy is slow along a short one, and takes a column at a time."""
    if isinstance(values, np.ndarray):
        return functools.reduce(combine, np.moveaxis(values, -1, 0))
    return getattr(jnp, combine.__name__).reduce(values, axis=-1)


def padded_window(
    read: Callable[[slice, slice], np.ndarray],
    whole: tuple[int, ...],
    corner: tuple[int, int],
    shape: tuple[int, ...],
    fill: np.generic,
) -> np.ndarray:
    """A new array of `fill`'s type with a window of an image, and `fill` beyond its edges."""
    first, last = np.clip(corner, 0, whole), np.clip(np.add(corner, shape), 0, whole)
    complete = tuple(last - first) == tuple(shape)
    window = np.empty(shape, fill.dtype) if complete else np.full(shape, fill)
    if (last > first).all():
        part = read(*map(slice, first.tolist(), last.tolist()))
        with np.errstate(over="ignore"):
            window[tuple(map(slice, first - corner, last - corner))] = part
    return window


def data_box(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The box round the data, from whether each row and each column has any."""
    y, x = np.flatnonzero(rows), np.flatnonzero(columns)
    return np.array([x[0], y[0], x[-1] + 1, y[-1] + 1]) if y.size else np.zeros(4, int)
