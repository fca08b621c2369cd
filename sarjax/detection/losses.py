"""YOLOv8's loss: complete IoU for boxes, cross-entropy for classes, and distribution focal loss.

With t an anchor's target score from the assigner, and T = max(sum t, 1) over the whole batch:

    box            = gain sum t (1 - CIoU) / T
    classification = gain sum BCE(score, t) / T,    over every anchor and class
    distribution   = gain sum t DFL / T,            DFL averaged over the four sides

AFN-YOLO's has GIoU in place of CIoU, and focal loss in place of BCE. To add another, put it in
`BOX_LOSSES` or `CLASSIFICATION_LOSSES` before naming it in `LossSettings`.
"""

import dataclasses
import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float

from sarjax.boxes import Boxes, complete_iou, generalised_iou
from sarjax.errors import InputError
from sarjax.models.assignment import AssignmentSettings, assign
from sarjax.models.head import Predictions

Targets = Boxes
"""What a loss is measured against: a batch of true boxes. What padding holds is ignored."""


def focal_loss(
    logits: Float[Array, "*scores"],
    targets: Float[Array, "*scores"],
    gamma: float,
    alpha: float | None,
) -> Float[Array, "*scores"]:
    """alpha_t (1 - p_t)^gamma BCE(p, t), for a soft target t.

    p_t = t p + (1 - t)(1 - p),    alpha_t = t alpha + (1 - t)(1 - alpha), or 1 without alpha
    """
    wrong = targets * jax.nn.sigmoid(-logits) + (1 - targets) * jax.nn.sigmoid(logits)
    balance = 1 if alpha is None else targets * alpha + (1 - targets) * (1 - alpha)
    # The floor keeps the gradient finite for a gamma below 1.
    focus = jnp.maximum(wrong, 1e-12) ** gamma
    return balance * focus * optax.sigmoid_binary_cross_entropy(logits, targets)


# From predicted and true boxes [..., 4] to a loss [...].
BOX_LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "ciou": lambda boxes, wanted: 1 - complete_iou(boxes, wanted),
    "giou": lambda boxes, wanted: 1 - generalised_iou(boxes, wanted),
}
# From logits, target scores and the settings to a loss for each logit.
CLASSIFICATION_LOSSES: dict[str, Callable[[Array, Array, "LossSettings"], Array]] = {
    "bce": lambda logits, wanted, _: optax.sigmoid_binary_cross_entropy(logits, wanted),
    "focal": lambda logits, wanted, s: focal_loss(logits, wanted, s.focal_gamma, s.focal_alpha),
}


@dataclasses.dataclass(frozen=True)
class LossSettings:
    """The weight and form of each term, and how anchors are assigned."""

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


_DEFAULTS = LossSettings()


def detection_loss(
    predictions: Predictions, targets: Targets, settings: LossSettings = _DEFAULTS
) -> LossTerms:
    """The loss of a batch of predictions."""
    boxes, logits = predictions.boxes, predictions.class_logits
    true_boxes, true_classes, valid = _with_clean_padding(targets)
    match = functools.partial(assign, predictions.anchors, settings=settings.assignment)
    assignment = jax.vmap(match)(boxes, predictions.scores, true_boxes, true_classes, valid)

    weights = assignment.scores
    wanted_boxes = jnp.take_along_axis(true_boxes, assignment.slots[..., None], axis=1)
    wanted_classes = jnp.take_along_axis(true_classes, assignment.slots, axis=1)
    wanted_scores = weights[..., None] * jax.nn.one_hot(wanted_classes, logits.shape[-1])

    box = weights * BOX_LOSSES[settings.box](boxes, wanted_boxes)
    classification = CLASSIFICATION_LOSSES[settings.classification](logits, wanted_scores, settings)
    distribution = weights * distribution_focal_loss(
        predictions.distance_logits, predictions.distances_to(wanted_boxes), predictions.bins
    ).mean(-1)
    total_weight = jnp.maximum(weights.sum(), 1)
    return LossTerms(
        box=settings.box_gain * box.sum() / total_weight,
        classification=settings.classification_gain * classification.sum() / total_weight,
        distribution=settings.distribution_gain * distribution.sum() / total_weight,
    )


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


def _with_clean_padding(targets: Targets) -> tuple[Array, Array, Array]:
    """The targets with zeros for padding, and with at least one slot for background to name."""
    valid = jnp.asarray(targets.valid)
    boxes = jnp.where(valid[..., None], targets.boxes, 0)
    classes = jnp.where(valid, targets.classes, 0)
    extra = [(0, 0), (0, int(valid.shape[1] == 0))]
    return jnp.pad(boxes, [*extra, (0, 0)]), jnp.pad(classes, extra), jnp.pad(valid, extra)
