"""Drawing a random seascape: its radar, then its coast, then ships to suit them."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from sarjax._backend.batching import stored
from sarjax.imaging.reflectivity import System, imaged_points
from sarjax.physics.draws import Draws, from_db
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship
from sarjax.scenes.scene import Wakes
from sarjax.scenes.seascape.coast import draw_coast
from sarjax.scenes.seascape.distribution import Seascapes
from sarjax.scenes.seascape.fields import Axes, Map, blurred
from sarjax.scenes.seascape.fleet import LEAST_CONTRAST_DB, Setting, draw_fleet
from sarjax.scenes.seascape.ground import ground_sigma0
from sarjax.scenes.seascape.water import water_sigma0
from sarjax.scenes.surface import wake_level

MARGIN = 16
"""Pixels that are simulated beyond each edge, since the image wraps round."""

HULL_SIGMA0 = 2.0
SOLID_SHIPS, LEFT_DB = 4, (-30.0, -3.0)
"""The hulls that may be filled, and the part of their cross-section that their scatterers keep."""
ROUGH = 0.3
"""The share of scenes in which the waves smear small ships."""
WAVELENGTHS_M = 0.031, 0.0555
ALTITUDE_M, VELOCITY_MPS = (500e3, 800e3), 7200.0


class Seascape(struct.PyTreeNode):
    """What a detected image is made from. It is a pytree, so `vmap` and `grad` apply to it."""

    system: System
    ships: Ship
    """The fleet, padded with ships that have no echo."""
    silhouettes: Float[Array, "*batch ships corner 3"]
    ghost_cells: Float[Array, "*batch ships"]
    """The smear of each ghost, and zero for the rest."""
    unlabelled: Bool[Array, "*batch ships"]
    """The ghosts, and the decoys on land."""
    sea: Sea
    sigma0: Float[Array, "*batch side side"]
    """Of all but the ships, with the noise, and a margin round the image."""
    levels: Float[Array, "*batch 3"]
    """The sigma-nought of open sea with the noise, of the waterfront, and of a usual hull."""
    land: Bool[Array, "*batch side side"]


def draw_seascape(key: PRNGKeyArray, seascapes: Seascapes, side: int) -> Seascape:
    """Draw the scene of an image of `side` pixels."""
    keys, whole = jax.random.split(key, 6), side + 2 * MARGIN
    draws = Draws(keys[0], 32)
    shortest, longest = seascapes.length_px
    # The mean of two draws favours the middle of the range.
    usual_px = jnp.sqrt(draws.log_uniform(shortest, longest) * draws.log_uniform(shortest, longest))
    rough = draws.chance(ROUGH)
    usual_px = jnp.maximum(usual_px * jnp.where(rough, 0.7, 1.0), shortest)
    # It is small craft that the waves smear most.
    usual_m = jnp.where(rough, draws.log_uniform(20, 150), draws.log_uniform(45, 330))
    coast = draw_coast(keys[1], seascapes, whole, usual_px)
    # A ship must span more resolution cells to be told from land than from sea.
    coarsest_px = usual_px / jnp.where(coast.has_land, 5.0, 2.5)
    system = _draw_system(draws, seascapes, usual_m / usual_px, coarsest_px)
    levels = from_db(draws.uniform(*seascapes.sea_db)), from_db(draws.uniform(*seascapes.noise_db))
    floor, clutter = levels[0] + levels[1], seascapes.clutter_fraction
    sea = Sea(draws.uniform(*seascapes.wind_mps), draws.uniform(0, 2 * np.pi))
    gain_db, ashore = draws.uniform(*seascapes.ship_db), jnp.clip(coast.inland + 0.5, 0, 1)
    ghost = draws.chance(0.15 * clutter) * from_db(draws.uniform(-6, 3)) * floor

    def with_land() -> tuple[Map, Array]:
        land, overhead = ground_sigma0(keys[4], system, coast, usual_px)
        # Turned about, the same land serves as that whose ambiguity falls in the image.
        ambiguity = blurred(stored(blurred(stored(jnp.sqrt(jnp.flip(land * ashore)))))) ** 2
        front = ashore * (coast.inland < 4 + usual_px / 3)
        waterfront = (jnp.sum(jnp.sqrt(land) * front) / (front.sum() + 1)) ** 2
        return ashore * land + overhead + ghost * ambiguity / jnp.mean(land), waterfront

    land, waterfront = jax.lax.cond(ashore.any(), with_land, lambda: (0 * ashore, jnp.zeros(())))
    hulls = jnp.maximum(HULL_SIGMA0 * from_db(gain_db), floor * from_db(LEAST_CONTRAST_DB))
    setting = Setting(usual_px, rough, gain_db, jnp.stack([floor, waterfront, hulls]))
    fleet = draw_fleet(keys[2], seascapes, side, system, coast, sea, setting)

    water, noise = water_sigma0(keys[3], system, whole, levels, clutter)
    wakes = Wakes(draws.uniform(-3, 8), draws.uniform(0, 4))
    first = jax.tree.map(lambda leaf: leaf[0], fleet[0])
    water *= jax.lax.cond(
        draws.chance(0.5 * clutter) & first.moving,
        lambda: _wake(system, wakes, first, whole),
        lambda: jnp.ones((whole, whole)),
    )
    sigma0 = noise + (1 - ashore) * water + land
    if seascapes.solid_fraction:
        solid = draws.chance(seascapes.solid_fraction) & ~rough
        share = solid * (1 - from_db(draws.uniform(*LEFT_DB)))
        ships, decks = solidified(system, sea, whole, fleet[0], seascapes.ships[1], share)
        fleet, sigma0 = (ships, *fleet[1:]), sigma0 + decks
    return Seascape(system, *fleet, sea, sigma0, setting.levels, coast.inland > 0)


def _draw_system(draws: Draws, seascapes: Seascapes, spacing: Array, coarsest_px: Array) -> System:
    """As near to that spacing, and within that resolution, as the distribution allows."""
    spacing = jnp.clip(spacing, *seascapes.spacing_m)
    (least, most), (fewest, most_looks) = seascapes.oversampling, seascapes.looks
    cell = least * (jnp.clip(coarsest_px, least, most) / least) ** draws.uniform() ** 1.7
    cells = jnp.clip(cell * jnp.exp(draws.normal(0.24) * jnp.array([1, -1])), least, most)
    looks = jnp.floor(fewest + (most_looks + 1 - fewest) * draws.uniform() ** 2.2).astype(int)
    # Most images are in radar geometry, or geocoded from a near-polar orbit.
    tilt = jnp.where(
        draws.chance(0.55), 0.0, jnp.where(draws.chance(0.8), 0.2, draws.uniform(0, 1))
    )
    angle, mirror = tilt * draws.sign() + np.pi / 2 * jnp.floor(draws.uniform(0, 4)), draws.sign()
    cosine, sine = jnp.cos(angle), jnp.sin(angle)
    to_pixels = jnp.array([[cosine, -mirror * sine], [sine, mirror * cosine]]) / spacing
    incidence = jnp.radians(draws.uniform(*seascapes.incidence_deg))
    return System(
        to_pixels,
        resolution_m=cells * spacing,
        window=draws.uniform(*seascapes.window),
        looks=looks,
        incidence=incidence,
        wavelength_m=jnp.where(draws.chance(0.5), *WAVELENGTHS_M),
        range_m=draws.uniform(*ALTITUDE_M) / jnp.cos(incidence),
        velocity_mps=jnp.asarray(VELOCITY_MPS),
    )


def solidified(
    system: System, sea: Sea, side: int, fleet: Ship, count: int, share: Array
) -> tuple[Ship, Map]:
    """The fleet without `share` of its first ships' cross-section, and that as a sigma-nought."""
    count, points = min(SOLID_SHIPS, count), fleet.scatterers
    ships = jax.tree.map(lambda leaf: leaf[:count], fleet)
    decks = share * jax.vmap(_filled, (None, None, None, 0))(system, sea, side, ships).sum(0)
    points = points.replace(amplitude=points.amplitude.at[:count].mul(jnp.sqrt(1 - share)))
    return fleet.replace(scatterers=points), decks


