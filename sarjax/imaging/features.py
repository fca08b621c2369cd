"""The channels that the second stage sees of a region: SAR, TFD, RID and any extras."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sarjax import boxes
from sarjax._backend.batching import stored
from sarjax.errors import InputError
from sarjax.imaging.aligned import complex_maps, motion_maps
from sarjax.imaging.backtracking import backtrack, baseband, cut_patch
from sarjax.imaging.image import Image, power
from sarjax.imaging.time_frequency import spectrogram, spectrum_at
from sarjax.physics.radar import Radar

CHANNELS = ("SAR", "TFD", "RID")
EXTRAS = {"motion": ("centroid", "drift", "coherence"), "complex": ("real", "imaginary")}
PAPER_WINDOW = 128
"""Hamming 128 with overlap 120 and an FFT of 256; a shorter window keeps those proportions."""

DYNAMIC_RANGE_DB = (60.0, 30.0, 50.0)
"""Per channel, how far below its peak the logarithm levels off."""


@dataclass(frozen=True)
class ChipSettings:
    """How a region becomes a chip. Pairs are azimuth, range, in the image's pixels."""

    size: int = 96
    patches: tuple[tuple[int, int], ...] = ((256, 256),)
    """Fixed windows, from small to large. A region is cut out in the first that holds its chip."""
    context: float = 1.4
    margin: tuple[int, int] = (16, 12)
    """A chip shows `context` times the region and this much more on each side. The TFD and RID
    come from the region alone, faded out over the margin, so that neighbours stay out of them."""
    extras: tuple[str, ...] = ()
    """Keys of `EXTRAS`, whose channels follow the three. They align with SAR, from -1 to 1."""

    def __post_init__(self) -> None:
        if self.size < 64 or self.size % 32:
            raise InputError(f"size is {self.size}; give a multiple of 32 from 64 up")
        sides = np.array([patch for patch in self.patches if len(patch) == 2]).reshape(-1, 2)
        whole = 0 < len(sides) == len(self.patches)
        if not whole or (sides < 32).any() or (sides % 2).any() or (np.diff(sides.T) < 0).any():
            raise InputError(
                f"patches is {self.patches}; give pairs of even numbers from 32 up, in rising "
                "order, as ((128, 128), (256, 256))"
            )
        if len(self.margin) != 2 or min(self.margin) < 1 or self.context < 1:
            raise InputError("margin must be two numbers, and they and context at least 1")
        if self.extras != tuple(name for name in EXTRAS if name in self.extras):
            raise InputError(f"extras is {self.extras}; give some of {tuple(EXTRAS)}, in order")

    @property
    def channels(self) -> tuple[str, ...]:
        return CHANNELS + tuple(channel for name in self.extras for channel in EXTRAS[name])


def chip_frame(
    region: Float[Array, "*batch 4"], settings: ChipSettings
) -> Float[Array, "*batch 4"]:
    """The box of the image that a region's chip shows."""
    size = boxes.size(region)
    margin, patch = (
        jnp.broadcast_to(jnp.asarray(pair[::-1]), size.shape)
        for pair in (settings.margin, settings.patches[-1])
    )
    shown = jnp.minimum(settings.context * size + 2 * margin, patch - 2)
    return boxes.from_centre(boxes.centre(region), shown)


def patch_index(region: Float[Array, " 4"], settings: ChipSettings) -> Array:
    """Which of the patches a region is cut out in."""
    needed = boxes.size(chip_frame(region, settings))[::-1]
    return (jnp.array(settings.patches)[:-1] - 2 < needed[None] - 1e-3).any(axis=1).sum()


def into_chip(box: Array, frame: Array, settings: ChipSettings) -> Array:
    """A box of the image in the pixels of the chip that shows `frame`."""
    return (box - jnp.tile(frame[..., :2], 2)) * settings.size / jnp.tile(boxes.size(frame), 2)


