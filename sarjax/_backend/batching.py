"""Looping over a batch, and keeping a result, in the way that suits the device."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from sarjax._backend.devices import mapped, on_cpu

Result = TypeVar("Result")


def each(function: Callable[..., Result], *batches: Any) -> Result:
    """`function` of each item, by `vmap` on an accelerator and by a loop on a CPU."""
    return mapped(function)(*batches)


def accumulate(
    add: Callable[[Result, Any], Result],
    total: Result,
    function: Callable[[Any], Any],
    batch: Any,
    needed: jax.Array | None = None,
) -> Result:
    """Add `function` of each item to `total`. `add` takes one result or a batch of them.

    A CPU skips the items that are not `needed`, which must be those that add nothing.
    """
    if not on_cpu():
        return add(total, jax.vmap(function)(batch))

    def step(total: Result, pair: tuple[Any, jax.Array | None]) -> tuple[Result, None]:
        item, wanted = pair

        def added(total: Result) -> Result:
            return add(total, function(item))

        skip = wanted is not None
        return jax.lax.cond(wanted, added, lambda same: same, total) if skip else added(total), None

    return jax.lax.scan(step, total, (batch, needed))[0]


def stored(value: jax.Array) -> jax.Array:
    """The same array, worked out once and kept, where XLA would fuse its making into every use.

    A GPU honours the barrier. A CPU fuses through that, but never repeats a division, so there the
    array is divided by a one that the compiler cannot see through.
    """
    if not on_cpu():
        return jax.lax.optimization_barrier(value)
    return value / jax.lax.stop_gradient(jnp.where(jnp.isnan(value), value, 1))
