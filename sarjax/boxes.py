"""`Boxes`, the one type for labels and detections, and box geometry.

A box is x0, y0, x1, y1 in continuous pixel coordinates: pixel (0, 0) is the box (0, 0, 1, 1).
Functions of two boxes work elementwise and broadcast their leading axes. Values and gradients
are finite for empty boxes, so padding needs no special care.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Real

from sarjax.errors import InputError

_NEGLIGIBLE = 1e-9


class Boxes(struct.PyTreeNode):
    """An image's ships, labelled or detected. It is a pytree, so it also has batches of them.

    On the device it is padded to a fixed length, and `valid` marks the ships. On the host,
    `ships[mask]` selects some, and a loop gives one record for each, with None for NaN.

    Attributes:
        boxes: `[n, 4]`, as x0, y0, x1, y1 in pixels. In an SLC, x is range and y is azimuth.
        classes: `[n]` class indices. Where the classes are states, 0 is static and 1 is moving.
        valid: `[n]`, false for padding.
        scores: `[n]` confidences from 0 to 1, or None for labels.
        fields: More arrays with a row for each ship. Each is also an attribute.
        regions: What a two-stage detector's first stage proposed in the same image.

    Example:
        >>> import sarjax
        >>> corners = [[0, 0, 8, 4], [20, 20, 26, 50]]
        >>> ships = sarjax.Boxes.of(corners, scores=[0.9, 0.2], length_m=[80.0, 300.0])
        >>> [ship.length_m for ship in ships[ships.scores > 0.5]]
        [80.0]
    """

    boxes: Any
    classes: Any
    valid: Any
    scores: Any = None
    fields: dict[str, Any] = struct.field(default_factory=dict)
    regions: "Boxes | None" = None

    @classmethod
    def of(cls, boxes: Any = (), classes: Any = None, scores: Any = None, **fields: Any) -> "Boxes":
        """One image's ships in NumPy arrays, without padding. Classes are 0 by default."""
        corners = np.asarray(boxes) if np.size(boxes) else np.empty((0, 4))
        if corners.shape[1:] != (4,) or not np.isfinite(corners).all():
            raise InputError(f"boxes has shape {corners.shape}. Give finite corners, as (n, 4).")
        count = len(corners)
        classes = np.zeros(count, int) if classes is None else np.asarray(classes, int)
        scores = None if scores is None else np.asarray(scores)
        fields = {name: np.asarray(values) for name, values in fields.items()}
        for name, column in ("classes", classes), ("scores", scores):
            if column is not None and (column.shape != (count,) or not np.isfinite(column).all()):
                raise InputError(f"{name} must hold one finite value for each of {count} boxes.")
        for name, column in fields.items():
            if column.shape[:1] != (count,):
                raise InputError(f"{name} must hold one row for each of {count} boxes.")
        return cls(corners, classes, np.ones(count, bool), scores, fields)

    @classmethod
    def concatenate(cls, parts: Sequence["Boxes"]) -> "Boxes":
        """The ships of all the parts, which must have the same fields. No parts are no ships."""
        if not parts:
            return cls.of(scores=())
        plain = (part.replace(regions=None) for part in parts)
        return jax.tree.map(lambda *columns: np.concatenate(columns), *plain)

    @property
    def crowd(self) -> np.ndarray:
        """COCO's `iscrowd`, or VOC's `difficult`: finding or missing such a box does not count."""
        return self.fields.get("crowd", np.zeros(len(self), bool))

    def with_fields(self, **fields: Any) -> "Boxes":
        """The same ships, with these fields added or replaced."""
        return self.replace(fields=self.fields | fields)

    def moved(self, offset: Sequence[float]) -> "Boxes":
        """One image's ships, with their boxes moved by x and y."""
        return self.replace(boxes=self.boxes + np.tile(offset, (1, 2)))

    def unpadded(self) -> "Boxes":
        """One image's valid ships, on the host."""
        host = jax.device_get(self)
        return host[host.valid]

    def __getattr__(self, name: str) -> Any:
        if name not in (fields := vars(self).get("fields", {})):
            raise AttributeError(f"These Boxes have no {name}. Their fields are {list(fields)}.")
        return fields[name]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: Any) -> "Boxes":
        """Indexes the first axis of every array: the ships of an image, or a batch's images."""
        selected = jax.tree.map(lambda column: column[chosen], self.replace(regions=None))
        return selected.replace(regions=self.regions)

    def __iter__(self) -> Iterator[SimpleNamespace]:
        def plain(value: Any) -> Any:
            if not isinstance(value, np.generic):
                return value
            return None if value != value else value.item()

        ships = self.unpadded()
        columns = {"box": ships.boxes, "category_id": ships.classes, "score": ships.scores}
        columns = {name: c for name, c in (columns | ships.fields).items() if c is not None}
        for row in zip(*columns.values(), strict=True):
            yield SimpleNamespace(**dict(zip(columns, map(plain, row), strict=True)))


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
