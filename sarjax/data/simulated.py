"""Batches of chips or tiles from scenes that are simulated on the device as they are needed."""

import dataclasses
import functools
import math
from dataclasses import dataclass, field
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Integer

from sarjax._backend import devices
from sarjax._backend.batching import each
from sarjax._backend.fourier import repeatable_jit
from sarjax.data.batches import Batch, Dataset
from sarjax.data.examples import Chips, Tiles, mirrored
from sarjax.data.shares import Rows, Shares, first_rows, scene_numbers
from sarjax.data.stream import SPLITS, Stream, scene_keys, scene_layers
from sarjax.errors import InputError
from sarjax.formats.config import digest
from sarjax.formats.files import cached_arrays
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.draw import ship_counts
from sarjax.scenes.simulation import Layers, Simulation, combine

ROUND = 64
"""The passes over one example are so many batches apart."""
CANDIDATES = 32
"""Scenes that are drawn, but not simulated, to find one with a ship for each of its chips."""


@dataclass(frozen=True)
class Sampling:
    """How many scenes a batch takes from a regime, and how often each is used.

    Attributes:
        scenes: Scenes per batch.
        examples: Tiles or chips from each scene.
        reuse: Batches that a scene serves, with other crops and other clutter under its ships.
        pool: With reuse, the sets of `scenes` that are kept and visited in turn.
        passes: Batches that each tile or chip serves, flipped another way each time.
    """

    scenes: int
    examples: int
    reuse: int = 1
    pool: int = 4
    passes: int = 1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < 1:
                raise InputError(f"{name} is {value}; give a whole number from 1 up")

    @property
    def slots(self) -> int:
        return self.pool if self.reuse > 1 else 1

    def first_scene(self, index: int) -> int:
        """The first of a batch's scenes, counted within its split. The slots of the pool are
        refreshed out of step with one another, which spreads the work evenly.
        """
        visit, slot = divmod(index, self.slots)
        generation = (visit + slot * self.reuse // self.slots) // self.reuse
        return (generation * self.slots + slot) * self.scenes


@dataclass(frozen=True)
class Simulated:
    """One regime's `rows` of each batch."""

    acquisition: Acquisition
    distribution: Distribution
    training_distribution: Distribution
    seed: int
    cutter: Chips | Tiles
    sampling: Sampling
    rows: int
    cache: Path | None = field(default=None, compare=False)
    """A folder in which to keep chips, for runs that differ only in their networks or channels."""

    @property
    def side(self) -> int:
        return self.cutter.side

    def open(self, split: str) -> Dataset:
        fresh = _Fresh(self, split) if self.cache is None else _Cached(self, split, self.cache)
        passes = self.sampling.passes
        return fresh if passes == 1 else Passes(fresh, passes, self.cutter.channels)


class _Fresh(Dataset):
    def __init__(self, source: Simulated, split: str) -> None:
        drawn = source.training_distribution if split == "train" else source.distribution
        self.source, self.split, self.classes = source, SPLITS[split], source.cutter.classes
        self.stream = Stream(source.acquisition, drawn, source.seed)
        self._pool: dict[int, tuple[tuple[int, Shares], list[Layers]]] = {}
        # Without reuse, every ship of a scene gives a chip. With it, each visit takes a few.
        self._every_ship = source.cutter.ships_only and source.sampling.reuse == 1
        most = min(drawn.static_ships[1] + drawn.moving_ships[1], source.rows)
        self._examples = most if self._every_ship else source.sampling.examples
        sampling = dataclasses.replace(source.sampling, examples=self._examples)
        self._shares = _shares(self.stream, sampling, source.cutter)

    def batch(self, index: int) -> Batch:
        sampling, cutter, split = self.source.sampling, self.source.cutter, self.split
        first, slot = sampling.first_scene(index), index % sampling.slots
        scenes = scene_numbers(split, first, sampling.scenes)
        seed, step = jax.device_put((np.int32(self.stream.seed), np.int32(index)))
        rows, taken, shares = self.source.rows, None, self._shares.here()
        acquisition, drawn = self.stream.acquisition, self.stream.distribution
        if cutter.ships_only:
            scenes, counts = _with_ships(drawn, split, sampling.examples, rows, seed, scenes)
            taken = counts if self._every_ship else None
        each_scenes, layers = shares.split(scenes), shares.split(None)
        if sampling.reuse > 1:
            if slot not in self._pool or self._pool[slot][0] != (first, shares):
                self._pool.pop(slot, None)  # Frees the old scenes before the new ones are made.
                simulated = functools.partial(_layers, acquisition, drawn, seed)
                self._pool[slot] = (first, shares), shares.map(simulated, each_scenes)
            layers = self._pool[slot][1]
        each_taken = shares.split(taken)
        if shares.threads and taken is not None:  # The last scenes may not be needed.
            each_taken = each_taken[: np.flatnonzero(jax.device_get(taken)).max(initial=0) + 1]
        most = self._examples if shares.threads else rows
        shape = acquisition, drawn, cutter, self._examples, most
        cut = functools.partial(_cut, *shape, seed, step)
        parts = shares.map(cut, layers, each_scenes, each_taken)
        if not cutter.ships_only:
            return shares.joined(parts, first_rows, rows)
        return shares.joined(parts, _ships, rows, rows if taken is None else None)


class _Cached(Dataset):
    """Chips are kept with every extra channel, as float16, and each run takes its own channels."""

    def __init__(self, source: Simulated, split: str, cache: Path) -> None:
        chips = source.cutter
        assert isinstance(chips, Chips)
        every = chips.settings.with_every_map
        whole = dataclasses.replace(
            source,
            cutter=dataclasses.replace(chips, settings=every),
            sampling=dataclasses.replace(source.sampling, passes=1),
        )
        name = digest(split, whole, every.rid_follows_ship)
        self._fresh, self._folder = _Fresh(whole, split), cache / name
        self.classes, self._channels = (
            chips.classes,
            list(map(every.channels.index, chips.channels)),
        )

    def batch(self, index: int) -> Batch:
        def cut() -> dict[str, np.ndarray]:
            batch = jax.device_get(self._fresh[index])
            return batch | {"image": batch["image"].astype(np.float16)}

        batch = cached_arrays(self._folder / f"{index}.npz", cut)
        batch["image"] = batch["image"].take(self._channels, -1).astype(np.float32)
        return jax.device_put(batch)


class Passes(Dataset):
    """Serves each run of `ROUND` batches so many times, for examples that are slow to cut."""

    def __init__(self, data: Dataset, passes: int, channels: tuple[str, ...]) -> None:
        self.passes, self.channels, self.classes = passes, channels, data.classes
        self._kept = functools.lru_cache(ROUND)(data.batch)

    def batch(self, index: int) -> Batch:
        rounds, place = divmod(index, ROUND)
        fresh, turn = divmod(rounds, self.passes)
        batch = self._kept(fresh * ROUND + place)
        return _flipped(self.channels, batch, jax.device_put(np.int32(turn + place)))


def _shares(stream: Stream, sampling: Sampling, cutter: Chips | Tiles) -> Shares:
    share, drawn = math.ceil(sampling.scenes / jax.device_count()), stream.distribution
    each = stream.acquisition.memory_bytes(drawn.slots * drawn.scatterers)
    pooled = 16 * math.prod(stream.acquisition.grid.shape) * share * sampling.slots
    examples, kept = share * sampling.examples, ROUND if sampling.passes > 1 else 1
    cut = cutter.memory_bytes(kept * examples, 1 if devices.on_cpu() else examples)
    advice = "Lower batch or size, or in the regimes lower extent_m, chips.patches, scenes or pool."
    held = sampling.reuse > 1 or jax.device_count() > 1  # A device's images wait to be cut.
    return Shares.within_memory(sampling.scenes, each, pooled * held + cut, advice)


@functools.partial(repeatable_jit, static_argnums=(0, 1, 2, 3), effort=0)
def _with_ships(
    drawn: Distribution,
    split: range,
    least: int,
    rows: int,
    seed: Array,
    scenes: Integer[Array, " scenes"],
) -> tuple[Integer[Array, " scenes"], Integer[Array, " scenes"]]:
    """The scenes, with each that has under `least` ships replaced by one far on in the split. And
    how many chips each gives, if all their ships are taken in turn until there are `rows`.
    """

    def count(scene: Array) -> Array:
        return ship_counts(scene_keys(seed, scene)[0], drawn)[:2].sum()

    stride = len(split) // CANDIDATES
    first = split.start + (scenes - split.start) % stride
    candidates = first[:, None] + stride * jnp.arange(CANDIDATES)[None]
    counts = jax.vmap(jax.vmap(count))(candidates)
    chosen = jnp.minimum(counts, least).argmax(1)
    ships = counts[jnp.arange(len(scenes)), chosen]
    return first + stride * chosen, jnp.clip(rows - (jnp.cumsum(ships) - ships), 0, ships)


@functools.partial(repeatable_jit, static_argnums=(0, 1), effort=1)
def _layers(
    acquisition: Acquisition, drawn: Distribution, seed: Array, scenes: Integer[Array, " scenes"]
) -> Layers:
    def simulated(seed: Array, scene: Array) -> Layers:
        return scene_layers(acquisition, drawn, scene_keys(seed, scene))

    return devices.each_in_parallel(simulated, jnp.full(scenes.shape, seed), scenes)


@functools.partial(repeatable_jit, static_argnums=(0, 1, 2, 3, 4), effort=1)
def _cut(
    acquisition: Acquisition,
    drawn: Distribution,
    cutter: Chips | Tiles,
    examples: int,
    most: int,
    seed: Array,
    index: Array,
    pooled: Layers | None,
    scenes: Array,
    taken: Array | None,
) -> Batch:
    """`examples` rows for each scene, of which `most` in all may be `taken`. A scene that is not
    pooled is simulated here.
    """

    def simulated(layers: Layers | None, seed: Array, scene: Array) -> tuple[Array, Simulation]:
        keys = scene_keys(seed, scene)
        sea_key, cut_key = jax.random.split(jax.random.fold_in(keys[2], index))
        if layers is None:
            return cut_key, combine(acquisition, scene_layers(acquisition, drawn, keys))
        return cut_key, combine(acquisition, layers, sea_key)

    def together(layers: Layers | None, seeds: Array, scenes: Array, taken: Array | None) -> Batch:
        limits = () if taken is None else (taken, most)
        batch = cutter.of_scenes(*each(simulated, layers, seeds, scenes), examples, *limits)
        return batch | {"scene": jnp.repeat(scenes[:, None], examples, 1)}

    by_scene = devices.in_parallel(together, pooled, jnp.full(scenes.shape, seed), scenes, taken)
    return jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2), by_scene)


def _ships(batch: Rows, rows: int, among: int | None) -> Rows:
    """`rows` chips from the first `among`, or from all. A scene whose ships all land outside its
    image gives way to the batch's other chips.
    """
    ship = batch["valid"][:among, 0]
    order = (~ship).argsort(stable=True)[np.arange(rows) % ship.sum().clip(1)]
    return jax.tree.map(lambda array: array[order], batch)


@functools.partial(jax.jit, static_argnums=0)
def _flipped(channels: tuple[str, ...], batch: Batch, turn: Array) -> Batch:
    ways = (turn + jnp.arange(len(batch["image"])))[:, None] // jnp.array([[1, 2]]) % 2 == 1
    return mirrored(batch, channels, ways)
