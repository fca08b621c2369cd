"""Sharing a batch's scenes out: among the devices in one call, or among a CPU's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np

from sarjax._backend import devices
from sarjax._backend.memory import free_bytes, require_memory
from sarjax._backend.process import cores
from sarjax.data.batches import Batch

Result = TypeVar("Result")
Rows = dict[str, Any]
"""A batch in NumPy's arrays or in JAX's."""


@dataclass(frozen=True)
class Shares:
    """The calls that make a batch of so many `scenes`.

    XLA keeps hardly more than one core busy with a scene. So one CPU makes each in a call of its
    own, on some `threads`, and that program serves batches of any size. Otherwise `threads` is 0.
    """

    scenes: int
    threads: int

    @classmethod
    def within_memory(cls, scenes: int, each_bytes: int, kept_bytes: int, advice: str) -> "Shares":
        """For scenes that take `each_bytes` while they are made. Too little memory is refused."""
        at_once = 1 if devices.on_cpu() else -(-scenes // jax.device_count())
        require_memory(each_bytes * at_once + kept_bytes, advice)
        if not devices.on_cpu() or jax.device_count() > 1:
            return cls(scenes, 0)
        # Half is left, for the step that trains on them and for a mixture's other parts.
        room = (free_bytes() - kept_bytes) // (2 * each_bytes)
        return cls(scenes, max(min(cores(), room), 1))

    def here(self) -> "Shares":
        """Those for the present call. Threads would leave a trace, or an accelerator's forms."""
        return self if devices.on_cpu() and not devices.tracing() else Shares(self.scenes, 0)

    def split(self, by_scene: Any) -> list[Any]:
        """Each call's part of an array with a row for each scene, or of None."""
        if not self.threads:
            return [by_scene]
        if by_scene is None:
            return [None] * self.scenes
        return jax.device_put(np.split(jax.device_get(by_scene), self.scenes))

    def map(self, program: Callable[..., Result], *parts: Sequence[Any]) -> list[Result]:
        """`program` of each call's parts."""
        if not self.threads:
            return list(map(program, *parts))
        with ThreadPoolExecutor(self.threads) as threads:
            return list(threads.map(lambda *own: jax.block_until_ready(program(*own)), *parts))

    def joined(
        self, parts: Sequence[Batch], pick: Callable[..., Rows], *settings: int | None
    ) -> Batch:
        """What `pick` takes of all their rows."""
        if not self.threads:
            return jax.jit(pick, static_argnums=range(1, len(settings) + 1))(*parts, *settings)
        whole = jax.tree.map(lambda *arrays: np.concatenate(arrays), *jax.device_get(parts))
        return jax.device_put(pick(whole, *settings))


def scene_numbers(split: range, first: int, count: int) -> jax.Array:
    """On the device: `count` scenes of a split from its `first`, wrapping round, and `evened`."""
    places = (first + np.arange(count, dtype=np.int64)) % len(split)
    return jax.device_put(devices.evened((split.start + places).astype(np.int32)))


def first_rows(batch: Rows, rows: int) -> Rows:
    return jax.tree.map(lambda array: array[:rows], batch)
