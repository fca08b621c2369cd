"""An accelerator's forms, run on whatever device is here, against the oracle and a CPU's forms."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from accuracy import TARGET_DB, waves_db
from agreement import assert_close
from flax import nnx
from fleets import SIX_MOTIONS, acquisition_of, scene_of, ship
from small import TWO_BOATS

import sarjax
from sarjax._backend.batching import each
from sarjax._backend.devices import as_accelerator, on_cpu
from sarjax.analysis.workloads.training import training_job
from sarjax.detection.detector import batch_size
from sarjax.imaging.features import ChipSettings, chip, patch_index
from sarjax.imaging.image import Image, power
from sarjax.models.layers import Convolution, Depthwise, Projection
from sarjax.models.operations import max_pool
from sarjax.scenes.scene import Wakes
from sarjax.scenes.simulation import raw_echo
from sarjax.scenes.surface import modulation
from sarjax.training.optimiser import Schedule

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


def test_a_data_sets_batch_is_the_same_and_needs_no_implicit_transfer():
    def batch():
        data = sarjax.dataset("short_cpi", "tiles", batch=4, size=64, overrides=TWO_BOATS)
        data[0]
        with jax.transfer_guard("disallow"):
            return data[3]

    forced, own = on_both_sides(batch)
    assert len(set(own["scene"])) > 1 and own["valid"].any()
    assert_close(forced, own, 1e-2)


def test_a_detector_finds_the_same_ships_in_batches_of_tiles():
    random = np.random.default_rng(0)
    amplitude = random.rayleigh(size=(300, 1400))
    for row, column in (60, 100), (200, 700), (120, 1250):
        amplitude[row : row + 30, column : column + 8] = 12 + 12 * random.rayleigh(size=(30, 8))

    def detect():
        ships = sarjax.detect(amplitude, weights="ssdd", values="amplitude")
        order = np.argsort(ships.boxes[:, 0])
        return batch_size(640, 4), ships.boxes[order], ships.scores[order]

    (tiles, *forced), (_, *own) = on_both_sides(detect)
    assert tiles > 1 and len(own[0]) == 3
    assert_close(forced, own, 1e-3)


class Layers(nnx.Module):
    """Each operation that has two forms, in the precision that training takes on the device."""

    def __init__(self, rngs):
        self.dtype = jnp.dtype(jnp.float32 if on_cpu() else jnp.bfloat16)
        self.first, self.second = Convolution(1, 8, 3, 2, rngs=rngs), Depthwise(8, 3, rngs=rngs)
        self.last = Projection(8, np.zeros(1), rngs=rngs)

    def __call__(self, images):
        return self.last(max_pool(self.second(self.first(images.astype(self.dtype))), 3))


def test_training_in_bfloat16_follows_training_in_float32():
    images = np.random.default_rng(0).normal(size=(8, 16, 16, 1)).astype(np.float32)

    def loss(model, batch):
        return jnp.mean((model(batch["image"]) - jnp.abs(batch["image"][:, ::2, ::2])) ** 2)

    def losses():
        schedule = Schedule(20, learning_rate=0.03, optimiser="muon")
        step = training_job(Layers(nnx.Rngs(0)), schedule, loss, {"image": jnp.asarray(images)})
        return np.array([step() for _ in range(schedule.steps)])

    forced, own = on_both_sides(losses)
    assert own[-1] < 0.6 * own[0]
    assert_close(forced, own, 0.02)
