import jax
import numpy as np
import pytest

from sarjax.physics.hulls import CLASS_NAMES, draw_hull

# Length, beam, draught, block coefficient, cross-section in dBsm, and the deck's width in beams.
TABLE = {
    "carrier": (317.0, 40.8, 11.3, 0.66, 50.0, 1.9),
    "destroyer": (142.0, 19.1, 6.15, 0.507, 39.0, 1.0),
    "cargo": (175.0, 25.4, 9.5, 0.569, 44.0, 1.0),
    "patrol": (51.5, 8.6, 2.3, 0.35, 26.0, 1.0),
}
draw = jax.jit(jax.vmap(draw_hull, (0, None, None)))


def hulls(name, scale=1.0):
    keys = jax.random.split(jax.random.key(0), 50)
    return jax.device_get(draw(keys, CLASS_NAMES.index(name), scale))


@pytest.mark.parametrize("name", TABLE)
def test_a_hull_fits_and_fills_its_class(name):
    length, beam, draught, block, rcs_dbsm, deck = TABLE[name]
    points, hull = hulls(name)
    x, y, z = np.moveaxis(points.position, -1, 0)
    found = hull.length[0], hull.beam[0], hull.draught[0], hull.block[0]
    assert found == pytest.approx((length, beam, draught, block))
    assert np.abs(x).max() <= length / 2 + 1e-3
    assert np.abs(y).max() <= deck * beam / 2 + 1e-3
    assert np.ptp(x, axis=1).min() > 0.85 * length
    assert np.ptp(y, axis=1).min() > 0.85 * beam
    assert 0 <= z.min() < z.max() < length / 3
    np.testing.assert_allclose(10 * np.log10(np.sum(points.amplitude**2, axis=1)), rcs_dbsm, 1e-4)


@pytest.mark.parametrize("name", TABLE)
def test_the_bow_is_ahead_and_a_few_scatterers_dominate(name):
    points, hull = hulls(name)
    along, width = points.position[..., 0] / hull.length[0], np.abs(points.position[..., 1])
    assert width[along > 0.46].mean() < 0.7 * width[along < -0.46].mean()
    rcs = np.sort(points.amplitude**2, axis=1)
    assert np.median(rcs[:, -rcs.shape[1] // 10 :].sum(axis=1) / rcs.sum(axis=1)) > 0.5
    assert not np.allclose(points.position[0], points.position[1])


def test_a_scaled_hull_rolls_by_froudes_law():
    (points, hull), (small_points, small) = hulls("cargo"), hulls("cargo", 0.25)
    np.testing.assert_allclose(small_points.position, points.position / 4, rtol=1e-6)
    np.testing.assert_allclose(small.roll_period, hull.roll_period / 2, rtol=1e-6)
