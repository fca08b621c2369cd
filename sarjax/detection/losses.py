"""YOLOv8's loss: complete IoU for boxes, cross-entropy for classes, and distribution focal loss.

With t an anchor's target score from the assigner, and T = max(sum t, 1) over the whole batch:

    box            = gain sum t (1 - CIoU) / T
    classification = gain sum BCE(score, t) / T,    over every anchor and class
    distribution   = gain sum t DFL / T,            DFL averaged over the four sides

AFN-YOLO's has GIoU in place of CIoU, and focal loss in place of BCE.
"""

import functools

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array

from sarjax.boxes import Boxes
from sarjax.models.head import Predictions
from sarjax.models.losses import (
    BOX_LOSSES,
    CLASSIFICATION_LOSSES,
    LossSettings,
    LossTerms,
    assign,
    distribution_focal_loss,
)

Targets = Boxes
"""A batch of true boxes, padded to one length. The loss ignores the padding's values."""


def detection_loss(
    predictions: Predictions, targets: Targets, settings: LossSettings = LossSettings()
) -> LossTerms:
    """The loss of a batch of predictions. Its `total` is the sum of the three weighted terms.

    Args:
        predictions: A `Yolo`'s output.
        targets: Boxes as `[batch, n, 4]` in input pixels, with classes and a mask as `[batch, n]`.
        settings: The form and weight of each term.
    """
    chex.assert_shape(targets.boxes, (len(predictions.class_logits), None, 4))
    chex.assert_equal_shape_prefix([targets.boxes, targets.classes, targets.valid], 2)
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


def _with_clean_padding(targets: Targets) -> tuple[Array, Array, Array]:
    """The targets with zeros for padding, and with at least one slot for background to name."""
    valid = jnp.asarray(targets.valid)
    boxes = jnp.where(valid[..., None], targets.boxes, 0)
    classes = jnp.where(valid, targets.classes, 0)
    extra = [(0, 0), (0, int(valid.shape[1] == 0))]
    return jnp.pad(boxes, [*extra, (0, 0)]), jnp.pad(classes, extra), jnp.pad(valid, extra)
