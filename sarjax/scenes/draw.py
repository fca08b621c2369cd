"""Drawing a random scene, on the device and with static shapes."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from sarjax.physics.hulls import CLASS_NAMES, class_value, draw_hull
from sarjax.physics.sea import Sea, Swell, draw_waves
from sarjax.physics.ship import Seaway, Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import box_intensity, sea_level
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.labels import label
from sarjax.scenes.placement import place
from sarjax.scenes.scene import Clutter, Land, Scene, Wakes
from sarjax.scenes.sea_state import clutter_shape, sea_sigma0_db

CLEAR_DB = 40.0
SIGMA0_DB = -25.0
"""The sea's level where each ship is given its own contrast."""


def draw_scene(key: PRNGKeyArray, acquisition: Acquisition, distribution: Distribution) -> Scene:
    """A scene with `distribution.slots` ships, of which those that were not drawn have no echo."""
    _, ship_key, place_key, contrast_key = jax.random.split(key, 4)
    d = distribution
    wind, direction, scr, cnr, clear, pointing, land, ghost_land, land_db = _uniforms(key)[3:]
    # From a key of their own, so that turning one on leaves the other draws as they were.
    height, period, swell_direction, wake, shape, offset = jax.random.uniform(
        jax.random.fold_in(key, 2**19), (6,)
    )

    slots = [most for _, most in (d.static_ships, d.moving_ships, d.ghost_ships)]
    group = np.repeat(np.arange(3), slots)
    present = np.concatenate([np.arange(most) for most in slots]) < ship_counts(key, d)[group]
    ships = jax.vmap(lambda *slot: draw_ship(d, *slot))(
        jax.random.split(ship_key, d.slots), present, jnp.asarray(group == 1)
    )
    sea = Sea(_within(d.wind_mps, wind), 2 * jnp.pi * direction)
    if d.swell_height_m and d.swell_period_s:
        size = _within(d.swell_height_m, height), _within(d.swell_period_s, period)
        sea = sea.replace(swell=Swell(*size, 2 * jnp.pi * swell_direction))
    wakes = None if d.wake_db is None else Wakes(depth := _within(d.wake_db, wake), depth / 2)
    scene = Scene(ships, sea, None, d.pointing_error_hz * (2 * pointing - 1), wakes)
    unplaced = label(acquisition, scene, cropped=False)
    ships = place(place_key, acquisition, ships, unplaced, group == 2, d.beside_fraction)

    clearance_db = CLEAR_DB * (clear < d.clear_fraction)
    shape = _within(d.clutter_shape, shape) if d.clutter_shape else clutter_shape(sea.wind)
    clutter = Clutter(shape, _within(d.cnr_db, cnr))
    if d.own_contrast:
        contrast_db = _within(d.scr_db, jax.random.uniform(contrast_key, (d.slots,)))
        floor = sea_level(acquisition, SIGMA0_DB) * (1 + 10 ** (-clutter.cnr_db / 10))
        now = jnp.where(unplaced.valid, box_intensity(unplaced), 1.0)
        gain = jnp.sqrt(floor * 10 ** (contrast_db / 10) / now)
        points = ships.scatterers.replace(amplitude=ships.scatterers.amplitude * gain[:, None])
        ships = ships.replace(scatterers=points)
        clutter = clutter.replace(sigma0_db=SIGMA0_DB - clearance_db)
    elif d.sigma0_offset_db:
        level_db = sea_sigma0_db(acquisition.sensor, sea.wind) + _within(d.sigma0_offset_db, offset)
        clutter = clutter.replace(sigma0_db=level_db - clearance_db)
    else:
        clutter = clutter.replace(scr_db=_within(d.scr_db, scr) + clearance_db)
    if d.sea_doppler_hz:
        share = jax.random.uniform(jax.random.fold_in(key, 2**19 + 1), minval=-1)
        clutter = clutter.replace(doppler_hz=d.sea_doppler_hz * share)
    if d.kept_band is not None:
        share = jax.random.uniform(jax.random.fold_in(key, 2**19 + 2))
        scene = scene.replace(kept_band=_within(d.kept_band, share))
    if d.land_fraction:
        cover, ghost_cover = (jnp.maximum(1 - u / d.land_fraction, 0) for u in (land, ghost_land))
        clutter = clutter.replace(land=Land(cover, ghost_cover, _within(d.land_db, land_db)))
    return scene.replace(ships=ships, clutter=clutter)


def ship_counts(key: PRNGKeyArray, distribution: Distribution) -> Int[Array, " 3"]:
    """How many static, moving and ghost ships `draw_scene` draws from `key`, at little cost."""
    ranges = distribution.static_ships, distribution.moving_ships, distribution.ghost_ships
    counts = [
        jnp.minimum(jnp.floor(_within((least, most + 1), uniform)), most)
        for (least, most), uniform in zip(ranges, _uniforms(key)[:3], strict=True)
    ]
    return jnp.stack(counts).astype(int)


def _uniforms(key: PRNGKeyArray) -> Float[Array, " 12"]:
    """The scene's own uniform variates, of which the first three decide the ship counts."""
    return jax.random.uniform(jax.random.split(key, 4)[0], (12,))


def _within(bounds: tuple[float, float] | Array, uniform: Array) -> Array:
    return bounds[0] + (bounds[1] - bounds[0]) * uniform


def draw_ship(
    distribution: Distribution, key: PRNGKeyArray, present: Bool[Array, ""], moving: Bool[Array, ""]
) -> Ship:
    """A ship at the scene's centre."""
    course_key, hull_key, wave_key = jax.random.split(key, 3)
    choice, size, heading, speed, riding = jax.random.uniform(course_key, (5,))
    kinds = jnp.array([CLASS_NAMES.index(name) for name in distribution.classes])
    kind = kinds[(choice * kinds.size).astype(int)]
    scale = _within(distribution.size, size)
    scatterers, hull = draw_hull(hull_key, kind, scale, distribution.scatterers)
    rides = moving | (riding < distribution.riding_fraction)
    return Ship(
        scatterers=scatterers.replace(amplitude=scatterers.amplitude * present),
        position=jnp.zeros(2),
        heading=2 * jnp.pi * heading,
        speed=_within(class_value("speed", kind), speed) * moving,
        seaway=Seaway(hull, draw_waves(wave_key), rides.astype(speed.dtype)),
        kind=kind,
    )
