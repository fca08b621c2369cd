"""Non-maximum suppression (NMS) with static shapes, so that it runs under `jit` and `vmap`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from sarjax.boxes import Boxes, iou
from sarjax.errors import InputError


def suppress(
    boxes: Float[ArrayLike, "anchors 4"],
    scores: Float[ArrayLike, "anchors classes"],
    *,
    threshold: Real[ArrayLike, ""],
    iou_threshold: Real[ArrayLike, ""],
    limit: int,
) -> Boxes:
    """Keep the best box, drop those that overlap it, and repeat, for one image.

    Each anchor stands for its best class, and classes suppress one another: a ship is not both
    static and moving. Every anchor is considered, at a cost of `limit` passes over them.

    Args:
        boxes: Each anchor's box. One that is not finite is ignored.
        scores: Each anchor's score for each class.
        threshold: The lowest score kept.
        iou_threshold: The largest IoU allowed with a better detection.
        limit: The most detections kept, and the length of the result.
    """
    if limit < 1:
        raise InputError(f"The limit on detections is {limit}; use 1 or more.")
    # A last anchor that never wins supplies the padding, even when there are no others.
    candidates = jnp.pad(jnp.asarray(boxes), [(0, 1), (0, 0)])
    class_scores = jnp.pad(jnp.asarray(scores), [(0, 1), (0, 0)])
    best, padding = class_scores.max(-1), len(candidates) - 1
    eligible = (best >= threshold) & jnp.isfinite(candidates).all(-1)

    def keep_best(remaining: Array, _: None) -> tuple[Array, Array]:
        winner = jnp.where(remaining, best, -jnp.inf).argmax()
        winner = jnp.where(remaining[winner], winner, padding)
        apart = iou(candidates[winner], candidates) <= iou_threshold
        return (remaining & apart).at[winner].set(False), winner

    _, kept = jax.lax.scan(keep_best, eligible.at[padding].set(False), length=limit)
    return Boxes(
        boxes=candidates[kept],
        scores=best[kept],
        classes=class_scores[kept].argmax(-1),
        valid=kept != padding,
    )
