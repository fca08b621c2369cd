"""`sarjax sensitivity`: a study of a scene file, or the search for its hardest motion."""

import dataclasses
import functools
import os
import runpy
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sarjax.analysis.hardest_motion import STEPS, HardestMotion, MotionBounds, hardest_motion
from sarjax.analysis.measures.coherent import DETECTOR_SCORE
from sarjax.analysis.ranking import INTERVAL, negligible
from sarjax.analysis.sensitivity import (
    DRAWS,
    MEASURES,
    SEAS,
    Measure,
    Study,
    ranked,
    ships_with_echo,
)
from sarjax.cli.output import Outcome, counted
from sarjax.errors import InputError
from sarjax.figures.analysis import draw_study
from sarjax.formats.documents import naming
from sarjax.formats.files import digest
from sarjax.formats.folders import Results, results_folder
from sarjax.formats.results.reports import Derivative, write_derivatives
from sarjax.formats.scene_file import SceneFile, read_scene, write_scene
from sarjax.formats.weights import DEFAULT, weights_path
from sarjax.progress import progress

TABLE, HARDEST = "sensitivity.csv", "hardest.yaml"
_STUDY_ONLY = ("measure", "sweep", "no_map", "waves", "seas")
MOST_TIED = 4


def study_scene(
    scene_file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    measures: Sequence[str] | Mapping[str, Measure] = MEASURES,
    *,
    ship: int | None = None,
    sweep: str | None = None,
    span: tuple[float, float] | None = None,
    heading_map: bool = True,
    waves: bool = False,
    seas: int = SEAS,
    draws: int = DRAWS,
    weights: str | os.PathLike[str] = DEFAULT,
    seed: int | None = None,
) -> list[Derivative]:
    """Writes a scene file's `sensitivity.csv` and figures, as `sarjax sensitivity` does.

    Args:
        scene_file: The scene.
        out: A new or empty folder, or one in which the same study was stopped.
        measures: As for `Study`. The sweep and the map are of the first.
        ship: One ship's index. By default, every ship that has an echo.
        sweep: The parameter to sweep. By default, the one that changes the first measure most.
        span: The sweep's ends, in that parameter's unit.
        heading_map: Whether to draw the measure over heading and wind, for a ship in waves.
        waves: Whether to differentiate by each wave's amplitude and phase too.
        seas: Realisations of the waves to average. By default, until the ranking is settled.
        draws: SLCs to average for a sampled measure.
        weights: The cascade behind `detector_score`.
        seed: Replaces the scene file's.

    Returns:
        The table's rows.

    Example:
        >>> import sarjax
        >>> from pathlib import Path
        >>> _ = Path("point.yaml").write_text(
        ...     "{radar: long_cpi, extent_m: [600, 30], ships: [{scatterers: [[0, 0, 0, 1]],"
        ...     " position_m: [0, 0], motion: {heave: [{amplitude_m: 0.05, period_s: 7}]}}]}"
        ... )
        >>> rows = sarjax.study_scene("point.yaml", "study", ["azimuth_width_m"])
        >>> rows[0].parameter, rows[0].unit
        ('speed_mps', 'm/s')
    """
    scene, table = read_scene(scene_file, seed=seed), list[Derivative]()
    with naming(scene_file):
        studies = [
            Study(scene, index, measures, seas=seas, draws=draws, weights=weights)
            for index in (ships_with_echo(scene) if ship is None else [ship])
        ]
        swept = [study for study in studies if sweep is not None and study.has(sweep)]
        if sweep is not None:
            (swept or studies)[0].check_sweep(sweep, span)
        studies[0].check_memory()

    def studied(study: Study, place: Results) -> list[dict[str, Any]]:
        subject = study.subject
        study.watch = functools.partial(progress, doing=f"ship {subject.index}", unit="case")
        components = subject.wave_components if waves else {}
        rows = study.derivatives(subject.parameters | components)
        name, ends = (sweep, span) if study in swept else (None, None)
        draw_study(place, study, rows, name, ends, heading_map)
        return list(map(dataclasses.asdict, rows))

    names = list(studies[0].measures)
    task = _task(scene, ship, draws, weights if DETECTOR_SCORE in names else None)
    task |= {"measures": names, "sweep": sweep, "span": span, "map": heading_map}
    with results_folder(out, task | {"waves": waves, "seas": repr(seas)}) as place:
        for study in studies:
            make = functools.partial(studied, study, place)
            # Nothing tells whether a user's own function has changed since a run was stopped.
            own = set(names) - {*MEASURES, DETECTOR_SCORE}
            rows = make() if own else place.kept(study.subject.index, make)
            table += [Derivative(**row) for row in rows]
        write_derivatives(place(TABLE), table)
    return table


