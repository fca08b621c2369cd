"""A network and what is done with its output, as one program that is cheap to call."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
from flax import nnx

from sarjax._backend.process import FUSION_OPTION, VECTOR_BITS, VECTOR_OPTION

Result = TypeVar("Result")

CPU_OPTIONS = {FUSION_OPTION: "LIBRARY_FUSION_TYPE_REDUCE", VECTOR_OPTION: VECTOR_BITS}
"""`tune_process`'s settings, for a process that has not called it. Other devices ignore them."""


def compiled(
    function: Callable[..., Result], network: nnx.Module, *settings: Hashable
) -> Callable[..., Result]:
    """`function(network, *settings, *arrays)` under `jit`, as a function of the arrays.

    It keeps the weights as they are now. Networks of one structure share a program. The structure
    is walked once, here, since for a small input that takes as long as the network itself.
    It has compiler options of its own, so JAX does not let it be called under another `jit`.
    """
    graph, state = nnx.split(network)
    weights, tree = jax.tree.flatten(state)
    return functools.partial(_program(function, graph, tree, settings), weights)


@functools.lru_cache(maxsize=64)
def _program(
    function: Callable[..., Any], graph: nnx.GraphDef[Any], tree: Any, settings: tuple[Any, ...]
) -> Callable[..., Any]:
    def run(weights: list[jax.Array], *arrays: jax.Array) -> Any:
        return function(nnx.merge(graph, tree.unflatten(weights)), *settings, *arrays)

    return jax.jit(run, compiler_options=CPU_OPTIONS)
