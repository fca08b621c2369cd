"""Drawn scenes: their contents, and their labels against each ship's own image."""

import functools

import jax
import numpy as np
import pytest
from fleets import SCATTERERS, acquisition_of, exact, pixels_of, ship
from oracle import positions

from sarjax.scenes.distribution import Distribution
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.labels import label

pytestmark = pytest.mark.slow

SCENES = {"short_cpi": 24, "radarsat1": 16, "long_cpi": 24, "ultra_long_cpi": 5}


@functools.cache
def drawn(regime):
    acquisition = acquisition_of(regime, (40e3, 2400.0) if regime == "ultra_long_cpi" else None)

    @jax.jit
    def one(seed):
        scene = draw_scene(jax.random.key(seed), acquisition, Distribution(scatterers=SCATTERERS))
        return scene, label(acquisition, scene)

    draws = jax.device_get([one(seed) for seed in range(50)])
    return acquisition, *jax.tree.map(lambda *leaves: np.stack(leaves), *draws)


def ship_of(scenes, index, slot):
    """One drawn ship, in the form for which the simulator is already compiled."""
    one = jax.tree.map(lambda leaf: leaf[index, slot, ...], scenes.ships)
    fields = ("scatterers", "position", "heading", "speed", "seaway")
    return ship().replace(**{name: getattr(one, name) for name in fields})


def overlap(a, b):
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.maximum(sides, 0).prod(axis=-1)


def iou(a, b):
    return overlap(a, b) / np.maximum(overlap(a, a) + overlap(b, b) - overlap(a, b), 1e-9)


def box_of_image(acquisition, pixels, hull):
    """The central 95 % of the energy on each axis, joined with the hull and padded by a cell."""
    energy = np.abs(pixels) ** 2
    central = np.transpose(
        [
            np.interp([0.025, 0.975], np.cumsum(line) / line.sum(), np.arange(line.size) + 1.0)
            for line in (energy.sum(axis=0), energy.sum(axis=1))
        ]
    )
    cell = np.array(acquisition.sensor.cell_pixels[::-1])
    box = [np.minimum(central[0], hull[:2]) - cell, np.maximum(central[1], hull[2:]) + cell]
    return np.clip(box, 0, pixels.shape[::-1]).ravel()


@pytest.mark.parametrize("regime", SCENES)
def test_boxes_are_those_of_each_ships_isolated_image(regime, record_property):
    acquisition, scenes, labels = drawn(regime)
    scores = []
    for index in range(SCENES[regime]):
        slot = 0 if index % 4 == 3 else 4  # the first static ship, or the first moving one
        vessel, sea = ship_of(scenes, index, slot), scenes.sea
        pixels = pixels_of(
            acquisition, vessel, wind=sea.wind[index], direction=sea.direction[index]
        )
        expected = box_of_image(acquisition, pixels, labels.hulls[index, slot])
        scores.append(iou(labels.boxes[index, slot], expected))
    record_property(
        f"label IoU, {regime}, median and least", f"{np.median(scores):.3f}, {min(scores):.3f}"
    )
    assert np.median(scores) >= 0.9


@pytest.mark.parametrize("regime", SCENES)
def test_drawn_ships_are_labelled_in_the_image_and_apart(regime, record_property):
    acquisition, scenes, labels = drawn(regime)
    present, boxes = np.any(scenes.ships.scatterers.amplitude != 0, axis=-1), labels.boxes
    np.testing.assert_array_equal(labels.valid, present)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((scenes, labels)))
    assert boxes.min() >= 0
    assert np.all(boxes[..., 2:] <= acquisition.grid.shape[::-1])
    whole = np.mean(labels.visible[present] > 0.9)
    nearest = np.max(iou(boxes[:, :, None], boxes[:, None]) * (1 - np.eye(8)), axis=-1)[present]
    record_property(
        f"drawn ships, {regime}, whole, untouched, IoU under 0.3",
        f"{whole:.0%}, {np.mean(nearest == 0):.0%}, {np.mean(nearest < 0.3):.0%}",
    )
    assert whole > 0.85
    assert np.mean(nearest < 0.3) > 0.95


def test_a_still_ships_hull_box_bounds_its_scatterers():
    acquisition, scenes, labels = drawn("short_cpi")
    sensor, grid = acquisition.sensor, acquisition.grid
    for index in range(10):
        x, y, z = positions(ship_of(scenes, index, 0), np.zeros(1))[0].T
        closest = np.hypot(sensor.altitude_m * np.tan(sensor.incidence) + y, sensor.altitude_m - z)
        pixels = ((np.column_stack([x, closest]) - grid.origin_m) / grid.step_m + 0.5)[:, ::-1]
        np.testing.assert_allclose(
            labels.hulls[index, 0], [*pixels.min(0), *pixels.max(0)], atol=0.1
        )


def test_scenes_are_drawn_as_the_paper_says():
    _, scenes, labels = drawn("short_cpi")
    ships, moving = scenes.ships, labels.valid & labels.moving
    still = labels.valid & ~labels.moving
    assert set(moving.sum(axis=1)) == set(still.sum(axis=1)) == {2, 3, 4}
    assert not ships.speed[still].any()
    assert not ships.seaway.gain[still].any()
    for kind, (least, most) in enumerate([(10, 15), (4, 16), (4, 12), (4, 20)]):
        speeds = ships.speed[moving & (ships.kind == kind)]
        assert least <= speeds.min() < speeds.max() <= most
        assert np.mean(ships.kind == kind) == pytest.approx(0.25, abs=0.07)
    assert abs(np.exp(1j * exact(ships.heading)).mean()) < 0.15
    for values, least, most in ((scenes.sea.wind, 3, 16), (scenes.clutter.scr_db, 5, 20)):
        assert least <= values.min() < least + 2 < most - 2 < values.max() <= most
    shapes = scenes.clutter.shape[np.argsort(scenes.sea.wind)]
    assert np.all(np.diff([10, *shapes, 1]) <= 0)
