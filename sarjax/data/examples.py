"""Training examples: tiles and chips cut at random from a simulated scene, and flipped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key, PRNGKeyArray

from sarjax import boxes
from sarjax._backend import fourier
from sarjax._backend.batching import each
from sarjax.boxes import Boxes
from sarjax.data.batches import Batch, as_batch
from sarjax.data.stream import TRUTH
from sarjax.detection.letterbox import WHITE
from sarjax.imaging.cues import SIGNED
from sarjax.imaging.detected import log_scaled, multilook, to_8bit
from sarjax.imaging.doppler import Beam
from sarjax.imaging.features import ChipSettings, chip_frame, chips_of, into_chip
from sarjax.imaging.image import Image, doppler_offsets_hz, power
from sarjax.physics.ship import STATES
from sarjax.scenes.simulation import Simulation

AIMED = 0.6
"""The part of the tiles that are placed to hold a ship, which a large scene's seldom would."""

LEAST_PART, LEAST_PIECE = 0.25, 32.0
"""A ship cut by a tile's edge is labelled if that part of it, or so many rows, are inside."""

LEAST_ROWS = 6.0
"""A ship shorter than this is left to a finer scale, and one longer than a tile to a coarser."""

SHIP_REGIONS = 0.8
JITTER, WILD_JITTER, WILD = 0.07, 0.3, 0.2
"""Standard deviations of a region's edges, in ship sizes, and the part that get the larger."""

GHOST_BLUR = 6.0
"""Pixels by which an azimuth ambiguity is larger than its hull."""

MATCH_IOU = 0.3
"""A region is about the ship that it overlaps by this much. Any other is a false alarm."""

CUT_SHORT, LEAST_RECORDED = 0.12, 0.4
"""The part of a stripmap's scenes that lose one end of the aperture, and the least that is left."""

BYTES_PER_TILE_PIXEL = 12


@dataclass(frozen=True)
class Tiles:
    """Cuts windows of `side` pixels from the detected image, shared among the scales of `looks`."""

    side: int
    looks: tuple[tuple[int, int], ...]
    states: bool = False
    """Whether the classes are static and moving, and not one for all ships."""
    eight_bit: bool = False
    """Whether pixels are 8-bit amplitudes over 255, as a labelled folder's are, and not in dB."""

    channels = ("SAR",)
    ships_only = False

    @property
    def classes(self) -> tuple[str, ...]:
        return STATES if self.states else ("ship",)

    def memory_bytes(self, count: int, at_once: int) -> int:
        """Estimated peak memory for `count` tiles, each of which takes no more while it is cut."""
        return BYTES_PER_TILE_PIXEL * max(count, at_once) * self.side**2

    def of_scenes(self, keys: Key[Array, " scenes"], simulations: Simulation, count: int) -> Batch:
        """`count` tiles from each of a batch of scenes."""
        return each(lambda key, simulation: self(key, simulation, count), keys, simulations)

    def __call__(self, key: PRNGKeyArray, simulation: Simulation, count: int) -> Batch:
        intensity, keys = power(simulation.image.pixels), jax.random.split(key, count)
        labels, parts = simulation.labels, []
        for scale, looks in enumerate(self.looks):
            ships = labels.boxes / jnp.tile(jnp.array(looks[::-1]), 2)[None]
            rows, finest, coarsest = boxes.size(ships)[:, 1], scale == 0, looks == self.looks[-1]
            wanted = (finest | (rows >= LEAST_ROWS)) & (coarsest | (rows <= self.side))
            cut = jax.vmap(_tile, (0, None, None, None, None))
            scene = multilook(intensity, looks), ships, labels.valid & wanted
            parts.append(cut(keys[scale :: len(self.looks)], *scene, self.side))
        pixels, inside, shown, flips = map(jnp.concatenate, zip(*parts, strict=True))
        if self.eight_bit:
            images = jax.vmap(to_8bit)(jnp.sqrt(pixels))[..., None] / WHITE
        else:
            images = jax.vmap(log_scaled)(pixels)
        truth = {name: jnp.tile(labels.fields[name], (count, 1)) for name in TRUTH}
        truth = _mirrored_course(truth, jnp.zeros_like(flips), flips)
        return as_batch(
            images, Boxes(inside, truth["moving"] * int(self.states), shown, None, truth)
        )


