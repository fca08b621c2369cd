"""Mosaic, scale, shift, flips and gain: augmentation of labelled images.

A training image is four quarters that meet at a seam. Each shows one source through its own
affine map. The host draws the maps and moves the boxes, and the device moves the pixels. Without
mosaic the seam lies far to the lower right, so that the first quarter is everything.

With `crop`, each quarter is a window on its source, mostly aimed at a ship. Ships are a few per
cent of an image, so a step then sees several times as many of them for its cost.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from sarjax._backend import devices
from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.imaging.detected import PADDING, WHITE

LEAST_SIDE_PX = 2.0
LEAST_VISIBLE = 0.1
"""A box is dropped when no more than this share of it is left in the image."""

FAR = 1e6

# Where each quarter's source starts from the seam, in units of its own width and height.
_QUARTERS = np.array([[-1, -1], [0, -1], [-1, 0], [0, 0]])


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """How training images vary.

    Attributes:
        mosaic: The chance that an image is made of four.
        closing_epochs: The last epochs, which have no mosaic.
        scale: Sizes are multiplied by 1 plus or minus up to this.
        shift: The most that an image moves, as a share of its side.
        gain: Brightness is multiplied by 1 plus or minus up to this.
        flip_x: The chance of swapping left and right.
        flip_y: The chance of swapping top and bottom.
        transpose: The chance of swapping x and y. With both flips it gives all eight symmetries.
        label_offset_px: How far a data set's boxes lie from their ships in x and y. It is removed
            for training, and added to detections only when they are scored on that data set.
        crop: The side of the training images, where they are to be windows on the whole ones.
        aim: With `crop`, the chance that a window holds a ship. The others show sea and land.
    """

    mosaic: float = 1.0
    closing_epochs: int = 10
    scale: float = 0.5
    shift: float = 0.1
    gain: float = 0.4
    flip_x: float = 0.5
    flip_y: float = 0.0
    transpose: float = 0.0
    label_offset_px: tuple[float, float] = (0.0, 0.0)
    crop: int = 0
    aim: float = 0.75

    def __post_init__(self) -> None:
        for name in "mosaic", "shift", "gain", "flip_x", "flip_y", "transpose", "aim":
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise InputError(f"{name} is {value}; give a number from 0 to 1")
        if not 0 <= self.scale < 1:
            raise InputError(f"scale is {self.scale}; give 0 or more, and less than 1")
        if self.crop not in (0, *range(64, 4097, 32)):
            raise InputError(f"crop is {self.crop}; give 0, or a multiple of 32 from 64 to 4096")
        if self.closing_epochs < 0:
            raise InputError(f"closing_epochs is {self.closing_epochs}; give 0 or more")
        if not all(map(math.isfinite, self.label_offset_px)):
            raise InputError(f"label_offset_px is {self.label_offset_px}; give finite numbers")


class Sources(NamedTuple):
    """Images at the top left of equal squares, with their boxes. A class of -1 is padding."""

    pixels: UInt8[np.ndarray, "sources size size"]
    extents: Int[np.ndarray, "sources 2"]  # Width and height.
    scales: Float[np.ndarray, " sources"]  # From the files' pixels to these.
    objects: Float[np.ndarray, "sources most 5"]


class Plan(NamedTuple):
    """Where a batch's pixels come from. Each map takes (x, y, 1) to a source's x and y."""

    seams: Float[np.ndarray | Array, "batch 2"]
    sources: Int[np.ndarray | Array, "batch 4"]
    extents: Int[np.ndarray | Array, "batch 4 2"]
    maps: Float[np.ndarray | Array, "batch 4 2 3"]
    gains: Float[np.ndarray | Array, "batch 4"]


def draw(
    random: np.random.Generator, sources: Sources, batch: int, slots: int, settings: Augmentation
) -> tuple[Plan, Boxes]:
    """A plan for each of the first `batch` sources, with partners from all, and its targets."""
    count, size = len(sources.pixels), settings.crop or sources.pixels.shape[1]
    mosaic = random.random((batch, 1)) < settings.mosaic
    chosen = random.choice(count, (batch, 4), p=_interest(sources) if settings.crop else None)
    chosen[np.arange(batch), random.integers(4, size=batch) * mosaic[:, 0]] = np.arange(batch)
    scale = 1 + settings.scale * random.uniform(-1, 1, (batch, 1))
    middle = size * (0.5 + settings.shift * random.uniform(-1, 1, (batch, 2)))
    seams = np.where(mosaic, middle + scale * size * random.uniform(-0.5, 0.5, (batch, 2)), FAR)
    gains = 1 + settings.gain * random.uniform(-1, 1, (batch, 4))
    signs = np.where(random.random((batch, 4, 2)) < [settings.flip_x, settings.flip_y], -1, 1)
    swapped = random.random((batch, 4, 1, 1)) < settings.transpose

    # Each source turns about its own centre: output = centre + linear (source - extent / 2).
    extents, objects = sources.extents[chosen], sources.objects[chosen]
    linear = np.where(swapped, np.eye(2)[::-1], np.eye(2)) * (signs * scale[..., None])[..., None]
    if settings.crop:
        seams, centres = _windows(random, objects, extents, linear, mosaic, settings)
    else:
        beside_seam = seams[:, None] + (_QUARTERS + 0.5) * np.abs(_apply(linear, extents))
        centres = np.where(mosaic[..., None], beside_seam, middle[:, None])
    origins = centres - _apply(linear, extents / 2)
    inverse = np.linalg.inv(linear)
    maps = np.concatenate([inverse, -_apply(inverse, origins)[..., None]], axis=-1)

    offsets = (sources.scales[chosen][..., None] * settings.label_offset_px)[:, :, None, None]
    corners = objects[..., :4].reshape(batch, 4, -1, 2, 2) - offsets
    corners = _apply(linear[:, :, None, None], corners) + origins[:, :, None, None]
    targets = _targets(np.sort(corners, axis=-2), objects[..., 4], _frames(seams, size), slots)
    return Plan(seams, chosen, extents, maps, gains), targets


def _interest(sources: Sources) -> np.ndarray:
    """Each source's chance to be a partner. Errors gather in harbours, and windows seldom show
    one, so an image that is full of contrast counts up to four times.
    """
    places = (np.arange(32) + 0.5) / 32 * sources.extents[..., None]
    (x, y), each = places.astype(int).swapaxes(0, 1), np.arange(len(places))[:, None, None]
    grey = sources.pixels[each, y[:, :, None], x[:, None]].reshape(len(places), -1)
    busy = np.mean(np.abs(grey - np.median(grey, axis=1, keepdims=True)) > 48, axis=1)
    weights = np.minimum(1 + 20 * busy, 4)
    return weights / weights.sum()


def _windows(
    random: np.random.Generator,
    objects: np.ndarray,
    extents: np.ndarray,
    linear: np.ndarray,
    mosaic: np.ndarray,
    settings: Augmentation,
) -> tuple[np.ndarray, np.ndarray]:
    """Seams, and where each source's centre goes, so that a quarter shows one ship or any spot."""
    pick = (random.random(objects.shape[:3]) + (objects[..., 4] >= 0)).argmax(-1)
    ship = np.take_along_axis(objects, pick[..., None, None], axis=2)[:, :, 0]
    aimed = (random.random((*pick.shape, 1)) < settings.aim) & (ship[..., 4:] >= 0)
    anywhere = random.random(extents.shape) * extents
    spots = np.where(aimed, (ship[..., :2] + ship[..., 2:4]) / 2, anywhere)
    spans = aimed * np.abs(_apply(linear, ship[..., 2:4] - ship[..., :2]))

    # The two sides of a seam share the room by what their ships need.
    needs = spans + settings.crop * random.uniform(0.05, 0.3, spans.shape)
    before, after = (needs.max(axis=1, where=side == _QUARTERS, initial=0) for side in (-1, 0))
    seams = np.where(mosaic, settings.crop * before / (before + after), FAR)

    low, high = _frames(seams, settings.crop)
    landings = random.uniform(-0.5, 0.5, spans.shape) * np.maximum(high - low - spans, 0)
    # A source slides to cover its quarter, but for a little of the padding that detection meets.
    play = np.maximum(np.abs(_apply(linear, extents)) - (high - low), 0) / 2
    play += settings.shift * settings.crop * random.random(play.shape)
    return seams, (low + high) / 2 + np.clip(
        landings - _apply(linear, spots - extents / 2), -play, play
    )


