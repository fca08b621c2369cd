"""Holding some of a network's layers as they are, while the rest train."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax._backend.packing import Layout, Weights
from sarjax.errors import InputError
from sarjax.formats.config import section
from sarjax.formats.documents import known


def require_layers(layout: Layout, frozen: Sequence[str]) -> None:
    """Refuses a name that is no layer's, and names that leave nothing to train."""
    paths = [tuple(map(str, slot.path)) for slot in layout.slots]
    for name in frozen:
        parts = tuple(name.split("."))
        for depth, part in enumerate(parts):
            inner = (p[depth] for p in paths if p[:depth] == parts[:depth] and len(p) > depth)
            with section("schedule.frozen"):
                known(part, dict.fromkeys(inner), "layer")
    trained = (*layout.slots_of("kernels"), *layout.slots_of("biases"))
    if frozen and all(_lies_in(slot.path, frozen) for slot in trained):
        raise InputError("schedule.frozen holds every layer. Leave one out, such as the head.")


def freeze(model: nnx.Module, frozen: Sequence[str]) -> None:
    """Under `grad`: those layers cost no backward pass, and normalise as they do in evaluation."""
    for path, node in nnx.iter_graph(model):
        if not _lies_in(path, frozen):
            continue
        if isinstance(node, nnx.Param):
            node.set_value(jax.lax.stop_gradient(node.get_value()))
        elif isinstance(node, nnx.Module) and hasattr(node, "use_running_average"):
            node.use_running_average = True


def held(layout: Layout, frozen: Sequence[str], old: Weights, new: Weights) -> Weights:
    """`new`, but for those layers, which weight decay would otherwise shrink."""
    if not frozen:
        return new

    def mask(vector: str) -> Any:
        parts = (jnp.full(s.size, _lies_in(s.path, frozen)) for s in layout.slots_of(vector))
        return jnp.concatenate([jnp.zeros(0, bool), *parts])

    return Weights(*map(jnp.where, map(mask, Weights._fields), old, new))


def _lies_in(path: Sequence[Any], frozen: Sequence[str]) -> bool:
    dotted = "".join(f"{part}." for part in path)
    return any(dotted.startswith(f"{name}.") for name in frozen)
