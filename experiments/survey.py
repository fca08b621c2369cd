"""Checks many drawn scenes for values that are not finite, and for energy that no label explains,
which is what a wrapped or unlabelled ship would leave. One ship of each scene is also imaged
alone, and its label compared with the same rule applied to that image. Draws the first twenty.

    python experiments/survey.py short_cpi 200 survey.png
"""

import functools
import sys

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sarjax import boxes
from sarjax.boxes import Boxes
from sarjax.imaging.detected import multilook
from sarjax.imaging.image import power
from sarjax.runtime import tune_process
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.labels import ENERGY
from sarjax.scenes.scene import Scene
from sarjax.scenes.simulation import combine, layers
from sarjax.training.config import load_experiment

SHOWN = 20


@functools.partial(jax.jit, static_argnums=0)
def imaged(acquisition: Acquisition, scene: Scene, key: jax.Array) -> tuple:
    """The intensity with and without clutter, and the labels."""
    parts = layers(acquisition, scene, key)
    whole = combine(acquisition, parts).image
    return power(whole.pixels), power(parts.targets.pixels), parts.labels


def alone(scene: Scene, slot: int) -> Scene:
    points = scene.ships.scatterers
    amplitude = points.amplitude * (np.arange(len(points.amplitude)) == slot)[:, None]
    return scene.replace(ships=scene.ships.replace(scatterers=points.replace(amplitude=amplitude)))


def box_of(acquisition: Acquisition, intensity: np.ndarray, hull: np.ndarray) -> np.ndarray:
    """The central energy on each axis, joined with the hull and padded by a cell."""
    tails = np.array([1 - ENERGY, 1 + ENERGY]) / 2
    lines = (intensity.sum(axis, dtype=float) for axis in (0, 1))
    low, high = np.transpose(
        [np.interp(tails, np.cumsum(x) / x.sum(), np.arange(x.size) + 1) for x in lines]
    )
    cell = np.array(acquisition.sensor.cell_pixels[::-1])
    box = [np.minimum(low, hull[:2]) - cell, np.maximum(high, hull[2:]) + cell]
    return np.clip(box, 0, intensity.shape[::-1]).ravel()


def draw(panel: Axes, intensity: np.ndarray, labels: Boxes, looks: tuple[int, int]) -> None:
    level = 10 * np.log10(multilook(intensity, looks))
    floor = np.median(level)
    panel.imshow(level, cmap="gray", vmin=floor - 3, vmax=floor + 35, aspect="auto")
    for box, moving in zip(labels.boxes / np.tile(looks[::-1], 2), labels.moving, strict=True):
        colour = "orange" if moving else "lime"
        panel.add_patch(Rectangle(box[:2] - 0.5, *(box[2:] - box[:2]), fill=False, ec=colour))
    panel.set_axis_off()


def survey(name: str, count: int, picture: str) -> None:
    regime, figure = load_experiment(name).regimes[0], Figure(figsize=(20, 16), layout="tight")
    acquisition, stream = regime.acquisition, regime.stream(0)
    drawn = jax.jit(lambda key: draw_scene(key, acquisition, stream.distribution))
    panels, random = list(figure.subplots(4, SHOWN // 4).flat), np.random.default_rng(0)
    finite, unlabelled, boxed, expected, overlaps = 0, 0, [], [], []
    for index in range(count):
        scene_key, key, _ = stream.keys(index)
        scene = drawn(scene_key)
        whole, ships, labels = jax.device_get(imaged(acquisition, scene, key))
        finite += bool(np.isfinite(whole).all() and np.isfinite(labels.boxes).all())
        unlabelled += int(np.sum(scene.ships.present & ~labels.valid))
        inside = np.zeros(ships.shape, bool)
        for x0, y0, x1, y1 in labels.boxes[labels.valid].round().astype(int):
            inside[y0:y1, x0:x1] = True
        boxed.append(ships[inside].sum() / ships.sum())
        expected.append(ships.sum() / labels.energy.sum())

        slot = random.choice(np.flatnonzero(labels.valid))
        isolated = np.asarray(imaged(acquisition, alone(scene, slot), key)[1])
        box = box_of(acquisition, isolated, labels.hulls[slot])
        overlaps.append(float(boxes.iou(labels.boxes[slot], box)))
        if index < SHOWN:
            draw(panels[index], whole, labels, regime.view.looks[-1])
    figure.savefig(picture, dpi=80)
    print(
        f"{name}: {finite} of {count} scenes finite, {unlabelled} ships without a label; energy "
        f"in the boxes: median {np.median(boxed):.2f}, least {min(boxed):.2f}; energy over the "
        f"labels': {min(expected):.2f} to {max(expected):.2f}; IoU with the isolated image: "
        f"median {np.median(overlaps):.3f}, least {min(overlaps):.2f}"
    )


if __name__ == "__main__":
    tune_process()
    survey(sys.argv[1], int(sys.argv[2]), sys.argv[3])
