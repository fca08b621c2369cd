"""`detect`: choose the detector that suits an input, run it, and measure the ships."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from flax import nnx

from sarjax.boxes import Boxes
from sarjax.detection import SPACINGS_M, THRESHOLD
from sarjax.detection.any_radar import AnyRadar
from sarjax.detection.cascade import Cascade
from sarjax.detection.cfar import Cfar
from sarjax.detection.detector import Detector
from sarjax.detection.ground import implied_incidence
from sarjax.detection.land import Masking, NoSea
from sarjax.detection.measure import measure
from sarjax.detection.metrics import coco_boxes
from sarjax.detection.raster import ArrayLike, Raster, ShipDetector, as_raster
from sarjax.detection.repeats import across_bursts, seen_before
from sarjax.detection.tiling import checked
from sarjax.errors import InputError
from sarjax.formats.documents import known, naming
from sarjax.formats.products.masks import LandMask
from sarjax.formats.products.opening import open_product, products_in
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product
from sarjax.formats.results.ships import FORMAT_VERSION
from sarjax.formats.times import utc_text
from sarjax.formats.weights import DEFAULT, read_model, weights_path
from sarjax.imaging.image import Image
from sarjax.physics.ship import STATES

METHODS = ("network", "cfar", "cfar-first")
WITHOUT_PHASE = "ssdd"

Source = ArrayLike | Image | Raster | str | os.PathLike[str]
Weights = str | os.PathLike[str] | ShipDetector | Callable[[Raster, float], Boxes]


def detect(
    source: Source,
    *,
    weights: Weights | None = None,
    threshold: float = THRESHOLD,
    method: str = "network",
    cfar: Cfar | None = None,
    land: str | os.PathLike[str] | None = None,
    values: str | None = None,
    incidence_deg: float | None = None,
    land_is: str | None = None,
    spacing_m: float | Sequence[float] | None = None,
) -> Boxes:
    """Finds the ships in an image, as `sarjax detect` does, and writes nothing.

    Args:
        source: A NumPy or JAX array, an `Image`, an open product, your own `Raster`, or a path. An
            8-bit array is taken as a PNG would be, and any other as an `.npy` file would be.
        weights: A bundled name, a weights file, a run's folder, any `ShipDetector`, or a function
            of a raster and a threshold. By default, the bundled weights that suit the source.
        threshold: The lowest score kept, from 0 to 1.
        method: `network`, `cfar`, or `cfar-first` for CFAR as a cascade's first stage.
        cfar: The settings of those last two methods.
        land: A land mask: GeoJSON, a shapefile, a GeoPackage, a TIFF or a PNG.
        values: What a real array or file holds: `amplitude`, `power` or `db`.
        incidence_deg: The incidence angle, which gives lengths in an SLC with no georeferencing.
        land_is: The part of the mask that is land: `marked`, which is inside its shapes or not
            zero, or `unmarked`. By default it is the first, and an image that belies it is refused.
        spacing_m: The pixel spacing of an image with no georeferencing or radar: one number, or
            that between rows and that between columns. In an SLC the second is in slant range.

    Returns:
        The ships, best first, with `boxes` in the source's own pixels. Each column of
        detections.csv is a field, with NaN for what is unknown. A cascade adds its first stage's
        `regions` and, where it runs alone, the field `chips`.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> amplitude = np.random.default_rng(0).rayleigh(size=(128, 128))
        >>> amplitude[40:70, 60:68] = 30
        >>> ships = sarjax.detect(amplitude, method="cfar")
        >>> ships.boxes.tolist(), ships.state.tolist()
        ([[60.0, 40.0, 68.0, 70.0]], ['unknown'])
    """
    search = Search(weights, threshold, method, cfar, land, incidence_deg, land_is, spacing_m)
    options = ProductOptions(values=values)

    def ships_of(
        raster: Raster, image_id: int = 0, earlier: Sequence[SimpleNamespace] = ()
    ) -> Boxes:
        raster, choice = search.prepare(raster)
        name = raster.path.name if isinstance(raster, Product) else ""
        return in_input_pixels(search.run(raster, choice, image_id, name, earlier), raster)

    if not isinstance(source, str | os.PathLike):
        return ships_of(as_raster(source, options.values))
    parts, inland = [], []
    records: dict[Path, list[SimpleNamespace]] = {}
    for image_id, (path, own) in enumerate(images := products_in(source, options)):
        with open_product(path, own) as product, naming(path):
            try:
                parts.append(ships_of(product, image_id, records.setdefault(path, [])))
            except NoSea:
                inland.append(path)  # One swath or patch of several may well be.
                if len(inland) == len(images):
                    raise
            else:
                records[path] += parts[-1]
    if len(parts) == 1:
        return parts[0]
    shared = [name for name in parts[0].fields if all(name in part.fields for part in parts)]
    ships = Boxes.concatenate([p.replace(fields={n: p.fields[n] for n in shared}) for p in parts])
    return ships[np.argsort(-ships.scores, kind="stable")]


@dataclass(frozen=True)
class Choice:
    """The detector for one raster, its name in the results, and any remark on why it was chosen."""

    detector: ShipDetector
    name: str
    note: str = ""


class Search:
    """The arguments of `detect`, checked and read once for any number of rasters."""

    def __init__(
        self,
        weights: object,
        threshold: float,
        method: str,
        cfar: Cfar | None,
        land: str | os.PathLike[str] | None,
        incidence_deg: float | None,
        land_is: str | None = None,
        spacing_m: float | Sequence[float] | None = None,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise InputError(f"threshold is {threshold}. Give a score from 0 to 1.")
        if incidence_deg is not None and not 0 < incidence_deg < 90:
            raise InputError(f"incidence_deg is {incidence_deg:g}. Give an angle between 0 and 90.")
        if known(method, METHODS, "method") == "cfar" and weights is not None:
            raise InputError("--method cfar uses no weights. Leave out --weights.")
        if method == "network" and cfar is not None:
            raise InputError("--false-alarm-rate is for CFAR. Add --method cfar or cfar-first.")
        self.threshold, self.method, self.cfar = threshold, method, cfar or Cfar()
        self.incidence = None if incidence_deg is None else math.radians(incidence_deg)
        self.spacing_m = None if spacing_m is None else _spacing(spacing_m)
        self.given = given = None if weights is None else choice_of(weights)
        if method == "cfar-first" and given and not isinstance(given.detector, Cascade):
            raise InputError(f"--method cfar-first needs a cascade, and {given.name} is not one.")
        if land is None and land_is is not None:
            raise InputError("--land-is is about a land mask. Give that with --land.")
        self.mask = None if land is None else LandMask(land, land_is)

    def prepare(self, raster: Raster) -> tuple[Raster, Choice]:
        """The raster to search and its detector. Objections come here, before any search."""
        choice = self._choose(raster)
        if isinstance(choice.detector, Detector) and not choice.detector.framing.any_size:
            raster = raster.as_labelled().described(None, raster.incidence)
        raster = raster.described(self.spacing_m, self.incidence)
        if raster.incidence is None and raster.geolocation is None:
            implied = implied_incidence(raster)
            raster.incidence = implied if math.isfinite(implied) else None
        return raster if self.mask is None else self.mask.over(raster), choice

    def masking(self, raster: Raster) -> Masking | None:
        """What the land mask, if any, did to a raster that `prepare` gave."""
        return None if self.mask is None else self.mask.masking(raster)

    def run(
        self,
        raster: Raster,
        choice: Choice,
        image_id: int,
        file_name: str,
        earlier: Sequence[SimpleNamespace] = (),
    ) -> Boxes:
        """The ships with all their fields, best first, with `boxes` in the raster's pixels.

        A ship is left out if it is among the records `earlier`, of the product's other swaths.
        """
        detector, names = choice.detector, tuple(choice.detector.classes)
        ships = checked(detector.detect(raster, self.threshold))
        if ((ships.classes < 0) | (ships.classes >= len(names))).any():
            raise InputError(f"{choice.name} gave a class beyond {names}. Name all in `classes`.")
        ships = ships.replace(boxes=ships.boxes.astype(float))
        ships = ships[np.argsort(-ships.scores, kind="stable")]
        ships = ships[ships.scores >= np.float32(self.threshold)]
        if raster.land is not None:
            ships = ships[~raster.land.holds(ships.boxes)]
        ships = ships[~across_bursts(raster, ships.boxes)]

        has_states = names == STATES and raster.has_phase and not isinstance(detector, Detector)
        category = np.full(len(ships), "ship") if has_states else np.array(names)[ships.classes]
        measured = measure(raster, ships, has_states and not isinstance(detector, AnyRadar))
        ships = ships.with_fields(category=category, **measured)
        if has_states:  # The likelier state, also where it is not sure.
            ships = ships.replace(classes=(ships.moving_probability > 0.5).astype(int))
        ships = ships[~seen_before(np.c_[ships.longitude, ships.latitude], ships.length_m, earlier)]

        count, masking = len(ships), self.masking(raster) or Masking("", math.nan)
        same = {"image_id": image_id, "file_name": file_name, "part": raster.part}
        same |= {
            "weights": choice.name,
            "version": FORMAT_VERSION,
            "time": utc_text(raster.time),
        }
        same |= {"land_share": round(masking.share, 4), "land_sense": masking.sense}
        x, y, width, height = coco_boxes(raster.to_input(ships.boxes)).round(3).T
        return ships.with_fields(
            **{name: np.full(count, value) for name, value in same.items()},
            ship=np.arange(1, count + 1),
            score=ships.scores.astype(float).round(4),
            x=x,
            y=y,
            width=width,
            height=height,
        )

    def _choose(self, raster: Raster) -> Choice:
        described = isinstance(raster, Product) and raster.has_phase and raster.is_described
        if described:
            raster.radar  # noqa: B018 - It asks for what the user's parameters lack.
        if self.method == "cfar":
            return Choice(self.cfar, "cfar")
        if self.method == "cfar-first" and not raster.has_phase:
            raise InputError("it has no phase for the second stage. Use --method cfar.")
        choice = self.given or choice_of(DEFAULT if raster.has_phase else WITHOUT_PHASE)
        if not isinstance(cascade := choice.detector, Cascade):
            return choice
        if not raster.has_phase:
            raise InputError(
                f"the weights {choice.name} are for images with phase. Leave out --weights, or "
                "give weights that were trained on such images."
            )
        # A product asks for its radar, unless a spacing stands for that. An array cannot be told.
        bare = not raster.has_radar and (not isinstance(raster, Product) or bool(self.spacing_m))
        name, asked = choice.name, self.given is not None or self.method == "cfar-first"
        if self.method == "cfar-first":
            cascade, name = cascade.with_cfar(self.cfar), f"cfar+{name}"
        if not bare and cascade.suited(raster) is not None:
            return Choice(cascade, name)
        unlike = "its radar is unlike the cascade's presets"
        if asked:
            if bare or not cascade.judges_any_radar:
                cascade.preprocessing_for(raster.radar, raster.grid.middle_range_m)  # It objects.
            return Choice(AnyRadar(cascade), name, unlike)
        hulls = choice_of(WITHOUT_PHASE).detector
        if bare:
            return Choice(hulls, WITHOUT_PHASE, "its radar is not known, so states are unknown")
        # Only a long aperture smears a ship beyond what a finder of hulls knows.
        if raster.radar.mode in ("spotlight", "sliding_spotlight"):
            return Choice(AnyRadar(cascade, hulls), f"{WITHOUT_PHASE}+{DEFAULT}", unlike)
        return Choice(hulls, WITHOUT_PHASE, unlike)


def _spacing(spacing_m: float | Sequence[float]) -> tuple[float, float]:
    try:
        rows, columns = np.broadcast_to(np.asarray(spacing_m, float), 2).tolist()
    except (TypeError, ValueError):
        rows = columns = math.nan
    least, most = SPACINGS_M
    if not (least <= rows <= most and least <= columns <= most):
        raise InputError(f"spacing_m is {spacing_m!r}. Give one or two of {least} to {most:,g} m.")
    return rows, columns


def in_input_pixels(ships: Boxes, raster: Raster) -> Boxes:
    """The ships and their regions in the pixels of the raster's file, which may be transposed."""
    regions = None if ships.regions is None else in_input_pixels(ships.regions, raster)
    return ships.replace(boxes=raster.to_input(ships.boxes), regions=regions)


