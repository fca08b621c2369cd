"""Running `portable` code on patches of any size: one at a time in NumPy, or in padded batches.

A CPU takes NumPy, which measures a scene's ships in less time than XLA needs to compile the code.
"""

import functools
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from sarjax._backend.devices import on_cpu
from sarjax._backend.memory import device_bytes
from sarjax._backend.portable import Values, namespace

Item = TypeVar("Item")
Result = TypeVar("Result")
Shapes = tuple[tuple[int, ...], ...]
Kind = tuple[Hashable, Shapes]
"""The structure and the padded shapes that the items of a batch share."""

GROWTH = 4
"""From one padded side to the next. Each shape is compiled, so there are few."""

MOST_AT_ONCE, MOST_PIXELS = 16, 2**21
BYTES_PER_PIXEL = 1024
"""What a call may take for each pixel of its patches. Fitting hulls takes about 700."""


class Patch(NamedTuple):
    """Pixels that may have been padded with zeros, after their own last row and column."""

    values: Values
    shape: Values
    """Their own."""

    @classmethod
    def of(cls, values: np.ndarray) -> "Patch":
        return cls(values, np.array(values.shape))

    def own(self, axis: int) -> Values:
        """Whether each row, or each column, is no padding."""
        return namespace(self.shape).arange(self.values.shape[axis]) < self.shape[axis]


def over_patches(
    function: Callable[[Item], Result], items: Iterable[Item], least: tuple[int, int] = (192, 192)
) -> list[Result]:
    """`function` of each item, on the host. An item is a pytree of NumPy's values and `Patch`es.

    An accelerator gets each patch padded to `least` times a power of `GROWTH`. Batches start as
    they fill, while the host makes more items, and it waits once, at the end.
    """
    with _one_blas_thread(), np.errstate(all="ignore"):
        return list(map(function, items)) if on_cpu() else _in_batches(function, items, least)


_thread_pools, _limiting = functools.cache(ThreadpoolController), threading.Lock()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Products this small gain nothing from threads, and wait long for one whose core is busy.

    The limit is the whole process's. A second thread that set it would restore the first one's.
    """
    with ExitStack() as held:
        if _limiting.acquire(blocking=False):
            held.callback(_limiting.release)
            held.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


def _in_batches(
    function: Callable[[Item], Result], items: Iterable[Item], least: tuple[int, int]
) -> list[Result]:
    waiting: defaultdict[Kind, dict[int, Item]] = defaultdict(dict)
    started: dict[tuple[int, ...], Result] = {}

    def start(kind: Kind) -> None:
        some, shapes = waiting.pop(kind), kind[1]
        started[tuple(some)] = program(function)(_stacked([*some.values()], shapes))

    for index, item in enumerate(items):
        kind: Kind = jax.tree.structure(item), _padded_shapes(item, least)
        waiting[kind][index] = item
        if len(waiting[kind]) == _at_once(kind[1]):
            start(kind)
    for kind in list(waiting):
        start(kind)
    results = {
        index: jax.tree.map(lambda rows, row=row: rows[row], batch)
        for indices, batch in jax.device_get(started).items()
        for row, index in enumerate(indices)
    }
    return [results[index] for index in sorted(results)]


@functools.cache
def program(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`function` of a batch, with NumPy's broadcasting and its exact products."""

    def measure(batch: Any) -> Any:
        with jax.numpy_rank_promotion("allow"), jax.default_matmul_precision("highest"):
            return jax.vmap(function)(batch)

    return jax.jit(measure)


def _padded_shapes(item: Any, least: tuple[int, int]) -> Shapes:
    def padded(side: int, rung: int) -> int:
        return rung if side <= rung else padded(side, GROWTH * rung)

    patches = filter(_is_patch, jax.tree.leaves(item, _is_patch))
    return tuple(tuple(map(padded, patch.values.shape, least)) for patch in patches)


def _stacked(items: list[Item], shapes: Shapes) -> Item:
    """A whole batch, which is made up with repeats."""
    items, each_shape = [items[at % len(items)] for at in range(_at_once(shapes))], iter(shapes)

    def stack(*leaves: Any) -> Any:
        if not _is_patch(leaves[0]):
            values = np.array(leaves)
            return values.astype(np.float32) if values.dtype.kind == "f" else values
        dtype = jax.dtypes.canonicalize_dtype(leaves[0].values.dtype)
        values = np.zeros((len(leaves), *next(each_shape)), dtype)
        for place, (own, (rows, columns)) in zip(values, leaves, strict=True):
            place[:rows, :columns] = own
        return Patch(values, np.array([patch.shape for patch in leaves]))

    return jax.tree.map(stack, *items, is_leaf=_is_patch)


@functools.cache
def _at_once(shapes: Shapes) -> int:
    """Within a quarter of the device's memory."""
    pixels = min(MOST_PIXELS, device_bytes() // (4 * BYTES_PER_PIXEL))
    return max(min(pixels // max(map(math.prod, shapes), default=1), MOST_AT_ONCE), 1)


def _is_patch(value: object) -> bool:
    return isinstance(value, Patch)
