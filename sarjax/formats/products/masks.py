"""From a path to a land mask, and laying that over a raster. Its readers are imported on use."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, runtime_checkable

from sarjax.detection.land import Masking, require_sea, sign_of_inversion
from sarjax.detection.raster import Raster, Read
from sarjax.errors import InputError
from sarjax.formats.documents import known

SHAPES, RASTERS = (".geojson", ".json", ".shp", ".gpkg"), (".tif", ".tiff", ".png")
SENSES = ("marked", "unmarked")


@runtime_checkable
class Marks(Protocol):
    """What a file marks. Called on a raster, it gives booleans for each of its windows."""

    senses: tuple[str, str]
    """In words, the part that is marked and the rest."""
    has_coast: bool
    """Whether it may part land from sea. Circles about platforms do not."""

    def __call__(self, raster: Raster, /) -> Read: ...


def read_marks(path: str | os.PathLike[str]) -> Marks:
    """Errors name the file, as do those of laying it over a raster."""
    path = Path(path)
    if path.suffix.lower() not in SHAPES + RASTERS:
        raise InputError(
            f"{path} is no kind of land mask that sarjax reads. Give GeoJSON, a GeoPackage, the "
            ".shp of an unzipped shapefile, a TIFF or a PNG."
        )
    try:
        from sarjax.formats.products.land_mask import LandRaster, LandShapes

        reader: Callable[[Path], Marks]
        reader = LandShapes if path.suffix.lower() in SHAPES else LandRaster
        return reader(path)
    except ModuleNotFoundError as error:
        raise InputError(
            f"A land mask needs {error.name}. In sarjax's clone: pip install '.[products]'"
        ) from error


class LandMask:
    """A file's marks, and which side of them is land. Unless that is said, it is the marked side,
    and each image is checked against that.
    """

    def __init__(self, path: str | os.PathLike[str], land_is: str | None = None) -> None:
        self._unmarked = land_is is not None and known(land_is, SENSES, "land_is") == "unmarked"
        self._marks = read_marks(path)
        self._checked = land_is is None and self._marks.has_coast
        self.sense = self._marks.senses[self._unmarked]

    def over(self, raster: Raster) -> Raster:
        """A copy of the raster in which land is no data."""
        marked = self._marks(raster)
        masked = raster.masked(lambda corner, shape: marked(corner, shape) != self._unmarked)
        require_sea(masked, self.sense)
        if self._checked and (sign := sign_of_inversion(masked)):
            raise InputError(
                f"the land mask seems inverted. With land taken to be {self.sense}, its sea is "
                f"{sign} than its land. If the mask shows the sea, give "
                "--land-is unmarked. If it is right, give --land-is marked."
            )
        return masked

    def masking(self, raster: Raster) -> Masking:
        """What it did to a raster that `over` gave."""
        assert raster.land is not None
        return Masking(self.sense, raster.land.share_of(raster.overview))
