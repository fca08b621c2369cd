"""A network's several hundred arrays, packed into three vectors.

Adam and the EMA then compile to a few kernels rather than a few for each array, and a step is
handed a dozen buffers rather than a thousand.
"""

import dataclasses
import hashlib
import itertools
import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

Parameters = tuple[Any, Any]
"""The vectors of kernels and of biases."""


class Weights(NamedTuple):
    """Kernels, which decay; norms' scales and biases, which do not; and batch statistics."""

    kernels: Float[Array | np.ndarray, " _kernels"]
    biases: Float[Array | np.ndarray, " _biases"]
    statistics: Float[Array | np.ndarray, " _statistics"]


class Slot(NamedTuple):
    """One array of the network, and the field of `Weights` that holds it."""

    path: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: Any
    vector: str
    """`counters` for integers and random keys, such as dropout's, which are not packed."""

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (1 + self.is_complex)

    @property
    def is_complex(self) -> bool:
        return self.vector != "counters" and jnp.issubdtype(self.dtype, jnp.complexfloating)

    def packed(self, value: Any, arrays: ModuleType) -> Any:
        flat = arrays.asarray(value).ravel()
        if self.is_complex:
            flat = arrays.concatenate([flat.real, flat.imag])
        return flat.astype(np.float32)

    def unpacked(self, flat: Any) -> Any:
        if self.is_complex:
            flat = flat[: self.size // 2] + 1j * flat[self.size // 2 :]
        return flat.reshape(self.shape).astype(self.dtype)


@dataclasses.dataclass(frozen=True)
class Layout:
    """All of a network but its numbers. Networks that are built alike have equal layouts."""

    graph: nnx.GraphDef
    tree: Any
    slots: tuple[Slot, ...]

    @classmethod
    def of(cls, model: nnx.Module) -> "Layout":
        """The layout of `model`, which may be an abstract one from `nnx.eval_shape`."""
        model = nnx.clone(model)
        model.train()
        graph, state = nnx.split(model)
        slots = []
        for path, variable in nnx.to_flat_state(state):
            (value,) = jax.tree.leaves(variable)
            if not jnp.issubdtype(value.dtype, jnp.inexact):
                vector = "counters"
            elif isinstance(variable, nnx.Param):
                vector = "kernels" if value.ndim > 1 else "biases"
            else:
                vector = "statistics"
            slots.append(Slot(path, value.shape, value.dtype, vector))
        return cls(graph, jax.tree.structure(state), tuple(slots))

    @property
    def fingerprint(self) -> str:
        """Tells whether stored vectors belong to this network."""
        slots = [("/".join(map(str, slot.path)), slot.shape, slot.vector) for slot in self.slots]
        return hashlib.sha256(repr(slots).encode()).hexdigest()

    def slots_of(self, vector: str) -> list[Slot]:
        return [slot for slot in self.slots if slot.vector == vector]

    def zeros(self) -> tuple[Weights, tuple[Any, ...]]:
        """Weights and counters of the right shapes."""
        sizes = (sum(slot.size for slot in self.slots_of(vector)) for vector in Weights._fields)
        counters = tuple(jnp.zeros(slot.shape, slot.dtype) for slot in self.slots_of("counters"))
        return Weights(*map(jnp.zeros, sizes)), without_keys(counters)

    def pack(self, model: nnx.Module, arrays: ModuleType = jnp) -> tuple[Weights, tuple[Any, ...]]:
        """The weights and counters of `model`. With NumPy for `arrays`, nothing is compiled."""
        values = dict(nnx.to_flat_state(nnx.as_pure(nnx.state(model))))
        counters = tuple(values[slot.path] for slot in self.slots_of("counters"))
        vectors = (self._joined(vector, values, arrays) for vector in Weights._fields)
        return Weights(*vectors), without_keys(counters)

    def unpack(self, weights: Weights, counters: Sequence[Any], arrays: ModuleType = jnp) -> Any:
        """The network that holds them, in training mode."""
        values = self._split(weights, arrays)
        for slot, counter in zip(self.slots_of("counters"), counters, strict=True):
            values[slot.path] = with_keys(counter, jax.ShapeDtypeStruct(slot.shape, slot.dtype))
        leaves = [values[slot.path] for slot in self.slots]
        leaves = jax.device_put(leaves) if arrays is np else leaves
        return nnx.merge(self.graph, jax.tree.unflatten(self.tree, leaves))

    def for_inference(self, weights: Weights, counters: Sequence[Any]) -> Any:
        """The network that holds a copy of them, in evaluation mode."""
        model = self.unpack(Weights(*map(np.array, weights)), counters, np)
        model.eval()
        return model

    def as_tree(self, parameters: Parameters) -> dict[Any, Any]:
        """The parameters as nested dicts, keyed as the network's attributes are."""
        return nnx.traversals.unflatten_mapping(self._split(parameters, jnp))

    def as_vectors(self, tree: dict[Any, Any]) -> Parameters:
        values = nnx.traversals.flatten_mapping(tree)
        return self._joined("kernels", values, jnp), self._joined("biases", values, jnp)

    def _joined(self, vector: str, values: dict[Any, Any], arrays: ModuleType) -> Any:
        parts = [slot.packed(values[slot.path], arrays) for slot in self.slots_of(vector)]
        return arrays.concatenate([np.zeros(0, np.float32), *parts])

    def _split(self, vectors: Sequence[Any], arrays: ModuleType) -> dict[Any, Any]:
        values: dict[Any, Any] = {}
        for name, vector in zip(Weights._fields, vectors, strict=False):
            slots = self.slots_of(name)
            parts = arrays.split(vector, list(itertools.accumulate(s.size for s in slots))[:-1])
            values |= {s.path: s.unpacked(part) for s, part in zip(slots, parts, strict=False)}
        return values


def without_keys(tree: Any) -> Any:
    """Random keys as their integers, which NumPy can hold."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def with_keys(tree: Any, like: Any) -> Any:
    """Undoes `without_keys(like)`."""

    def restored(leaf: Any, like: Any) -> Any:
        return jax.random.wrap_key_data(leaf, dtype=like.dtype) if _is_key(like) else leaf

    return jax.tree.map(restored, tree, like)


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
