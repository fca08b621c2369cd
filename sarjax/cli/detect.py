"""`sarjax detect`: from files to `detections.json`, a table, a map, pictures and a report."""

import dataclasses
import functools
import importlib.metadata
import os
import secrets
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sarjax.boxes import Boxes
from sarjax.cli.output import Outcome, counted
from sarjax.detection import THRESHOLD
from sarjax.detection.cfar import Cfar
from sarjax.detection.land import NoSea
from sarjax.detection.raster import Raster
from sarjax.errors import InputError
from sarjax.figures.detections import names_of
from sarjax.figures.report import Entry, Searched, draw_picture, section_of, values_of, write_report
from sarjax.formats.coco import write_detections
from sarjax.formats.documents import naming
from sarjax.formats.files import Unwritable, digest, remove
from sarjax.formats.folders import Results, results_folder
from sarjax.formats.products.opening import open_product, products_in
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.results.ships import write_csv, write_geojson
from sarjax.formats.weights import DEFAULT, weights_path
from sarjax.inference import Search, Weights, in_input_pixels
from sarjax.physics.ship import STATES
from sarjax.progress import progress

DETECTIONS, TABLE, MAP = "detections.json", "detections.csv", "detections.geojson"
REPORT = "report.html"

MOST_PAGE_BYTES = 2**26
"""A browser has to load the report whole, and a data set has thousands of images."""
MOST_COMPLAINTS = 10
_BESIDE_A_MASK = (".dbf", ".prj", ".shx", ".tfw", ".pgw", ".wld", ".tif.aux.xml", ".png.aux.xml")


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
    land_is: str | None = None,
    spacing_m: float | Sequence[float] | None = None,
    made_from: Sequence[str | os.PathLike[str]] = (),
) -> Report:
    """Runs `detect` on each image of each input, and writes the results, pictures and a report.

    An input that cannot be used is listed in the result's `failures`, and the rest go on.
    After that, or any stop, the same call searches only the images that are left or have changed.

    Args:
        inputs: Files, products' folders and folders of images.
        out: A new or empty folder, or one to continue.
        weights: As for `detect`.
        threshold: The lowest score kept, from 0 to 1.
        method: `network`, `cfar`, or `cfar-first` for CFAR as a cascade's first stage.
        cfar: The settings of those last two methods.
        land: A land mask: GeoJSON, a shapefile, a GeoPackage, a TIFF or a PNG.
        options: What the inputs do not say themselves, and which band or swath to read.
        incidence_deg: The incidence angle, which gives lengths in an SLC with no georeferencing.
        land_is: As for `detect`.
        spacing_m: As for `detect`.
        made_from: The files of your own code and weights. A detector in memory continues a stopped
            run only if these are given and have not changed, and otherwise searches all again.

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
    search = Search(weights, threshold, method, cfar, land, incidence_deg, land_is, spacing_m)
    task = {
        "command": "detect",
        "sarjax": importlib.metadata.version("sarjax"),
        "inputs": dict(enumerate(map(Path, inputs))),
        "weights": None if search.given is None else search.given.name,
        "threshold": float(threshold),
        "method": method,
        "cfar": repr(search.cfar),
        "incidence_deg": None if incidence_deg is None else float(incidence_deg),
        "land_is": land_is,
        "spacing_m": search.spacing_m and list(search.spacing_m),
        "options": _stored(options),
        "digest_of": _digests(weights, method, land, options.radar, made_from),
    }
    in_memory = not isinstance(weights, str | os.PathLike | None)
    with results_folder(out, task) as place:
        batch = _Batch(search, place, secrets.token_hex(8) if in_memory and not made_from else "")
        jobs = _jobs(inputs, options, place.folder)
        for job in progress(jobs, "detecting", "image") if len(jobs) > 1 else jobs:
            batch.add(job)
        report = batch.write()
        place.finished = not report.failures
    return report


def _stored(options: ProductOptions) -> dict[str, str]:
    return {name: str(value) for name, value in vars(options).items()}


def _digests(
    weights: Weights | None,
    method: str,
    land: str | os.PathLike[str] | None,
    radar: str | os.PathLike[str] | None,
    made_from: Sequence[str | os.PathLike[str]],
) -> dict[str, str]:
    """Of the files, other than the inputs, that decide the results."""
    files: dict[str, Sequence[str | os.PathLike[str]]] = {"parts": made_from}
    if isinstance(weights, str | os.PathLike):
        files["weights"] = [weights_path(weights)]
    elif weights is None and method != "cfar":
        files["weights"] = sorted(weights_path(DEFAULT).parent.glob("*.npz"))
    if land is not None:
        files["land"] = [land, *filter(Path.exists, map(Path(land).with_suffix, _BESIDE_A_MASK))]
    if radar is not None:
        files["radar"] = [radar]
    return {name: digest(*paths) for name, paths in files.items()}


class _Batch:
    """The images of one call, each kept in the folder as soon as it is finished."""

    def __init__(self, search: Search, place: Results, detector_key: str) -> None:
        self.search, self.place, self.detector_key = search, place, detector_key
        self.report, self.page_bytes = Report(), 0
        self.results: list[Boxes | None] = []
        self.entries: list[Entry] = []
        self.ships_by_input: dict[Path, list[SimpleNamespace]] = defaultdict(list)
        self.all_land: list[tuple[_Job, str]] = []
        self.digest = functools.lru_cache(maxsize=1)(digest)  # Swaths share their files.

    def add(self, job: _Job) -> None:
        """Searches an image, or takes what a stopped run found in it, or notes why not."""
        self.results.append(None)
        try:
            found = self._found(job)
        except InputError as error:
            if isinstance(error.__cause__, Unwritable):
                raise error.__cause__ from None
            if isinstance(error.__cause__, NoSea):
                self.all_land.append((job, str(error)))
            else:
                self.report.failures.append(str(error))
            return
        self.results[-1] = ships = _from_json(found["ships"])
        self.entries.append(entry := Entry(**found["entry"]))
        self.page_bytes += len(entry.section)
        self.report.found.append((job.path, entry.weights, dict(entry.counts)))
        self.report.remarks.append(found["remarks"])
        self.report.ships += (records := list(ships))
        self.report.georeferenced |= found["georeferenced"]
        self.ships_by_input[job.path] += records

    def write(self) -> Report:
        """Writes the files that cover all the images, with the page last."""
        report, place = self.report, self.place
        remarks = {path: own for (path, *_), own in zip(report.found, report.remarks, strict=True)}
        for job, message in self.all_land:
            if job.path in remarks:
                remarks[job.path].append(f"{job.options.swath} is all land")
            else:
                report.failures.append(message)
        if not report.found:
            told, untold = report.failures[:MOST_COMPLAINTS], report.failures[MOST_COMPLAINTS:]
            told += [f"Nor could the other {len(untold):,} be used."] * bool(untold)
            raise InputError(" ".join(told) or "There are no inputs. Give one or more.")
        write_detections(place(DETECTIONS), self.results)
        write_csv(place(TABLE), report.ships)
        write_geojson(place(MAP), report.ships) if report.georeferenced else remove(place(MAP))
        shown = sum(bool(entry.section) for entry in self.entries)
        summary = _summary(report, self.search.threshold, shown)
        write_report(place(REPORT), summary, self.entries, report.failures)
        return report

    def _found(self, job: _Job) -> dict[str, Any]:
        if job.failure:
            raise InputError(job.failure)
        earlier, on_page = self.ships_by_input[job.path], self.page_bytes < MOST_PAGE_BYTES
        with open_product(job.path, job.options) as product, naming(job.path):
            key = [
                vars(job) | {"options": _stored(job.options)},
                self.digest(*product.files),
                self.detector_key,
                [(ship.longitude, ship.latitude) for ship in earlier],
                on_page,
            ]
            return self.place.kept(key, lambda: self._searched(job, product, earlier, on_page))

    def _searched(
        self, job: _Job, product: Raster, earlier: list[SimpleNamespace], on_page: bool
    ) -> dict[str, Any]:
        """Draws the image's picture, and gives the rest of its results as JSON values."""
        raster, choice = self.search.prepare(product)
        ships = self.search.run(raster, choice, job.image_id, job.file_name, earlier=earlier)
        title, masked = f"{job.file_name} {raster.part}".strip(), self.search.masking(raster)
        shown = Searched(title, raster, ships, choice, str(masked or ""))
        draw_picture(self.place(job.picture), shown)
        classes = choice.detector.classes
        counts = dict.fromkeys(classes, 0) | Counter(names_of(ships, classes))
        if len(classes) == 1 and raster.has_phase and raster.has_radar:
            counts = dict.fromkeys(STATES, 0) | Counter(ships.state.tolist())
        section = section_of(shown) if on_page else ""
        return {
            "ships": _as_json(in_input_pixels(ships, raster)),
            "entry": vars(
                Entry(title, job.picture, counts, choice.name, values_of(raster), section)
            ),
            "remarks": [str(remark) for remark in (raster.part, masked, choice.note) if remark],
            "georeferenced": raster.geolocation is not None,
        }


