"""From a path to the reader that it needs. Those on rasterio and sarkit are imported on use."""

import dataclasses
import os
import struct
import warnings
from collections.abc import Callable
from pathlib import Path

from PIL.TiffImagePlugin import TiffImageFile

from sarjax.detection.raster import Raster, Read
from sarjax.errors import InputError
from sarjax.formats import grey_image
from sarjax.formats.documents import naming
from sarjax.formats.products import fair_csar, safe
from sarjax.formats.products.arrays import Matrix, OwnImage, Picture
from sarjax.formats.products.metadata import has_extra, require_extra
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product

TIFF, NITF, MATRIX = (".tif", ".tiff", ".gtiff"), (".nitf", ".ntf", ".sicd"), (".npy", ".mat")
GEOJSON, LAND_RASTERS = (".geojson", ".json"), (".tif", ".tiff", ".png")
_GEO_TAGS = {33550, 33922, 34264, 42112, 42113}
"""A TIFF's scale, tie points and transform, and GDAL's metadata and no-data value."""


def products_in(
    path: str | os.PathLike[str], options: ProductOptions | None = None
) -> list[tuple[Path, ProductOptions]]:
    """The arguments of `open_product` for each image of an input.

    Those are every swath of a Sentinel-1 product, every patch of a FAIR-CSAR folder, and otherwise
    the input itself.

    Args:
        path: A file or a product's folder.
        options: What the input does not say itself. A swath named here is the only one listed.

    Example:
        >>> import sarjax
        >>> [path.name for path, options in sarjax.products_in("harbour.tif")]
        ['harbour.tif']
    """
    path, options = Path(path), options or ProductOptions()
    with naming(path):
        if os.path.exists(path) and safe.is_safe(path):  # noqa: PTH110
            found = safe.measurements(path, options.band, options.swath)
            return [(path, dataclasses.replace(options, swath=m.swath)) for m in found]
        if os.path.exists(path) and fair_csar.is_patch_folder(path):  # noqa: PTH110
            return [(patch, options) for patch in fair_csar.patches(path)]
    return [(path, options)]


def open_product(path: str | os.PathLike[str], options: ProductOptions | None = None) -> Product:
    """Opens one image as a `Product`, for use in a `with` block. Errors raised here name the file.

    Args:
        path: A GeoTIFF, a SICD, a Sentinel-1 folder or zip, a Gaofen-3 folder, a JPEG or PNG, or
            an `.npz`, `.npy` or `.mat` file.
        options: What the file does not say itself, and which band or swath to read.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> np.save("sigma0.npy", np.full((40, 60), 20.0))
        >>> with sarjax.open_product("sigma0.npy", sarjax.ProductOptions(values="db")) as product:
        ...     product.amplitude(corner=(0, 0), shape=(1, 2)).round().tolist()
        [[10.0, 10.0]]
    """
    path, options = Path(path), options or ProductOptions()
    try:
        path.stat()
        if not path.is_dir() and path.suffix.lower() == ".npz":
            return OwnImage(path)
        if not path.is_dir() and _is_picture(path):
            if options.values not in (None, "amplitude"):
                raise InputError(f"{path} is a picture, not {options.values}. Leave out --values.")
            return Picture(path)
        with naming(path):
            product = _opened(path, options)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    product.opened_with = options
    product.eight_bit &= options.values is None  # Even 8 bits are what the user says they are.
    return product


def read_land_mask(path: str | os.PathLike[str]) -> Callable[[Raster], Read]:
    """From a raster to its `is_land`. Errors name the mask, as do those of laying it over one."""
    path = Path(path)
    if path.suffix.lower() not in GEOJSON + LAND_RASTERS:
        raise InputError(
            f"{path} is no kind of land mask that sarjax reads. Give GeoJSON, a TIFF or a PNG. "
            "ogr2ogr -t_srs EPSG:4326 land.geojson land.shp converts a shapefile."
        )
    try:
        from sarjax.formats.products.land_mask import LandPolygons, LandRaster
    except ModuleNotFoundError as error:
        raise InputError(
            f"A land mask needs {error.name}. In sarjax's clone: pip install '.[products]'"
        ) from error
    return LandPolygons(path) if path.suffix.lower() in GEOJSON else LandRaster(path)


def _is_picture(path: Path) -> bool:
    """Without rasterio, Pillow still reads a TIFF that has nothing for rasterio to read."""
    if path.suffix.lower() not in TIFF:
        return path.suffix.lower() in grey_image.SUFFIXES
    if has_extra():
        return False
    try:
        with warnings.catch_warnings(action="ignore"), TiffImageFile(path) as image:
            return not _GEO_TAGS & image.tag_v2.keys()
    except (OSError, SyntaxError, ValueError, struct.error):
        return False


def _opened(path: Path, options: ProductOptions) -> Product:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in MATRIX:
        return (fair_csar.Patch if fair_csar.is_patch(path) else Matrix)(path, options)
    if safe.is_safe(path):
        require_extra("a Sentinel-1 product")
        from sarjax.formats.products.sentinel1 import Sentinel1

        return Sentinel1(path, options)
    if (meta := _gaofen3_meta(path, suffix)) is not None:
        require_extra("a Gaofen-3 product")
        from sarjax.formats.products.gaofen3 import open_gaofen3

        return open_gaofen3(path, meta, options)
    if suffix in TIFF:
        require_extra("this TIFF")
        from sarjax.formats.products.geotiff import GeoTiff

        return GeoTiff(path, options)
    if suffix in NITF:
        require_extra("a SICD")
        from sarjax.formats.products.sicd import Sicd

        return Sicd(path, options)
    if fair_csar.is_patch_folder(path):
        raise InputError("it is a folder of patches. Open one of those that products_in lists.")
    if suffix in (".gz", ".tar", ".tgz"):
        raise InputError("it is an archive. Unpack it, and give the product's folder.")
    raise InputError(
        "it is no kind of image that sarjax reads. Give a GeoTIFF, a SICD, a Sentinel-1 folder or "
        "zip, a Gaofen-3 or FAIR-CSAR folder, a JPEG or PNG, or an .npz, .npy or .mat file."
    )


def _gaofen3_meta(path: Path, suffix: str) -> Path | None:
    """The `meta.xml` that `path` is, holds or lies beside."""
    if path.name.endswith(".meta.xml"):
        return path
    if path.is_dir():
        found = sorted(path.glob("[!.]*.meta.xml"))
        if len(found) > 1:
            raise InputError("it holds several Gaofen-3 products. Give each one's meta.xml.")
    elif suffix in TIFF and path.name.startswith("GF3") and path.stem.count("_") >= 2:
        scene, _, number = path.stem.rsplit("_", 2)
        beside = sorted(path.parent.glob("*.meta.xml"))
        found = [m for m in beside if m.name.rsplit("_", 2)[::2] == [scene, f"{number}.meta.xml"]]
    else:
        return None
    return found[0] if found else None
