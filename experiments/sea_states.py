"""Which motion hurts most, and from what sea state, in each regime.

    python experiments/sea_states.py docs/images/sea-states.png

Each motion is taken alone, by setting the others' `rao_gain` to zero.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sarjax.analysis.sensitivity import Study
from sarjax.formats.scenes.file import read_scene
from sarjax.physics.seakeeping import MOTIONS
from sarjax.runtime import tune_process

WIDTH = "azimuth_width_m"
WINDS_MPS = np.array([2, 4, 5, 6, 7, 8, 10, 13, 16])
IMAGED_WINDS_MPS = (4, 7, 10, 16)
SEAS = {"short_cpi": 32, "long_cpi": 16, "ultra_long_cpi": 2}
"""A short aperture sees less of a sea, and so needs more of them."""


def doubling_wind(widths: np.ndarray) -> str:
    """The wind from which the image is twice as long as in a calm."""
    if widths.max() < 2 * widths[0]:
        return "never"
    rising = np.maximum.accumulate(np.log(widths))
    return f"{np.interp(np.log(2 * widths[0]), rising, WINDS_MPS):.1f} m/s"


def work_through(regime: str, axes: Axes) -> None:
    scene = read_scene(Path(__file__).parent / "scenes" / f"study_{regime}.yaml")
    study = Study(scene, measures=[WIDTH], seas=SEAS[regime])
    rows = study.derivatives(["sea.wind_mps", *(f"rao_gain.{motion}" for motion in MOTIONS)])
    print(f"{regime}: {WIDTH} is {rows[0].value:.0f} ± {rows[0].value_error:.0f}")
    for row, alone in zip(rows, ("all", *MOTIONS), strict=True):
        gains = {f"rao_gain.{motion}": float(alone in (motion, "all")) for motion in MOTIONS}
        widths = study.values(WIDTH, [gains | {"sea.wind_mps": wind} for wind in WINDS_MPS]).mean
        axes.semilogy(WINDS_MPS, widths, "k" if alone == "all" else "-", label=alone)
        print(
            f"  by {row.parameter:15}{row.gradient:8.1f} ± {row.gradient_error:<7.1f}{alone:6}"
            f"from {widths[0]:.0f} to {widths[-1]:.0f} m, doubled at {doubling_wind(widths)}"
        )
    axes.set(title=regime, xlabel="sea.wind_mps", ylim=(25, 2e4))
    axes.grid(alpha=0.3)

    measures = ["peak_loss_db", *["detector_score"] * (regime == "short_cpi")]
    study = Study(scene, measures=measures, seas=min(SEAS[regime], 4), draws=32)
    for measure in measures:
        found = study.values(measure, [{"sea.wind_mps": wind} for wind in IMAGED_WINDS_MPS])
        cells = zip(IMAGED_WINDS_MPS, found.mean, found.error, strict=True)
        print(f"  {measure}:", ", ".join(f"{m:.3f} ± {e:.3f} at {w} m/s" for w, m, e in cells))
    if "detector_score" in measures:
        study = Study(scene, measures=["detector_score"], draws=64)
        for row in study.derivatives(["sea.wind_mps", "heading_deg", "particulars.length_m"]):
            print(
                f"  detector_score by {row.parameter}: {row.gradient:.5f} ± "
                f"{row.gradient_error:.5f}, difference {row.finite_difference:.5f} ± "
                f"{row.finite_difference_error:.5f}"
            )


if __name__ == "__main__":
    tune_process()
    figure = Figure((10, 3.6), layout="constrained")
    panels = figure.subplots(1, len(SEAS), sharey=True)
    for regime, axes in zip(SEAS, panels, strict=True):
        work_through(regime, axes)
    panels[0].set_ylabel(WIDTH)
    panels[0].legend(ncols=2)
    figure.savefig(sys.argv[1], dpi=90)
