"""Image entropy, the measure of focus in autofocus and in sensitivity studies."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from sarjax.imaging.image import Image


def entropy(intensity: Float[ArrayLike, "*batch azimuth range"]) -> Float[Array, "*batch"]:
    """`-sum p ln p` with `p = I / sum I`. It ignores scale, and has a finite gradient at zeros."""
    total = jnp.sum(intensity, axis=(-2, -1), keepdims=True)
    share = jnp.asarray(intensity) / jnp.where(total > 0, total, 1.0)
    return -jnp.sum(share * jnp.log(jnp.where(share > 0, share, 1.0)), axis=(-2, -1))


def entropy_of(image: Image) -> float:
    """The entropy of an SLC of any scale, in which NaN counts as zero."""
    return float(entropy(np.abs(normalised(image)) ** 2))


def normalised(image: Image) -> np.ndarray:
    """The pixels divided by the peak amplitude, with zero for no data."""
    pixels = np.nan_to_num(np.asarray(image.pixels))
    return pixels / (np.abs(pixels).max() or np.float32(1))
