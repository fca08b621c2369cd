"""Placing ships by where their images fall, which may be far from where they are."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from sarjax import boxes
from sarjax.boxes import Boxes
from sarjax.physics.ship import Ship
from sarjax.scenes.acquisition import Acquisition

CANDIDATES = 48
CLEARANCE = 4.0
"""Pixels kept free round each box, where there is room."""


def place(
    key: PRNGKeyArray,
    acquisition: Acquisition,
    ships: Ship,
    labels: Boxes,
    ghosts: Bool[np.ndarray, " ships"],
    beside_fraction: float,
) -> Ship:
    """Move ships, given their uncropped labels, so that their boxes are in the image and apart.

    For the `ghosts`, it is an azimuth ambiguity that is put there. `beside_fraction` of the ships
    are put right beside another, where there is room.
    """
    spot_key, side_key = jax.random.split(key)
    sensor, grid = acquisition.sensor, acquisition.grid
    radar = sensor.radar
    sizes = boxes.size(labels.boxes)
    centres = _free_centres(spot_key, sizes, labels.valid, grid.shape, beside_fraction)
    across, along = (centres - boxes.centre(labels.boxes)).T
    along, across = along * grid.step_m[0], across * grid.step_m[1]

    if radar.spotlight:
        # Moving a ship along a spotlight's track changes the range at which it is imaged.
        shift = (boxes.centre(labels.hulls)[:, 1] - grid.shape[0] / 2) * grid.step_m[0]
        across += shift * along / sensor.range_m
        moved = jnp.stack([along, across / math.sin(sensor.incidence)], axis=-1)
        return ships.replace(position=ships.position + moved)

    ahead = (
        jax.random.rademacher(side_key, ghosts.shape) * ghosts * radar.ambiguity_m(sensor.range_m)
    )
    along, across = along + ahead, across - ahead * math.tan(radar.squint())

    # The beam reaches the new place later. Delaying the voyage and the waves as much leaves the
    # ship's image as it was.
    delay = along / radar.velocity_mps
    x = along - delay * ships.speed * jnp.cos(ships.heading)
    y = across / math.sin(sensor.incidence) - delay * ships.speed * jnp.sin(ships.heading)
    ships = ships.replace(position=ships.position + jnp.stack([x, y], axis=-1))
    if ships.seaway is None:
        return ships
    waves = ships.seaway.waves.replace(epoch=ships.seaway.waves.epoch + delay)
    return ships.replace(seaway=ships.seaway.replace(waves=waves))


def _free_centres(
    key: PRNGKeyArray,
    sizes: Float[Array, "ships 2"],
    present: Array,
    shape: tuple[int, int],
    beside_fraction: float,
) -> Float[Array, "ships 2"]:
    """Largest first, give each box the first of some random places that overlaps least."""
    count = sizes.shape[0]
    whole = jnp.array(shape[::-1], sizes.dtype)
    draws = jax.random.uniform(key, (count, CANDIDATES, 2), minval=-0.5, maxval=0.5)
    beside = jax.random.bernoulli(jax.random.fold_in(key, 1), beside_fraction, (count,))
    order = jnp.argsort(-sizes.prod(axis=-1))

    def settle(step: Array, taken: Array) -> Array:
        ship, last = order[step], taken[order[step - 1]]
        close = beside[ship] & (step > 0)
        # The other box has a clearance of its own, of which a close ship leaves a pixel or more.
        size = sizes[ship] + 2 * jnp.where(close, 1 - CLEARANCE, CLEARANCE)
        size = jnp.maximum(size, 1.0)
        room = jnp.maximum(whole - sizes[ship] - 2 * CLEARANCE, 0)[None]
        centres = whole[None] / 2 + draws[ship] * room

        # Half of a close ship's places ring the last one: the same draws, pushed out to its sides.
        ring = draws[ship] / jnp.abs(draws[ship]).max(axis=1, keepdims=True)
        touching = boxes.centre(last)[None] + ring * ((boxes.size(last) + size) / 2 + 1)[None]
        fits = (jnp.abs(touching - whole[None] / 2) <= room / 2).all(axis=1)
        ringed = close & fits & (jnp.arange(CANDIDATES) < CANDIDATES // 2)
        centres = jnp.where(ringed[:, None], touching, centres)

        options = boxes.from_centre(centres, size[None] * present[ship])
        overlap = boxes.intersection(options[:, None], taken[None]).sum(axis=1)
        padded = (sizes[ship] + 2 * CLEARANCE) * present[ship]
        return taken.at[ship].set(boxes.from_centre(centres[jnp.argmin(overlap)], padded))

    return boxes.centre(jax.lax.fori_loop(0, count, settle, jnp.zeros((count, 4), sizes.dtype)))
