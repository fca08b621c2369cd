"""Drawing a random seascape: its radar, then its coast, then ships to suit them."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from sarjax._backend.batching import stored
from sarjax.imaging.reflectivity import System, imaged
from sarjax.physics.draws import Draws, from_db
from sarjax.physics.sea import Sea, draw_waves
from sarjax.physics.ship import Seaway, Ship
from sarjax.physics.vessels import HULL_NAMES, VESSEL_NAMES, VESSELS, draw_particulars, draw_vessel
from sarjax.scenes.scene import Wakes
from sarjax.scenes.seascape.coast import Coast, draw_coast
from sarjax.scenes.seascape.distribution import LENGTH_M, Seascapes
from sarjax.scenes.seascape.fields import Map, blurred
from sarjax.scenes.seascape.ground import ground_sigma0
from sarjax.scenes.seascape.mooring import moor
from sarjax.scenes.seascape.water import water_sigma0
from sarjax.scenes.surface import wake_level

MARGIN = 16
"""Pixels that are simulated beyond each edge, since the image wraps round."""

GHOSTS, DECOYS = 2, 3
"""Slots for azimuth ambiguities of ships outside the image, and for ship-like buildings."""

GHOST_DB, LEAST_CONTRAST_DB = (-3.0, 5.0), 11.0
"""The mean intensity over its hull of such a ghost, and of the dimmest ship, against the sea."""

HULL_SIGMA0 = 2.0
WAVES = 24
SMEAR_M2 = 110.0
"""A ship whose length times the resolution is less than this is given gentler motion."""
WAVELENGTHS_M = 0.031, 0.0555
ALTITUDE_M, VELOCITY_MPS = (500e3, 800e3), 7200.0


class Seascape(struct.PyTreeNode):
    """What a detected image is made from. It is a pytree, so `vmap` and `grad` apply to it."""

    system: System
    ships: Ship
    """The fleet, padded with ships that have no echo."""
    silhouettes: Float[Array, "*batch ships corner 3"]
    ghosts: Bool[Array, "*batch ships"]
    unlabelled: Bool[Array, "*batch ships"]
    """The ghosts, and the decoys on land."""
    sea: Sea
    sigma0: Float[Array, "*batch side side"]
    """Of all but the ships, with the noise, and a margin round the image."""
    levels: Float[Array, "*batch 2"]
    """The mean sigma-nought of open sea with the noise, and about that of a hull."""
    land: Bool[Array, "*batch side side"]


def draw_seascape(key: PRNGKeyArray, seascapes: Seascapes, side: int) -> Seascape:
    """Draw the scene of an image of `side` pixels."""
    keys, whole = jax.random.split(key, 6), side + 2 * MARGIN
    draws = Draws(keys[0], 32)
    shortest, longest = seascapes.length_px
    # The mean of two draws favours the middle of the range.
    usual_px = jnp.sqrt(draws.log_uniform(shortest, longest) * draws.log_uniform(shortest, longest))
    system = _draw_system(draws, seascapes, usual_px)
    coast = draw_coast(keys[1], seascapes, whole, usual_px)
    levels = from_db(draws.uniform(*seascapes.sea_db)), from_db(draws.uniform(*seascapes.noise_db))
    floor, clutter = levels[0] + levels[1], seascapes.clutter_fraction
    sea = Sea(draws.uniform(*seascapes.wind_mps), draws.uniform(0, 2 * np.pi))
    gain_db = draws.uniform(*seascapes.ship_db)
    fleet = _draw_fleet(keys[2], seascapes, side, system, coast, sea, usual_px, floor, gain_db)

    water, noise = water_sigma0(keys[3], system, whole, levels, clutter)
    wakes = Wakes(draws.uniform(-3, 8), draws.uniform(0, 4))
    first = jax.tree.map(lambda leaf: leaf[0], fleet[0])
    water *= jax.lax.cond(
        draws.chance(0.5 * clutter) & first.moving,
        lambda: _wake(system, wakes, first, whole),
        lambda: jnp.ones((whole, whole)),
    )
    ashore = jnp.clip(coast.inland + 0.5, 0, 1)
    ghost = draws.chance(0.15 * clutter) * from_db(draws.uniform(-6, 3)) * floor

    def with_land() -> Map:
        land, overhead = ground_sigma0(keys[4], system, coast, usual_px)
        # Turned about, the same land serves as that whose ambiguity falls in the image.
        ambiguity = blurred(stored(blurred(stored(jnp.sqrt(jnp.flip(land * ashore)))))) ** 2
        return water + ashore * (land - water) + overhead + ghost * ambiguity / jnp.mean(land)

    sigma0 = noise + jax.lax.cond(ashore.any(), with_land, lambda: water)
    hulls = jnp.maximum(HULL_SIGMA0 * from_db(gain_db), floor * from_db(LEAST_CONTRAST_DB))
    return Seascape(system, *fleet, sea, sigma0, jnp.stack([floor, hulls]), coast.inland > 0)


def _draw_system(draws: Draws, seascapes: Seascapes, usual_px: Array) -> System:
    """Pixels are of a size at which the scene's usual ship is as long as real ones are."""
    spacing = draws.log_uniform(55.0, 330.0) / usual_px
    spacing = jnp.clip(spacing, *seascapes.spacing_m)
    (least, most), (fewest, most_looks) = seascapes.oversampling, seascapes.looks
    cell = least * (jnp.clip(usual_px / 4, least, most) / least) ** draws.uniform() ** 1.8
    cells = jnp.clip(cell * jnp.exp(draws.normal(0.18) * jnp.array([1, -1])), least, most)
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


