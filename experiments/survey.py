"""Checks many drawn scenes for values that are not finite, and for energy that no label explains,
which is what a wrapped or unlabelled ship would leave. Draws the first twenty.

    python experiments/survey.py short_cpi 200 survey.png
"""

import sys

import jax
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sarjax.detection.tiling import multilook
from sarjax.imaging.image import power
from sarjax.runtime import tune_process
from sarjax.scenes.simulation import simulate
from sarjax.workflows.experiment import load_experiment

SHOWN = 20


def survey(name: str, count: int, picture: str) -> None:
    regime = load_experiment(name).regimes[0]
    looks, figure = regime.view.looks[-1], Figure(figsize=(20, 16), layout="tight")
    panels = list(figure.subplots(4, SHOWN // 4).flat)
    finite, unlabelled, boxed, expected = 0, 0, [], []
    for index in range(count):
        scene, result = regime.stream(0)(index)
        clean = simulate(regime.acquisition, scene.replace(clutter=None), jax.random.key(0))
        labels, ships = jax.device_get((result.labels, power(clean.image.pixels)))
        finite += bool(np.isfinite(result.image.pixels).all() and np.isfinite(labels.boxes).all())
        unlabelled += int(np.sum(scene.ships.present & ~labels.valid))
        inside = np.zeros(ships.shape, bool)
        for x0, y0, x1, y1 in labels.boxes[labels.valid].round().astype(int):
            inside[y0:y1, x0:x1] = True
        boxed.append(ships[inside].sum() / ships.sum())
        expected.append(ships.sum() / labels.energy.sum())
        if index < SHOWN:
            level = 10 * np.log10(multilook(power(result.image.pixels), looks))
            floor, panel = np.median(level), panels[index]
            panel.imshow(level, cmap="gray", vmin=floor - 3, vmax=floor + 35, aspect="auto")
            for box, moving in zip(
                labels.boxes / np.tile(looks[::-1], 2), labels.moving, strict=True
            ):
                colour = "orange" if moving else "lime"
                panel.add_patch(
                    Rectangle(box[:2] - 0.5, *(box[2:] - box[:2]), fill=False, ec=colour)
                )
            panel.set_axis_off()
    figure.savefig(picture, dpi=80)
    print(
        f"{name}: {finite} of {count} scenes finite, {unlabelled} ships without a label; energy "
        f"in the boxes: median {np.median(boxed):.2f}, least {min(boxed):.2f}; energy over the "
        f"labels': {min(expected):.2f} to {max(expected):.2f}"
    )


if __name__ == "__main__":
    tune_process()
    survey(sys.argv[1], int(sys.argv[2]), sys.argv[3])