def _frames(seams: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The upper left and lower right corners of each image's quarters."""
    seams = np.clip(seams, 0, size)[:, None]
    return np.where(_QUARTERS < 0, 0, seams), np.where(_QUARTERS < 0, seams, size)


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return matrices[..., 0] * vectors[..., :1] + matrices[..., 1] * vectors[..., 1:]


def _targets(
    corners: np.ndarray, classes: np.ndarray, frames: tuple[np.ndarray, np.ndarray], slots: int
) -> Boxes:
    """The boxes that are left in each image's quarters, in `slots` places."""
    low, high = (corner[:, :, None, None] for corner in frames)
    whole, boxes = (c.reshape(len(c), -1, 4) for c in (corners, np.clip(corners, low, high)))
    sides, classes = boxes[..., 2:] - boxes[..., :2], classes.reshape(boxes.shape[:2])
    visible = sides.prod(-1) > LEAST_VISIBLE * (whole[..., 2:] - whole[..., :2]).prod(-1)
    valid = (classes >= 0) & visible & (sides > LEAST_SIDE_PX).all(-1)
    kept = np.arange(len(valid))[:, None], np.argsort(~valid, axis=1, kind="stable")[:, :slots]
    return Boxes(boxes[kept].astype(np.float32), classes[kept].astype(np.int32), valid[kept])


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
