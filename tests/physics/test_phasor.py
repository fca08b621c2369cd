import jax
import numpy as np
import pytest

from sarjax.physics.phasor import phasor


@pytest.mark.parametrize("reach", [0.5, 1e3, 1e6])
def test_a_phasor_is_as_good_as_float32_however_many_the_turns(reach, record_property):
    drawn = np.random.default_rng(0).uniform(-reach, reach, 100_000)
    turns = np.append(drawn, np.arange(-8, 9) / 8).astype(np.float32)
    error = np.abs(jax.jit(phasor)(turns) - np.exp(2j * np.pi * turns.astype(float))).max()
    record_property(f"phasor error within {reach:g} turns", f"{error:.1e}")
    assert error < 1e-6


def test_its_derivative_is_right_across_the_seam_at_half_a_turn():
    turns = np.linspace(-1, 1, 401, dtype=np.float32)
    _, slope = jax.jit(lambda turns: jax.jvp(phasor, (turns,), (0 * turns + 1,)))(turns)
    expected = 2j * np.pi * np.exp(2j * np.pi * turns.astype(float))
    np.testing.assert_allclose(slope, expected, rtol=1e-5)
