"""`sarjax detect`: from files to `detections.json`, a table, a map, pictures and a report."""

import dataclasses
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from sarjax.boxes import Boxes
from sarjax.cli.output import Outcome
from sarjax.detection import THRESHOLD
from sarjax.detection.cfar import Cfar
from sarjax.errors import InputError
from sarjax.figures.report import illustrate, write_report
from sarjax.formats.coco import write_detections
from sarjax.formats.documents import naming
from sarjax.formats.files import results_folder
from sarjax.formats.products.opening import open_product, products_in
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.results.ships import write_csv, write_geojson
from sarjax.inference import Search, Weights, in_input_pixels
from sarjax.progress import progress

DETECTIONS, TABLE, MAP = "detections.json", "detections.csv", "detections.geojson"
REPORT = "report.html"

MOST_PAGE_BYTES = 2**26
"""A browser has to load the report whole, and a data set has thousands of images."""
MOST_COMPLAINTS = 10


@dataclass
class Report:
    """What `detect_files` found."""

    found: list[tuple[Path, str, dict[str, int]]] = field(default_factory=list)
    """Each usable image's path, the weights' name, and the number of ships in each class."""
    failures: list[str] = field(default_factory=list)
    remarks: list[list[str]] = field(default_factory=list)
    """What else to know of each of `found`, such as its swath and how much of it is land."""
    ships: list[SimpleNamespace] = field(default_factory=list)
    """A record of each ship with the columns of detections.csv, and None for what is unknown."""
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
    weights: Weights | None = None,
    threshold: float = THRESHOLD,
    method: str = "network",
    cfar: Cfar | None = None,
    land: str | os.PathLike[str] | None = None,
    options: ProductOptions = ProductOptions(),
    incidence_deg: float | None = None,
) -> Report:
    """Runs `detect` on each image of each input, and writes the results, pictures and a report.

    An input that cannot be used is listed in the result's `failures`, and the rest go on.

    Args:
        inputs: Files and products' folders.
        out: A new or empty folder.
        weights: As for `detect`.
        threshold: The lowest score kept, from 0 to 1.
        method: `network`, `cfar`, or `cfar-first` for CFAR as a cascade's first stage.
        cfar: The settings of those last two methods.
        land: A land mask in GeoJSON, TIFF or PNG.
        options: What the inputs do not say themselves, and which band or swath to read.
        incidence_deg: The incidence angle, which gives lengths in an SLC with no georeferencing.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> amplitude = np.random.default_rng(0).rayleigh(size=(128, 128))
        >>> amplitude[40:70, 60:68] = 30
        >>> np.save("harbour.npy", amplitude)
        >>> report = sarjax.detect_files(["harbour.npy"], "harbour_ships", method="cfar")
        >>> [(ship.x, ship.y, ship.longitude) for ship in report.ships]
        [(60.0, 40.0, None)]
    """
    search = Search(weights, threshold, method, cfar, land, incidence_deg)
    jobs, report = _jobs(inputs, options), Report()
    sections: list[str] = []
    results: list[Boxes | None] = [None] * len(jobs)
    with results_folder(out) as place:
        for job in progress(jobs, "detecting", "image") if len(jobs) > 1 else jobs:
            try:
                results[job.image_id], section = _run(job, search, place, report)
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
    job: _Job, search: Search, place: Callable[[str], Path], report: Report
) -> tuple[Boxes, str]:
    """Draws one image and adds it to `report`. Returns its ships and its part of the page."""
    if job.failure:
        raise InputError(job.failure)
    with open_product(job.path, job.options) as product, naming(job.path):
        raster, choice = search.prepare(product)
        ships = search.run(raster, choice, job.image_id, job.file_name)
        title = f"{job.file_name} {raster.part}".strip()
        section = illustrate(place(job.picture), title, raster, ships, choice)

    ships.fields.pop("chips", None)  # They would add up over a data set.
    ships, names = in_input_pixels(ships, raster), choice.detector.classes
    counts = np.bincount(ships.classes, minlength=len(names)).tolist()
    report.found.append((job.path, choice.name, dict(zip(names, counts, strict=True))))
    masked = raster.land and f"{raster.land.share_of(raster.overview):.0%} masked as land"
    report.remarks.append([remark for remark in (raster.part, masked, choice.note) if remark])
    report.ships += ships
    report.georeferenced |= raster.geolocation is not None
    return ships, section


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