def _tile(
    key: PRNGKeyArray, intensity: Array, ships: Array, wanted: Array, tile: int
) -> tuple[Array, Array, Array, Array]:
    """A window's pixels, the boxes in it, which of those count, and whether it was flipped."""
    place_key, ship_key, choice_key = jax.random.split(key, 3)
    place = jax.random.uniform(place_key, (2,))
    aim, flip = jax.random.uniform(choice_key, (2,))
    spare = jnp.array(intensity.shape[::-1]) - tile
    ship = jax.random.categorical(ship_key, jnp.where(wanted, 0.0, -1e9))
    aimed = boxes.centre(ships[ship]) - place * tile
    corner = jnp.where((aim < AIMED) & wanted[ship] & (spare > 0), aimed, place * spare)
    corner = jnp.clip(jnp.round(corner), jnp.minimum(spare, 0), jnp.maximum(spare, 0)).astype(int)

    columns, rows = corner[:, None] + jnp.arange(tile)[None]
    moved = ships - jnp.tile(corner, 2)[None]
    rows = jnp.where(flip < 0.5, rows[::-1], rows)
    flipped = moved.at[:, 1].set(tile - moved[:, 3]).at[:, 3].set(tile - moved[:, 1])
    inside = boxes.clip(jnp.where(flip < 0.5, flipped, moved), tile, tile)
    pixels = intensity.at[rows[:, None], columns[None]].get(
        mode="fill", fill_value=0, wrap_negative_indices=False
    )
    (width, height), (whole_width, _) = boxes.size(inside).T, boxes.size(ships).T
    piece = (height >= LEAST_PIECE) & (width >= LEAST_PART * whole_width)
    shown = piece | (boxes.area(inside) > LEAST_PART * boxes.area(ships))
    return pixels, inside, wanted & shown, flip < 0.5


