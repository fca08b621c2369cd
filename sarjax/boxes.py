"""Box geometry.

A box is x0, y0, x1, y1 in continuous pixel coordinates: pixel (0, 0) is the box (0, 0, 1, 1).
Functions of two boxes work elementwise and broadcast their leading axes. Values and gradients
are finite for empty boxes, so padding needs no special care.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Real

_NEGLIGIBLE = 1e-9


def size(boxes: Real[ArrayLike, "*boxes 4"]) -> Real[Array, "*boxes 2"]:
    """Width and height, which are zero along an axis whose ends are reversed."""
    low, high = _corners(boxes)
    return jnp.maximum(high - low, 0)


def centre(boxes: Real[ArrayLike, "*boxes 4"]) -> Real[Array, "*boxes 2"]:
    """The x and y of the middle."""
    low, high = _corners(boxes)
    return (low + high) / 2


def area(boxes: Real[ArrayLike, "*boxes 4"]) -> Real[Array, "*boxes"]:
    """Width times height."""
    sides = size(boxes)
    return sides[..., 0] * sides[..., 1]


def from_centre(
    centre: Real[ArrayLike, "... 2"], size: Real[ArrayLike, "... 2"]
) -> Real[Array, "... 4"]:
    """The box of this width and height about this x and y."""
    middle, sides = jnp.broadcast_arrays(centre, size)
    return jnp.concatenate([middle - sides / 2, middle + sides / 2], axis=-1)


def clip(
    boxes: Real[ArrayLike, "*boxes 4"], height: Real[ArrayLike, ""], width: Real[ArrayLike, ""]
) -> Real[Array, "*boxes 4"]:
    """The part of each box inside an image. A box wholly outside becomes empty."""
    limits = jnp.broadcast_to(jnp.array([width, height, width, height]), jnp.shape(boxes))
    return jnp.clip(boxes, 0, limits)


def intersection(a: Real[ArrayLike, "... 4"], b: Real[ArrayLike, "... 4"]) -> Real[Array, "..."]:
    """The area that two boxes share."""
    (low_a, high_a), (low_b, high_b) = map(_corners, jnp.broadcast_arrays(a, b))
    sides = jnp.maximum(jnp.minimum(high_a, high_b) - jnp.maximum(low_a, low_b), 0)
    return sides[..., 0] * sides[..., 1]


def iou(a: Real[ArrayLike, "... 4"], b: Real[ArrayLike, "... 4"]) -> Real[Array, "..."]:
    """Intersection over union, which is zero for two empty boxes."""
    a, b = jnp.broadcast_arrays(a, b)
    shared = intersection(a, b)
    return _ratio(shared, area(a) + area(b) - shared)


def generalised_iou(a: Real[ArrayLike, "... 4"], b: Real[ArrayLike, "... 4"]) -> Real[Array, "..."]:
    """GIoU = IoU - (C - U) / C, for the union U and the smallest box C round both."""
    a, b = jnp.broadcast_arrays(a, b)
    sides = jnp.maximum(a[..., 2:], b[..., 2:]) - jnp.minimum(a[..., :2], b[..., :2])
    hull, union = sides[..., 0] * sides[..., 1], area(a) + area(b) - intersection(a, b)
    return iou(a, b) - _ratio(hull - union, hull)


def complete_iou(a: Real[ArrayLike, "... 4"], b: Real[ArrayLike, "... 4"]) -> Real[Array, "..."]:
    """IoU less penalties for the centres' distance and for unlike shapes.

        CIoU = IoU - d^2 / c^2 - alpha v
        v = (2 / pi)^2 (atan(w_a / h_a) - atan(w_b / h_b))^2,    alpha = v / (1 - IoU + v)

    d joins the centres and c is the diagonal of the smallest box round both. The weight alpha
    is a constant to the gradient.
    """
    # Before broadcasting, so that comparing n boxes with m costs n + m arctangents, not n m.
    angle_a, angle_b = jnp.broadcast_arrays(_aspect_angle(a), _aspect_angle(b))
    a, b = jnp.broadcast_arrays(a, b)
    overlap = iou(a, b)
    hull = jnp.maximum(a[..., 2:], b[..., 2:]) - jnp.minimum(a[..., :2], b[..., :2])
    distance = _ratio(_squared_length(centre(a) - centre(b)), _squared_length(hull))
    shape = (2 / jnp.pi * (angle_a - angle_b)) ** 2
    weight = jax.lax.stop_gradient(_ratio(shape, 1 - overlap + shape))
    return overlap - distance - weight * shape


def _corners(boxes: ArrayLike) -> tuple[Array, Array]:
    boxes = jnp.asarray(boxes)
    return boxes[..., :2], boxes[..., 2:]


def _squared_length(vectors: Array) -> Array:
    return vectors[..., 0] ** 2 + vectors[..., 1] ** 2


def _aspect_angle(boxes: ArrayLike) -> Array:
    sides = size(boxes)
    is_point = _squared_length(sides) < _NEGLIGIBLE
    return jnp.arctan2(sides[..., 0], jnp.where(is_point, 1, sides[..., 1]))


def _ratio(numerator: Array, denominator: Array) -> Array:
    """A quotient whose numerator vanishes with its denominator, taken as zero there."""
    return numerator / jnp.where(denominator > _NEGLIGIBLE, denominator, 1)
