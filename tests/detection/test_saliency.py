import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sarjax.detection.saliency import grad_cam
from sarjax.models.head import UNIFORM_BINS, Predictions
from sarjax.models.yolo import Yolo

pytestmark = pytest.mark.unoptimised


class Linear(Yolo):
    """Every level is the image, and a pixel's logit is 2 x its first channel less its second."""

    def __init__(self):
        self.dtype = jnp.dtype(jnp.float32)
        self.backbone, self.neck = (lambda images: (images,) * 3), tuple

    def head(self, pyramid):
        logits = (2 * pyramid[0][..., 0] - pyramid[0][..., 1]).reshape(1, -1, 1)
        return Predictions(logits, jnp.zeros((*logits.shape[:2], 4, 16)), (4, 6), UNIFORM_BINS)


def test_channels_are_weighted_by_their_mean_gradient_even_when_nothing_is_detected():
    image = np.random.default_rng(0).normal(size=(4, 6, 2)).astype(np.float32)
    expected = np.maximum(2 * image[..., 0] - image[..., 1], 0)
    for threshold in 0.5, 1.0:
        assert_allclose(grad_cam(Linear(), image, threshold), expected / expected.max(), atol=1e-6)
