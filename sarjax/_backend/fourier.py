"""JAX's Fourier transforms along one axis, safe on a CPU with few cores.

Since jax 0.11, a large FFT that runs on one of XLA's threads waits there for the others to help.
When as many run at once as there are cores, all wait for ever. A transform of under 32,768
elements asks for no help, so on such a machine large ones are done in pieces of that size.
"""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from sarjax._backend.devices import tracing
from sarjax._backend.process import VECTOR_BITS, VECTOR_OPTION, cores

Result = TypeVar("Result")

LARGEST_ALONE = 32_767
SAFE_CORES = 8
"""More than the transforms that sarjax ever has under way."""


_undivided = jax.make_user_context(False)


def undivided() -> AbstractContextManager[None]:
    """Whatever is traced inside has whole transforms, for a program that XLA will not run."""
    return _undivided(True)


def can_deadlock() -> bool:
    """Asks for the real device and not `on_cpu`: a CPU that takes a GPU's branches can hang too."""
    affected = jax.__version_info__ >= (0, 11) and cores() < SAFE_CORES
    return affected and jax.default_backend() == "cpu" and not _undivided.value


def repeatable_jit(
    function: Callable[..., Result], static_argnums: Sequence[int], effort: int | None = None
) -> Callable[..., Result]:
    """`jit`, giving the same bits at every call unless it is itself being traced.

    On a CPU, chance decides whether threads share an FFT's lines, and so how some are rounded.
    `effort` lowers LLVM's optimisation level there, and keeps every loop to one thread too. At 1, a
    simulator compiles in under two thirds of the time.
    """
    nested = jax.jit(function, static_argnums=static_argnums)

    @functools.cache
    def outermost(lowered: bool) -> Callable[..., Result]:
        options: dict[str, Any] = {"xla_cpu_multi_thread_eigen": False, VECTOR_OPTION: VECTOR_BITS}
        if lowered and effort is not None:
            options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
            options["xla_backend_optimization_level"] = effort
        return jax.jit(function, static_argnums=static_argnums, compiler_options=options)

    def call(*arguments: Any) -> Result:
        traced = tracing() or any(
            isinstance(a, jax.core.Tracer) for a in jax.tree.leaves(arguments)
        )
        optimising = not jax.config.read("jax_disable_most_optimizations")
        lowered = optimising and jax.default_backend() == "cpu"
        return (nested if traced else outermost(lowered))(*arguments)

    return call


def _along(
    transform: Callable[..., Array],
    values: Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
) -> Array:
    if not can_deadlock():
        return transform(values, n, axis, norm)
    lines = jnp.moveaxis(values, axis, -1)
    piece = max(LARGEST_ALONE // max(n or 0, lines.shape[-1]), 1)
    one_line = functools.partial(transform, n=n, norm=norm)
    done = jax.lax.map(one_line, lines.reshape(-1, lines.shape[-1]), batch_size=piece)
    return jnp.moveaxis(done.reshape(*lines.shape[:-1], -1), -1, axis)


fft = functools.partial(_along, jnp.fft.fft)
ifft = functools.partial(_along, jnp.fft.ifft)
rfft = functools.partial(_along, jnp.fft.rfft)
irfft = functools.partial(_along, jnp.fft.irfft)


def fft2(values: Array, norm: str | None = None) -> Array:
    if not can_deadlock():
        return jnp.fft.fft2(values, norm=norm)
    return fft(fft(values, norm=norm), axis=-2, norm=norm)


def ifft2(values: Array, norm: str | None = None) -> Array:
    if not can_deadlock():
        return jnp.fft.ifft2(values, norm=norm)
    return ifft(ifft(values, norm=norm), axis=-2, norm=norm)