def _filled(system: System, sea: Sea, side: int, ship: Ship) -> Map:
    """A ship's cross-section, spread evenly over its hull where that is imaged."""
    assert ship.seaway is not None
    hull = ship.seaway.hull
    keel = jnp.outer(jnp.array([-0.5, 0.5]), jnp.array([hull.length, 0, 0]))
    stern, bow = system.pixels(imaged_points(system, ship, sea, keel).position)
    (x, y), (dx, dy) = (stern + bow) / 2, bow - stern
    axes = Axes.of(side).moved(x, y).turned(jnp.arctan2(dy, dx))
    along = 2 * axes.u / jnp.hypot(dx, dy)
    width = hull.beam / system.spacing_m * jnp.sqrt(jnp.maximum(1 - along**4, 0))
    inside = jnp.clip(width / 2 - jnp.abs(axes.v), 0, 1)
    return inside * jnp.sum(ship.scatterers.amplitude**2) / (hull.length * hull.beam)


def _wake(system: System, wakes: Wakes, ship: Ship, side: int) -> Map:
    """In the image's own axes, since a wake is the same from every direction."""
    spacing = system.spacing_m
    bow = system.pixels(jnp.stack([jnp.cos(ship.heading), jnp.sin(ship.heading)]))
    turned = ship.replace(
        position=system.pixels(ship.position)[::-1] * spacing, heading=jnp.arctan2(bow[0], bow[1])
    )
    line = (jnp.arange(side) - (side - 1) / 2) * spacing
    return jnp.exp(wake_level(wakes, turned, jnp.zeros(()), line, line, (spacing, spacing)))
