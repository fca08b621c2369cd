"""An endless supply of simulated scenes, each a pure function of a seed and an index."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Integer, Key

from sarjax._backend.fourier import repeatable_jit
from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.scene import Scene
from sarjax.scenes.simulation import Layers, Simulation, layers, simulate

SPLITS = {
    "test": range(2**27),
    "validation": range(2**27, 2**28),
    "train": range(2**28, 2**31),
}
"""The scenes of each split, by index."""
TRUTH = ("moving", "hull", "length_m", "beam_m", "heading_deg", "speed_mps", "radial_speed_mps")
"""The fields of a drawn scene's labels that batches carry."""


def require_count(count: int, split: str) -> None:
    """Refuses an unknown split, and a number of scenes or examples that it cannot give."""
    if not 1 <= count <= (most := len(SPLITS[known(split, SPLITS, "split")])):
        raise InputError(f"count is {count}. Give a number from 1 to {most}.")


@dataclass(frozen=True)
class Stream:
    """Random scenes by index. Each is the same at any batch size, on any device, in any order.

    A simulation's `labels` also carry each ship's ground truth, as the fields `hull` (its class),
    `length_m`, `beam_m`, `heading_deg`, `speed_mps` and `radial_speed_mps`.

    Args:
        acquisition: The sensor and the image's extent.
        distribution: What the scenes are drawn from.
        seed: From 0 to 2^31 - 1.

    Example:
        >>> import jax, sarjax
        >>> acquisition = sarjax.Acquisition(sarjax.PRESETS["short_cpi"], (500.0, 200.0))
        >>> stream = sarjax.Stream(acquisition, sarjax.Distribution(scatterers=16), seed=3)
        >>> scene, simulation = jax.eval_shape(stream, 0)  # stream(0) simulates it.
        >>> simulation.image.pixels.shape, simulation.labels.boxes.shape
        ((240, 240), (8, 4))
    """

    acquisition: Acquisition
    distribution: Distribution
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**31:
            raise InputError(f"seed is {self.seed}; give a whole number from 0 to {2**31 - 1}")

    def keys(self, index: Integer[ArrayLike, ""]) -> Key[Array, "3"]:
        """Three keys: for the scene, for its clutter, and for what is cut from its image."""
        return scene_keys(self.seed, index)

    def __call__(self, index: Integer[ArrayLike, ""]) -> tuple[Scene, Simulation]:
        """Draw and simulate one scene. Under `vmap`, a batch of them."""
        return _scene(self.acquisition, self.distribution, self.keys(jnp.asarray(index)))


def scene_keys(seed: Integer[ArrayLike, ""], index: Integer[ArrayLike, ""]) -> Key[Array, "3"]:
    """`Stream.keys`, for a seed that may be traced, so that one program serves every seed."""
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), index), 3)


def scene_layers(acquisition: Acquisition, drawn: Distribution, keys: Key[Array, "3"]) -> Layers:
    """The scene of these keys, with its sea kept apart."""
    scene = draw_scene(keys[0], acquisition, drawn)
    parts = layers(acquisition, scene, keys[1])
    return parts.replace(labels=_with_truth(acquisition, scene, parts.labels))


@functools.partial(repeatable_jit, static_argnums=(0, 1))
def _scene(
    acquisition: Acquisition, distribution: Distribution, keys: Key[Array, "3"]
) -> tuple[Scene, Simulation]:
    scene = draw_scene(keys[0], acquisition, distribution)
    result = simulate(acquisition, scene, keys[1])
    return scene, result.replace(labels=_with_truth(acquisition, scene, result.labels))


def _with_truth(acquisition: Acquisition, scene: Scene, labels: Boxes) -> Boxes:
    ships = scene.ships
    assert ships.seaway is not None
    course = ships.position[:, 1], ships.heading, ships.speed
    return labels.with_fields(
        hull=ships.kind,
        length_m=ships.seaway.hull.length,
        beam_m=ships.seaway.hull.beam,
        heading_deg=jnp.degrees(ships.heading),
        speed_mps=ships.speed,
        radial_speed_mps=acquisition.sensor.radial_speed_mps(*course, jnp),
    )
