"""Training batches that stay on the device and depend only on the step."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Integer, PRNGKeyArray

from sarjax._backend import devices
from sarjax._backend.fourier import repeatable_jit
from sarjax.boxes import Boxes
from sarjax.data.mirroring import mirrored
from sarjax.data.stream import SPLITS, Stream
from sarjax.detection.view import View
from sarjax.errors import InputError
from sarjax.scenes.simulation import Layers, Simulation, combine

Batch = tuple[Array, Boxes]
Cutter = Callable[[PRNGKeyArray, Simulation, View, int], Batch]
Source = Callable[[int], Batch]

ROUND = 64


@dataclass(frozen=True)
class Quota:
    """What one stream adds to each step's batch."""

    scenes: int
    examples: int
    """Tiles or chips from each scene."""
    reuse: int = 1
    """How many steps a scene serves, with other crops and other clutter under its ships."""
    pool: int = 4
    """With reuse, how many sets of `scenes` are kept and visited in turn."""
    passes: int = 1
    """How many steps each tile or chip serves, mirrored in turn. They are `ROUND` steps apart."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < 1:
                raise InputError(f"{name} is {value}; give a whole number from 1 up")

    @property
    def slots(self) -> int:
        return self.pool if self.reuse > 1 else 1

    def first_scene(self, step: int) -> int:
        """The first of the step's scenes, counted within the training split. The slots of the
        pool are refreshed out of step with one another, which spreads the work evenly.
        """
        visit, slot = divmod(step, self.slots)
        generation = (visit + slot * self.reuse // self.slots) // self.reuse
        return (generation * self.slots + slot) * self.scenes


class Supply:
    """One stream's part of each batch, newly cut."""

    def __init__(self, stream: Stream, view: View, quota: Quota, cutter: Cutter) -> None:
        self.stream, self.view, self.quota, self.cutter = stream, view, quota, cutter
        self._pool: dict[int, tuple[int, Layers]] = {}

    def __call__(self, step: int) -> Batch:
        quota, split = self.quota, SPLITS["train"]
        first, slot = quota.first_scene(step), step % quota.slots
        indices = split.start + (first + np.arange(quota.scenes, dtype=np.int64)) % len(split)
        indices = devices.evened(indices.astype(np.int32))
        if slot not in self._pool or self._pool[slot][0] != first:
            self._pool.pop(slot, None)  # Frees the old scenes before the new ones are made.
            self._pool[slot] = first, _layers(self.stream, indices)
        recipe = self.stream, self.view, quota, self.cutter
        return _cut(*recipe, self._pool[slot][1], indices, np.int32(step))


class Passes:
    """Serves each run of `ROUND` batches so many times, for examples that are slow to cut."""

    def __init__(self, source: Source, passes: int, channels: Sequence[str]) -> None:
        self.passes, self.channels = passes, tuple(channels)
        self._kept = functools.lru_cache(ROUND)(source)

    def __call__(self, step: int) -> Batch:
        rounds, place = divmod(step, ROUND)
        fresh, turn = divmod(rounds, self.passes)
        return _turned(self.channels, self._kept(fresh * ROUND + place), np.int32(turn + place))


class Batches:
    """Maps a step to the images and targets of all supplies together."""

    def __init__(self, supplies: Sequence[Source]) -> None:
        self.supplies, self._compiled = tuple(supplies), False

    def __call__(self, step: int) -> Batch:
        # Several devices must be given their programs in one order.
        if self._compiled or jax.device_count() > 1:
            return _joined([supply(step) for supply in self.supplies])
        self._compiled = True
        with ThreadPoolExecutor() as threads:  # The first call compiles, which threads can share.
            return _joined(list(threads.map(lambda supply: supply(step), self.supplies)))


@functools.partial(repeatable_jit, static_argnums=(0,))
def _layers(stream: Stream, indices: Integer[Array, " scenes"]) -> Layers:
    return devices.each_in_parallel(stream.layers, indices)


@functools.partial(repeatable_jit, static_argnums=(0, 1, 2, 3))
def _cut(
    stream: Stream,
    view: View,
    quota: Quota,
    cutter: Cutter,
    scenes: Layers,
    indices: Array,
    step: Array,
) -> Batch:

    def examples(layers: Layers, index: Array) -> Batch:
        sea_key, cut_key = jax.random.split(jax.random.fold_in(stream.keys(index)[2], step))
        simulation = combine(stream.acquisition, layers, sea_key if quota.reuse > 1 else None)
        return cutter(cut_key, simulation, view, quota.examples)

    batch = devices.each_in_parallel(examples, scenes, indices)
    return jax.tree.map(lambda array: jax.lax.collapse(array[: quota.scenes], 0, 2), batch)


@functools.partial(jax.jit, static_argnums=0)
def _turned(channels: tuple[str, ...], batch: Batch, turn: Array) -> Batch:
    ways = (turn + jnp.arange(len(batch[0])))[:, None] // jnp.array([[1, 2]]) % 2 == 1
    return mirrored(*batch, channels[: batch[0].shape[-1]], ways)


@jax.jit
def _joined(parts: list[Batch]) -> Batch:
    slots = max(jnp.shape(targets.valid)[1] for _, targets in parts)

    def padded(array: Array) -> Array:
        widths = [(0, slots - n if axis == 1 else 0) for axis, n in enumerate(array.shape)]
        return jnp.pad(array, widths)

    parts = [(images, jax.tree.map(padded, targets)) for images, targets in parts]
    return devices.split(jax.tree.map(lambda *pieces: jnp.concatenate(pieces), *parts))
