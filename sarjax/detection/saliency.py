"""Grad-CAM: where in an image the evidence for a network's detections lies."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from sarjax._backend.compiled import compiled
from sarjax.models.pyramid import Pyramid
from sarjax.models.yolo import Yolo


def grad_cam(
    network: Yolo, image: Float[ArrayLike, "height width channels"], threshold: float = 0.25
) -> Float[Array, "height width"]:
    """The sum over the neck's levels of ReLU(sum_c mean(dy / dA_c) A_c), scaled to a peak of 1.

    A_c is a level's channel c. y sums the logits that score `threshold` or more, or is the best
    logit if none does. The network must be in evaluation mode.
    """
    return compiled(_grad_cam, network)(image, threshold)


def _grad_cam(network: Yolo, image: Array, threshold: Array) -> Array:
    def evidence(pyramid: Pyramid) -> Array:
        found = network.head(pyramid)
        counted = found.scores >= jnp.minimum(threshold, found.scores.max())
        return jnp.where(counted, found.class_logits, 0).sum()

    pyramid = network.neck(network.backbone(image[None].astype(network.dtype)))
    heat = jnp.zeros(image.shape[:2])
    for level, gradient in zip(pyramid, jax.grad(evidence)(pyramid), strict=True):
        weighted = jax.nn.relu((gradient.mean((1, 2), keepdims=True) * level).sum(-1))
        heat += jax.image.resize(weighted[0].astype(heat.dtype), heat.shape, "bilinear")
    return heat / jnp.maximum(heat.max(), 1e-30)
