"""From a scene's parameters to its image, labels and tensors, as one pure function."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from sarjax._backend import fourier
from sarjax._backend.batching import each
from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.imaging.features import ChipSettings, chip
from sarjax.imaging.image import Image, doppler_offsets_hz
from sarjax.imaging.margins import focus_onto
from sarjax.physics.block import Block
from sarjax.physics.echo import Echo, echo
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import clutter_level, sea_and_noise
from sarjax.scenes.labels import label
from sarjax.scenes.land import land_echo
from sarjax.scenes.scene import Scene
from sarjax.scenes.speckle import drifted
from sarjax.scenes.surface import modulation


class Simulation(struct.PyTreeNode):
    image: Image
    labels: Boxes
    chips: Float[Array, "*batch region size size channels"] | None = None
    """SAR, TFD, RID and any extras of each region."""


class Layers(struct.PyTreeNode):
    """A simulation before its sea is added, so that the ships can be given another."""

    targets: Image
    sea: Complex[Array, "*batch azimuth range"] | None
    labels: Boxes
    gain: Float[Array, "*batch azimuth range"] | None = None
    """On the sea's amplitude, from swell and wakes. It stays in place when the sea is rolled."""


def raw_echo(acquisition: Acquisition, scene: Scene, block: Block | None = None) -> Echo:
    """The ships' echo, without clutter or noise, which join after focusing."""
    sensor, block, reach = acquisition.sensor, block or acquisition.block, acquisition.reach_m
    return echo(sensor, block, scene.ships, scene.sea, scene.pointing_hz, reach)


def layers(acquisition: Acquisition, scene: Scene, key: PRNGKeyArray) -> Layers:
    parts, radar = _whole_band(acquisition, scene, key), acquisition.sensor.radar
    if scene.kept_band is None:
        return parts
    if radar.spotlight:
        raise InputError("kept_band is for a stripmap. Leave it out for a spotlight.")
    offsets = doppler_offsets_hz(radar, acquisition.grid.shape[0]) / radar.prf_hz
    kept = (2 * jnp.abs(offsets) <= scene.kept_band)[:, None]
    targets, sea = jax.tree.map(
        lambda pixels: fourier.ifft(fourier.fft(pixels, axis=0) * kept, axis=0),
        (parts.targets, parts.sea),
    )
    return parts.replace(targets=targets, sea=sea)


def _whole_band(acquisition: Acquisition, scene: Scene, key: PRNGKeyArray) -> Layers:
    image = focus_onto(raw_echo(acquisition, scene, acquisition.smallest_block), acquisition.grid)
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
    """Add the sea. It is periodic, and a `key` rolls it, to put other clutter under the ships."""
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
    """Simulate one scene; `vmap` and `grad` apply to `scene`, and `key` draws the clutter.

    With `chips`, the result has the tensors of `regions`, or by default of the ships' own boxes.
    Give `regions` to hold them fixed while the scene is varied or differentiated.
    """
    simulation = combine(acquisition, layers(acquisition, scene, key))
    if chips is None:
        return simulation
    regions = simulation.labels.boxes if regions is None else regions
    cut: Callable[[Array], Array] = functools.partial(chip, simulation.image, settings=chips)
    if len(chips.patches) > 1:
        # Redone for a gradient, which would keep every patch size's arrays for every region.
        cut = jax.checkpoint(cut)
    return simulation.replace(chips=each(cut, regions))
