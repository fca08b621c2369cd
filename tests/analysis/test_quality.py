"""Entropy against its closed form."""

import jax
import numpy as np
import pytest

from sarjax.analysis.quality import entropy


def test_equal_points_have_the_entropy_of_their_number():
    images = np.zeros((2, 8, 10), np.float32)
    images[0, 0, :5], images[1] = 3.0, 1e-6
    assert np.asarray(jax.jit(entropy)(images)) == pytest.approx(np.log([5, 80]))


def test_gradients_are_finite_at_zeros():
    images = np.stack([np.zeros((3, 3)), np.eye(3), np.ones((3, 3))])
    assert np.isfinite(jax.jit(jax.vmap(jax.grad(entropy)))(images)).all()
