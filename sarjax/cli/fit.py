"""`sarjax fit`: a known hull's oscillation, from an SLC file."""

import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from sarjax._backend.memory import require_memory
from sarjax.analysis.fit import PERIODS_S, SEARCHED, fit_oscillation
from sarjax.cli.output import Outcome
from sarjax.formats.documents import naming
from sarjax.formats.files import digest
from sarjax.formats.folders import results_folder
from sarjax.formats.image_file import read_image
from sarjax.formats.results.reports import write_motion
from sarjax.formats.scene_file import read_scene

SIMULATIONS_HELD = 4
"""The image and its three derivatives."""


def fit_file(
    path: str | os.PathLike[str],
    scene: str | os.PathLike[str],
    out: str | os.PathLike[str],
    ship: int = 0,
    motions: Sequence[str] = SEARCHED,
    periods_s: tuple[float, float] = PERIODS_S,
    seed: int | None = None,
) -> dict[str, Any]:
    """Runs `fit_oscillation` on files, as `sarjax fit` does.

    Args:
        path: The SLC, in `.npz`.
        scene: A scene file with the radar, the extent, and the ship's hull and course.
        out: A new or empty folder for `fit.json`.
        ship: The ship's index in the scene file.
        motions: The axes to try.
        periods_s: The shortest and longest period to try, in seconds.
        seed: The seed that drew the hull, if it is not the scene file's.

    Returns:
        What `fit.json` holds, in a scene file's keys and units.

    Example:
        >>> import sarjax
        >>> from pathlib import Path
        >>> _ = Path("point.yaml").write_text(
        ...     "{radar: long_cpi, extent_m: [600, 30], ships: [{scatterers: [[0, 0, 0, 1]],"
        ...     " position_m: [0, 0], motion: {heave: [{amplitude_m: 0.05, period_s: 7}]}}]}"
        ... )
        >>> file = sarjax.read_scene("point.yaml")
        >>> image = sarjax.simulate(file.acquisition, file.scene, file.key).image
        >>> sarjax.write_image("point.npz", image)
        >>> report = sarjax.fit_file("point.npz", "point.yaml", "fitted", motions=["heave"])
        >>> round(report["estimate"]["period_s"], 2)
        7.0
    """
    image, written = read_image(path), read_scene(scene, seed=seed)
    points = written.scene.ships.scatterers.amplitude.shape[1]
    size = written.acquisition.memory_bytes(points, raw=True)
    require_memory(SIMULATIONS_HELD * size, f"Fit an image of a smaller extent_m than {scene}'s.")
    task: dict[str, Any] = {
        "command": "fit",
        "image": digest(path),
        "scene": digest(scene),
        "seed": seed,
    }
    task |= {"ship": ship, "motions": motions, "periods_s": periods_s}
    with results_folder(out, task) as place:
        with naming(f"{scene} with {path}"):
            fit = fit_oscillation(
                image, written.acquisition, written.scene, ship, motions, periods_s
            )
        report = {"ship": ship} | fit.report()
        write_motion(place("fit.json"), "fit", report)
    return report


def run(options: Namespace) -> Outcome:
    motions = [options.motion] if options.motion else SEARCHED
    shortest, longest = options.periods or PERIODS_S
    periods = shortest, longest
    report = fit_file(
        options.image, options.scene, options.out, options.ship, motions, periods, options.seed
    )
    explains = f"explains {report['match']:.1%} of the energy where the ship lies"
    if not report["matches"]:
        lines = [
            f"No single oscillation fits: the best {explains}. Check the hull, seed, position_m, "
            "heading_deg and speed_mps. For waves, use sarjax refocus."
        ]
    elif not report["determined"]:
        lines = [
            f"The hull {explains}, but the image does not determine an oscillation: there is none, "
            "or the aperture is too short for its period."
        ]
    else:
        lines = [f"A {report['motion']} {explains}, with these Cramer-Rao bounds:"] + [
            f"  {key}: {value:.7g} +- {report['bound'][key]:.2g}"
            for key, value in report["estimate"].items()
        ]
    return Outcome("\n".join([*lines, f"Wrote fit.json to {options.out}"]))
