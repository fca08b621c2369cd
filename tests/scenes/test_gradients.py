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
CASES = ("under way", "zero speed", "zero roll", "beam sea", "following sea", "constant chip")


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
def gradients_and_differences(regime):
    acquisition = acquisition_of(regime, SETUPS[regime][0])
    cases = CASES if regime == "short_cpi" else CASES[:1]
    scenes = [scene_for(acquisition, case) for case in cases]
    function = functools.partial(losses, regime=regime)
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *scenes)
    gradients = jax.jit(jax.vmap(jax.jacrev(function), (None, 0)))(f32(np.zeros(9)), batch)
    assert gradients.dtype == np.float32
    with jax.enable_x64(True):
        value = jax.jit(function)
        differences = [
            np.transpose([value(step, scene) - value(-step, scene) for step in np.diag(STEPS)])
            / (2 * STEPS)
            for scene in jax.tree.map(exact, scenes)
        ]
    return dict(
        zip(cases, zip(np.asarray(gradients), np.array(differences), strict=True), strict=True)
    )


@pytest.mark.parametrize(
    ("regime", "case"), [*(("short_cpi", case) for case in CASES[:-1]), ("long_cpi", CASES[0])]
)
def test_gradients_equal_central_differences(regime, case, record_property):
    found, expected = gradients_and_differences(regime)[case]
    # Over the four losses together, as any one derivative may happen to lie near zero.
    error = np.linalg.norm(found - expected, axis=0) / np.linalg.norm(expected, axis=0)
    record_property(f"gradients, {regime}, {case}", f"{error.max():.2%} ({NAMES[error.argmax()]})")
    assert error.max() < 0.01


def test_a_constant_chip_has_a_zero_gradient():
    np.testing.assert_array_equal(gradients_and_differences("short_cpi")["constant chip"], 0)
