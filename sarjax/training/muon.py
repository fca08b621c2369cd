"""Muon's direction (Jordan and others, 2024): each layer's momentum, made nearly orthogonal.

A gradient is dominated by a few directions, and the others learn slowly. With `M = U S V^T`, the
update `U V^T` moves along all of them alike.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

QUINTIC = 3.4445, -4.775, 2.0315
ITERATIONS = 5
"""Five passes of this odd polynomial take singular values from 0.003 up to within 0.65 to 1.25."""

SIZE = 0.2
"""The updates' root mean square. It is about Adam's, so that one learning rate serves both."""


def orthogonalised(
    matrices: Float[Array, "count rows columns"],
) -> Float[Array, "count rows columns"]:
    """About `U V^T` of each matrix, by Newton-Schulz iteration.

    Each pass multiplies `X` by a polynomial of `X^T X`. A kernel is far longer than it is wide,
    so the passes work on that small square alone, and `X` is multiplied once.
    """
    if matrices.shape[1] < matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (jnp.linalg.norm(matrices, axis=(1, 2), keepdims=True) + 1e-12)
    (a, b, c), identity, factors = QUINTIC, jnp.eye(x.shape[2])[None], []
    # In a GPU's default precision, rounding makes eigenvalues negative, and the passes diverge.
    with jax.default_matmul_precision("highest"):
        gram = x.mT @ x
        for _ in range(ITERATIONS):
            factors.append(factor := a * identity + b * gram + c * (gram @ gram))
            gram = factor @ gram @ factor
        return x @ functools.reduce(jnp.matmul, factors)


def orthogonalise_layers(shapes: Sequence[tuple[int, ...]]) -> optax.GradientTransformation:
    """For one vector that holds kernels of these shapes, each with its outputs last."""
    alike = defaultdict(list)
    for index, shape in enumerate(shapes):
        alike[math.prod(shape[:-1]), shape[-1]].append(index)

    def update(vector: Array) -> Array:
        layers = jnp.split(vector, list(itertools.accumulate(map(math.prod, shapes)))[:-1])
        for shape, indices in alike.items():
            done = orthogonalised(jnp.stack([layers[index].reshape(shape) for index in indices]))
            for index, layer in zip(indices, SIZE * math.sqrt(max(shape)) * done, strict=True):
                layers[index] = layer.ravel()
        return jnp.concatenate(layers)

    return optax.stateless(lambda updates, _: jax.tree.map(update, updates))