def _draw_fleet(
    key: PRNGKeyArray,
    seascapes: Seascapes,
    side: int,
    system: System,
    coast: Coast,
    sea: Sea,
    usual_px: Array,
    floor: Array,
    gain_db: Array,
) -> tuple[Ship, Array, Array, Array]:
    """The ships, their silhouettes, which of them are ghosts, and which are ghosts or decoys."""
    scene_key, ship_key, kind_key, hull_key, berth_key, own_key = jax.random.split(key, 6)
    (fewest, most), spacing = seascapes.ships, system.spacing_m
    slots = most + GHOSTS + DECOYS
    scene, each = Draws(scene_key, 6), Draws(ship_key, 10, (slots,))
    unlabelled, decoys = jnp.arange(slots) >= most, jnp.arange(slots) >= most + GHOSTS
    ghosts = unlabelled & ~decoys
    crowd = scene.uniform() ** 1.3 * jnp.minimum(side / (8 * usual_px), 1.0)
    count = jnp.ceil(
        fewest + (most - fewest) * crowd + 2 * scene.uniform(-0.2, 1) * (most > fewest)
    )
    wanted = each.chance(jnp.where(ghosts, 0.12, 0.45) * seascapes.clutter_fraction)
    wanted = jnp.where(unlabelled, wanted, jnp.arange(slots) < count)

    spread = each.normal(scene.uniform(0.1, 0.45)) - 0.9 * each.chance(0.17)
    length = jnp.clip(usual_px * jnp.exp(spread), *seascapes.length_px) * spacing
    limits = np.array([vessel.length for vessel in VESSELS], np.float32)
    allowed = np.isin(VESSEL_NAMES, seascapes.vessels)
    length = jnp.clip(length, *LENGTH_M)
    fits = (length[:, None] >= limits[None, :, 0]) & (length[:, None] <= limits[None, :, 1])
    odds = jnp.where(allowed[None], jnp.where(fits, 0.0, -30.0), -jnp.inf)
    kind = jax.random.categorical(kind_key, odds)
    length = jnp.clip(length, *jnp.asarray(limits)[kind].T)
    hulls = jax.vmap(draw_particulars)(jax.random.split(hull_key, slots), kind, length)
    sizes = jnp.stack([hulls.length, hulls.beam], axis=-1) / spacing
    berths = moor(berth_key, coast, sizes, wanted, decoys, side, seascapes.berthed_fraction)

    adrift = ~berths.moored & ~decoys
    speed = each.chance(seascapes.moving_fraction) * each.uniform(1.0, 9.0) * adrift
    # Both smear a ship, and by more of its length the smaller it is and the finer the image.
    calm = jnp.minimum(length * system.resolution_m[0] / system.looks / SMEAR_M2, 1.0)
    speed *= jnp.maximum(calm, 0.15)
    riding = each.uniform() ** 2 * adrift * jnp.where(coast.has_land, 0.3, 1.0) * calm
    gain_db += each.normal(2.3) - 3 * decoys
    ghost_db, named = each.uniform(*GHOST_DB), kind + HULL_NAMES.index(VESSEL_NAMES[0])

    def ship(key: PRNGKeyArray, slot: Array) -> tuple[Ship, Array]:
        vessel_key, wave_key = jax.random.split(key)
        hull, berth = jax.tree.map(lambda column: column[slot], (hulls, berths))
        bow = system.metres(berth.axis)
        heading = jnp.arctan2(bow[1], bow[0])
        drawn = draw_vessel(
            vessel_key, kind[slot], hull, heading, system.incidence, seascapes.scatterers
        )
        seaway = Seaway(hull, draw_waves(wave_key, WAVES), riding[slot])
        made = Ship(drawn.scatterers, jnp.zeros(2), heading, speed[slot], None, seaway, named[slot])

        # Its image, and not the ship itself, goes where there is room.
        keel = made.scatterers.replace(position=jnp.zeros((0, 3)), phase=jnp.zeros(0))
        seen = imaged(system, made.replace(scatterers=keel), sea)
        smear = jnp.abs(seen.defocus) * system.looks / system.resolution_m[0]
        cell = jnp.sqrt(jnp.prod(system.resolution_m))
        area = (hull.length + cell) * (hull.beam + cell) + smear * hull.length * 0.6
        contrast = jnp.sum(made.scatterers.amplitude**2) / (area * floor)
        gain = jnp.maximum(from_db(gain_db[slot]), from_db(LEAST_CONTRAST_DB) / contrast)
        gain = jnp.where(ghosts[slot], from_db(ghost_db[slot]) / contrast, gain) * berth.placed
        points = made.scatterers.replace(amplitude=made.scatterers.amplitude * jnp.sqrt(gain))
        position = system.metres(berth.centre) - seen.origin
        return made.replace(scatterers=points, position=position), drawn.silhouette

    return *jax.vmap(ship)(jax.random.split(own_key, slots), jnp.arange(slots)), ghosts, unlabelled


def _wake(system: System, wakes: Wakes, ship: Ship, side: int) -> Map:
    """In the image's own axes, since a wake is the same from every direction."""
    spacing = system.spacing_m
    bow = system.pixels(jnp.stack([jnp.cos(ship.heading), jnp.sin(ship.heading)]))
    turned = ship.replace(
        position=system.pixels(ship.position)[::-1] * spacing, heading=jnp.arctan2(bow[0], bow[1])
    )
    line = (jnp.arange(side) - (side - 1) / 2) * spacing
    return jnp.exp(wake_level(wakes, turned, jnp.zeros(()), line, line, (spacing, spacing)))
