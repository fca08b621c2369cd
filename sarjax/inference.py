"""Choosing the detector that suits a product, and running it."""

import dataclasses
import functools
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sarjax.boxes import Boxes
from sarjax.detection import rasters
from sarjax.detection.cascade import Cascade
from sarjax.detection.cfar import Cfar
from sarjax.detection.detector import Detector
from sarjax.detection.scanning import Pair, scan
from sarjax.detection.survey import Survey
from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.formats.grey_image import SUFFIXES
from sarjax.formats.products.own import Picture
from sarjax.formats.products.product import Product
from sarjax.formats.weights import DEFAULT, holds_detector, read_cascade, read_detector
from sarjax.physics.ship import STATES
from sarjax.progress import progress

METHODS = ("network", "cfar", "cfar-first")
WITHOUT_PHASE = "ssdd"
FINEST_M = 1.5
"""Finer pixels are averaged for the bundled weights, to which a ship is 200 pixels at most."""


@dataclass(frozen=True)
class Found:
    """The ships of one product, best first, in its pixels."""

    ships: Boxes
    weights: str
    classes: tuple[str, ...] = ()
    """Their names, where the classes are not states."""
    chips: np.ndarray | None = None
    padding_px: tuple[float, float] = (0.0, 0.0)
    """How far a box stands outside its ship along x and y."""
    note: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return self.classes or STATES

    def only(self, kept: np.ndarray) -> "Found":
        chips = None if self.chips is None else self.chips[kept]
        return dataclasses.replace(self, ships=self.ships[kept], chips=chips)


class Search:
    """The user's choice of detector, with each set of weights read once."""

    def __init__(
        self,
        weights: str | os.PathLike[str] | None,
        threshold: float,
        method: str,
        cfar: Cfar | None,
    ) -> None:
        if known(method, METHODS, "method") == "cfar" and weights is not None:
            raise InputError("--method cfar uses no weights. Leave out --weights.")
        if method == "network" and cfar is not None:
            raise InputError("--false-alarm-rate is for CFAR. Add --method cfar or cfar-first.")
        self.weights = None if weights is None else os.fspath(weights)
        self.threshold, self.method = threshold, method
        self.cfar = None if method == "network" else cfar or Cfar()
        self._model = functools.cache(_model)
        model = None if self.weights is None else self._model(self.weights)
        if method == "cfar-first" and isinstance(model, Detector):
            raise InputError(f"--method cfar-first needs a cascade, and {weights} is not one.")

    def as_trained(self, product: Product) -> Product:
        """With the user's own weights, a plain TIFF is read as pictures were in training."""
        own = self.weights not in (None, WITHOUT_PHASE) and product.values == "amplitude"
        plain = product.geolocation is None and product.path.suffix.lower() in SUFFIXES
        if own and plain and not isinstance(product, Picture):
            with suppress(InputError):  # Pillow reads fewer kinds and sizes of TIFF than GDAL.
                return Picture(product.path)
        return product

    def prepare(self, product: Product) -> Callable[[Survey], Found]:
        """What searches a product. Any objection is raised here, before a pixel is read."""
        run = self._chosen(product)

        def search(survey: Survey) -> Found:
            found = run(survey)
            good = found.ships.scores >= np.float32(self.threshold)
            return found.only(good & survey.afloat(found.ships.boxes))

        return search

    def _chosen(self, product: Product) -> Callable[[Survey], Found]:
        if self.method == "cfar":
            return self._by_cfar
        if self.method == "cfar-first" and not product.has_phase:
            raise InputError("it has no phase for the second stage. Use --method cfar.")
        name = self.weights or (DEFAULT if product.has_phase else WITHOUT_PHASE)
        if isinstance(model := self._model(name), Detector):
            return functools.partial(self._by_detector, name, "")
        if not product.has_phase:
            raise InputError(
                f"the weights {name} are for images with phase. Leave out --weights, or give "
                "weights that were trained on pictures."
            )
        if model.suits(product.radar, product.grid.middle_range_m):
            return functools.partial(self._by_cascade, model, name)
        if self.weights is not None or self.cfar is not None:
            model.view_for(product.radar, product.grid.middle_range_m)  # It raises the objection.
        note = "no bundled cascade suits its radar, so states are unknown"
        return functools.partial(self._by_detector, WITHOUT_PHASE, note)

    def _by_cascade(self, cascade: Cascade, name: str, survey: Survey) -> Found:
        windows = survey.windows()
        found = cascade(windows, self.threshold, cfar=self.cfar, coarsen=True, progress=progress)
        y, x = np.divide(found.padding_m, survey.product.grid.step_m).tolist()
        return Found(found.ships, f"cfar+{name}" if self.cfar else name, (), found.chips, (x, y))

    def _by_detector(self, name: str, note: str, survey: Survey) -> Found:
        product, detector = survey.product, self._model(name)
        assert isinstance(detector, Detector)
        if isinstance(product, Picture):
            grey = survey.amplitude((0, 0), product.shape)
            whole = np.array_equal(grey, grey.round())
            ships = detector(grey.astype(np.uint8) if whole else grey, self.threshold)
        else:
            looks = _looks(spacing_m(product)) if name == WITHOUT_PHASE else (1, 1)
            tiles = rasters.on_tiles(detector, self.threshold, stretch=not product.for_the_eye)
            ships = scan(tiles, survey.amplitude, survey.inside, looks, progress)
        return Found(ships, name, detector.classes, note=note)

    def _by_cfar(self, survey: Survey) -> Found:
        assert self.cfar is not None
        spacing = spacing_m(survey.product)
        looks = _looks(spacing)
        tiles = self.cfar.on_tiles(None if spacing is None else spacing * looks)
        return Found(
            scan(tiles, survey.amplitude, survey.inside, looks, progress), "cfar", ("ship",)
        )


def spacing_m(product: Product) -> np.ndarray | None:
    """Between rows and between columns: on the ground, or else in the slant plane, if known."""
    if product.geolocation is not None:
        return product.geolocation.spacing_m(np.array([product.shape[::-1]]) / 2)[0, ::-1]
    with suppress(InputError):
        return np.array(product.grid.step_m)
    return None


def _looks(spacing: np.ndarray | None) -> Pair:
    """What makes pixels about square, and no finer than about `FINEST_M`."""
    if spacing is None or not (spacing > 0).all():
        return 1, 1
    rows, columns = np.clip(max(*spacing, FINEST_M) / spacing + 0.25, 1, 8).astype(int).tolist()
    return rows, columns


def _model(weights: str) -> Cascade | Detector:
    if holds_detector(weights):
        return read_detector(weights)[0]
    return read_cascade(weights)[0]
