"""An endless supply of simulated scenes, each a pure function of a seed and an index."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Integer, Key

from sarjax._backend.fourier import repeatable_jit
from sarjax.errors import InputError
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
"""Indices. Test scenes come first, so that those which a user exports were never trained on."""


@dataclass(frozen=True)
class Stream:
    """Scene `index` is the same at any batch size, on any device, in any order."""

    acquisition: Acquisition
    distribution: Distribution
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**31:
            raise InputError(f"seed is {self.seed}; give a whole number from 0 to {2**31 - 1}")

    def keys(self, index: Integer[ArrayLike, ""]) -> Key[Array, "3"]:
        """Three keys: for the scene, for its clutter, and for what is cut from its image."""
        return jax.random.split(jax.random.fold_in(jax.random.key(self.seed), index), 3)

    def __call__(self, index: Integer[ArrayLike, ""]) -> tuple[Scene, Simulation]:
        """Draw and simulate one scene. Under `vmap`, a batch of them."""
        return _scene(self.acquisition, self.distribution, self.keys(jnp.asarray(index)))

    def layers(self, index: Integer[ArrayLike, ""]) -> Layers:
        """The same scene, with its sea kept apart."""
        keys = self.keys(index)
        scene = draw_scene(keys[0], self.acquisition, self.distribution)
        return layers(self.acquisition, scene, keys[1])


@functools.partial(repeatable_jit, static_argnums=(0, 1))
def _scene(
    acquisition: Acquisition, distribution: Distribution, keys: Key[Array, "3"]
) -> tuple[Scene, Simulation]:
    scene = draw_scene(keys[0], acquisition, distribution)
    return scene, simulate(acquisition, scene, keys[1])
