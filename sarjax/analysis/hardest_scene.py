"""From a scene file to the same scene with the motion that its detector finds hardest."""

import dataclasses
import functools
import os
from typing import Any

import jax
import numpy as np

from sarjax.analysis.hardest_motion import FEWEST_STEPS, STEPS, Landscape, MotionBounds, descend
from sarjax.analysis.measures.coherent import Average, image_place, imaged_at, steady_clutter
from sarjax.analysis.measures.detector_score import NAME, detector_score
from sarjax.analysis.sensitivity import DRAWS, Estimate, Study
from sarjax.analysis.subject import MOTION_UNITS, Body, Subject, Values
from sarjax.errors import InputError
from sarjax.formats.documents import naming, read_document
from sarjax.formats.files import results_folder
from sarjax.formats.scenes.file import SceneFile, edited, scene_from, write_scene
from sarjax.formats.weights import DEFAULT, read_cascade
from sarjax.physics.hulls import CLASS_NAMES, CLASSES
from sarjax.physics.radar import Sensor
from sarjax.physics.seakeeping import MOTIONS
from sarjax.progress import progress

SCENE = "hardest.yaml"
FASTEST_MPS = 15.0
"""For a ship of the user's own scatterers, which has no class."""


@dataclasses.dataclass(frozen=True)
class HardestMotion:
    """The keys that changed, and the detector's mean score before and after."""

    settings: dict[str, float]
    before: Estimate
    after: Estimate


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
    """Writes `hardest.yaml`, in which the ship is imaged where it was, on the same clutter."""
    if steps < FEWEST_STEPS:
        raise InputError(f"steps is {steps}. Give a whole number from {FEWEST_STEPS} up.")
    document = read_document(scene_file)
    scene = scene_from(document, scene_file, seed=seed)
    with naming(scene_file):
        study = Study(scene, ship, [NAME], draws=draws, weights=weights)
    with results_folder(out) as place:
        document = steadied(document, scene)
        landscape = motion_landscape(document, scene_file, ship, bounds, draws, weights)
        watch = functools.partial(progress, doing="searching", unit="step")
        point = descend(landscape, np.random.default_rng(scene.seed), steps, watch)
        subject = landscape.average.subject
        settings = _in_place(study.subject, subject, landscape.settings(point))
        write_scene(place(SCENE), edited(_swaying(document, ship), ship, settings), scene_file)
        before = study.values(NAME, [{}])
        before = Estimate(before.mean.reshape(()), before.error.reshape(()))
        return HardestMotion(settings, before, landscape.judged(point))


def steadied(document: dict[str, Any], scene: SceneFile) -> dict[str, Any]:
    """The document with its seed, and with a clutter level that does not follow its ships."""
    document, entry = document | {"seed": scene.seed}, scene.entry.clutter
    if entry is None or entry.scr_db is None:
        return document
    clutter: Any = steady_clutter(scene)
    rest = {key: value for key, value in document["clutter"].items() if key != "scr_db"}
    return document | {"clutter": rest | {"sigma0_db": round(float(clutter.sigma0_db), 3)}}


def motion_landscape(
    document: dict[str, Any],
    path: str | os.PathLike[str],
    ship: int,
    bounds: MotionBounds = MotionBounds(),
    draws: int = DRAWS,
    weights: str | os.PathLike[str] = DEFAULT,
) -> Landscape:
    """The detector's score of a valid document's ship, over all the motions within bounds."""
    hull = document["ships"][ship].get("hull")
    spans = bounds.spans(CLASSES[CLASS_NAMES.index(hull)].speed[1] if hull else FASTEST_MPS)
    # The widest motion sets how many pulses are simulated.
    widest = {name: most for name, (_, most) in spans.items()}
    scene = scene_from(edited(_swaying(document, ship), ship, widest), path)
    score = detector_score(read_cascade(weights)[0], scene.acquisition)
    return Landscape(Average(Subject(scene, ship), NAME, score, draws), spans)


def _swaying(document: dict[str, Any], ship: int) -> dict[str, Any]:
    """The document with one term in each of the ship's motions, in place of what moved it."""
    motion = {
        name: [{f"amplitude_{unit}": 0.0, "period_s": 1.0, "phase_deg": 0.0}]
        for name, unit in zip(MOTIONS, MOTION_UNITS, strict=True)
    }
    result = edited(document, ship, {"motion": motion})
    for key in ("rao", "rao_gain"):
        result["ships"][ship].pop(key, None)
    return result


def _in_place(original: Subject, subject: Subject, settings: dict[str, float]) -> dict[str, Any]:
    """The settings, with the position and phases that put the ship's image where the original's
    was, or in the middle if that was outside the scene.
    """
    sensor, half = subject.sensor, np.array(subject.written.acquisition.extent_m) / 2
    was = np.array(_imaged(sensor, original.in_sea(0), original.values))
    target = was if (np.abs(was) < half).all() else np.zeros(2)
    position, phases = _placed(sensor, subject.in_sea(0), subject.changed(settings), target)
    for motion, phase in zip(MOTIONS, np.degrees(phases).tolist(), strict=True):
        settings = settings | {f"motion.{motion}.0.phase_deg": phase % 360}
    rounded: dict[str, Any] = {name: round(value, 3) for name, value in settings.items()}
    return rounded | {"position_m": [round(float(metres), 1) for metres in position]}


@functools.partial(jax.jit, static_argnums=0)
def _imaged(sensor: Sensor, body: Body, values: Values) -> Any:
    return image_place(sensor, *body.varied(values))


@functools.partial(jax.jit, static_argnums=0)
def _placed(sensor: Sensor, body: Body, values: Values, target: Any) -> tuple[Any, Any]:
    ship = imaged_at(sensor, *body.varied(values), target)
    assert ship.oscillations is not None
    return ship.position, ship.oscillations.phase[:, 0]