def _as_json(ships: Boxes) -> dict[str, Any]:
    """Their numbers and text, less the chips, which would add up over a data set."""
    columns = {"boxes": ships.boxes, "classes": ships.classes, "scores": ships.scores}
    return {
        name: [column.dtype.str, column.tolist()]
        for name, column in (ships.fields | columns).items()
        if name != "chips" and column.dtype.kind in "biufU"
    }


def _from_json(columns: dict[str, Any]) -> Boxes:
    return Boxes.of(**{name: np.array(values, dtype) for name, (dtype, values) in columns.items()})


def _jobs(
    inputs: Sequence[str | os.PathLike[str]], options: ProductOptions, out: Path
) -> list[_Job]:
    """Numbered, and with names in the results and for pictures that tell namesakes apart."""
    jobs = []
    for path in dict.fromkeys(map(Path, inputs)):
        try:
            jobs += [_Job(*image) for image in products_in(path, options)]
        except InputError as error:
            jobs.append(_Job(path, options, str(error)))
    # A folder of inputs may hold the folder of results, whose pictures are no inputs.
    jobs = [
        job for job in jobs if not Path(os.path.realpath(job.path)).is_relative_to(out.resolve())
    ]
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


def _summary(report: Report, threshold: float, shown: int) -> str:
    states = Counter(ship.state.replace("unknown", "of unknown state") for ship in report.ships)
    counts = ", ".join(f"{count:,} {state}" for state, count in states.most_common()) or "None"
    images = len(report.found)
    text = f"{counts}, in {counted(images, 'image')}, at a score threshold of {threshold:g}."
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
            db_step=options.db_step,
            band=options.band,
            swath=options.swath,
            variable=options.variable,
            radar=options.radar,
            parameters=dict(options.set),
        ),
        incidence_deg=options.incidence_deg,
        land_is=options.land_is,
        spacing_m=options.spacing_m,
        made_from=[options.parts] if options.parts else [],
    )
    lines = [
        f"{path}: {', '.join(f'{n} {name}' for name, n in counts.items())} "
        f"({'; '.join([f'weights: {weights}', *remarks])})"
        for (path, weights, counts), remarks in zip(report.found, report.remarks, strict=True)
    ]
    names = ", ".join([DETECTIONS, TABLE, *[MAP] * report.georeferenced])
    lines.append(f"Wrote {names} and a picture of each image. Open {options.out / REPORT}")
    return Outcome("\n".join(lines), report.failures)
