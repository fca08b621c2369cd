"""Finding the ships in products: `detections.json`, a table, a map, pictures and a report."""

import dataclasses
import math
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sarjax.boxes import Boxes
from sarjax.cli.output import Outcome
from sarjax.detection import THRESHOLD
from sarjax.detection.cfar import Cfar
from sarjax.detection.measure import sightings
from sarjax.detection.survey import Survey
from sarjax.errors import InputError
from sarjax.figures.illustrate import illustrate
from sarjax.figures.report import write_report
from sarjax.formats.documents import naming
from sarjax.formats.files import results_folder
from sarjax.formats.labels.coco import DetectedImage, write_detections
from sarjax.formats.products.land_mask import LandMask, read_land_mask
from sarjax.formats.products.opening import open_product, products_in
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.own import Picture
from sarjax.formats.results.ships import Sighting, write_csv, write_geojson
from sarjax.inference import Search
from sarjax.progress import progress

DETECTIONS, TABLE, MAP = "detections.json", "detections.csv", "detections.geojson"
REPORT = "report.html"

MOST_PAGE_BYTES = 2**26
"""A browser has to load the report whole, and a data set has thousands of images."""
MOST_COMPLAINTS = 10


@dataclass
class Report:
    found: list[tuple[Path, str, dict[str, int]]] = field(default_factory=list)
    """Each usable image's path, the weights' name, and the number of ships in each class."""
    failures: list[str] = field(default_factory=list)
    remarks: list[list[str]] = field(default_factory=list)
    """What else to know of each of `found`, such as its swath and how much of it is land."""
    ships: list[Sighting] = field(default_factory=list)
    georeferenced: bool = False


@dataclass(frozen=True)
class _Job:
    """One image of an input, or why the input has none."""

    path: Path
    options: ProductOptions
    failure: str = ""
    image_id: int = 0
    file_name: str = ""
    picture: str = ""


def detect_files(
    inputs: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    threshold: float = THRESHOLD,
    method: str = "network",
    cfar: Cfar | None = None,
    land: str | os.PathLike[str] | None = None,
    options: ProductOptions = ProductOptions(),
    incidence_deg: float | None = None,
) -> Report:
    """Searches each image of each input, by default with the bundled weights that suit it.

    An input that cannot be used is reported, and the rest go on.
    """
    if incidence_deg is not None and not 0 < incidence_deg < 90:
        raise InputError(f"incidence_deg is {incidence_deg:g}. Give an angle between 0 and 90.")
    incidence = None if incidence_deg is None else math.radians(incidence_deg)
    search = Search(weights, threshold, method, cfar)
    mask = None if land is None else read_land_mask(land)
    jobs, report = _jobs(inputs, options), Report()
    sections: list[str] = []
    results: list[DetectedImage | None] = [None] * len(jobs)
    with results_folder(out) as place:
        for job in progress(jobs, "detecting", "image") if len(jobs) > 1 else jobs:
            try:
                results[job.image_id], section = _run(job, search, mask, incidence, place, report)
                if sum(map(len, sections)) < MOST_PAGE_BYTES:
                    sections.append(section)
            except InputError as error:
                report.failures.append(str(error))
        if not report.found:
            told, untold = report.failures[:MOST_COMPLAINTS], report.failures[MOST_COMPLAINTS:]
            told += [f"Nor could the other {len(untold):,} be used."] * bool(untold)
            raise InputError(" ".join(told) or "There are no inputs. Give one or more.")
        write_detections(place(DETECTIONS), results)
        write_csv(place(TABLE), report.ships)
        if report.georeferenced:
            write_geojson(place(MAP), report.ships)
        write_report(place(REPORT), _summary(report, len(sections)), sections, report.failures)
    return report


