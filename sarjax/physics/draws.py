"""Many random settings from one key, at the cost of one call to the generator."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray


class Draws:
    """Hands out up to `most` independent variates in turn, each of `shape`."""

    def __init__(self, key: PRNGKeyArray, most: int, shape: tuple[int, ...] = ()) -> None:
        self._uniforms = jax.random.uniform(key, (most, *shape), minval=1e-6, maxval=1 - 1e-6)
        self._normals = jax.scipy.special.ndtri(self._uniforms)
        self._places = iter(range(most))

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> Array:
        return low + (high - low) * self._uniforms[next(self._places)]

    def log_uniform(self, low: ArrayLike, high: ArrayLike) -> Array:
        return jnp.exp(self.uniform(jnp.log(low), jnp.log(high)))

    def normal(self, deviation: ArrayLike = 1.0) -> Array:
        return deviation * self._normals[next(self._places)]

    def chance(self, probability: ArrayLike) -> Array:
        return self.uniform() < probability

    def sign(self) -> Array:
        return jnp.where(self.chance(0.5), 1.0, -1.0)


def from_db(level: ArrayLike) -> Array:
    """The ratio of powers."""
    return jnp.exp(level * (jnp.log(10.0) / 10))
