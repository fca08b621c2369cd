"""Tracing a function as a GPU would, and reading its program without running it."""

from pathlib import Path

import jax
import jax.extend

import sarjax
from sarjax._backend.devices import as_accelerator

PACKAGE = Path(sarjax.__file__).parent
PRODUCTS = "dot_general", "conv_general_dilated"


def lowered_for_cuda(function, *arguments):
    """The jaxpr of `function` with an accelerator's forms, once it has lowered for CUDA."""
    with as_accelerator():
        traced = jax.jit(function).trace(*arguments)
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "callback" not in text, "it would wait for the host"
    return traced.jaxpr


def rounded_products(program):
    """The files of sarjax whose matrix products or convolutions a GPU would round to
    TensorFloat-32, which has ten bits of mantissa. "?" stands for any file outside sarjax.
    """
    return {
        file
        for equation, file in equations(program.jaxpr)
        if equation.primitive.name in PRODUCTS
        and jax.numpy.issubdtype(equation.outvars[0].aval.dtype, jax.numpy.inexact)
        and set(equation.params["precision"] or [None]) != {jax.lax.Precision.HIGHEST}
    }


def equations(jaxpr, caller="?", in_library=False):
    """Every equation at any depth, and the file of sarjax that it comes from.

    JAX traces its own functions once for all callers, so their equations count as the caller's.
    """
    for equation in jaxpr.eqns:
        file = caller if in_library else _file_of(equation) or caller
        yield equation, file
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            source = inner.debug_info.func_filename or ""
            shared = equation.primitive.name == "jit" and "/jax/_src/" in source
            yield from equations(inner, file, in_library or shared)


def _file_of(equation):
    traceback = equation.source_info.traceback
    for frame in traceback.frames if traceback else ():
        if frame.file_name.startswith(f"{PACKAGE}/"):
            return frame.file_name.removeprefix(f"{PACKAGE}/")
    return None