@dataclass(frozen=True)
class _Function:
    function: Callable[..., Boxes]
    classes: Sequence[str]

    def detect(self, raster: Raster, threshold: float) -> Boxes:
        return checked(self.function(raster, threshold))


def choice_of(weights: object) -> Choice:
    """The detector that `detect`'s `weights` stands for, and its name."""
    if isinstance(weights, str | os.PathLike):
        name, path = os.fspath(weights), weights_path(weights).resolve()
        status = path.stat()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns
        return Choice(_read(path, stamp), name)
    name = getattr(weights, "__name__", type(weights).__name__)
    if isinstance(weights, Cascade | Detector):
        return Choice(weights, name)
    function = getattr(weights, "detect", weights)
    if not callable(function) or isinstance(weights, type) or isinstance(function, nnx.Module):
        raise InputError(
            f"weights is a {type(weights).__name__}. Give a bundled name, a path, a function of a "
            "raster and a threshold, or a detector such as sarjax.Detector(network, ...)."
        )
    return Choice(_Function(function, getattr(weights, "classes", ("ship",))), name)


@functools.lru_cache(maxsize=8)
def _read(path: Path, _stamp: tuple[int, ...]) -> Cascade | Detector:
    """A weights file is read again only if it has changed."""
    model = read_model(path)[0]
    if not isinstance(model, Cascade | Detector):
        raise InputError(f"{path} holds a network that is no detector. Read it with read_model.")
    return model
