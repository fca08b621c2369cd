"""A network of about a thousand weights, so that its checkpoints are small and it compiles soon."""

import contextlib
from unittest import mock

import numpy as np
from flax import nnx

from sarjax.models import yolo
from sarjax.models.head import Head
from sarjax.models.layers import Convolution, Projection
from sarjax.models.parts import NECKS


class BareBackbone(nnx.Module):
    """One convolution with batch normalisation, averaged down to each level."""

    def __init__(self, channels, widths, depth, *, rngs, **_):
        self.stem = Convolution(channels, widths[0], 3, stride=2, rngs=rngs)

    def __call__(self, images):
        features = self.stem(images)
        batch, rows, columns, width = features.shape
        return tuple(
            features.reshape(batch, rows // n, n, columns // n, n, width).mean((2, 4))
            for n in (4, 8, 16)
        )


class BareHead(Head):
    """One 1 x 1 convolution for each branch of each level."""

    def __init__(self, widths, classes, bins, *, rngs):
        near = np.tile(-2 * np.log1p(np.abs(np.array(bins) - 1)), 4)
        self.distances = nnx.List([Projection(width, near, rngs=rngs) for width in widths])
        self.classes = nnx.List([Projection(w, np.full(classes, -1.0), rngs=rngs) for w in widths])
        self.bins = bins


def unchanged(features):
    return features


@contextlib.contextmanager
def registered():
    """Adds the size `tiny` and the neck `none`, and makes every network from the bare parts."""
    with (
        mock.patch.dict(yolo._SIZES, tiny=((4, 4, 4, 4, 4), 1)),
        mock.patch.dict(NECKS, none=lambda *_, **__: unchanged),
        mock.patch.multiple(yolo, Backbone=BareBackbone, Head=BareHead),
    ):
        yield
