"""On painted scenes, where the right box is plain to see."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from sarjax.boxes import Boxes
from sarjax.data import examples
from sarjax.data.batches import targets_of
from sarjax.data.stream import TRUTH
from sarjax.imaging.features import ChipSettings
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PRESETS
from sarjax.scenes.simulation import Simulation

pytestmark = pytest.mark.unoptimised

SENSOR = PRESETS["radarsat1"]
CHIPS = ChipSettings(size=64, patches=((64, 64), (128, 64)), margin=(6, 6))
SHIPS = np.array([[20, 30, 40, 50], [90, 150, 104, 210], [0, 0, 0, 0]], np.float32)
SPOT = (75, 63)


def painted(valid):
    pixels = np.ones((240, 140), np.complex64)
    for x0, y0, x1, y1 in SHIPS[valid].astype(int):
        pixels[y0:y1, x0:x1] = 100
    pixels[SPOT] = 30
    grid = Grid((0.0, SENSOR.range_m), (5.6, 4.6), pixels.shape)
    boxes, moving = jnp.asarray(SHIPS * valid[:, None]), jnp.array([False, True, False])
    truth = dict.fromkeys(TRUTH, jnp.array([10.0, 20.0, 0.0])) | {"hulls": boxes, "moving": moving}
    labels = Boxes(boxes, moving.astype(int), jnp.asarray(valid), None, truth)
    return Simulation(Image(jnp.asarray(pixels), grid, SENSOR.radar), labels)


def parts(batch):
    return jax.device_get((batch["image"], targets_of(batch)))


def extent(bright):
    rows, columns = np.nonzero(bright)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.fixture(scope="module")
def cut_chips():
    return jax.jit(functools.partial(examples.Chips(CHIPS, negatives=True), count=4))


def test_tile_boxes_lie_on_the_ships_through_crops_and_flips():
    cut = jax.jit(functools.partial(examples.Tiles(64, ((2, 1),)), count=48))
    tiles, targets = parts(cut(jax.random.key(0), painted(np.array([True, True, False]))))
    assert 24 <= targets.valid.sum() < 96
    assert not targets.valid[:, 2].any()
    for tile, boxes, valid in zip(tiles[..., 0], targets.boxes, targets.valid, strict=True):
        blobs, count = ndimage.label(tile > tile.min() + 1.9)
        painted_boxes = [extent(blobs == blob + 1) for blob in range(count)]
        assert all(box in painted_boxes for box in boxes[valid].tolist())


@pytest.mark.slow
def test_chip_boxes_lie_on_the_ship_and_carry_its_state(cut_chips):
    simulation, checked = painted(np.array([True, True, False])), 0
    for seed in range(8):
        chips, targets = parts(cut_chips(jax.random.key(seed), simulation))
        kept = targets.valid[:, 0]
        for chip, box in zip(chips[kept], targets.boxes[kept, 0], strict=True):
            np.testing.assert_allclose(extent(chip[..., 0] > 0.925), box, atol=1.5)
            checked += 1
        assert set(targets.classes[kept, 0]) <= {0, 1}
    assert checked >= 16


def test_a_scene_without_ships_gives_finite_chips_of_its_bright_spots(cut_chips):
    results = [
        parts(cut_chips(jax.random.key(seed), painted(np.zeros(3, bool)))) for seed in range(4)
    ]
    chips = np.concatenate([chips for chips, _ in results])
    assert np.isfinite(chips).all()
    assert not any(targets.valid.any() for _, targets in results)
    assert np.mean(np.median(chips[..., 0], axis=(1, 2)) < 0.2) > 0.3


@pytest.mark.slow
def test_without_negatives_each_chip_has_another_ship_and_that_ships_truth():
    cut = jax.jit(functools.partial(examples.Chips(CHIPS), count=2))
    for seed in range(4):
        batch = jax.device_get(cut(jax.random.key(seed), painted(np.array([True, True, False]))))
        assert batch["valid"].all() and sorted(batch["length_m"]) == [10, 20]
        np.testing.assert_array_equal(batch["moving"], batch["length_m"] == 20)
        for chip, box in zip(batch["image"], batch["box"], strict=True):
            np.testing.assert_allclose(extent(chip[..., 0] > 0.925), box, atol=1.5)


def test_an_aperture_that_is_cut_short_keeps_the_share_of_a_points_energy_that_it_states():
    radar, rows = dataclasses.replace(SENSOR.radar, doppler_centroid_hz=0.0), 256
    beam = np.sinc(np.fft.fftfreq(rows) * radar.prf_hz * radar.antenna_m / (2 * radar.velocity_mps))
    grid = Grid((0.0, SENSOR.range_m), (radar.azimuth_step_m, radar.range_step_m), (rows, 1))
    point = Image(jnp.asarray(np.fft.ifft(beam**2)[:, None]), grid, radar)
    keys = jax.random.split(jax.random.key(0), 200)
    images, stated = jax.jit(jax.vmap(lambda key: examples._cut_short(key, point)))(keys)
    left = np.sum(abs(images.pixels) ** 2, (1, 2)) / np.sum(abs(point.pixels) ** 2)
    np.testing.assert_allclose(left, stated, atol=0.01)
    assert 0.05 < np.mean(stated < 1) < 0.2 and stated.min() >= 0.4
