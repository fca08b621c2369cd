"""Many random settings from one key, at the cost of one call to the generator."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

Scale = Array | float


class Draws:
    """Hands out up to `most` independent variates in turn, each of `shape`."""

    def __init__(self, key: PRNGKeyArray, most: int, shape: tuple[int, ...] = ()) -> None:
        self._uniforms = jax.random.uniform(key, (most, *shape), minval=1e-6, maxval=1 - 1e-6)
        self._normals = jax.scipy.special.ndtri(self._uniforms)
        self._places = iter(range(most))

    def uniform(self, low: Scale = 0.0, high: Scale = 1.0) -> Array:
        return low + (high - low) * self._uniforms[next(self._places)]

    def log_uniform(self, low: Scale, high: Scale) -> Array:
        return jnp.exp(self.uniform(jnp.log(low), jnp.log(high)))

    def normal(self, deviation: Scale = 1.0) -> Array:
        return deviation * self._normals[next(self._places)]

    def chance(self, probability: Scale) -> Array:
        return self.uniform() < probability

    def sign(self) -> Array:
        return jnp.where(self.chance(0.5), 1.0, -1.0)


def from_db(level: Scale) -> Array:
    """The ratio of powers."""
    return jnp.exp(level * (jnp.log(10.0) / 10))
