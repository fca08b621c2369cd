"""What every data set is: a function from an index to a batch."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sarjax._backend import devices
from sarjax.boxes import Boxes
from sarjax.errors import InputError

Batch = dict[str, Array]
"""Arrays on the device, with a row for each example."""


class Dataset(ABC):
    """Batches by index, as `sarjax.dataset` returns them. Each is a dict of arrays on the device.

    A batch depends on its index alone, and not on those read before it. A loop gives `data[0]`,
    `data[1]` and so on, without end unless `length` is set.

    Attributes:
        classes: The names that a batch's `labels` index.
        length: The number of batches of a labelled folder's validation or test split, or None.

    Example:
        >>> import sarjax
        >>> import jax.numpy as jnp
        >>> class Flat(sarjax.Dataset):
        ...     length = 3
        ...     def batch(self, index):
        ...         return {"image": jnp.full((2, 8, 8, 1), index)}
        >>> [int(batch["image"].max()) for batch in Flat()]
        [0, 1, 2]
    """

    classes: tuple[str, ...] = ("ship",)
    length: int | None = None

    @abstractmethod
    def batch(self, index: int) -> Batch:
        """Makes the batch at an index that is in range."""

    def __getitem__(self, index: int | np.integer) -> Batch:
        if not 0 <= index < (end := self.length or 2**31):
            raise IndexError(f"There is no batch {index}. Give an index from 0 to {end - 1}.")
        return self.batch(int(index))

    def __iter__(self) -> Iterator[Batch]:
        return map(self.batch, itertools.count() if self.length is None else range(self.length))


class Mixture(Dataset):
    """Each batch joins those of its parts. It has the keys that all of them have, and `source`,
    the place of each row's part in the list.
    """

    def __init__(self, parts: Sequence[Dataset]) -> None:
        self.parts, self.classes, self._compiled = tuple(parts), parts[0].classes, False
        self.length = min((part.length for part in parts if part.length), default=None)
        if any(len(part.classes) != len(self.classes) for part in parts):
            listed = " and ".join(dict.fromkeys(str(part.classes) for part in parts))
            raise InputError(f"The data to mix have the classes {listed}. Give them the same.")

    def batch(self, index: int) -> Batch:
        # Several devices must be given their programs in one order.
        if self._compiled or len(self.parts) == 1 or jax.device_count() > 1:
            return _joined([part[index] for part in self.parts])
        self._compiled = True
        with ThreadPoolExecutor() as threads:  # The first call compiles, which threads can share.
            return _joined(list(threads.map(lambda part: part[index], self.parts)))


def as_batch(images: Array, ships: Boxes) -> Batch:
    """Images with their padded ships, whose fields become keys. Padding is set to zero."""

    def cleared(column: Array) -> Array:
        valid = ships.valid.reshape(ships.valid.shape + (1,) * (column.ndim - 2))
        return jnp.where(valid, column, jnp.zeros((), column.dtype))

    columns = {"boxes": ships.boxes, "labels": ships.classes, "valid": ships.valid} | ships.fields
    return {"image": images} | jax.tree.map(cleared, columns)


def targets_of(batch: Mapping[str, Any]) -> Boxes:
    """A batch's ships, as a detection loss takes them."""
    return Boxes(batch["boxes"], batch["labels"], batch["valid"])


@jax.jit
def _joined(parts: list[Batch]) -> Batch:
    if len(shapes := {part["image"].shape[1:] for part in parts}) > 1:
        raise InputError(f"The images to mix have shapes {sorted(shapes)}. Give them one size.")

    def joined(arrays: list[Array]) -> Array:
        shape = np.max([array.shape for array in arrays], axis=0)
        widths = ([(0, 0)] + [(0, n) for n in (shape - array.shape)[1:]] for array in arrays)
        return jnp.concatenate(list(map(jnp.pad, arrays, widths)))

    common = [key for key in parts[0] if all(key in part for part in parts)]
    source = np.repeat(np.arange(len(parts)), [len(part["image"]) for part in parts])
    batch = {key: joined([part[key] for part in parts]) for key in common}
    return devices.split(batch | {"source": jnp.asarray(source)})
