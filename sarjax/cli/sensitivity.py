"""A sensitivity study from a scene file to its table and figures. See docs/sensitivity.md."""

import functools
import os
import runpy
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sarjax._backend.memory import require_memory
from sarjax.analysis.measures.expectation import sampling_for
from sarjax.analysis.sensitivity import DRAWS, MEASURES, SEAS, Measure, Study
from sarjax.analysis.subject import INTEGRATION
from sarjax.cli.output import Outcome, counted
from sarjax.errors import InputError
from sarjax.figures import sensitivity as figures
from sarjax.formats.documents import naming, read_document
from sarjax.formats.files import results_folder
from sarjax.formats.results.sensitivity import Derivative, write_derivatives
from sarjax.formats.scenes.file import SceneFile, edited, scene_from
from sarjax.formats.scenes.schema import SceneEntry
from sarjax.formats.weights import DEFAULT
from sarjax.progress import progress

TABLE = "sensitivity.csv"
HEADINGS_DEG = tuple(range(0, 360, 30))
WINDS_MPS = (4, 7, 10, 13, 16)
BYTES_PER_SAMPLE = 400
"""For a scatterer at one time, in the reverse pass through its range history."""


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
    """Writes `sensitivity.csv` and each ship's figures, and returns the table's rows.

    The sweep and the map are of the first measure. The sweep and the image's derivative are by
    the parameter `sweep`, over `span`, or by the one of the ship's that changes that measure most.
    """
    document = read_document(scene_file)
    scene = scene_from(document, scene_file, seed=seed)
    with naming(scene_file):
        studies = [
            Study(scene, index, measures, seas=seas, draws=draws, weights=weights)
            for index in ships_to_study(scene, ship)
        ]
        swept = _swept(studies, document, sweep, span)
        _require_room(studies[0])
    table: list[Derivative] = []
    with results_folder(out) as place:
        for study in studies:
            index = study.subject.index
            study.watch = functools.partial(progress, doing=f"ship {index}", unit="case")
            components = study.subject.wave_components if waves else {}
            rows = study.derivatives(study.subject.parameters | components)
            table += rows
            named = functools.partial(_figure_path, place, index)
            _draw(study, rows, named, *((sweep, span) if study in swept else (None, None)))
            if heading_map and study.subject.rides:
                _draw_map(study, named("map"))
        write_derivatives(place(TABLE), table)
    return table


def ships_to_study(scene: SceneFile, ship: int | None) -> list[int]:
    """That ship, or all that have an echo, or else the first, of which a study will complain."""
    if ship is not None:
        return [ship]
    echoing = np.asarray(scene.scene.ships.scatterers.amplitude).any(-1)
    return np.flatnonzero(echoing).tolist() or [0]


def _swept(
    studies: list[Study], document: Any, name: str | None, span: tuple[float, float] | None
) -> list[Study]:
    """The studies whose ships have that parameter, if a scene file could hold its span."""
    if name is None:
        return []
    having = [s for s in studies if name in s.subject.parameters | s.subject.wave_components]
    first = (having or studies)[0]
    first.subject.parameter(name)
    first.require_free(next(iter(first.measures)), [name])
    if span is not None and not -np.inf < span[0] < span[1] < np.inf:
        raise InputError(f"the sweep runs from {span[0]:g} to {span[1]:g}. Give a rising pair.")
    for end in span if span and name in first.subject.parameters else ():
        with naming(f"at the sweep's end of {end:g}"):
            SceneEntry.checked(edited(document, first.subject.index, {name: end}))
    return having


def _require_room(study: Study) -> None:
    subject = study.subject
    times = sampling_for(subject, subject.values).count
    points = subject.ship.scatterers.amplitude.size
    require_memory(
        BYTES_PER_SAMPLE * times * points,
        f"The study follows {points:,} scatterers through {times:,} instants. Give fewer "
        "scatterers, a longer period_s or a shorter integration_s.",
    )


def _figure_path(place: Callable[[str], Path], ship: int, kind: str) -> Path:
    return place(f"ship_{ship}_{kind}.png")


def _draw(
    study: Study,
    rows: list[Derivative],
    named: Callable[[str], Path],
    name: str | None,
    span: tuple[float, float] | None,
) -> None:
    figures.draw_ranking(named("ranking"), rows)
    measure = rows[0].measure
    name = name or next(
        row.parameter for row in figures.ranked(rows, measure) if row.parameter != INTEGRATION
    )
    found = study.sweep(measure, name, span)
    numbers = found.settings, found.values.mean, found.values.error, found.gradients.mean
    figures.draw_sweep(named("sweep"), (name, measure), *numbers)
    image, change = study.image_derivative(name)
    pictures = np.asarray(image.intensity), np.asarray(change.intensity)
    figures.draw_image_derivative(named("derivative"), name, *pictures, image.step_m)


def _draw_map(study: Study, path: Path) -> None:
    measure, direction = next(iter(study.measures)), study.subject.parameter("sea.direction_deg")
    found = study.map(measure, HEADINGS_DEG, WINDS_MPS)
    figures.draw_map(path, measure, HEADINGS_DEG, WINDS_MPS, found.mean, direction.value)


_STUDY_ONLY = ("measure", "sweep", "no_map", "waves", "seas")


def run(options: Namespace) -> Outcome:
    given = {
        name: value
        for name in ("ship", "seas", "draws", "weights", "seed", "steps")
        if (value := getattr(options, name)) is not None
    }
    if options.hardest:
        if unused := [name for name in _STUDY_ONLY if getattr(options, name)]:
            raise InputError(f"--hardest takes no --{unused[0].replace('_', '-')}. Leave it out.")
        return _search(options, given)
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


def _search(options: Namespace, given: dict[str, Any]) -> Outcome:
    from sarjax.analysis.hardest_scene import SCENE, find_hardest_motion

    found = find_hardest_motion(options.scene, options.out, **given)
    before, after = (_with_error(score.mean, score.error) for score in (found.before, found.after))
    return Outcome(
        f"The mean detector_score is {before} as written, and {after} with the motion found.\n"
        f"Wrote {options.out / SCENE}"
    )


def _summary(rows: list[Any]) -> Iterator[str]:
    """Each measure's value, and the parameter that changes it most."""
    from sarjax.figures.sensitivity import ranked

    for ship in dict.fromkeys(row.ship for row in rows):
        own = [row for row in rows if row.ship == ship]
        yield f"{f'ship {ship}':<24}{'value':<20}changed most by, and the slope"
        for measure in dict.fromkeys(row.measure for row in own):
            top = ranked(own, measure)[0]
            per = "" if top.unit == "1" else f" per {top.unit}"
            cause = f"{top.parameter}, {_with_error(*top.slope)}{per}"
            value = _with_error(top.value, top.value_error)
            yield f"  {measure:<21} {value:<19} {cause if round(top.effect, 4) else '-'}"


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
