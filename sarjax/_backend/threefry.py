"""The random words of `jax.random.bits`, in one pass over a large array.

On a CPU, JAX runs Threefry's rounds as a loop, and each turn rewrites the whole array.
"""

import math

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt32

ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
PARITY = 0x1BD11BDA


def random_words(key: PRNGKeyArray, shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    """Threefry-2x32 with twenty rounds (Salmon and others, 2011) of each element's index."""
    return _hashed(
        *jax.random.key_data(key)[:2], jax.lax.iota(np.uint32, math.prod(shape))
    ).reshape(shape)


@jax.jit
def _hashed(first: Array, second: Array, counter: Array) -> Array:
    keys = first, second, first ^ second ^ np.uint32(PARITY)
    high, low = first, counter + second
    for turn in range(1, 6):
        for bits in ROTATIONS[(turn - 1) % 2]:
            high = high + low
            low = high ^ (low << bits | low >> 32 - bits)
        high, low = high + keys[turn % 3], low + (keys[(turn + 1) % 3] + turn)
    return high ^ low
