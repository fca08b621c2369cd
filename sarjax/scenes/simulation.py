"""From a scene's parameters to its image, labels and tensors, as one pure function."""

import functools

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from sarjax._backend import fourier
from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.imaging.features import ChipSettings, chips_of
from sarjax.imaging.image import Image, doppler_offsets_hz
from sarjax.imaging.margins import focus_onto
from sarjax.physics.echo import Block, Echo, Gridded, gridded_echo
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import clutter_level, drifted, sea_and_noise
from sarjax.scenes.labels import label
from sarjax.scenes.land import land_echo
from sarjax.scenes.scene import Scene
from sarjax.scenes.surface import modulation


class Simulation(struct.PyTreeNode):
    """The result of `simulate`: the SLC, a padded box for each ship, and any chips."""

    image: Image
    labels: Boxes
    chips: Float[Array, "*batch region size size channels"] | None = None
    """SAR, TFD, RID and any extras of each region."""


class Layers(struct.PyTreeNode):
    """A simulation before its clutter is added, so that its ships can be reused with another."""

    targets: Image
    sea: Complex[Array, "*batch azimuth range"] | None
    labels: Boxes
    gain: Float[Array, "*batch azimuth range"] | None = None
    """On the sea's amplitude, from swell and wakes. It stays in place when the sea is rolled."""


def raw_echo(acquisition: Acquisition, scene: Scene, block: Block | None = None) -> Echo:
    """The ships' echo, without clutter or noise, which join after focusing."""
    return _gridded(acquisition, scene, block or acquisition.block).echo()


def _gridded(acquisition: Acquisition, scene: Scene, block: Block) -> Gridded:
    sensor, reach = acquisition.sensor, acquisition.reach_m
    return gridded_echo(sensor, block, scene.ships, scene.sea, scene.pointing_hz, reach)


def layers(acquisition: Acquisition, scene: Scene, key: PRNGKeyArray) -> Layers:
    """Simulate the ships and the clutter separately. `combine` adds them."""
    parts, radar = _whole_band(acquisition, scene, key), acquisition.sensor.radar
    if scene.kept_band is None:
        return parts
    if radar.spotlight:
        raise InputError("kept_band is for a beam that passes over. Leave it out for a spotlight.")
    offsets = doppler_offsets_hz(radar, acquisition.grid.shape[0]) / radar.prf_hz
    kept = (2 * jnp.abs(offsets) <= scene.kept_band)[:, None]
    targets, sea = jax.tree.map(
        lambda pixels: fourier.ifft(fourier.fft(pixels, axis=0) * kept, axis=0),
        (drifted(acquisition, parts.targets.pixels, undo=True), parts.sea),
    )
    image = parts.targets.replace(pixels=drifted(acquisition, targets))
    return parts.replace(targets=image, sea=sea)


def _whole_band(acquisition: Acquisition, scene: Scene, key: PRNGKeyArray) -> Layers:
    image = focus_onto(_gridded(acquisition, scene, acquisition.smallest_block), acquisition.grid)
    labels, clutter = label(acquisition, scene), scene.clutter
    if clutter is None:
        return Layers(image, None, labels)
    sea_key, land_key = jax.random.split(key)
    level = jnp.sqrt(clutter_level(acquisition, clutter, labels))
    if clutter.land is not None:
        land = land_echo(land_key, acquisition, clutter.land, labels, scene.pointing_hz)
        floor = level * jnp.sqrt(1 + 10 ** (-clutter.cnr_db / 10))
        image = image.replace(pixels=image.pixels + floor * drifted(acquisition, land))
    sea = level * sea_and_noise(sea_key, acquisition, clutter, scene.pointing_hz)
    if (power := modulation(jax.random.fold_in(key, 2**19), acquisition, scene)) is None:
        return Layers(image, sea, labels)
    noise = 10 ** (-clutter.cnr_db / 10)  # It is mixed into `sea`, and no wake darkens it.
    return Layers(image, sea, labels, jnp.sqrt((power + noise) / (1 + noise)))


def combine(acquisition: Acquisition, parts: Layers, key: PRNGKeyArray | None = None) -> Simulation:
    """Add the clutter to the ships. A `key` shifts it circularly, as a cheap new realisation."""
    if (sea := parts.sea) is None:
        return Simulation(parts.targets, parts.labels)
    if key is not None:
        sea = jnp.roll(sea, jax.random.randint(key, (2,), 0, jnp.array(sea.shape)), (0, 1))
    if parts.gain is not None:
        sea = sea * parts.gain
    pixels = parts.targets.pixels + drifted(acquisition, sea)
    return Simulation(parts.targets.replace(pixels=pixels), parts.labels)


@functools.partial(jax.jit, static_argnames=("acquisition", "chips"))
def simulate(
    acquisition: Acquisition,
    scene: Scene,
    key: PRNGKeyArray,
    chips: ChipSettings | None = None,
    regions: Float[Array, "region 4"] | None = None,
) -> Simulation:
    """Simulate one scene: motion, raw echo, chirp scaling, clutter, labels and chips.

    It is a pure function, and is already under `jit`. `vmap` and `grad` apply to `scene`.

    Args:
        acquisition: The sensor and the image's extent. It is static.
        scene: The ships, sea and clutter.
        key: Seeds the clutter and noise.
        chips: Settings for SAR, TFD and RID chips, or None for no chips. It is static.
        regions: `[n, 4]` boxes to cut chips from, by default the ships' own. Give them to hold
            the chips in place while the scene is varied or differentiated.

    Returns:
        A pytree with `image` (an `Image`), `labels` (padded `Boxes`, one for each ship) and
        `chips` (`[n, size, size, channels]`, or None).

    Example:
        >>> import sarjax
        >>> import jax
        >>> import jax.numpy as jnp
        >>> acquisition = sarjax.Acquisition(sarjax.PRESETS["short_cpi"], extent_m=(200.0, 50.0))
        >>> point = sarjax.Scatterers.isotropic(jnp.zeros((1, 1, 3)), rcs=jnp.full((1, 1), 4.0))
        >>> fleet = sarjax.Ship(point, jnp.zeros((1, 2)), heading=jnp.zeros(1), speed=jnp.zeros(1))
        >>> zero = jnp.array(0.0)
        >>> scene = sarjax.Scene(fleet, sarjax.Sea(zero, zero), clutter=None, pointing_hz=zero)
        >>> image = sarjax.simulate(acquisition, scene, jax.random.key(0)).image
        >>> round(float(abs(image.pixels).max()), 1)  # The square root of the RCS.
        2.0
    """
    if regions is not None:
        chex.assert_shape(regions, (None, 4))
    simulation = combine(acquisition, layers(acquisition, scene, key))
    if chips is None:
        return simulation
    regions = simulation.labels.boxes if regions is None else regions
    one = simulation.image.replace(pixels=simulation.image.pixels[None])
    return simulation.replace(chips=chips_of(one, regions[None], chips)[0])