@dataclass(frozen=True)
class Chips:
    """Cuts the ships' regions, jittered as a first stage's would be. With `negatives`, it also cuts
    ghosts, bright spots and regions far off, so that a network learns to reject a false alarm. One
    that is told the share of the aperture recorded then also sees apertures that are cut short.
    """

    settings: ChipSettings
    negatives: bool = False

    classes = STATES

    @property
    def side(self) -> int:
        return self.settings.size

    @property
    def channels(self) -> tuple[str, ...]:
        return self.settings.channels

    @property
    def ships_only(self) -> bool:
        return not self.negatives

    def memory_bytes(self, count: int, at_once: int) -> int:
        return self.settings.memory_bytes(count, at_once)

    def of_scenes(
        self,
        keys: Key[Array, " scenes"],
        simulations: Simulation,
        count: int,
        taken: Int[Array, " scenes"] | None = None,
        most: int | None = None,
    ) -> Batch:
        """`count` chips from each of a batch of scenes. Or only as many as are `taken`, and at
        `most` so many in all, followed by rows that are not valid.
        """
        images, recorded, regions, ships = each(
            lambda key, simulation: self._planned(key, simulation, count), keys, simulations
        )
        wanted = None
        if taken is not None:
            wanted = jnp.arange(count)[None] < taken[:, None]
            ships = ships.replace(valid=ships.valid & wanted[..., None])
        chips = chips_of(images, regions, self.settings, recorded, wanted, most)
        batch = jax.vmap(as_batch)(chips, ships)
        return batch | {name: batch[name][:, :, 0] for name in ships.fields}

    def __call__(self, key: PRNGKeyArray, simulation: Simulation, count: int) -> Batch:
        keys, one = jax.tree.map(lambda array: array[None], (key, simulation))
        return jax.tree.map(lambda array: array[0], self.of_scenes(keys, one, count))

    def _planned(
        self, key: PRNGKeyArray, simulation: Simulation, count: int
    ) -> tuple[Image, Array, Array, Boxes]:
        """The image to cut, the share of its aperture that is left, the regions and their ships."""
        image, labels, settings = simulation.image, simulation.labels, self.settings
        regions, ship, valid = self._regions(key, image, labels, count)
        box = into_chip(labels.boxes[ship], chip_frame(regions, settings), settings)
        truth = {name: labels.fields[name][ship] for name in TRUTH}
        truth["box"] = boxes.clip(box, settings.size, settings.size)
        ships = Boxes(truth["box"], labels.classes[ship], valid, None, truth)[:, None]
        recorded = jnp.ones(())
        if self.negatives and "radar" in settings.extras and image.radar.mode == "stripmap":
            image, recorded = _cut_short(jax.random.fold_in(key, 2**19), image)
        return image, recorded, regions, ships

    def _regions(
        self, key: PRNGKeyArray, image: Image, labels: Boxes, count: int
    ) -> tuple[Array, Array, Array]:
        """The regions, the ship that each is about, and whether it is about any."""
        order_key, kind_key, spot_key, jitter_key, ghost_key = jax.random.split(key, 5)
        ships, margin = labels.valid.sum(), self.settings.margin
        order = jnp.argsort(jax.random.uniform(order_key, labels.valid.shape) - labels.valid)
        ship = order[jnp.arange(count) % jnp.maximum(ships, 1)]
        true = labels.boxes[ship]
        size = jnp.where(ships > 0, boxes.size(true), jnp.array(margin[::-1])[None] * 1.5)
        if self.ships_only:
            regions = _jittered(jitter_key, boxes.centre(true), size, jnp.full(count, JITTER))
            return regions, ship, labels.valid[ship]
        kind, wild = jax.random.uniform(kind_key, (2, count))
        spots = _bright_spots(spot_key, power(image.pixels), labels, margin, count)
        on_ship = (kind < SHIP_REGIONS) & (jnp.arange(count) < 2 * ships)
        centre = jnp.where(on_ship[:, None], boxes.centre(true), spots)
        if image.radar.integration_s is None:
            ghost, seen = _a_ghost(ghost_key, image, labels)
            centre = centre.at[-1].set(jnp.where(seen, boxes.centre(ghost), centre[-1]))
            size = size.at[-1].set(jnp.where(seen, boxes.size(ghost) + GHOST_BLUR, size[-1]))
        regions = _jittered(jitter_key, centre, size, jnp.where(wild < WILD, WILD_JITTER, JITTER))
        overlap = boxes.iou(regions[:, None], labels.boxes[None]) * labels.valid[None]
        return regions, overlap.argmax(axis=1), overlap.max(axis=1) >= MATCH_IOU


def _cut_short(key: PRNGKeyArray, image: Image) -> tuple[Image, Array]:
    """Now and then, the image without the Doppler of its first or last pulses; and what is left."""
    radar, (chance, share, end) = image.radar, jax.random.uniform(key, (3,))
    offsets = doppler_offsets_hz(radar, len(image.pixels)) / radar.prf_hz
    energy = Beam.of(radar, image.grid.middle_range_m).power(offsets)
    order = np.argsort(offsets)
    below = jnp.asarray((np.cumsum(energy[order]) / energy.sum())[np.argsort(order)])
    recorded = jnp.where(chance < CUT_SHORT, LEAST_RECORDED + (1 - LEAST_RECORDED) * share, 1.0)
    kept = (jnp.where(end < 0.5, below, 1 - below) <= recorded) | (recorded == 1)
    pixels = fourier.ifft(fourier.fft(image.pixels, axis=0) * kept[:, None], axis=0)
    return image.replace(pixels=pixels), recorded


