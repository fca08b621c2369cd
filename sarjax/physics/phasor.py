"""Unit phasors. Phases are in turns (cycles), which reduce modulo one without rounding error."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from sarjax._backend.batching import stored

# Half a turn either way is a quarter turn doubled, where these Taylor series are good to 6e-8.
_SINE = [(-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(6)]
_COSINE = [(-1) ** n * math.pi ** (2 * n) / math.factorial(2 * n) for n in range(7)]


def fraction(turns: np.ndarray) -> np.ndarray:
    """Drop whole turns in float64, so that what is left survives float32."""
    return turns - np.round(turns)


@jax.custom_jvp
def cosine_and_sine(
    turns: Float[ArrayLike, "*shape"],
) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """`cos(2 pi turns)` and `sin(2 pi turns)`.

    In float32 they are polynomials, which XLA vectorises on a CPU as it does not `sin` and `cos`.
    """
    reduced = turns - jnp.round(turns)
    if reduced.dtype == jnp.float64:
        return jnp.cos(2 * jnp.pi * reduced), jnp.sin(2 * jnp.pi * reduced)
    square = reduced * reduced
    cosine, sine = _series(_COSINE, square), reduced * _series(_SINE, square)
    return (cosine - sine) * (cosine + sine), 2 * sine * cosine


@cosine_and_sine.defjvp
def _turning(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The closed form, which spares a gradient from going back through the series."""
    (cosine, sine), angle = map(stored, cosine_and_sine(*primals)), 2 * jnp.pi * tangents[0]
    return (cosine, sine), (-sine * angle, cosine * angle)


def phasor(turns: Float[ArrayLike, "*shape"]) -> Complex[Array, "*shape"]:
    """`exp(2 pi j turns)`."""
    return jax.lax.complex(*cosine_and_sine(turns))


def _series(coefficients: list[float], x: Array) -> Array:
    total = jnp.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total
