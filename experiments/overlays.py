"""Redraws the first paper's Figures 7 to 9: each aperture's first test scene, and what is found."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from saving import out_folder, save

from sarjax.detection import THRESHOLD
from sarjax.figures.detections import COLOURS, SEA, multilook
from sarjax.figures.picture import intensity, shades
from sarjax.formats.cascade_file import read_cascade
from sarjax.runtime import tune_process
from sarjax.sweeps.methods import Method
from sarjax.workflows.evaluate_scenes import labelled_scene
from sarjax.workflows.experiment import load_experiment

NO_STATE = "#f06ad2"


def draw(axes, image, boxes, colours):
    rows, columns = image.grid.shape
    along, across = np.divide(image.grid.step_m, 1e3)
    picture = shades(multilook(intensity(image), (400, 160))).T
    extent = 0, rows * along, 0, columns * across
    axes.imshow(picture, SEA, vmin=0, vmax=1, origin="lower", extent=extent, aspect="auto")
    for (x0, y0, x1, y1), colour in zip(
        boxes * [across, along, across, along], colours, strict=True
    ):
        axes.add_artist(Rectangle((y0, x0), y1 - y0, x1 - x0, fill=False, edgecolor=colour))


if __name__ == "__main__":
    out = out_folder(__doc__)
    tune_process()
    cascade, _ = read_cascade()
    figure, by_state = Figure((15, 7.5), layout="constrained"), np.array(list(COLOURS.values()))
    panels = figure.subplots(3, 3, sharex="col", sharey="col")
    for regime, column in zip(load_experiment("mixed").regimes, panels.T, strict=True):
        image, truth, _ = labelled_scene(regime, 0, 0)
        by_cfar, ships = (
            Method(None, None).found(regime.view, image)[0],
            cascade(image, THRESHOLD).ships,
        )
        draw(column[0], image, truth.boxes, by_state[truth.classes])
        draw(column[1], image, by_cfar.boxes, [NO_STATE] * len(by_cfar.boxes))
        draw(column[2], image, ships.boxes, by_state[ships.classes])
        column[0].set_title(regime.name)
        column[2].set_xlabel("azimuth (km)")
    for axes, name in zip(panels[:, 0], ("Truth", "CFAR", "Cascade"), strict=True):
        axes.set_ylabel(f"{name}\nslant range (km)")
    named = COLOURS | {"no state": NO_STATE}
    keys = [Patch(fill=False, edgecolor=colour, label=name) for name, colour in named.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    save(figure, out / "figures-7-to-9.png", vivid=True)
