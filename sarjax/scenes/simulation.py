"""From a scene's parameters to its image, labels and tensors, as one pure function."""

import functools

import jax
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from sarjax.imaging.features import ChipSettings, chip
from sarjax.imaging.image import Image
from sarjax.imaging.margins import focus_onto
from sarjax.physics.echo import Echo, echo
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.clutter import background
from sarjax.scenes.labels import Labels, label
from sarjax.scenes.scene import Scene


@struct.dataclass
class Simulation:
    image: Image
    labels: Labels
    chips: Float[Array, "*batch region size size 3"] | None = None
    """SAR, TFD and RID of each region."""


def raw_echo(acquisition: Acquisition, scene: Scene) -> Echo:
    """The ships' echo, without clutter or noise, which join after focusing."""
    sensor, block, reach = acquisition.sensor, acquisition.block, acquisition.reach_m
    return echo(sensor, block, scene.ships, scene.sea, scene.pointing_hz, reach)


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
    image = focus_onto(raw_echo(acquisition, scene), acquisition.grid)
    labels = label(acquisition, scene)
    if scene.clutter is not None:
        sea = background(key, acquisition, scene.clutter, labels, scene.pointing_hz)
        image = image.replace(pixels=image.pixels + sea)
    if chips is None:
        return Simulation(image, labels)
    regions = labels.boxes if regions is None else regions
    return Simulation(image, labels, jax.vmap(lambda region: chip(image, region, chips))(regions))
