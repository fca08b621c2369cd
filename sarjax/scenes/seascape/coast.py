"""Coasts, rivers, islets, quays and piers. They are drawn first, and know nothing of the ships."""

import functools

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from sarjax._backend.batching import stored
from sarjax.physics.draws import Draws
from sarjax.scenes.seascape.distribution import Seascapes
from sarjax.scenes.seascape.fields import Axes, Map, fractals, slopes

FAR = -1e4
RIVERS, ISLETS = 0.25, 0.22


class Coast(struct.PyTreeNode):
    """Maps of about how far inside each thing a pixel is, in pixels. Outside, they are negative."""

    inland: Map
    quays: Map
    shore: Map
    """`inland` without its small bays and rocks, for ships to lie along."""
    angle: Array
    """Of the harbour's main quay, from the columns' axis."""
    has_land: Array


def draw_coast(key: PRNGKeyArray, seascapes: Seascapes, side: int, ship_px: Array) -> Coast:
    """Quays and islets are in proportion to `ship_px`, the length of the scene's usual ship."""
    draws_key, bays_key, rocks_key = jax.random.split(key, 3)
    draws = Draws(draws_key, 112)
    has_land = draws.chance(seascapes.land_fraction)
    harbour, river = draws.chance(seascapes.harbour_fraction), draws.chance(RIVERS)
    angle = draws.uniform(0, 4)
    angle = jnp.pi / 2 * jnp.where(draws.chance(0.25), jnp.round(angle) + draws.normal(0.05), angle)
    axes = Axes.of(side).turned(angle).moved(0.0, side * draws.uniform(-0.3, 0.35))
    bays, banks = fractals(bays_key, side, 1.5 * side, 3.0, shrink=8)
    rocks, _ = fractals(rocks_key, side, 60.0, 1.9)

    winding = side * draws.uniform(0.01, 0.25) * jnp.where(harbour, 0.45, 1.0)
    near = axes.v + winding * bays
    width = jnp.maximum(ship_px * draws.uniform(1.0, 5.0), side * draws.uniform(0.15, 0.5))
    natural = stored(jnp.where(river, jnp.maximum(near, -near - width * (1 + 0.2 * banks)), near))
    natural /= jnp.maximum(jnp.hypot(*slopes(natural)), 0.7)
    quays, basin = _harbour(draws, axes, side, jnp.clip(ship_px, 18, 0.55 * side))
    quays = stored(jnp.where(has_land & harbour, quays, FAR))
    natural = jnp.where(has_land, jnp.where(harbour, jnp.minimum(natural, -basin), natural), FAR)

    islets = functools.reduce(jnp.maximum, [_islet(draws, side, ship_px, rocks) for _ in range(4)])
    islets = jnp.where(draws.chance(ISLETS * seascapes.clutter_fraction), islets, FAR)
    shore = stored(jnp.maximum(jnp.maximum(natural, islets), quays))
    inland = jnp.maximum(jnp.maximum(natural + draws.uniform(0.3, 4.5) * rocks, islets), quays)
    return Coast(stored(inland), quays, shore, angle, has_land)


def _rectangle(axes: Axes, length: Array, width: Array) -> Map:
    return jnp.minimum(length / 2 - jnp.abs(axes.u), width / 2 - jnp.abs(axes.v))


def _harbour(draws: Draws, axes: Axes, side: int, ship: Array) -> tuple[Map, Map]:
    """Wharves along the shore, piers out from it and a breakwater; and a basin dug into it."""

    def somewhere(offshore: Array) -> Axes:
        askew = draws.chance(0.25) * draws.normal(0.45)
        return axes.moved(side * draws.uniform(-0.5, 0.5), -offshore).turned(askew)

    def sometimes(chance: float, shape: Map) -> Map:
        return jnp.where(draws.chance(chance), shape, FAR)

    parts = []
    for chance in 0.95, 0.5:
        depth = ship * draws.uniform(0.6, 2.0)
        length = ship * draws.uniform(1.5, 7)
        parts.append(sometimes(chance, _rectangle(somewhere(-0.2 * depth), length, depth)))
    for chance in 0.6, 0.45, 0.3:
        reach, width = ship * draws.uniform(0.7, 3.0), ship * draws.log_uniform(0.04, 0.9)
        parts.append(sometimes(chance, _rectangle(somewhere(0.2 * reach), width, 1.6 * reach)))
    length, width = ship * draws.uniform(2.0, 9.0), jnp.maximum(ship * draws.uniform(0.02, 0.15), 1)
    parts.append(
        sometimes(0.3, _rectangle(somewhere(ship * draws.uniform(0.3, 2.5)), length, width))
    )
    size = ship * draws.uniform(0.6, 2.5), ship * draws.uniform(2.0, 6.0)
    basin = sometimes(0.45, _rectangle(somewhere(jnp.zeros(())), *size))
    return jnp.minimum(functools.reduce(jnp.maximum, parts), -basin), basin


def _islet(draws: Draws, side: int, ship_px: Array, rocks: Map) -> Map:
    place = side * draws.uniform(-0.6, 0.6), side * draws.uniform(-0.6, 0.6)
    axes = Axes.of(side).moved(*place).turned(draws.uniform(0, jnp.pi))
    radius = jnp.minimum(ship_px, 60) * draws.log_uniform(0.06, 0.6)
    distance = jnp.sqrt(jnp.square(axes.u / draws.uniform(1.0, 2.0)) + jnp.square(axes.v))
    return radius * (1 + 0.45 * rocks) - distance
