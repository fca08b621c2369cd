"""A cascade's score for the ship in the middle of an image, before thresholds and suppression."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx, struct
from jaxtyping import Array, Float

from sarjax import boxes
from sarjax.analysis.measures.coherent import Sampled
from sarjax.detection.cascade import Cascade
from sarjax.detection.tiling import multilook, scaled
from sarjax.detection.view import View
from sarjax.imaging.features import chip
from sarjax.imaging.image import Image, power
from sarjax.models.head import STRIDES
from sarjax.scenes.acquisition import Acquisition

NAME = "detector_score"
NEAR = 12.0
"""An anchor so many of its tile's pixels from the middle is about the ship, whatever its box."""


class _Score(struct.PyTreeNode):
    states: Any
    graphs: Any = struct.field(pytree_node=False)
    view: View = struct.field(pytree_node=False)

    def __call__(self, image: Image) -> Float[Array, ""]:
        screening, classifying = map(nnx.merge, self.graphs, self.states)
        regions, scores = [], []
        for looks in self.view.looks:
            intensity = multilook(power(image.pixels), looks)
            tile = jnp.pad(intensity, [(0, -side % STRIDES[-1]) for side in intensity.shape])
            found, middle = screening(scaled(tile)[None]), np.array([intensity.shape[::-1]]) / 2
            box = found.boxes[0]
            holds = ((box[:, :2] < middle) & (middle < box[:, 2:])).all(-1)
            near = np.abs(found.anchors - middle).max(-1) <= NEAR
            scores.append(jnp.where(holds | near, found.scores[0].max(-1), 0))
            regions.append(box * np.tile(looks[::-1], 2)[None])
        first = jnp.concatenate(scores)
        region = boxes.clip(jnp.concatenate(regions)[first.argmax()], *image.grid.shape)
        # A box that shifts by a pixel changes the chip's speckle, which is no trend.
        region = jax.lax.stop_gradient(region)
        second = classifying(chip(image, region, self.view.chips)[None]).scores
        return jnp.sqrt(first.max() * second.max()) ** self.view.score_power


def detector_score(cascade: Cascade, acquisition: Acquisition) -> Sampled:
    """The geometric mean of the first stage's best score at the ship, and the second stage's for
    that box in either state. It refuses a radar unlike those that the cascade was trained for.
    """
    view = cascade.view_of(
        Image(jnp.zeros((1, 1), complex), acquisition.grid, acquisition.sensor.radar)
    )
    graphs, states = zip(*map(nnx.split, (cascade.screening, cascade.classifying)), strict=True)
    # As long as a tile, since motion stretches a ship in azimuth, and as wide as a chip's patch.
    rows, columns = view.chips.patches[-1]
    return Sampled(
        _Score(states, graphs, view), (max(rows, view.tile * view.looks[-1][0]), columns)
    )