def window_length(radar: Radar, range_m: float, rows: int) -> int:
    """The paper's window, or a third of the aperture where that is shorter, in steps of 16."""
    aperture = rows * radar.doppler_bandwidth_hz(range_m) / radar.prf_hz
    return int(np.clip(aperture / 3 // 16 * 16, 16, PAPER_WINDOW))


def chip(
    image: Image, region: Float[Array, " 4"], settings: ChipSettings
) -> Float[Array, "size size channels"]:
    """SAR, TFD and RID of one region, each in decibels scaled to 0 to 1, then any extras.

    After deramping, Doppler is proportional to azimuth, and all three have it down their rows.
    Columns are range in the SAR and RID channels. In the TFD they are slow time over one PRF of
    Doppler, with the scene's centroid in the middle. Boxes refer to the SAR channel.
    """
    branches = [functools.partial(_chip, settings, patch) for patch in settings.patches]
    return jax.lax.switch(patch_index(region, settings), branches, image, region)


def _chip(settings: ChipSettings, shape: tuple[int, int], image: Image, region: Array) -> Array:
    (rows, columns), size = shape, settings.size
    corner = jnp.round(boxes.centre(region)[::-1]).astype(int) - jnp.array([rows, columns]) // 2
    patch = cut_patch(image, corner, shape)
    to_patch = jnp.tile(corner[::-1], 2)
    x0, y0, x1, y1 = chip_frame(region, settings) - to_patch

    mask = _mask(region - to_patch, shape, settings.margin)
    signal = backtrack(patch.replace(pixels=(patch.pixels.T * mask.T).T))
    radar, range_m = image.radar, image.grid.middle_range_m
    window = window_length(radar, range_m, rows)
    # Frames closer than the chip's columns would only be averaged away by the resize.
    hop = max(window // 16, rows // size)
    bins, middle = 2 * window, hop * round(rows / 2 / hop)

    def resize(values: Array) -> Array:
        return _resample(values, (x0, x1), (y0, y1), size).T

    # Bin `bins / 2` is centred on the patch's row `rows / 2`.
    d0, d1 = ((y - 0.5) * bins / rows + 0.5 for y in (y0, y1))
    maps = (
        resize(_filled(power(patch.pixels.T))),
        _resample(spectrogram(signal, window, hop).T, (d0, d1), (0.5, rows / hop + 0.5), size),
        _resample(power(spectrum_at(signal, window, middle)).T, (d0, d1), (x0, x1), size),
    )
    channels = [_scaled(*pair) for pair in zip(maps, DYNAMIC_RANGE_DB, strict=True)]
    if "motion" in settings.extras:
        band = min(radar.doppler_bandwidth_hz(range_m) / radar.prf_hz, 1.0)
        # A spotlight lights every ship at the same times, however it moves.
        target = None if radar.spotlight else mask.T
        channels += motion_maps(baseband(patch), band, target, maps[0], resize)
    if "complex" in settings.extras:
        channels += complex_maps(baseband(patch), resize)
    return jnp.stack(channels, axis=-1)


def _filled(intensity: Array) -> Array:
    """Where there are no data, the geometric mean, so that an image's edge sets no scale."""
    valid = intensity > 0
    mean = jnp.log(jnp.where(valid, intensity, 1)).sum() / jnp.maximum(valid.sum(), 1)
    return jnp.where(valid, intensity, jnp.exp(mean))


def _mask(region: Array, shape: tuple[int, int], margins: tuple[int, int]) -> Array:
    """One inside the region, falling smoothly to zero over the margin."""

    def taper(low: Array, high: Array, count: int, margin: int) -> Array:
        place = jnp.arange(count) + 0.5
        near = 1 - jnp.clip(jnp.maximum(low - place, place - high) / margin, 0, 1)
        return stored(near**2 * (3 - 2 * near))

    x0, y0, x1, y1 = region
    (rows, columns), (above, beside) = shape, margins
    return jnp.outer(taper(y0, y1, rows, above), taper(x0, x1, columns, beside))


Span = tuple[Array | float, Array | float]


def _resample(values: Array, rows: Span, columns: Span, size: int) -> Array:
    """Bilinear resize of a part of `values`, averaging where it shrinks."""
    start, stop = jnp.asarray([rows[0], columns[0]]), jnp.asarray([rows[1], columns[1]])
    scale = size / (stop - start)
    return jax.image.scale_and_translate(
        values, (size, size), (0, 1), scale, -start * scale, "linear"
    )


def _scaled(values: Array, dynamic_range_db: float) -> Array:
    """Logarithm, then min-max. A constant map becomes zeros."""
    peak = values.max()
    level = jnp.log(values / jnp.where(peak > 0, peak, 1) + 10 ** (-dynamic_range_db / 10))
    return (level - level.min()) / jnp.maximum(level.max() - level.min(), 1e-3)
