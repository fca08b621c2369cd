"""Looping over a batch, and keeping a result, in the way that suits the device."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Result = TypeVar("Result")


def each(function: Callable[..., Result], *batches: Any) -> Result:
    """`vmap` on an accelerator. On a CPU a loop, which keeps one item's arrays in the cache and
    runs only the branch of a `switch` that the item takes.
    """
    if jax.default_backend() == "cpu":
        return jax.lax.map(lambda item: function(*item), batches)
    return jax.vmap(function)(*batches)


def accumulate(
    add: Callable[[Result, Any], Result],
    total: Result,
    function: Callable[[Any], Any],
    batch: Any,
) -> Result:
    """Add `function` of each item to `total`. `add` takes one result or a batch of them."""
    if jax.default_backend() != "cpu":
        return add(total, jax.vmap(function)(batch))
    return jax.lax.scan(lambda total, item: (add(total, function(item)), None), total, batch)[0]


def stored(value: jax.Array) -> jax.Array:
    """The same array, worked out once and kept, where XLA would fuse its making into every use.

    A GPU honours the barrier. A CPU fuses through that, but never repeats a division, so there the
    array is divided by a one that the compiler cannot see through.
    """
    if jax.default_backend() != "cpu":
        return jax.lax.optimization_barrier(value)
    return value / jax.lax.stop_gradient(jnp.where(jnp.isnan(value), value, 1))
