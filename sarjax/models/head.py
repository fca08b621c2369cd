"""The detection head, and how its logits become boxes.

Every cell of every pyramid level is an anchor. It predicts a score for each class and, for each
side of a box, a distribution over the distance from the cell's centre to that side.
"""

from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx, struct
from jaxtyping import Array, Float

from sarjax.models.blocks import Layer
from sarjax.models.layers import Convolution, Projection
from sarjax.models.pyramid import Pyramid

STRIDES = (8, 16, 32)

# The distance, in strides, that each bin stands for. YOLOv8's reach 120 pixels at the finest
# level, which may be the only one with an anchor inside a thin smear. The stretched bins reach
# 512, and their negative bin lets an anchor fit a tiny box that lies beside it.
UNIFORM_BINS = tuple(range(16))
STRETCHED_BINS = (-1, 0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32, 45, 64)


@struct.dataclass
class Predictions:
    """A detector's output. Anchors run along rows, level by level from the finest."""

    class_logits: Float[Array, "*batch anchors classes"]
    distance_logits: Float[Array, "*batch anchors 4 bins"]  # Left, top, right, bottom.
    image_shape: tuple[int, int] = struct.field(pytree_node=False)
    bins: tuple[int, ...] = struct.field(pytree_node=False)

    @property
    def anchors(self) -> Float[np.ndarray, "anchors 2"]:
        """The x and y of each anchor, in pixels."""
        return _grid(self.image_shape)[:, :2]

    @property
    def strides(self) -> Float[np.ndarray, " anchors"]:
        """The side of each anchor's cell, in pixels."""
        return _grid(self.image_shape)[:, 2]

    @property
    def scores(self) -> Float[Array, "*batch anchors classes"]:
        """Each class's confidence, from 0 to 1."""
        return jax.nn.sigmoid(self.class_logits)

    @property
    def boxes(self) -> Float[Array, "*batch anchors 4"]:
        """Boxes in input pixels, with each side at its expected distance. They are not clipped."""
        probabilities = jax.nn.softmax(self.distance_logits)
        # Not a matrix product, which a GPU would round to ten bits.
        bins = jnp.broadcast_to(np.asarray(self.bins, np.float32), probabilities.shape)
        distances = (probabilities * bins).sum(-1)
        origin, step = self._sides(distances.shape)
        return origin + step * distances

    def distances_to(
        self, boxes: Float[Array, "*batch anchors 4"]
    ) -> Float[Array, "*batch anchors 4"]:
        """The distances, in strides, at which each anchor would predict its box in `boxes`."""
        origin, step = self._sides(boxes.shape)
        return (boxes - origin) / step

    def _sides(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Where each side lies at distance zero, and how far it moves for each stride."""
        outwards = np.outer(self.strides, np.array([-1, -1, 1, 1], np.float32))
        return jnp.broadcast_to(np.tile(self.anchors, 2), shape), jnp.broadcast_to(outwards, shape)


class Head(nnx.Module):
    """Separate branches for boxes and for classes on each level of a pyramid."""

    def __init__(
        self, widths: Sequence[int], classes: int, bins: tuple[int, ...], *, rngs: nnx.Rngs
    ) -> None:
        def branch(inputs: int, hidden: int, bias: np.ndarray) -> nnx.Sequential:
            return nnx.Sequential(
                Convolution(inputs, hidden, 3, rngs=rngs),
                Convolution(hidden, hidden, 3, rngs=rngs),
                Projection(hidden, bias, rngs=rngs),
            )

        distance_width = max(widths[0] // 4, 4 * len(bins))
        class_width = max(widths[0], min(classes, 100))
        self.distances = nnx.List(
            [branch(width, distance_width, _distance_prior(bins)) for width in widths]
        )
        self.classes = nnx.List(
            [
                branch(width, class_width, _class_prior(classes, stride))
                for width, stride in zip(widths, STRIDES, strict=True)
            ]
        )
        self.bins = bins

    def __call__(self, pyramid: Pyramid) -> Predictions:
        def per_anchor(branches: Iterable[Layer]) -> Array:
            levels = [branch(level) for branch, level in zip(branches, pyramid, strict=True)]
            return jnp.concatenate([jax.lax.collapse(level, 1, 3) for level in levels], axis=1)

        batch, rows, columns, _ = pyramid[0].shape
        return Predictions(
            class_logits=per_anchor(self.classes),
            distance_logits=per_anchor(self.distances).reshape(batch, -1, 4, len(self.bins)),
            image_shape=(rows * STRIDES[0], columns * STRIDES[0]),
            bins=self.bins,
        )


def _class_prior(classes: int, stride: int) -> np.ndarray:
    """Logits that expect five objects on each level of a 640-pixel image."""
    return np.full(classes, np.log(5 / classes * (stride / 640) ** 2))


def _distance_prior(bins: tuple[int, ...]) -> np.ndarray:
    """Logits for the four sides: flat for YOLOv8's bins, and peaked at one stride for others.

    Stretched bins that started flat would swell every box with their far tail.
    """
    if bins == UNIFORM_BINS:
        return np.full(4 * len(bins), 2.0)
    return np.tile(-2 * np.log1p(np.abs(np.array(bins) - 1)), 4)


def _grid(image_shape: tuple[int, int]) -> Float[np.ndarray, "anchors 3"]:
    """Each anchor's x, y and stride."""
    height, width = image_shape
    levels = []
    for stride in STRIDES:
        y, x = np.mgrid[stride // 2 : height : stride, stride // 2 : width : stride]
        levels.append(np.stack([x, y, np.full_like(x, stride)], axis=-1).reshape(-1, 3))
    return np.concatenate(levels).astype(np.float32)
