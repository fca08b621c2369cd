"""Redraws the simulated half of the paper's Figure 6, with Gaofen-3's spotlight."""

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from saving import SCENES, out_folder, save
from scipy.ndimage import uniform_filter

from sarjax.data.stream import Stream
from sarjax.formats.scenes.file import read_scene
from sarjax.scenes.clutter import box_intensity, clutter_level
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.labels import label
from sarjax.scenes.simulation import simulate
from sarjax.training.config import load_experiment

COUNT = 300
SHOWN_M = (560.0, 130.0)
"""Azimuth and slant range of each ship's panel."""


def show_ships(panels: list[Axes]) -> None:
    written = read_scene(SCENES / "butterflies.yaml")
    grid = written.acquisition.grid
    result = simulate(written.acquisition, written.scene, written.key)
    level = 10 * np.log10(uniform_filter(np.abs(np.asarray(result.image.pixels)) ** 2, (4, 2)))
    sea = np.median(level)
    rows, columns = (round(side / step) for side, step in zip(SHOWN_M, grid.step_m, strict=True))
    for axes, (x0, y0, x1, y1) in zip(panels, np.asarray(result.labels.boxes), strict=True):
        top = int(np.clip((y0 + y1 - rows) / 2, 0, grid.shape[0] - rows))
        left = int(np.clip((x0 + x1 - columns) / 2, 0, grid.shape[1] - columns))
        shown = level[top : top + rows, left : left + columns].T
        extent = (0, SHOWN_M[0], 0, SHOWN_M[1])
        axes.imshow(shown, "gray", vmin=sea + 2, vmax=sea + 30, extent=extent, aspect="auto")
        axes.set(xlabel="azimuth (m)")


def contrasts_and_smears(stream: Stream) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ship's in-box contrast in dB, its box's length in metres, and whether it moves."""
    acquisition = stream.acquisition

    @jax.jit
    def measure(index: jax.Array) -> tuple[jax.Array, ...]:
        scene = draw_scene(stream.keys(index)[0], acquisition, stream.distribution)
        labels = label(acquisition, scene)
        contrast = box_intensity(labels) / clutter_level(acquisition, scene.clutter, labels)
        length = (labels.boxes[:, 3] - labels.boxes[:, 1]) * acquisition.grid.step_m[0]
        return contrast, length, labels.moving, labels.valid

    contrast, length, moving, valid = np.hstack([measure(np.int32(i)) for i in range(COUNT)])
    valid = valid > 0
    return 10 * np.log10(contrast[valid]), length[valid], moving[valid] > 0


if __name__ == "__main__":
    out = out_folder(__doc__)
    figure = Figure((12, 5.6), layout="constrained")
    above, below = figure.subfigures(2, 1)
    above.suptitle("(a) Ships under way")
    panels = list(above.subplots(1, 4, sharey=True))
    show_ships(panels)
    panels[0].set(ylabel="slant range (m)")

    stream = load_experiment("gaofen3_spotlight").regimes[0].stream(0)
    contrast, length, moving = contrasts_and_smears(stream)
    c, d = below.subplots(1, 2)
    for axes, values, bins in (
        (c, contrast, np.arange(0, 52, 2)),
        (d, length, np.arange(0, 1020, 20)),
    ):
        for name, chosen in ("moving", moving), ("static", ~moving):
            axes.hist(values[chosen], bins, density=True, alpha=0.6, label=name)
            print(name, chosen.sum(), np.percentile(values[chosen], [5, 50, 95]).round(1))
        axes.legend()
    c.set(title="(c) Contrast", xlabel="mean intensity in the box, over the sea's (dB)")
    c.set(ylabel="probability density")
    d.set(title="(d) Smear", xlabel="length of the box in azimuth (m)")
    save(figure, out / "figure-6.png", colours=48)
