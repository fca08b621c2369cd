"""Float32 gradients of a loss on the chips, under jit and vmap, against float64 differences."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fleets import SIX_MOTIONS, acquisition_of, exact, f32, imaged_at, scene_of, ship, six_motions

from sarjax.imaging.features import ChipSettings
from sarjax.scenes.simulation import simulate

NAMES = ("speed", "heading", "wind", *SIX_MOTIONS)
# Each moves a range by well over float64's step at 10,000 km, and by far less than a wavelength.
STEPS = np.array([1e-4, 1e-7, 1e-5, 1e-5, 1e-5, 1e-5, 1e-7, 1e-7, 1e-7])
SETUPS = {  # the extent, and the patch's shape
    "short_cpi": ((400.0, 130.0), (128, 128)),
    "long_cpi": ((5e3, 200.0), (512, 64)),
}
CASES = {  # Most are in the regime whose scene is cheaper.
    "short_cpi": ("under way", "zero roll"),
    "long_cpi": ("under way", "zero speed", "beam sea", "following sea", "constant chip"),
}


def scene_for(acquisition, case):
    """A ship, and a second without an echo that pads the fleet."""
    motions = six_motions(0.5)
    if case == "zero roll":
        del motions["roll"]
    heading = 0.5
    vessel = ship(0.0 if case == "zero speed" else 3.0, heading, riding=1.0, **motions)
    if case.endswith("sea"):
        waves = vessel.seaway.waves.replace(spread=0 * vessel.seaway.waves.spread)
        vessel = vessel.replace(seaway=vessel.seaway.replace(waves=waves))
    vessel = imaged_at(acquisition, vessel, 0, 0)
    padding = ship(amplitudes=np.zeros(8))
    direction = heading + {"beam sea": np.pi / 2, "following sea": 0.0}.get(case, 2.0)
    first = padding if case == "constant chip" else vessel
    # Random draws differ between precisions, so there is no clutter.
    return scene_of(first, padding, wind=8.0, direction=direction).replace(clutter=None)


def losses(change, scene, regime):
    """Four smooth weightings of all three channels, after adding `change` to the `NAMES`."""
    extent_m, patch = SETUPS[regime]
    acquisition, ships = acquisition_of(regime, extent_m), scene.ships
    amplitude = ships.oscillations.amplitude + change[None, 3:, None]
    ships = ships.replace(
        speed=ships.speed + change[0],
        heading=ships.heading + change[1],
        oscillations=ships.oscillations.replace(amplitude=amplitude),
    )
    scene = scene.replace(ships=ships, sea=scene.sea.replace(wind=scene.sea.wind + change[2]))
    middle, half = np.array(acquisition.grid.shape[::-1]) // 2, np.array(patch[::-1]) // 3
    region = jnp.asarray(np.concatenate([middle - half, middle + half])[None], change.dtype)
    chips = simulate(
        acquisition, scene, jax.random.key(0), ChipSettings(64, (patch,)), region
    ).chips
    row, column, channel = np.indices(chips.shape[1:])
    weights = [
        row / 64,
        column / 64,
        (row / 32 - 1) ** 2,
        1 + np.sin(row / 9 + column / 13 + channel),
    ]
    return jnp.mean(chips**2 * np.array(weights), axis=(1, 2, 3))


@functools.cache
def derivatives(regime):
    """By case: the float32 gradients, and float64's own derivatives and central differences."""
    acquisition = acquisition_of(regime, SETUPS[regime][0])
    cases = CASES[regime]
    scenes = [scene_for(acquisition, case) for case in cases]
    function = functools.partial(losses, regime=regime)
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *scenes)
    gradients = jax.jit(jax.vmap(jax.jacrev(function), (None, 0)))(f32(np.zeros(9)), batch)
    assert gradients.dtype == np.float32

    @jax.jit
    def value_and_slope(step, scene):
        return jnp.stack(jax.jvp(lambda change: function(change, scene), (step,), (step,)))

    results = {}
    for case, scene, gradient in zip(cases, scenes, np.asarray(gradients), strict=True):
        with jax.enable_x64(True):
            wide = jax.tree.map(exact, scene)
            ends = [[value_and_slope(s, wide) for s in sign * np.diag(STEPS)] for sign in (1, -1)]
        after, before = np.transpose(ends, (0, 2, 3, 1))
        difference, slope = (after - before) / (2 * STEPS)
        results[case] = gradient, slope, difference
    return results


def errors(regime, case, record_property):
    """The worst parameter's error in float32 and in float64. It is taken over the four losses
    together, as any one derivative may happen to lie near zero.
    """
    *found, expected = derivatives(regime)[case]
    error = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=0)
    single, double = error.max(axis=1)
    worst = NAMES[error[0].argmax()]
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
