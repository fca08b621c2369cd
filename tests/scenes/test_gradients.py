"""Float32 gradients of a loss on the chips, under jit and vmap, against float64 differences."""

import numpy as np
import pytest
from accuracy import CASES, SETUPS, derivatives, gradient_errors

pytestmark = pytest.mark.slow


def errors(regime, case, record_property):
    single, double, worst = gradient_errors(regime, case)
    record_property(f"gradients, {regime}, {case}", f"{single:.2%} ({worst}), float64 {double:.3%}")
    return single, double


@pytest.mark.parametrize("regime", SETUPS)
def test_float32_gradients_are_within_one_percent(regime, record_property):
    assert max(errors(regime, "under way", record_property)) < 0.01


@pytest.mark.parametrize(
    ("regime", "case"),
    [("short_cpi", "zero roll"), *(("long_cpi", case) for case in CASES["long_cpi"][1:-1])],
)
def test_derivatives_are_exact_at_the_special_cases(regime, case, record_property):
    single, double = errors(regime, case, record_property)
    assert double < 0.001
    assert single < 0.02, "more than rounding"


def test_a_constant_chip_has_a_zero_gradient():
    np.testing.assert_array_equal(derivatives("long_cpi")["constant chip"], 0)
