"""A network's parameters, FLOPs and throughput."""

import math
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax._backend.compiled import compiled
from sarjax.models.operations import stock_operations
from sarjax.models.yolo import Architecture, Yolo, parameter_count


def network_cost(network: Yolo, side: int) -> dict[str, float]:
    """Millions of parameters, GFLOPs and images a second, for square images of this side."""
    return {
        "parameters_m": parameter_count(network.architecture) / 1e6,
        "gflops": flop_count(network.architecture, side) / 1e9,
        "images_per_s": images_per_second(network, side),
    }


def flop_count(architecture: Architecture, side: int) -> int:
    """Twice the multiply-adds of the convolutions, for one square image.

    That is how papers count. Norms, activations, pooling and Fourier transforms are left out.
    """
    network = nnx.eval_shape(lambda: Yolo(architecture, rngs=nnx.Rngs(0)))
    network.eval()
    graph, state = nnx.split(network)
    image = jax.ShapeDtypeStruct((1, side, side, architecture.channels), jnp.float32)
    with stock_operations():
        program = jax.make_jaxpr(lambda s, x: nnx.merge(graph, s)(x))(state, image)
    return 2 * _multiply_adds(program)


def bare(network: Yolo) -> Callable[[jax.Array], tuple[jax.Array, jax.Array]]:
    """The compiled forward pass, from images to boxes and scores, with no preprocessing or NMS."""
    return compiled(_predict, network)


def images_per_second(network: Yolo, side: int, repeats: int = 25) -> float:
    """The median rate of the bare network on square images, one at a time."""
    predict, image = bare(network), jnp.ones((1, side, side, network.architecture.channels))
    seconds = timeit.repeat(lambda: jax.block_until_ready(predict(image)), number=1, repeat=repeats)
    return 1 / statistics.median(seconds)


def _predict(network: Yolo, images: jax.Array) -> tuple[jax.Array, jax.Array]:
    found = network(images)
    return found.boxes, found.scores


def _multiply_adds(program: Any) -> int:
    total = 0
    for equation in program.eqns:
        if equation.primitive.name == "conv_general_dilated":
            kernel, (result,) = equation.invars[1].aval, equation.outvars
            outputs = kernel.shape[equation.params["dimension_numbers"].rhs_spec[0]]
            total += math.prod(result.aval.shape) * math.prod(kernel.shape) // outputs
        total += sum(_multiply_adds(p) for p in equation.params.values() if hasattr(p, "eqns"))
    return total
