"""A sensitivity study from a scene file to its table and figures. See docs/sensitivity.md."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sarjax.analysis.measures.expectation import sampling_for
from sarjax.analysis.sensitivity import DRAWS, MEASURES, SEAS, Measure, Study
from sarjax.analysis.subject import INTEGRATION
from sarjax.errors import InputError
from sarjax.figures import sensitivity as figures
from sarjax.formats.cascade_file import DEFAULT
from sarjax.formats.documents import naming, read_document
from sarjax.formats.scene_file import SceneFile, scene_from
from sarjax.formats.scene_schema import SceneEntry
from sarjax.formats.scene_writing import edited
from sarjax.formats.sensitivity_table import Derivative, write_derivatives
from sarjax.workflows.memory import require_memory
from sarjax.workflows.outputs import results_folder
from sarjax.workflows.progress import progress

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
