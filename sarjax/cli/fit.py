"""Fitting a known hull's oscillation to an image file."""

import math
import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from sarjax._backend.memory import require_memory
from sarjax.analysis.fit import PERIODS_S, SEARCHED, fit_oscillation
from sarjax.cli.output import Outcome
from sarjax.formats.documents import naming
from sarjax.formats.files import results_folder
from sarjax.formats.image_file import read_image
from sarjax.formats.results.motion import write_motion
from sarjax.formats.scenes.file import read_scene
from sarjax.physics.seakeeping import MOTIONS

DEGREES = math.degrees(1)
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
    """Writes `fit.json` to the new folder `out`, and returns what it reports, under the keys and
    in the units of a scene file.
    """
    image, written = read_image(path), read_scene(scene, seed=seed)
    points = written.scene.ships.scatterers.amplitude.shape[1]
    size = written.acquisition.memory_bytes(points, raw=True)
    require_memory(SIMULATIONS_HELD * size, f"Fit an image of a smaller extent_m than {scene}'s.")
    with results_folder(out) as place:
        with naming(f"{scene} with {path}"):
            fit = fit_oscillation(
                image, written.acquisition, written.scene, ship, motions, periods_s
            )
        key, unit = (
            ("amplitude_m", 1.0) if MOTIONS.index(fit.motion) < 3 else ("amplitude_deg", DEGREES)
        )

        def term(amplitude: float, period_s: float, phase: float) -> dict[str, float]:
            return {key: unit * amplitude, "period_s": period_s, "phase_deg": DEGREES * phase}

        report = {
            "ship": ship,
            "motion": fit.motion,
            "estimate": term(fit.amplitude, fit.period_s, fit.phase),
            "bound": term(fit.amplitude_bound, fit.period_bound_s, fit.phase_bound),
            "match": fit.match,
            "matches": fit.matches,
            "determined": fit.determined,
        }
        write_motion(place("fit.json"), "fit", report)
    return report


def run(options: Namespace) -> Outcome:
    from sarjax.analysis.fit import PERIODS_S, SEARCHED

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
