"""An accelerator's forms, run on whatever device is here, against the oracle and a CPU's forms."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from accuracy import TARGET_DB, waves_db
from agreement import assert_close
from fleets import SIX_MOTIONS, acquisition_of, scene_of, ship

from sarjax._backend.batching import each
from sarjax._backend.devices import as_accelerator
from sarjax.imaging.features import ChipSettings, chip, patch_index
from sarjax.imaging.image import Image, power
from sarjax.scenes.scene import Wakes
from sarjax.scenes.simulation import raw_echo
from sarjax.scenes.surface import modulation

pytestmark = [pytest.mark.slow, pytest.mark.unoptimised]

SMALL = acquisition_of("short_cpi", (400.0, 130.0))
FLEET = scene_of(ship(0.5, 0.1, **SIX_MOTIONS), ship(4.0, 3.0))


def on_both_sides(function):
    """What `function` gives with an accelerator's forms, and with this device's own."""
    with as_accelerator():
        forced = jax.device_get(function())
    return forced, jax.device_get(function())


@pytest.mark.parametrize("regime", ["short_cpi", "long_cpi"])
def test_the_image_is_the_oracles_in_stripmap_and_spotlight(regime, record_property):
    with as_accelerator():
        error = waves_db(regime)
    record_property(f"oracle, {regime}, an accelerator's forms, dB", f"{error:.1f}")
    assert error < TARGET_DB


def test_a_fleets_echo_and_its_gradient_are_the_same():
    @jax.jit
    @functools.partial(jax.grad, has_aux=True)
    def slope(speed):
        samples = raw_echo(SMALL, FLEET.replace(ships=FLEET.ships.replace(speed=speed))).samples
        return power(samples[: len(samples) // 2]).sum(), samples

    forced, own = on_both_sides(lambda: slope(FLEET.ships.speed))
    assert np.all(own[0] != 0)
    assert_close(forced, own, 1e-3)


def test_a_fleets_wakes_are_the_same():
    scene = FLEET.replace(wakes=Wakes(jnp.asarray(6.0), jnp.asarray(3.0)))
    wakes = jax.jit(modulation, static_argnums=1)
    forced, own = on_both_sides(lambda: wakes(jax.random.key(0), SMALL, scene))
    assert own.min() < 0.9
    assert_close(forced, own, 1e-5)


def test_chips_of_two_patch_sizes_and_their_gradient_are_the_same():
    """Under `vmap` every patch size runs for every region, and the unused must add nothing."""
    settings = ChipSettings(64, ((64, 64), (128, 128)))
    regions = jnp.asarray(np.float32([[60, 110, 80, 125], [40, 30, 110, 100]]))
    assert [int(patch_index(region, settings)) for region in regions] == [0, 1]

    @jax.jit
    @functools.partial(jax.grad, has_aux=True)
    def slope(pixels):
        image = Image(pixels, SMALL.grid, SMALL.sensor.radar)
        chips = each(functools.partial(chip, image, settings=settings), regions)
        return jnp.mean(chips**2), chips

    pixels = np.random.default_rng(0).normal(size=(*SMALL.grid.shape, 2)) @ [1, 1j]
    assert_close(*on_both_sides(lambda: slope(pixels.astype(np.complex64))), 1e-3)
