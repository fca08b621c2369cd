"""The probability of moving, against ships that are drawn as its model says they are."""

import numpy as np
import pytest
from scipy.special import expit

from sarjax.detection.motion import Motion
from sarjax.detection.states import log_odds, pooled, states_of


def probability(radial, axis_deg, error=0.7, drift=np.nan, drift_error=np.nan, length_m=150.0):
    values = np.broadcast_arrays(
        radial, error, drift, drift_error, 1.0, 18.0, 0.0, axis_deg, length_m
    )
    *motion, axis_deg, length_m = (np.atleast_1d(v).astype(float) for v in values)
    sizes = {"axis_deg": axis_deg, "length_m": length_m, "axis_error_deg": 3 + 0 * length_m}
    return expit(log_odds(Motion(*motion), sizes | {"incidence_deg": 39 + 0 * length_m}, 120.0))


def test_it_is_calibrated():
    random, count = np.random.default_rng(0), 300
    moving, course = random.random(count) < 0.5, random.uniform(0, 360, count)
    speed = moving * random.lognormal(np.log(6.5), 0.4, count)
    radial = speed * np.sin(np.radians(course)) * np.sin(np.radians(39))
    found = probability(radial + random.normal(0, 0.7, count), course + random.normal(0, 5, count))
    for low, high in (0, 0.2), (0.2, 0.8), (0.8, 1):
        among = (low < found) & (found <= high)
        assert moving[among].mean() == pytest.approx(found[among].mean(), abs=0.08)


def test_no_doppler_settles_only_a_hull_that_points_at_the_radar():
    assert states_of(probability(0.0, [90, 0])).tolist() == ["static", "unknown"]
    assert states_of(probability([-4, 4], 70)).tolist() == ["moving"] * 2
    assert probability(np.nan, 40, np.nan) == pytest.approx(0.5)


def test_drift_settles_a_hull_along_the_flight():
    found = probability(np.nan, 0, np.nan, [0, 7], 0.5, length_m=300)
    assert states_of(found).tolist() == ["static", "moving"]


def test_a_detector_counts_by_what_else_is_known():
    whole, cut, staring = (1.0, 18.0), (0.9, 18.0), (1.0, np.nan)
    motion = Motion(*np.zeros((4, 4)), *np.transpose([whole, cut, staring, whole]), np.zeros(4))
    own, theirs = np.full(4, -1.0), np.array([*expit([8.0, 8.0, 8.0]), np.nan])
    np.testing.assert_allclose(pooled(own, theirs, motion), expit([1.25, -1, 1.5, -1]))
    no_drift = motion._replace(drift_mps=np.full(4, np.nan))
    np.testing.assert_allclose(pooled(own, theirs, no_drift), expit([1.25, -1, 8, -1]))
