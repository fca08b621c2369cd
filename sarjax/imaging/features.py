"""Chips: a region of an SLC as the channels that a classifier sees.

The first three are the SAR intensity, the time-frequency distribution (TFD) and the
range-instantaneous Doppler image (RID). The extras are optional.
"""

import dataclasses
import functools
import math
from dataclasses import dataclass, field

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from sarjax import boxes
from sarjax._backend.batching import stored
from sarjax.errors import InputError
from sarjax.imaging.aligned import complex_maps, motion_maps
from sarjax.imaging.backtracking import (
    backtrack,
    baseband,
    cut_patch,
    lit_sample,
    spectrogram,
    spectrum_at,
)
from sarjax.imaging.cues import CUES, cues
from sarjax.imaging.image import Image, power
from sarjax.physics.radar import Radar

CHANNELS = ("SAR", "TFD", "RID")
EXTRAS = {
    "motion": ("centroid", "drift", "coherence"),
    "radar": CUES,
    "complex": ("real", "imaginary"),
}
PAPER_WINDOW = 128
"""Hamming 128 with overlap 120 and an FFT of 256; a shorter window keeps those proportions."""

DYNAMIC_RANGE_DB = (60.0, 30.0, 50.0)
"""Per channel, how far below its peak the logarithm levels off."""

BYTES_PER_PATCH_PIXEL, BYTES_PER_CHIP_VALUE = 80, 12
"""A float32 chip is held up to three times, as a batch is gathered and flipped."""


@dataclass(frozen=True)
class ChipSettings:
    """How a region of an SLC becomes a chip. Pairs are (azimuth, range) in image pixels.

    Attributes:
        size: The chip's side in pixels: a multiple of 32, from 64 up.
        patches: Fixed window shapes, from small to large. A region is cut out in the first that
            holds its chip, which keeps shapes static under `jit`.
        context: A chip shows this many times the region's size, plus the margin on each side.
        margin: The TFD and RID come from the region alone, tapered to zero over this margin so
            that neighbouring ships stay out.
        extras: More channels, from -1 to 1. "motion" adds the local Doppler centroid and the
            drift and coherence between two sub-apertures. "radar", which needs "motion", adds flat
            planes with the radar's scales and the region's measured motion, so that one network
            serves any radar. "complex" adds real and imaginary parts.
        rid_follows_ship: Whether a stripmap's RID is taken when the region is lit. If not, it is
            taken when a stationary point would be, and misses a fast ship.

    Example:
        >>> import sarjax
        >>> sarjax.ChipSettings(size=64, extras=("motion",)).channels
        ('SAR', 'TFD', 'RID', 'centroid', 'drift', 'coherence')
    """

    size: int = 96
    patches: tuple[tuple[int, int], ...] = ((256, 256),)
    context: float = 1.4
    margin: tuple[int, int] = (16, 12)
    extras: tuple[str, ...] = ()
    rid_follows_ship: bool = field(default=True, repr=False)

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
        if "radar" in self.extras and "motion" not in self.extras:
            raise InputError(f"extras is {self.extras}; put 'motion' before 'radar'")

    @property
    def with_every_map(self) -> "ChipSettings":
        """With every aligned channel, so that networks which differ in those share its chips."""
        kept = (name for name in EXTRAS if name != "radar" or name in self.extras)
        return dataclasses.replace(self, extras=tuple(kept))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of a chip's channels, in order."""
        return CHANNELS + tuple(channel for name in self.extras for channel in EXTRAS[name])

    def memory_bytes(self, count: int, at_once: int) -> int:
        """Estimated peak memory for `count` chips, of which `at_once` are cut together."""
        working = BYTES_PER_PATCH_PIXEL * math.prod(self.patches[-1])
        return at_once * working + BYTES_PER_CHIP_VALUE * count * self.size**2 * len(self.channels)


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
    image: Image,
    region: Float[Array, " 4"],
    settings: ChipSettings,
    recorded: Float[ArrayLike, ""] = 1.0,
) -> Float[Array, "size size channels"]:
    """The SAR, TFD and RID of one region, each in decibels scaled from 0 to 1, then any extras.

    All three have azimuth down their rows, since Doppler is proportional to azimuth after
    deramping. Columns are range in the SAR and RID channels. In the TFD they are slow time over one
    PRF of Doppler, with the scene's centroid in the middle. It accepts `jit`, `vmap` and `grad`.

    Args:
        image: One SLC, simulated or real.
        region: x0, y0, x1, y1 in the image's pixels, where x is range.
        settings: The chip's size, context and channels.
        recorded: The share of the region's aperture that was recorded, for the "radar" extras.

    Returns:
        `[size, size, channels]`.

    Example:
        >>> import sarjax
        >>> import jax
        >>> import jax.numpy as jnp
        >>> sensor = sarjax.PRESETS["short_cpi"]
        >>> grid = sarjax.Acquisition(sensor, extent_m=(200.0, 50.0)).grid
        >>> image = sarjax.Image(jnp.ones(grid.shape, jnp.complex64), grid, sensor.radar)
        >>> settings = sarjax.ChipSettings(size=64, patches=((64, 64),))
        >>> region = jnp.array([20.0, 40.0, 40.0, 56.0])
        >>> jax.jit(sarjax.chip, static_argnums=2)(image, region, settings).shape
        (64, 64, 3)
    """
    chex.assert_shape([image.pixels, region], [(None, None), (4,)])
    branches = [functools.partial(_chip, settings, patch) for patch in settings.patches]
    return jax.lax.switch(
        patch_index(region, settings), branches, image, region, jnp.asarray(recorded)
    )


