"""`sarjax refocus`: one box of an SLC file."""

import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from sarjax._backend.memory import require_memory
from sarjax.analysis.refocus import refocus, whole_pixels
from sarjax.cli.output import Outcome
from sarjax.figures.refocusing import draw_refocused
from sarjax.formats.documents import naming
from sarjax.formats.files import digest
from sarjax.formats.folders import results_folder
from sarjax.formats.image_file import read_image, write_image
from sarjax.formats.results.reports import write_motion
from sarjax.progress import progress

BYTES_PER_PIXEL = 300


def refocus_file(
    path: str | os.PathLike[str], box: Sequence[float], out: str | os.PathLike[str]
) -> dict[str, Any]:
    """Runs `refocus` on a file, as `sarjax refocus` does.

    Args:
        path: An SLC, in `.npz`.
        box: x0, y0, x1, y1 in pixels, where x is range.
        out: A new or empty folder for `refocused.npz`, `refocused.png` and `motion.json`.

    Returns:
        What `motion.json` holds.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> sensor = sarjax.PRESETS["long_cpi"]
        >>> grid = sarjax.Acquisition(sensor, (200.0, 50.0)).grid
        >>> speckle = np.random.default_rng(0).normal(size=(*grid.shape, 2)) @ [1, 1j]
        >>> sea = sarjax.Image(speckle.astype(np.complex64), grid, sensor.radar)
        >>> sarjax.write_image("sea.npz", sea)
        >>> sarjax.refocus_file("sea.npz", (0, 0, 8, 16), "refocused")["ship_found"]
        False
    """
    image = read_image(path)
    with naming(path):
        (top, left), (rows, columns) = whole_pixels(box, image.grid.shape)
    require_memory(BYTES_PER_PIXEL * rows * columns, "Give a smaller box.")
    corners = [left, top, left + columns, top + rows]
    with results_folder(
        out, {"command": "refocus", "image": digest(path), "box": corners}
    ) as place:
        with naming(path):
            result = refocus(image, box, lambda items, doing: progress(items, doing, "step"))
        report = {"box": corners, **result.report()}
        write_image(place("refocused.npz"), result.after)
        write_motion(place("motion.json"), "motion", report)
        draw_refocused(place("refocused.png"), result)
    return report


def run(options: Namespace) -> Outcome:
    report = refocus_file(options.image, options.box, options.out)
    wrote = f"Wrote refocused.npz, motion.json and refocused.png to {options.out}"
    return Outcome("\n".join([*_findings(report), wrote]))


def _findings(report: dict[str, Any]) -> list[str]:
    if not report["ship_found"]:
        return ["No ship stands out in this box, so it is unchanged."]
    entropy = report["entropy"]
    lines = [
        f"Entropy fell from {entropy['before']:.2f} to {entropy['after']:.2f}. "
        f"Phase-gradient autofocus alone gives {entropy['autofocused']:.2f}."
        if report["corrections"]
        else "No correction sharpens this ship more than chance would, so it is unchanged."
    ]
    if (speed := report["radial_speed_mps"]) is not None:
        lines.append(f"Radial speed: {speed:.2f} m/s")
    if (acceleration := report["radial_acceleration_mps2"]) is not None:
        error = report["radial_acceleration_error_mps2"]
        along = report["equivalent_along_track_speed_mps"]
        lines.append(
            f"Radial acceleration: {acceleration:.3g} +- {error:.2g} m/s^2, "
            f"which blurs as {along:.3g} m/s along the track does"
        )
    if (swing := report["oscillation"]) is not None:
        lines.append(
            f"Oscillation in slant range: {swing['amplitude_m']:.3g} m, "
            f"with a period of {swing['period_s']:.3g} s"
        )
    hidden = ", ".join(name.replace("_", " ") for name in report["not_observable"])
    return [*lines, f"Not observable, as motion.json explains: {hidden}"]
