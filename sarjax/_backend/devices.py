"""Sharing a batch among all devices, on one host or several.

Weights are copied to every device and batches are split along their first axis. XLA then sums
over the whole batch wherever the code does, so batch statistics and losses are one device's.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from sarjax._backend.batching import each
from sarjax.errors import InputError

Tree = TypeVar("Tree")
_SPLIT, _WHOLE = PartitionSpec("batch"), PartitionSpec()


def join_hosts(coordinator: str, processes: int, rank: int) -> None:
    """Makes this process one of several. Call it before JAX first computes anything.

    Process 0 listens at `coordinator`, which is HOST:PORT, and on no other address.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"The coordinator is {coordinator!r}. Give HOST:PORT, as 10.0.0.1:7000.")
    if not 0 <= rank < processes:
        raise InputError(f"The rank is {rank}. Give 0 to {processes - 1}, one for each process.")
    jax.distributed.initialize(
        coordinator,
        processes,
        rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )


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
    """`each`, with every device working by itself on its share of `evened` batches."""
    loop = functools.partial(each, function)
    if jax.device_count() == 1:
        return loop(*batches)
    specs: dict[str, Any] = {"in_specs": _SPLIT, "out_specs": _SPLIT}
    return jax.shard_map(loop, mesh=_sharding(_SPLIT).mesh, check_vma=False, **specs)(*batches)


def _constrained(tree: Tree, spec: PartitionSpec) -> Tree:
    if jax.device_count() == 1:
        return tree
    return jax.lax.with_sharding_constraint(tree, _sharding(spec))


def _sharding(spec: PartitionSpec) -> NamedSharding:
    return NamedSharding(Mesh(jax.devices(), ("batch",)), spec)
