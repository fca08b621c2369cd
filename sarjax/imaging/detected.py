"""Detected images, which have no phase: windows, multilooking and the scalings for networks.

Zero is no data throughout. Simulated training tiles and real rasters go through the same code.
"""

from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

Pixels = TypeVar("Pixels", np.ndarray, jax.Array)

WHITE = 255.0
"""A network sees 8-bit pixels divided by this."""

SEA_GREY = 24.0
"""The median over SSDD's training images."""

BLOCK, SEA_QUANTILE = (32, 32), 0.25
MOST_SATURATION = 300.0


def multilook(intensity: Float[ArrayLike, "rows columns"], looks: tuple[int, int]) -> Array:
    """The mean intensity over blocks of `looks` pixels. Those at the far edges may be smaller."""
    intensity = jnp.asarray(intensity)
    chex.assert_rank(intensity, 2)
    for axis, count in enumerate(looks):
        length = intensity.shape[axis]
        sizes = np.minimum(count, length - np.arange(0, length, count))
        widths = [(0, -length % count if other == axis else 0) for other in (0, 1)]
        shape = (*intensity.shape[:axis], sizes.size, count, *intensity.shape[axis + 1 :])
        total = jnp.pad(intensity, widths).reshape(shape).sum(axis + 1)
        intensity = total / np.expand_dims(sizes, 1 - axis)
    return intensity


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

    The scale comes from the sea, and not from the brightest pixels, so that calibration does not
    matter and empty sea stays dark. The sea is the lower quartile of the blocks' means, which
    holds while a quarter of the tile is water.

    Args:
        amplitude: `[rows, columns]` in any unit, in NumPy or in JAX, where it may be traced.
        stretch: False for pixels that are scaled already, to fill in only those without data.
    """
    chex.assert_rank(amplitude, 2)
    xp, valid = _library(amplitude), amplitude > 0
    counts = block_sums(valid, BLOCK)
    blank, means = counts.max() == 0, block_sums(amplitude, BLOCK) / xp.maximum(counts, 1)
    full = xp.where(counts > counts.max() / 2, means, xp.nan)
    sea = xp.nanquantile(xp.where(blank, SEA_GREY, full), SEA_QUANTILE).astype(amplitude.dtype)
    # In an image without noise, a ship's far sidelobes would otherwise be white.
    unit = xp.maximum(sea / SEA_GREY, amplitude.max() / (MOST_SATURATION * WHITE)) if stretch else 1
    return xp.minimum(xp.where(valid, amplitude, sea) / unit, WHITE)


def block_sums(values: Pixels, block: tuple[int, int]) -> Pixels:
    """The float32 sum over each block of an image. Blocks at the far edges may be smaller."""
    spare = [(0, -length % side) for length, side in zip(values.shape, block, strict=True)]
    padded = _library(values).pad(values, spare) if np.any(spare) else values
    rows = padded.reshape(-1, block[0], padded.shape[1]).sum(1, dtype=np.float32)
    return rows.reshape(len(rows), -1, block[1]).sum(2)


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


def _library(values: np.ndarray | jax.Array) -> ModuleType:
    return np if isinstance(values, np.ndarray) else jnp
