"""A network's several hundred arrays, packed into three vectors.

Adam and the moving average then compile to a few kernels rather than a few for each array, and a
step is handed a dozen buffers rather than a thousand.
"""

import dataclasses
import hashlib
import itertools
import math
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from sarjax.errors import InputError
from sarjax.models.layers import MOMENTUM, BatchNorm


class Weights(NamedTuple):
    """Kernels, which decay; norms' scales and biases, which do not; and batch statistics."""

    kernels: Float[Array | np.ndarray, " _kernels"]
    biases: Float[Array | np.ndarray, " _biases"]
    statistics: Float[Array | np.ndarray, " _statistics"]


class Slot(NamedTuple):
    """One array of the network, and the field of `Weights` that holds it."""

    name: str
    shape: tuple[int, ...]
    vector: str


@dataclasses.dataclass(frozen=True)
class Layout:
    """All of a network but its numbers. Networks that are built alike have equal layouts."""

    graph: nnx.GraphDef
    tree: Any
    slots: tuple[Slot, ...]
    momentum: float  # Of the batch statistics; 0, which corrects nothing, where it is unknown.

    @classmethod
    def of(cls, model: nnx.Module) -> "Layout":
        """The layout of `model`, which may be an abstract one from `nnx.eval_shape`."""
        model = nnx.clone(model)
        model.train()
        graph, state = nnx.split(model)
        slots = []
        for path, variable in nnx.to_flat_state(state):
            name, value = "/".join(map(str, path)), variable.get_value()
            if value.dtype != jnp.float32:
                raise InputError(f"The network's {name} is {value.dtype}. Keep it in float32.")
            learnt = "kernels" if value.ndim > 1 else "biases"
            vector = learnt if isinstance(variable, nnx.Param) else "statistics"
            slots.append(Slot(name, value.shape, vector))
        norms = [m for _, m in nnx.iter_modules(model) if hasattr(m, "use_running_average")]
        momentum = MOMENTUM if all(isinstance(norm, BatchNorm) for norm in norms) else 0.0
        return cls(graph, jax.tree.structure(state), tuple(slots), momentum)

    @property
    def fingerprint(self) -> str:
        """Tells whether stored vectors belong to this network."""
        slots = [tuple(slot) for slot in self.slots]
        return hashlib.sha256(repr(slots).encode()).hexdigest()

    def empty(self) -> Weights:
        """Vectors of the right sizes, on the host."""
        sizes = [sum(self._sizes(vector)) for vector in Weights._fields]
        return Weights(*(np.zeros(size, np.float32) for size in sizes))

    def pack(self, model: nnx.Module, arrays: ModuleType = jnp) -> Weights:
        """The numbers of `model`. With NumPy for `arrays`, nothing is compiled."""
        parts = {vector: [arrays.asarray(np.zeros(0, np.float32))] for vector in Weights._fields}
        for slot, leaf in zip(self.slots, jax.tree.leaves(nnx.state(model)), strict=True):
            parts[slot.vector].append(arrays.asarray(leaf).ravel())
        return Weights(*map(arrays.concatenate, parts.values()))

    def unpack(self, weights: Weights, arrays: ModuleType = jnp) -> Any:
        """The network that holds `weights`, in training mode."""
        parts = {
            vector: iter(arrays.split(values, list(itertools.accumulate(self._sizes(vector)))[:-1]))
            for vector, values in weights._asdict().items()
        }
        leaves = [next(parts[slot.vector]).reshape(slot.shape) for slot in self.slots]
        if arrays is np:
            leaves = jax.device_put(leaves)
        return nnx.merge(self.graph, jax.tree.unflatten(self.tree, leaves))

    def for_inference(self, weights: Weights) -> Any:
        """The network that holds a copy of `weights`, in evaluation mode."""
        model = self.unpack(Weights(*map(np.array, weights)), np)
        model.eval()
        return model

    def _sizes(self, vector: str) -> list[int]:
        return [math.prod(slot.shape) for slot in self.slots if slot.vector == vector]
