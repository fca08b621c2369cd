"""Which kind of device is in use, and sharding a batch among all devices, on one host or several.

Weights are copied to every device and batches are split along their first axis. XLA then sums
over the whole batch wherever the code does, so batch statistics and losses are one device's.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from sarjax.errors import InputError

Tree = TypeVar("Tree")
_SPLIT, _WHOLE = PartitionSpec("batch"), PartitionSpec()
_forced = jax.make_user_context(False)


def on_cpu() -> bool:
    """Whether to take the CPU's form of a computation. Every branch on the device asks this."""
    return jax.default_backend() == "cpu" and not _forced.value


def as_accelerator() -> AbstractContextManager[None]:
    """Inside, this thread takes an accelerator's branches on any device, so a CPU can test them.

    The switch is part of `jit`'s cache key, so functions traced outside are traced again.
    """
    return _forced(True)


def tracing() -> bool:
    """Whether this is under a `jit`, where even an operation with no input is traced."""
    return isinstance(jax.lax.iota(np.int32, 1), jax.core.Tracer)


def mapped(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """`vmap` on an accelerator. On a CPU a loop, which keeps one item's arrays in the cache and
    runs only the branch of a `switch` that the item takes.
    """
    if on_cpu():
        return lambda *batches: jax.lax.map(lambda item: function(*item), batches)
    return jax.vmap(function)


def leads() -> bool:
    """Whether this is the process that writes files and reports."""
    return jax.process_index() == 0


def agreed(flag: bool) -> bool:
    """Whether any process has `flag` set. Each waits here for the others."""
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.asarray(flag)).any())


def by_leader(action: Callable[[], object]) -> None:
    """Process 0 acts while the others wait. If it fails, they stop too."""
    try:
        if leads():
            action()
    except Exception:
        agreed(True)
        raise
    if agreed(False):
        raise InputError("Process 0 stopped. Its message says why.")


def copied(tree: Tree) -> Tree:
    """Host arrays, which every process must hold alike, whole on each device."""
    if jax.device_count() == 1:
        return jax.device_put(tree)

    def copy(array: np.ndarray) -> jax.Array:
        return jax.make_array_from_callback(array.shape, _sharding(_WHOLE), array.__getitem__)

    return jax.tree.map(copy, jax.device_get(tree))


def whole(tree: Tree) -> Tree:
    """Under `jit`: the same arrays, whole on each device."""
    return _constrained(tree, _WHOLE)


def split(tree: Tree) -> Tree:
    """Under `jit`: the same arrays, shared out along their first axis, which may be any length."""
    return _constrained(tree, _SPLIT)


def evened(items: np.ndarray) -> np.ndarray:
    """The items, with as many repeats after them as give every device the same number."""
    return np.resize(items, len(items) + -len(items) % jax.device_count())


def each_in_parallel(function: Callable[..., Tree], *batches: Any) -> Tree:
    """`batching.each`, with every device working by itself on its share of `evened` batches."""
    return in_parallel(mapped(function), *batches)


def in_parallel(function: Callable[..., Tree], *batches: Any) -> Tree:
    """`function` of each device's share of `evened` batches."""
    if jax.device_count() == 1:
        return function(*batches)
    specs: dict[str, Any] = {"in_specs": _SPLIT, "out_specs": _SPLIT}
    return jax.shard_map(function, mesh=_sharding(_SPLIT).mesh, check_vma=False, **specs)(*batches)


def _constrained(tree: Tree, spec: PartitionSpec) -> Tree:
    if jax.device_count() == 1:
        return tree
    return jax.lax.with_sharding_constraint(tree, _sharding(spec))


def _sharding(spec: PartitionSpec) -> NamedSharding:
    return NamedSharding(Mesh(jax.devices(), ("batch",)), spec)