def _jittered(key: PRNGKeyArray, centre: Array, size: Array, jitter: Array) -> Array:
    spread = jitter[:, None] + 0.5 / size
    shift, stretch = jax.random.normal(key, (2, *size.shape)) * spread[None]
    return boxes.from_centre(centre + 0.7 * shift * size, size * jnp.exp(1.4 * stretch))


def _a_ghost(key: PRNGKeyArray, image: Image, labels: Boxes) -> tuple[Array, Array]:
    """The box of one of the ships' first azimuth ambiguities, and whether any is in the image."""
    radar, grid = image.radar, image.grid
    apart_m = radar.ambiguity_m(grid.middle_range_m)
    step = jnp.array(
        [-apart_m * math.tan(radar.squint()) / grid.step_m[1], apart_m / grid.step_m[0]]
    )
    ghosts = jnp.concatenate([labels.hulls + side * jnp.tile(step, 2)[None] for side in (-1, 1)])
    seen = boxes.area(boxes.clip(ghosts, *grid.shape)) > 0
    return ghosts[jax.random.categorical(key, jnp.where(seen, 0.0, -1e9))], seen.any()


def _bright_spots(
    key: PRNGKeyArray, intensity: Array, labels: Boxes, cell: tuple[int, int], count: int
) -> Float[Array, "count 2"]:
    """Places off the ships, favouring those that stand out both along and across the track, as
    ghosts, buildings and sea spikes do and lines of sidelobes do not.
    """
    level = jnp.log(multilook(intensity, cell) + 1e-30)
    around = [(jnp.roll(level, 3, axis) + jnp.roll(level, -3, axis)) / 2 for axis in (0, 1)]
    contrast = jnp.clip(level - jnp.maximum(*around), 0, 2.5).ravel()
    rows, columns = jnp.indices(level.shape).reshape(2, -1) + 0.5
    size = jnp.array(cell[::-1], level.dtype)[None]
    centres = jnp.stack([columns, rows], axis=-1) * size
    cells = boxes.from_centre(centres, size)
    taken = (boxes.intersection(cells[:, None], labels.boxes[None]) > 0).any(axis=1)
    weights = jnp.where(taken, 1e-6, jnp.exp(3 * contrast))
    return jax.random.choice(key, centres, (count,), p=weights / weights.sum())


def mirrored(batch: Batch, channels: Sequence[str], axes: Bool[Array, "batch 2"]) -> Batch:
    """Flips each example in range, azimuth or both, as its `axes` say.

    The TFD's columns are slow time, so they reverse with azimuth and not with range. Doppler
    reverses with azimuth too, which changes the sign of the centroid and the radial speeds.
    """
    images, (across, along) = batch["image"], axes.T[..., None, None, None]
    in_time = (np.array(channels) == "TFD")[None, None, None]
    signs = np.where(np.isin(channels, ("centroid", *SIGNED)), -1, 1).astype(images.dtype)
    images = jnp.where(along, images[:, ::-1] * signs[None, None, None], images)
    images = jnp.where(jnp.where(in_time, along, across), images[:, :, ::-1], images)
    flipped = jnp.tile(axes, 2)[:, None] & batch["valid"][..., None]
    ships = jnp.where(flipped, images.shape[1] - jnp.roll(batch["boxes"], 2, -1), batch["boxes"])
    changes = {"image": images, "boxes": ships} | ({"box": ships[:, 0]} if "box" in batch else {})
    return (_mirrored_course(batch, *axes.T) if "heading_deg" in batch else batch) | changes


def _mirrored_course(truth: Batch, across: Array, along: Array) -> Batch:
    """The heading that a flipped image shows, and the radial speed that its Doppler does."""
    heading, radial = truth["heading_deg"], truth["radial_speed_mps"]
    across, along = (flips.reshape(-1, *[1] * (heading.ndim - 1)) for flips in (across, along))
    heading = jnp.where(along, 180 - heading, heading)
    heading = jnp.where(across, -heading, heading) % 360
    return truth | {"heading_deg": heading, "radial_speed_mps": jnp.where(along, -radial, radial)}
