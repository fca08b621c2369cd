import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.scenes.draw import _free_centres

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]

SIZES = jnp.array([[40.0, 60.0], [30.0, 20.0], [12.0, 25.0]])


def gaps(beside_fraction):
    """Over many scenes, the gap between the two largest boxes, and every box's corners."""

    def place(key):
        return _free_centres(key, SIZES, jnp.ones(3, bool), (300, 400), beside_fraction)

    centres = np.asarray(jax.jit(jax.vmap(place))(jax.random.split(jax.random.key(0), 64)))
    apart = np.abs(centres[:, 0] - centres[:, 1]) - np.asarray(SIZES[0] + SIZES[1]) / 2
    return apart.max(axis=1), centres - np.asarray(SIZES) / 2, centres + np.asarray(SIZES) / 2


@pytest.mark.parametrize(("beside_fraction", "least"), [(0.0, 8.0), (1.0, 2.0)])
def test_boxes_are_inside_the_image_and_apart(beside_fraction, least):
    gap, low, high = gaps(beside_fraction)
    assert gap.min() >= least - 1e-3
    assert (low >= 0).all()
    assert (high <= [400, 300]).all()
    assert (np.mean(gap < 2.01) > 0.7) == bool(beside_fraction)
