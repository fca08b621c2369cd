"""What each stage learns from: tiles and chips cut at random from a simulated scene."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from sarjax import boxes
from sarjax._backend.batching import each
from sarjax.boxes import Boxes
from sarjax.detection.tiling import multilook, scaled
from sarjax.detection.view import View
from sarjax.imaging.features import chip, chip_frame, into_chip
from sarjax.imaging.image import Image, power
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


def tiles(
    key: PRNGKeyArray, simulation: Simulation, view: View, count: int, states: bool = False
) -> tuple[Float[Array, "count tile tile 1"], Boxes]:
    """Tiles for the first stage, shared out among the view's scales. Their ships have one class,
    or with `states` two.
    """
    intensity, keys = power(simulation.image.pixels), jax.random.split(key, count)
    parts = []
    for scale, looks in enumerate(view.looks):
        labels = simulation.labels
        ships = labels.boxes / jnp.tile(jnp.array(looks[::-1]), 2)[None]
        rows, finest, coarsest = boxes.size(ships)[:, 1], scale == 0, looks == view.looks[-1]
        wanted = labels.valid & (finest | (rows >= LEAST_ROWS)) & (coarsest | (rows <= view.tile))
        cut = jax.vmap(_tile, (0, None, None, None, None))
        own = keys[scale :: len(view.looks)]
        parts.append(cut(own, multilook(intensity, looks), ships, wanted, view.tile))
    images, targets = jax.tree.map(lambda *pieces: jnp.concatenate(pieces), *parts)
    if states:
        targets = targets.replace(classes=jnp.tile(labels.moving.astype(int), (count, 1)))
    return images, targets


def _tile(
    key: PRNGKeyArray, intensity: Array, ships: Array, wanted: Array, tile: int
) -> tuple[Array, Boxes]:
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
    return scaled(pixels), Boxes(inside, jnp.zeros(len(ships), int), wanted & shown)


def chips(
    key: PRNGKeyArray, simulation: Simulation, view: View, count: int
) -> tuple[Float[Array, "count size size channels"], Boxes]:
    """Chips for the second stage: of true regions, jittered as the first stage's would be, and of
    ghosts and bright spots, so that it learns to reject a false alarm.
    """
    order_key, kind_key, spot_key, jitter_key, ghost_key = jax.random.split(key, 5)
    image, labels, settings = simulation.image, simulation.labels, view.chips
    ships = labels.valid.sum()
    order = jnp.argsort(jax.random.uniform(order_key, labels.valid.shape) - labels.valid)
    true = labels.boxes[order[jnp.arange(count) % jnp.maximum(ships, 1)]]
    size = jnp.where(ships > 0, boxes.size(true), jnp.array(settings.margin[::-1])[None] * 1.5)

    kind, wild = jax.random.uniform(kind_key, (2, count))
    spots = _bright_spots(spot_key, power(image.pixels), labels, settings.margin, count)
    on_ship = (kind < SHIP_REGIONS) & (jnp.arange(count) < 2 * ships)
    centre = jnp.where(on_ship[:, None], boxes.centre(true), spots)
    if image.radar.integration_s is None:
        ghost, seen = _a_ghost(ghost_key, image, labels)
        centre = centre.at[-1].set(jnp.where(seen, boxes.centre(ghost), centre[-1]))
        size = size.at[-1].set(jnp.where(seen, boxes.size(ghost) + GHOST_BLUR, size[-1]))
    spread = jnp.where(wild < WILD, WILD_JITTER, JITTER)[:, None] + 0.5 / size
    shift, stretch = jax.random.normal(jitter_key, (2, count, 2)) * spread[None]
    regions = boxes.from_centre(centre + 0.7 * shift * size, size * jnp.exp(1.4 * stretch))

    overlap = boxes.iou(regions[:, None], labels.boxes[None]) * labels.valid[None]
    ship = overlap.argmax(axis=1)
    target = into_chip(labels.boxes[ship], chip_frame(regions, settings), settings)
    targets = Boxes(
        boxes.clip(target, settings.size, settings.size)[:, None],
        labels.moving[ship].astype(int)[:, None],
        (overlap.max(axis=1) >= MATCH_IOU)[:, None],
    )
    return each(lambda region: chip(image, region, settings), regions), targets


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