def find_hardest_motion(
    scene_file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    ship: int = 0,
    *,
    bounds: MotionBounds = MotionBounds(),
    steps: int = STEPS,
    draws: int = DRAWS,
    weights: str | os.PathLike[str] = DEFAULT,
    seed: int | None = None,
) -> HardestMotion:
    """Searches for the motion that most lowers a cascade's score, as `--hardest` does.

    Args:
        scene_file: The scene.
        out: A new or empty folder for `hardest.yaml`: that scene with the motion found.
        ship: The ship's index in it.
        bounds: The limits of its speed and oscillations.
        steps: Adam steps in all, from 6 up.
        draws: SLCs to average for the scores before and after.
        weights: The cascade.
        seed: Replaces the scene file's.

    Returns:
        The `settings` by scene-file key, and the mean score `before` and `after`.

    Example:
        >>> import sarjax
        >>> from pathlib import Path
        >>> _ = Path("point.yaml").write_text(
        ...     "{radar: long_cpi, extent_m: [600, 30], ships: [{scatterers: [[0, 0, 0, 1]],"
        ...     " position_m: [0, 0], motion: {heave: [{amplitude_m: 0.05, period_s: 7}]}}]}"
        ... )
        >>> calm = sarjax.MotionBounds(amplitude=(0, 0, 0.5, 2, 1, 0), speed_mps=5)
        >>> sarjax.find_hardest_motion("point.yaml", "hard", bounds=calm)  # doctest: +SKIP
    """
    scene = read_scene(scene_file, seed=seed)
    watch = functools.partial(progress, doing="searching", unit="step")
    with naming(scene_file):
        study = Study(scene, ship, [DETECTOR_SCORE], draws=draws, weights=weights, watch=watch)
    task = _task(scene, ship, draws, weights) | {"bounds": repr(bounds), "steps": steps}
    with results_folder(out, task) as place:
        found = hardest_motion(study, bounds, steps)
        write_scene(place(HARDEST), found.document, scene_file)
    return found


def _task(
    scene: SceneFile, ship: int | None, draws: int, weights: str | os.PathLike[str] | None
) -> dict[str, Any]:
    task = {"command": "sensitivity", "scene": scene.digest, "seed": scene.seed, "ship": ship}
    return task | {"draws": draws, "weights": weights and digest(weights_path(weights))}


def run(options: Namespace) -> Outcome:
    given = {
        name: value
        for name in ("ship", "seas", "draws", "weights", "seed", "steps")
        if (value := getattr(options, name)) is not None
    }
    if options.hardest:
        if unused := [name for name in _STUDY_ONLY if getattr(options, name)]:
            raise InputError(f"--hardest takes no --{unused[0].replace('_', '-')}. Leave it out.")
        found = find_hardest_motion(options.scene, options.out, **given)
        before, after = (_with_error(s.mean, s.error) for s in (found.before, found.after))
        return Outcome(
            f"The mean detector_score is {before} as written, and {after} with the motion found.\n"
            f"Wrote {options.out / HARDEST}"
        )
    if options.steps:
        raise InputError("--steps goes with --hardest. Add that, or leave it out.")
    if options.weights and "detector_score" not in (options.measure or ()):
        raise InputError("--weights goes with --measure detector_score. Add that, or leave it out.")

    if options.measure:
        given["measures"] = dict(map(_measure, options.measure))
    if options.sweep:
        given["sweep"], given["span"] = options.sweep
    rows = study_scene(
        options.scene, options.out, heading_map=not options.no_map, waves=options.waves, **given
    )
    wrote = f"Wrote {counted(len(rows), 'derivative')} to {options.out / TABLE}, with figures"
    return Outcome("\n".join([*_summary(rows), wrote]))


def _summary(rows: list[Derivative]) -> Iterator[str]:
    """Each measure's value, and the parameter that changes it most, or those that tie for that."""
    for ship in dict.fromkeys(row.ship for row in rows):
        own = [row for row in rows if row.ship == ship]
        sampled = any(row.draws > 1 for row in own)
        heading = "changed most by, and a typical change's effect"
        yield (
            f"{f'ship {ship}':<24}{'value':<20}{heading}" + f" ({INTERVAL:.0%} interval)" * sampled
        )
        for measure in dict.fromkeys(row.measure for row in own):
            first, *more = _leaders(order := ranked(own, measure))
            yield f"  {measure:<21} {_with_error(order[0].value, order[0].value_error):<19} {first}"
            yield from (f"{'':<46}{line}" for line in more)


def _leaders(order: list[Derivative]) -> list[str]:
    def effect(row: Derivative) -> str:
        text = f"{row.parameter}, {row.effect:+.3g}"
        return text if row.draws == 1 else f"{text} ({row.effect_low:.3g} to {row.effect_high:.3g})"

    if abs(order[0].effect) <= negligible(order[0].value):
        return ["-"]
    if len(tied := [row for row in order if row.rank == 1]) == 1:
        return [effect(tied[0])]
    after = f", after {tied[0].draws} draws" * (tied[0].draws > 1)
    rest = [f"and {len(tied) - MOST_TIED} more"] * (len(tied) > MOST_TIED)
    return [f"a tie{after}:", *map(effect, tied[:MOST_TIED]), *rest]


def _with_error(value: Any, error: Any) -> str:
    def short(number: Any, figures: int) -> str:
        return f"{float(f'{round(float(number), 4) + 0.0:.{figures}g}'):g}"

    return short(value, 4) + (f" ± {short(error, 2)}" if error is not None and error > 0 else "")


def _measure(text: str) -> tuple[str, Any]:
    """A measure's name, with itself or with the user's function of that name."""
    path, colon, name = text.rpartition(":")
    if not colon:
        return name, name
    try:
        names = runpy.run_path(path)
    except Exception as error:  # The user's own program can fail in any way.
        raise InputError(f"{path}: {type(error).__name__}: {error}. Correct --measure.") from error
    if name not in names:
        raise InputError(f"{path} defines no {name}. Give --measure FILE.py:FUNCTION.")
    return name, names[name]