def _run(
    job: _Job,
    search: Search,
    mask: LandMask | None,
    incidence: float | None,
    place: Callable[[str], Path],
    report: Report,
) -> tuple[DetectedImage, str]:
    """Draws one image and adds it to `report`. Returns its results and its part of the page."""
    if job.failure:
        raise InputError(job.failure)
    with open_product(job.path, job.options) as opened, naming(job.path):
        product = search.as_trained(opened) if job.options == ProductOptions() else opened
        if job.options.values is not None and not isinstance(product, Picture):
            product.for_the_eye = False  # Even eight bits are what the user says that they are.
        find = search.prepare(product)
        survey = Survey(product, mask)
        found = find(survey)
        ships = sightings(survey, found, job.image_id, job.file_name, incidence)
        title = f"{job.file_name} {product.part}".strip()
        section = illustrate(place(job.picture), title, survey, found, ships)

    boxes, scores, classes = found.ships.boxes, found.ships.scores, found.ships.classes
    counts = np.bincount(classes, minlength=len(found.names)).tolist()
    report.found.append((job.path, found.weights, dict(zip(found.names, counts, strict=True))))
    masked = "" if survey.land_share is None else f"{survey.land_share:.0%} masked as land"
    report.remarks.append([remark for remark in (product.part, masked, found.note) if remark])
    report.ships += ships
    report.georeferenced |= product.geolocation is not None
    own = Boxes.of(product.to_input(boxes.astype(float)), classes, scores)
    named = found.classes, product.part
    return DetectedImage(job.file_name, own, found.weights, not found.classes, *named), section


def _jobs(inputs: Sequence[str | os.PathLike[str]], options: ProductOptions) -> list[_Job]:
    """Numbered, and with names in the results and for pictures that tell namesakes apart."""
    jobs = []
    for path in dict.fromkeys(map(Path, inputs)):
        try:
            jobs += [_Job(*image) for image in products_in(path, options)]
        except InputError as error:
            jobs.append(_Job(path, options, str(error)))
    # Resolved for its name alone, which `.` and `..` lack.
    names = {job.path: Path(os.path.abspath(job.path)) for job in jobs}  # noqa: PTH100
    namesakes = Counter(name.stem.lower() for name in names.values())
    stems = ["-".join(filter(None, (names[job.path].stem, job.options.swath))) for job in jobs]
    uses = Counter(stem.lower() for stem in stems)
    taken = set(uses)
    for index, (job, stem) in enumerate(zip(jobs, stems, strict=True)):
        if uses[stem.lower()] > 1:
            numbered = (f"{stem}-{number}" for number in range(1, len(taken) + 2))
            stem = next(name for name in numbered if name.lower() not in taken)
            taken.add(stem.lower())
        name = names[job.path]
        file_name = name.name if namesakes[name.stem.lower()] == 1 else job.path.as_posix()
        named = {"file_name": file_name, "picture": f"{stem}.png"}
        jobs[index] = dataclasses.replace(job, image_id=index, **named)  # type: ignore[arg-type]
    return jobs


def _summary(report: Report, shown: int) -> str:
    states = Counter(ship.state.replace("unknown", "of unknown state") for ship in report.ships)
    counts = ", ".join(f"{count:,} {state}" for state, count in states.most_common()) or "None"
    images = len(report.found)
    text = f"{counts}, in {images:,} image{'s' * (images != 1)}."
    if shown < images:
        text += f" This page has room for the first {shown:,}, and {TABLE} lists all."
    if limits := [s.unambiguous_speed_mps for s in report.ships if s.unambiguous_speed_mps]:
        text += (
            " A moving ship is seen displaced along the flight, and its true place is worked out "
            f"from its radial speed. Beyond {min(limits):.1f} m/s that speed is aliased."
        )
    return text


def run(options: Namespace) -> Outcome:
    from sarjax.detection.cfar import Cfar
    from sarjax.formats.products.options import ProductOptions

    report = detect_files(
        options.inputs,
        options.out,
        weights=options.weights,
        threshold=options.threshold,
        method=options.method,
        cfar=None if options.false_alarm_rate is None else Cfar(options.false_alarm_rate),
        land=options.land,
        options=ProductOptions(
            values=options.values,
            band=options.band,
            swath=options.swath,
            variable=options.variable,
            radar=options.radar,
            parameters=dict(options.set),
        ),
        incidence_deg=options.incidence_deg,
    )
    lines = [
        f"{path}: {', '.join(f'{n} {name}' for name, n in counts.items())} "
        f"({'; '.join([f'weights: {weights}', *remarks])})"
        for (path, weights, counts), remarks in zip(report.found, report.remarks, strict=True)
    ]
    names = ", ".join([DETECTIONS, TABLE, *[MAP] * report.georeferenced])
    lines.append(f"Wrote {names} and a picture of each image. Open {options.out / REPORT}")
    return Outcome("\n".join(lines), report.failures)
