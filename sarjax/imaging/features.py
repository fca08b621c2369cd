"""Chips: a region of an SLC as the channels that a classifier sees.

The first three are the SAR intensity, the time-frequency distribution (TFD) and the
range-instantaneous Doppler image (RID). The extras are optional.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from sarjax import boxes
from sarjax._backend.batching import stored, switched
from sarjax.errors import InputError
from sarjax.imaging.aligned import complex_maps, motion_maps
from sarjax.imaging.backtracking import (
    Patch,
    backtrack,
    baseband,
    lit_sample,
    range_sums,
    row_products,
    spectrogram_from,
    spectrum_at,
)
from sarjax.imaging.cues import CUES, cues
from sarjax.imaging.image import Image, power
from sarjax.imaging.strips import Window, resampling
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

GROUP_PIXELS = 2**23
"""An accelerator cuts chips of one patch size in groups of up to so many pixels."""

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
        for name in ("patches", "margin", "extras"):  # JSON has lists, which `jit` cannot hash.
            object.__setattr__(self, name, _tuples(getattr(self, name)))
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
        largest = math.prod(self.patches[-1])
        working = BYTES_PER_PATCH_PIXEL * min(at_once * largest, max(largest, GROUP_PIXELS))
        return working + BYTES_PER_CHIP_VALUE * count * self.size**2 * len(self.channels)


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
    one = image.replace(pixels=image.pixels[None])
    branches = [functools.partial(_chip, settings, patch, one) for patch in settings.patches]
    item = jnp.zeros((), int), region, jnp.asarray(recorded)
    return jax.lax.switch(patch_index(region, settings), branches, item)


def chips_of(
    images: Image,
    regions: Float[Array, "image region 4"],
    settings: ChipSettings,
    recorded: Float[Array, " image"] | None = None,
    wanted: Bool[Array, "image region"] | None = None,
    most: int | None = None,
) -> Float[Array, "image region size size channels"]:
    """The `chip` of each region of a batch of images, cut only at the patch size that it needs.

    Regions that are not `wanted` give zeros. `most` is a bound on the number that are.
    """
    count, each = regions.shape[:2]
    regions, image = regions.reshape(-1, 4), jnp.arange(count * each) // each
    index = jax.vmap(lambda region: patch_index(region, settings))(regions)
    if wanted is not None:
        index, most = jnp.where(wanted.ravel(), index, len(settings.patches)), most or len(index)
    branches: list[Callable[..., Array]]
    branches = [functools.partial(_chip, settings, patch, images) for patch in settings.patches]
    if len(branches) > 1:
        # Redone for a gradient, which would keep every patch size's arrays for every region.
        branches = list(map(jax.checkpoint, branches))
    items = image, regions, jnp.ones(len(regions)) if recorded is None else recorded[image]
    at_once = [max(GROUP_PIXELS // math.prod(patch), 1) for patch in settings.patches]
    chips = switched(index, branches, items, at_once, most)
    return chips.reshape(count, each, *chips.shape[1:])


def _chip(
    settings: ChipSettings, shape: tuple[int, int], images: Image, item: tuple[Array, Array, Array]
) -> Array:
    (rows, columns), size, (number, region, recorded) = shape, settings.size, item
    corner = jnp.round(boxes.centre(region)[::-1]).astype(int) - jnp.array([rows, columns]) // 2
    cut, to_patch = Window(images, jnp.append(number, corner), shape), jnp.tile(corner[::-1], 2)
    x0, y0, x1, y1 = chip_frame(region, settings) - to_patch
    across, down = resampling(columns, x0, x1, size), resampling(rows, y0, y1, size)
    left, top, right, bottom = region - to_patch
    tall = _taper(top, bottom, rows, settings.margin[0])[None]
    wide = _taper(left, right, columns, settings.margin[1])[:, None]

    radar, range_m = images.radar, images.grid.middle_range_m
    window = window_length(radar, range_m, rows)
    # Frames closer than the chip's columns would only be averaged away by the resize.
    hop = max(window // 16, rows // size)
    follows = settings.rid_follows_ship and not radar.spotlight
    typical, peak = cut.levels()

    def resized(values: Array, across: Array) -> Array:
        return _product(across.T, _product(values, down))

    def shown(strip: Patch, across: Array, wide: Array) -> tuple[Array, Array | None]:
        level = power(strip.pixels.T)
        # No-data pixels are filled, so that an image's edge sets no scale.
        intensity = resized(jnp.where(level > 0, level, typical), across)
        return intensity, row_products(strip, tall, wide, peak) if follows else None

    intensity, products = cut.summed(shown, across, wide)
    instant = jnp.asarray(hop * round(rows / 2 / hop))
    if products is not None:
        instant += lit_sample(products, radar, range_m, rows, window)

    def backtracked(strip: Patch, across: Array, wide: Array) -> tuple[Array, Array]:
        signal = backtrack(strip.replace(pixels=(strip.pixels.T * (wide * tall)).T))
        spectra = power(spectrum_at(signal, window, instant))
        return range_sums(signal, window, hop), _product(spectra.T, across)

    sums, spectra = cut.summed(backtracked, across * (wide > 0), wide)
    frames = spectrogram_from(sums, window, hop)
    # Bin `window` is centred on the patch's row `rows / 2`.
    d0, d1 = ((y - 0.5) * 2 * window / rows + 0.5 for y in (y0, y1))
    doppler = resampling(2 * window, d0, d1, size).T
    frames = _product(frames.T, resampling(len(frames), 0.5, rows / hop + 0.5, size))
    maps = jnp.stack([intensity.T, _product(doppler, frames), _product(doppler, spectra)])
    channels = list(jax.vmap(_scaled)(maps, jnp.array(DYNAMIC_RANGE_DB)))

    def resize(maps_of: Callable[[Array], list[Array]]) -> list[Array]:
        def of_strip(strip: Patch, across: Array) -> list[Array]:
            return [resized(values, across) for values in maps_of(baseband(strip))]

        return [values.T for values in cut.summed(of_strip, across)]

    if "motion" in settings.extras:
        band = min(radar.doppler_bandwidth_hz(range_m) / radar.prf_hz, 1.0)
        # A spotlight lights every ship at the same times, however it moves.
        pixels, target = baseband(cut.patch()), None if radar.spotlight else wide * tall
        motion, halves = motion_maps(pixels, band, target, intensity.T, resize)
        channels += motion
    if "radar" in settings.extras:
        sides = jnp.stack([y1 - y0, x1 - x0])
        flat = cues(radar, range_m, sides, pixels, wide * tall, halves, recorded)
        channels += [jnp.full((size, size), value) for value in flat]
    if "complex" in settings.extras:
        channels += complex_maps(resize)
    return jnp.stack(channels, axis=-1)


def _taper(low: Array, high: Array, count: int, margin: int) -> Array:
    """One from `low` to `high`, falling smoothly to zero over the margin."""
    place = jnp.arange(count) + 0.5
    near = 1 - jnp.clip(jnp.maximum(low - place, place - high) / margin, 0, 1)
    return stored(near**2 * (3 - 2 * near))


_product = functools.partial(jnp.matmul, precision="highest")


def _scaled(values: Array, dynamic_range_db: Array) -> Array:
    """Logarithm, then min-max. A constant map becomes zeros."""
    peak = values.max()
    level = jnp.log(values / jnp.where(peak > 0, peak, 1) + 10 ** (-dynamic_range_db / 10))
    return (level - level.min()) / jnp.maximum(level.max() - level.min(), 1e-3)


def _tuples(value: object) -> object:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value
