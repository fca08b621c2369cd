"""Tiles and chips as they would be of the mirror image of their scene."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from sarjax.boxes import Boxes


def mirrored(
    images: Float[Array, "batch side side channels"],
    targets: Boxes,
    channels: Sequence[str],
    axes: Bool[Array, "batch 2"],
) -> tuple[Array, Boxes]:
    """Reverses each example in range, azimuth or both, as its `axes` say.

    The TFD's columns are slow time, so they reverse with azimuth and not with range. Doppler
    reverses with azimuth too, which changes the sign of the centroid.
    """
    across, along = axes.T[..., None, None, None]
    in_time = (np.array(channels) == "TFD")[None, None, None]
    signs = np.where(np.array(channels) == "centroid", -1, 1).astype(images.dtype)
    images = jnp.where(along, images[:, ::-1] * signs[None, None, None], images)
    images = jnp.where(jnp.where(in_time, along, across), images[:, :, ::-1], images)
    opposite = images.shape[1] - jnp.roll(targets.boxes, 2, axis=-1)
    boxes = jnp.where(jnp.tile(axes, 2)[:, None], opposite, targets.boxes)
    return images, Boxes(boxes, targets.classes, targets.valid)
