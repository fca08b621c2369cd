"""A user's mask of the land: polygons in GeoJSON, or a raster in which land is not zero."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sarjax.errors import InputError
from sarjax.formats.products.product import Pair, Product

GEOJSON, RASTERS = (".geojson", ".json"), (".tif", ".tiff", ".png")

IsLand = Callable[[Pair, Pair], np.ndarray]
"""From a window's first row and column and its shape to whether each of its pixels is land."""

LandMask = Callable[[Product], IsLand]


def read_land_mask(path: str | os.PathLike[str]) -> LandMask:
    """Errors raised here name the file, as do those of laying the mask over a product."""
    path = Path(path)
    if path.suffix.lower() not in GEOJSON + RASTERS:
        raise InputError(
            f"{path} is no kind of land mask that sarjax reads. Give GeoJSON, a TIFF or a PNG. "
            "ogr2ogr -t_srs EPSG:4326 land.geojson land.shp converts a shapefile."
        )
    try:
        if path.suffix.lower() in GEOJSON:
            from sarjax.formats.products.land_polygons import LandPolygons

            return LandPolygons(path)
        from sarjax.formats.products.land_raster import LandRaster

        return LandRaster(path)
    except ModuleNotFoundError as error:
        raise InputError(
            f"A land mask needs {error.name}. In sarjax's clone: pip install '.[products]'"
        ) from error
