"""The task-aligned assigner, which decides what each anchor should have predicted.

Among the anchors inside a true box, those that already predict it best become its positives:

    alignment = score^score_power overlap^overlap_power,    overlap = max(CIoU, 0)

A positive's target score is its alignment, scaled so that the box's best positive gets the box's
best overlap. Scores therefore learn to rank boxes by how well they fit.
"""

import dataclasses
import math

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from sarjax import boxes as geometry
from sarjax.errors import InputError


@dataclasses.dataclass(frozen=True)
class AssignmentSettings:
    """How anchors are chosen. The last two fields are remedies, which zero switches off.

    Attributes:
        positives: The most anchors that one box may claim.
        score_power: The exponent of the predicted score in the alignment.
        overlap_power: The exponent of the overlap in the alignment.
        least_side: A box is widened to this many pixels when looking for anchors inside it,
            so that one lying between anchors still finds some.
        least_overlap: The overlap credited to an anchor at a box's centre, however badly it
            predicts. Without it, a box far from the predictions' shape has positives of no
            weight, and is never learnt.
    """

    positives: int = 10
    score_power: float = 0.5
    overlap_power: float = 6.0
    least_side: float = 16.0
    least_overlap: float = 0.1

    def __post_init__(self) -> None:
        if self.positives < 1:
            raise InputError(f"The assigner's positives is {self.positives}; use 1 or more.")
        for name in ("score_power", "overlap_power", "least_side"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise InputError(f"The assigner's {name} is {value}; use 0 or more.")
        if not 0 <= self.least_overlap <= 1:
            raise InputError(f"The assigner's least_overlap is {self.least_overlap}; use 0 to 1.")


@struct.dataclass
class Assignment:
    """Each anchor's true box and target score. The score is zero for background."""

    slots: Int[Array, "*batch anchors"]
    scores: Float[Array, "*batch anchors"]


def assign(
    anchors: Float[ArrayLike, "anchors 2"],
    boxes: Float[Array, "anchors 4"],
    scores: Float[Array, "anchors classes"],
    true_boxes: Float[Array, "slots 4"],
    true_classes: Int[Array, " slots"],
    valid: Bool[Array, " slots"],
    settings: AssignmentSettings,
) -> Assignment:
    """Match one image's predictions to its true boxes. No gradient passes through."""
    boxes, scores, true_boxes = jax.lax.stop_gradient((boxes, scores, true_boxes))
    inside, centrality = _placement(jnp.asarray(anchors), true_boxes, settings.least_side)
    inside &= valid[:, None]

    # The floor falls away from the centre, to rank anchors that all predict a box badly.
    floor = settings.least_overlap * centrality
    overlap = jnp.maximum(geometry.complete_iou(true_boxes[:, None], boxes[None]), floor)
    overlap = jnp.where(inside, overlap, 0)
    alignment = scores.T[true_classes] ** settings.score_power * overlap**settings.overlap_power
    alignment = jnp.where(inside, alignment, 0)

    # An anchor that several boxes claim goes to the box that it overlaps most.
    claims = _largest(alignment, settings.positives) & (alignment > 0)
    slots = jnp.where(claims.sum(0) > 1, overlap.argmax(0), claims.argmax(0))
    owns = claims.any(0)[None] & (slots[None] == jnp.arange(len(valid))[:, None])

    alignment, overlap = jnp.where(owns, alignment, 0), jnp.where(owns, overlap, 0)
    # YOLOv8's guard against 0 / 0 is as large as a poor alignment, and would cancel the floor.
    guard = 1e-30 if settings.least_overlap else 1e-9
    relative = alignment / (alignment.max(1, keepdims=True) + guard)
    return Assignment(slots=slots, scores=(relative * overlap.max(1, keepdims=True)).max(0))


def _placement(
    anchors: Float[Array, "anchors 2"], boxes: Float[Array, "slots 4"], least_side: float
) -> tuple[Bool[Array, "slots anchors"], Float[Array, "slots anchors"]]:
    """Which anchors are inside each widened box, and how central: 1 down to 3/4 at a corner."""
    centre, sides = geometry.centre(boxes), jnp.maximum(geometry.size(boxes), least_side)
    x, y = (jnp.abs(anchors[None, :, axis] - centre[:, axis, None]) for axis in range(2))
    width, height = sides[:, :1], sides[:, 1:]
    inside = (2 * x < width) & (2 * y < height)
    return inside, jnp.where(inside, 1 - ((x / width) ** 2 + (y / height) ** 2) / 2, 0)


def _largest(values: Float[Array, "slots anchors"], count: int) -> Bool[Array, "slots anchors"]:
    """Marks the `count` largest values of each row."""
    _, columns = jax.lax.top_k(values, min(count, values.shape[1]))
    return (columns[:, :, None] == jnp.arange(values.shape[1])[None, None]).any(1)
