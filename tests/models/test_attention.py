import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.special import expit

from sarjax.models.attention import Cbam, SqueezeExcite

pytestmark = pytest.mark.usefixtures("full_precision")

FEATURES = np.random.default_rng(0).normal(1, 2, (2, 5, 4, 64)).astype(np.float32)
run = nnx.jit(lambda block, features: block(features))


def perceptron(block, summary):
    narrow, widen = (np.asarray(x.kernel[0, 0]) for x in (block.excite.narrow, block.excite.widen))
    assert narrow.shape == (64, 4)
    return (np.maximum(summary @ narrow, 0) @ widen)[:, None, None]


def test_squeeze_excite_follows_its_equation():
    block = SqueezeExcite(64, rngs=nnx.Rngs(0))
    expected = FEATURES * expit(perceptron(block, FEATURES.mean((1, 2))))
    assert_allclose(run(block, FEATURES), expected, atol=1e-5)


def test_cbam_gates_channels_and_then_pixels():
    block = Cbam(64, rngs=nnx.Rngs(0))
    logits = perceptron(block, FEATURES.mean((1, 2))) + perceptron(block, FEATURES.max((1, 2)))
    gated = FEATURES * expit(logits)
    kernel = np.asarray(block.locate.kernel[...])
    assert kernel.shape == (7, 7, 2, 1)
    logits = sum(
        ndimage.correlate(summary, kernel[None, :, :, i, 0], mode="constant")
        for i, summary in enumerate([gated.mean(-1), gated.max(-1)])
    )
    assert_allclose(run(block, FEATURES), gated * expit(logits)[..., None], atol=1e-5)
