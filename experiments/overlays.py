"""Redraws the first paper's Figures 7 to 9: what each detector finds in a scene of each aperture.

The detectors are the bundled cascade, and those of the table fusion_methods finished in --workdir.
"""

import sys
from pathlib import Path

import numpy as np
from launch import TABLES, WORKDIR, exits_cleanly
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from saving import parser, save

from sarjax.detection import THRESHOLD
from sarjax.detection.metrics import match
from sarjax.figures.detections import COLOURS, SEA, multilook
from sarjax.formats.grey_image import intensity, shades
from sarjax.formats.weights import read_cascade
from sarjax.inference import detect
from sarjax.physics.ship import STATES
from sarjax.runtime import tune_process
from sarjax.training.config import load_experiment
from sarjax.training.evaluation import labelled_scene
from sarjax.training.runs import is_finished
from sarjax.training.sweeps.plan import BUDGETS, read_table
from sarjax.training.sweeps.trial import Trial

KINDS = COLOURS | {
    "no state": "#a9b4c0",
    "wrong state": "#f050e0",
    "false alarm": "#8cf04a",
    "missed": "#ff3b3b",
}
LEAST_SIZE = 0.012, 0.04
"""Of a drawn box, in a panel's width and height. A miss is larger, to show round a false alarm."""


def detectors(budget, workdir):
    """Each with its name."""
    table = read_table(TABLES["fusion_methods"], budget)
    for variant in filter(lambda variant: variant.config, table.variants):
        trial = Trial.of(table, variant, table.seeds[0], {})
        if not all(is_finished(trial.run(s), trial.run_folder(s, workdir)) for s in trial.configs):
            print(
                f"{variant.name} is left out, as its run in {workdir} is not finished.",
                file=sys.stderr,
            )
            continue
        yield variant.name, trial.trained(workdir)[0]
    yield "Bundled cascade", read_cascade()[0]


def judged(truth, found, stateless):
    """The boxes that are found and then those that are missed, each with its kind."""
    found = found[found.scores >= THRESHOLD]
    kinds, matches = ["false alarm"] * len(found.boxes), match(truth, found)
    for state, index in zip(truth.classes[matches >= 0], matches[matches >= 0], strict=True):
        named = STATES[state] if found.classes[index] == state else "wrong state"
        kinds[index] = "no state" if stateless else named
    yield from zip(found.boxes, kinds, strict=True)
    yield from ((box, "missed") for box in truth.boxes[matches < 0])


def draw(column, image, rows):
    along, across = np.divide(image.grid.step_m, 1e3)
    picture = shades(multilook(intensity(image), (400, 160))).T
    extent = 0, image.grid.shape[0] * along, 0, image.grid.shape[1] * across
    for axes, boxes in zip(column, rows, strict=True):
        axes.imshow(picture, SEA, vmin=0, vmax=1, origin="lower", extent=extent, aspect="auto")
        for box, kind in boxes:
            corners = box.reshape(2, 2)[:, ::-1] * [along, across]
            least = np.multiply(LEAST_SIZE, extent[1::2]) * (2 if kind == "missed" else 1)
            size = np.maximum(corners[1] - corners[0], least)
            corner = corners.mean(0) - size / 2
            axes.add_artist(Rectangle(corner, *size, fill=False, color=KINDS[kind]))


def main():
    made = parser(__doc__)
    made.add_argument("--workdir", type=Path, default=WORKDIR, help="the launcher's")
    made.add_argument("--budget", choices=BUDGETS, default="cpu")
    options = made.parse_args()
    tune_process()
    finders = list(detectors(options.budget, options.workdir))
    figure = Figure((14, 2.6 + 1.7 * len(finders)), layout="constrained")
    panels = figure.subplots(1 + len(finders), 3, sharex="col", sharey="col")
    for regime, column in zip(load_experiment("mixed").regimes, panels.T, strict=True):
        image, truth = labelled_scene(regime, 0, 0)
        rows = [judged(truth, detect(image, weights=d), d.classes != STATES) for _, d in finders]
        draw(column, image, [zip(truth.boxes, np.take(STATES, truth.classes), strict=True), *rows])
        column[0].set_title(regime.name)
        column[-1].set_xlabel("azimuth (km)")
    for axes, name in zip(panels[:, 0], ("Truth", *(name for name, *_ in finders)), strict=True):
        axes.set_ylabel(name.replace(", ", ",\n"))
    figure.supylabel("slant range (km)", fontsize="medium")
    keys = [Patch(facecolor=SEA(0.2), edgecolor=c, lw=2, label=kind) for kind, c in KINDS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    save(figure, options.out / "figures-7-to-9.png", vivid=True)


if __name__ == "__main__":
    with exits_cleanly():
        main()
