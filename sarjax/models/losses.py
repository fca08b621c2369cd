"""The terms of YOLOv8's loss, their settings, and the task-aligned assigner that sets targets.

To add a term, put it in `BOX_LOSSES` or `CLASSIFICATION_LOSSES`, then name it in `LossSettings`.
"""

import dataclasses
import math
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from sarjax import boxes as geometry
from sarjax.errors import InputError


@dataclasses.dataclass(frozen=True)
class AssignmentSettings:
    """Settings of the assigner. The last two help tiny and long boxes, and zero turns them off.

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
    """Task-aligned assignment of one image's anchors to its true boxes. It passes no gradient.

    Among the anchors inside a true box, those that already predict it best become its positives:

        alignment = score^score_power overlap^overlap_power,    overlap = max(CIoU, 0)

    A positive's target score is its alignment, scaled so that the box's best positive gets the
    box's best overlap. Scores therefore learn to rank boxes by how well they fit.
    """
    chex.assert_shape([boxes, true_boxes], [(len(scores), 4), (len(valid), 4)])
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


def focal_loss(
    logits: Float[Array, "*scores"],
    targets: Float[Array, "*scores"],
    gamma: float,
    alpha: float | None,
) -> Float[Array, "*scores"]:
    """Focal loss, alpha_t (1 - p_t)^gamma BCE(p, t), for a soft target t.

    p_t = t p + (1 - t)(1 - p),    alpha_t = t alpha + (1 - t)(1 - alpha), or 1 without alpha
    """
    wrong = targets * jax.nn.sigmoid(-logits) + (1 - targets) * jax.nn.sigmoid(logits)
    balance = 1 if alpha is None else targets * alpha + (1 - targets) * (1 - alpha)
    # The floor keeps the gradient finite for a gamma below 1.
    focus = jnp.maximum(wrong, 1e-12) ** gamma
    return balance * focus * optax.sigmoid_binary_cross_entropy(logits, targets)


# From predicted and true boxes [..., 4] to a loss [...].
BOX_LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "ciou": lambda boxes, wanted: 1 - geometry.complete_iou(boxes, wanted),
    "giou": lambda boxes, wanted: 1 - geometry.generalised_iou(boxes, wanted),
}
# From logits, target scores and the settings to a loss for each logit.
CLASSIFICATION_LOSSES: dict[str, Callable[[Array, Array, "LossSettings"], Array]] = {
    "bce": lambda logits, wanted, _: optax.sigmoid_binary_cross_entropy(logits, wanted),
    "focal": lambda logits, wanted, s: focal_loss(logits, wanted, s.focal_gamma, s.focal_alpha),
}


@dataclasses.dataclass(frozen=True)
class LossSettings:
    """The weight and form of each term of the detection loss.

    Attributes:
        box_gain: Weight of the box loss.
        classification_gain: Weight of the classification loss.
        distribution_gain: Weight of the distribution focal loss (DFL).
        assignment: How anchors are matched to true boxes.
        box: A key of `BOX_LOSSES`: "ciou" or "giou".
        classification: A key of `CLASSIFICATION_LOSSES`: "bce" or "focal".
        focal_gamma: The focal loss's exponent.
        focal_alpha: The focal loss's weight on positives, or None for no class weight.
    """

    box_gain: float = 7.5
    classification_gain: float = 0.5
    distribution_gain: float = 1.5
    assignment: AssignmentSettings = dataclasses.field(default_factory=AssignmentSettings)
    box: str = "ciou"
    classification: str = "bce"
    focal_gamma: float = 1.5
    focal_alpha: float | None = 0.25

    def __post_init__(self) -> None:
        for name, known in ("box", list(BOX_LOSSES)), ("classification", [*CLASSIFICATION_LOSSES]):
            if (form := getattr(self, name)) not in known:
                raise InputError(
                    f"The loss's {name} is {form!r}; use one of {', '.join(known)}. "
                    "A loss of your own must be registered first."
                )
        if self.focal_alpha is not None and not 0 < self.focal_alpha < 1:
            raise InputError(
                f"The loss's focal_alpha is {self.focal_alpha}; use a number between 0 and 1, "
                "or None for no class weight."
            )
        for name in ("box_gain", "classification_gain", "distribution_gain", "focal_gamma"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise InputError(f"The loss's {name} is {value}; use 0 or more.")


@struct.dataclass
class LossTerms:
    """The loss's terms with their gains applied. They do not grow with the batch's size."""

    box: Float[Array, "*steps"]
    classification: Float[Array, "*steps"]
    distribution: Float[Array, "*steps"]

    @property
    def total(self) -> Float[Array, "*steps"]:
        return self.box + self.classification + self.distribution


def distribution_focal_loss(
    logits: Float[Array, "*sides bins"], distances: Float[Array, "*sides"], bins: tuple[int, ...]
) -> Float[Array, "*sides"]:
    """Cross-entropy against the two bins either side of a distance, weighted to average to it.

    A distance beyond the bins counts as the nearest that they can express.
    """
    values = np.asarray(bins, np.float32)
    gaps = np.diff(values)
    centre, gap_below, gap_above = (
        jnp.broadcast_to(row, logits.shape) for row in (values, np.r_[1, gaps], np.r_[gaps, 1])
    )
    # Like YOLOv8, stop just short of the last bin, where the best logits would be infinite.
    offset = jnp.clip(distances, bins[0], bins[-1] - 0.01)[..., None] - centre
    shares = jnp.maximum(1 - jnp.maximum(-offset / gap_below, offset / gap_above), 0)
    return optax.softmax_cross_entropy(logits, shares)
