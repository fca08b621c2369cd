"""Non-maximum suppression (NMS) with static shapes, so that it runs under `jit` and `vmap`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from sarjax.boxes import Boxes, iou
from sarjax.errors import InputError

_State = tuple[Array, Array, Array]
"""How many boxes are kept, which anchors remain, and the anchors kept."""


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
    static and moving. Every anchor is considered, in one pass over them for each box kept.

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

    places, ranks = jax.lax.stop_gradient((candidates, best))

    def more(state: _State) -> Array:
        count, remaining, _ = state
        return (count < limit) & remaining.any()

    def keep_best(state: _State) -> _State:
        count, remaining, kept = state
        winner = jnp.where(remaining, ranks, -jnp.inf).argmax().astype(kept.dtype)
        apart = iou(places[winner], places) <= iou_threshold
        return count + 1, (remaining & apart).at[winner].set(False), kept.at[count].set(winner)

    start = jnp.int32(0), eligible.at[padding].set(False), jnp.full(limit, padding, jnp.int32)
    *_, kept = jax.lax.while_loop(more, keep_best, start)
    return Boxes(
        boxes=candidates[kept],
        scores=best[kept],
        classes=class_scores[kept].argmax(-1),
        valid=kept != padding,
    )