def _chip(
    settings: ChipSettings, shape: tuple[int, int], image: Image, region: Array, recorded: Array
) -> Array:
    (rows, columns), size = shape, settings.size
    corner = jnp.round(boxes.centre(region)[::-1]).astype(int) - jnp.array([rows, columns]) // 2
    patch = cut_patch(image, corner, shape)
    to_patch = jnp.tile(corner[::-1], 2)
    x0, y0, x1, y1 = chip_frame(region, settings) - to_patch

    mask = _mask(region - to_patch, shape, settings.margin)
    masked = patch.replace(pixels=(patch.pixels.T * mask.T).T)
    signal = backtrack(masked)
    radar, range_m = image.radar, image.grid.middle_range_m
    window = window_length(radar, range_m, rows)
    # Frames closer than the chip's columns would only be averaged away by the resize.
    hop = max(window // 16, rows // size)
    bins, middle = 2 * window, hop * round(rows / 2 / hop)
    follows = settings.rid_follows_ship and not radar.spotlight
    instant = lit_sample(masked, range_m, window, middle) if follows else middle

    def resize(values: Array) -> Array:
        return _resample(values, (x0, x1), (y0, y1), size).T

    # Bin `bins / 2` is centred on the patch's row `rows / 2`.
    d0, d1 = ((y - 0.5) * bins / rows + 0.5 for y in (y0, y1))
    maps = (
        resize(_filled(power(patch.pixels.T))),
        _resample(spectrogram(signal, window, hop).T, (d0, d1), (0.5, rows / hop + 0.5), size),
        _resample(power(spectrum_at(signal, window, instant)).T, (d0, d1), (x0, x1), size),
    )
    channels = [_scaled(*pair) for pair in zip(maps, DYNAMIC_RANGE_DB, strict=True)]
    if "motion" in settings.extras:
        band = min(radar.doppler_bandwidth_hz(range_m) / radar.prf_hz, 1.0)
        # A spotlight lights every ship at the same times, however it moves.
        target = None if radar.spotlight else mask.T
        pixels = baseband(patch)
        motion, halves = motion_maps(pixels, band, target, maps[0], resize)
        channels += motion
    if "radar" in settings.extras:
        shown = jnp.stack([y1 - y0, x1 - x0])
        flat = cues(radar, range_m, shown, pixels, mask.T, halves, recorded)
        channels += [jnp.full((size, size), value) for value in flat]
    if "complex" in settings.extras:
        channels += complex_maps(baseband(patch), resize)
    return jnp.stack(channels, axis=-1)


def _filled(intensity: Array) -> Array:
    """Fill no-data pixels with the geometric mean, so that an image's edge sets no scale."""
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
        values, (size, size), (0, 1), scale, -start * scale, "linear", precision="highest"
    )


def _scaled(values: Array, dynamic_range_db: float) -> Array:
    """Logarithm, then min-max. A constant map becomes zeros."""
    peak = values.max()
    level = jnp.log(values / jnp.where(peak > 0, peak, 1) + 10 ** (-dynamic_range_db / 10))
    return (level - level.min()) / jnp.maximum(level.max() - level.min(), 1e-3)
