"""Looping over a batch, and keeping a result, in the way that suits the device."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from sarjax._backend.devices import mapped, on_cpu

Result = TypeVar("Result")


def each(function: Callable[..., Result], *batches: Any) -> Result:
    """`function` of each item, by `vmap` on an accelerator and by a loop on a CPU."""
    return mapped(function)(*batches)


def switched(
    index: jax.Array,
    branches: Sequence[Callable[[Any], Result]],
    batch: Any,
    at_once: Sequence[int],
    most: int | None = None,
) -> Result:
    """`branches[index[i]](batch[i])` for each item, or zeros where the index is past the last.

    Under `vmap`, a `switch` would run every branch for every item. So an accelerator takes each
    branch's items in groups of its `at_once`, and skips the groups that are empty. Unless all
    the items take a branch, say how many do at `most`.
    """
    branches = [jax.jit(branch) for branch in branches]  # One trace for the shapes and the values.
    shapes = jax.eval_shape(branches[0], jax.tree.map(lambda values: values[0], batch))
    if on_cpu():
        if most is not None:
            branches = [*branches, lambda _: jax.tree.map(jnp.zeros_like, shapes)]
        return each(lambda which, item: jax.lax.switch(which, branches, item), index, batch)

    def fill(branch: Callable[[Any], Result], results: Result, places: jax.Array) -> Result:
        # A group is made up with repeats of the batch's last item, whose results are dropped.
        found = jax.vmap(branch)(jax.tree.map(lambda all_: all_.at[places].get(mode="clip"), batch))
        return jax.tree.map(lambda old, new: old.at[places].set(new, mode="drop"), results, found)

    most = min(most or len(index), len(index))
    results = jax.tree.map(lambda one: jnp.zeros((len(index), *one.shape), one.dtype), shapes)
    for number, (branch, size) in enumerate(zip(branches, at_once, strict=True)):
        groups = math.ceil(most / size)
        count = groups * math.ceil(most / groups)
        places = jnp.flatnonzero(index == number, size=count, fill_value=len(index))
        places = places.reshape(groups, -1)
        needed = places[:, 0] < len(index)
        results = _folded(functools.partial(fill, branch), results, places, needed)
    return results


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
    return _folded(lambda total, item: add(total, function(item)), total, batch, needed)


def _folded(
    function: Callable[[Result, Any], Result], start: Result, batch: Any, needed: jax.Array | None
) -> Result:
    def step(state: Result, pair: tuple[Any, jax.Array | None]) -> tuple[Result, None]:
        item, wanted = pair
        if wanted is None:
            return function(state, item), None
        return jax.lax.cond(wanted, function, lambda same, _: same, state, item), None

    return jax.lax.scan(step, start, (batch, needed))[0]


def stored(value: jax.Array) -> jax.Array:
    """The same array, worked out once and kept, where XLA would fuse its making into every use.

    A GPU honours the barrier. A CPU fuses through that, but never repeats a division, so there the
    array is divided by a one that the compiler cannot see through.
    """
    if not on_cpu():
        return jax.lax.optimization_barrier(value)
    return value / jax.lax.stop_gradient(jnp.where(jnp.isnan(value), value, 1))
