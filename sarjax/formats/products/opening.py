"""From a path to the reader that it needs. Those on the extras' libraries are imported on use."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL.ExifTags import Base

from sarjax.errors import InputError
from sarjax.formats import grey_image
from sarjax.formats.documents import naming
from sarjax.formats.products import fair_csar, hyp3, listing, safe
from sarjax.formats.products.arrays import Matrix, OwnImage, Picture
from sarjax.formats.products.metadata import has_extra, require_extra
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.product import Product
from sarjax.formats.rasters.limits import TIFF, installed, require_modules

NITF, MATRIX = (".nitf", ".ntf", ".sicd"), (".npy", ".mat")
HDF5 = ".h5", ".hdf5"
_GEO_TAGS = {33550, 33922, 34264, 42112, 42113}
"""A TIFF's scale, tie points and transform, and GDAL's metadata and no-data value."""


def products_in(
    path: str | os.PathLike[str], options: ProductOptions | None = None
) -> list[tuple[Path, ProductOptions]]:
    """The arguments of `open_product` for each image of an input.

    Those are every swath of a product, every patch of a FAIR-CSAR folder, every image and product
    in any other folder, and otherwise the input itself.

    Args:
        path: A file, a product's folder, or a folder of either.
        options: What the input does not say itself. A swath named here is the only one listed.

    Example:
        >>> import sarjax
        >>> [path.name for path, options in sarjax.products_in("harbour.tif")]
        ['harbour.tif']
    """
    path, options = Path(path), options or ProductOptions()
    if not os.path.exists(path):  # noqa: PTH110
        return [(path, options)]
    with _reading(path), naming(path):
        if not path.is_dir() or listing.is_product(path):
            return _parts(path, options)
        found = []
        for each in listing.inputs_in(path, options.band):
            try:
                found += _parts(each, options)
            except InputError:  # It fails by itself when it is opened, and the rest go on.
                found.append((each, options))
        return found


def open_product(path: str | os.PathLike[str], options: ProductOptions | None = None) -> Product:
    """Opens one image as a `Product`, for use in a `with` block. Errors raised here name the file.

    Args:
        path: A GeoTIFF, VRT, ENVI or other raster, a SICD, a mission's product as it was
            delivered, a JPEG or PNG, or an `.npz`, `.npy` or `.mat` file.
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
    product: Product
    with _reading(path):
        path.stat()
        if not path.is_dir() and path.suffix.lower() == ".npz":
            return OwnImage(path)
        if not path.is_dir() and _is_picture(path):
            product = Picture.opened(path, options)
        elif path.is_dir() and not listing.is_product(path):
            first, *others = products_in(path, options)
            if others:
                raise InputError(f"{path} holds several images. Open each that products_in lists.")
            return open_product(*first)
        else:
            with naming(path):
                product = _opened(path, options)
    product.opened_with = options
    return product


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _parts(path: Path, options: ProductOptions) -> list[tuple[Path, ProductOptions]]:
    if fair_csar.is_patch_folder(path):
        return [(patch, options) for patch in fair_csar.patches(path)]
    swaths = []
    if safe.is_safe(path) and not hyp3.belongs(path.name):
        swaths = [m.swath for m in safe.measurements(path, options.band, options.swath)]
    elif options.swath is None and (module := _mission(path)) in ("radarsat", "csk"):
        with _by_sarpy(path, options, module) as product:  # Their ScanSAR has several images.
            swaths = product.swaths * (len(product.swaths) > 1)  # type: ignore[attr-defined]
    return [(path, dataclasses.replace(options, swath=s)) for s in swaths] or [(path, options)]


def _is_picture(path: Path) -> bool:
    """Pillow also reads a TIFF that has nothing for rasterio to read, if that is not installed or
    would not turn it.
    """
    if path.suffix.lower() not in TIFF:
        return path.suffix.lower() in grey_image.SUFFIXES
    tags = grey_image.tiff_tags(path)
    plain = bool(tags) and not _GEO_TAGS & set(tags)
    return plain and (not has_extra() or tags.get(Base.Orientation, 1) != 1)


def _opened(path: Path, options: ProductOptions) -> Product:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in MATRIX:
        return (fair_csar.Patch if fair_csar.is_patch(path) else Matrix)(path, options)
    if suffix in (".gz", ".tar", ".tgz"):
        raise InputError("it is an archive. Unpack it, and give the product's folder.")
    if fair_csar.is_patch_folder(path):
        raise InputError("it is a folder of patches. Open one of those that products_in lists.")
    require_extra("this TIFF" if suffix in TIFF else "reading it")
    from sarjax.formats.products.gaofen3 import open_gaofen3
    from sarjax.formats.products.geotiff import GeoTiff
    from sarjax.formats.products.sentinel1 import Sentinel1

    if hyp3.belongs(path.name) and (suffix == ".zip" or hyp3.band(path.name)):
        member = hyp3.member(path, options.band) if suffix == ".zip" else None
        name = Path(member or path).name
        band = safe.chosen(options.band, [hyp3.band(name)], "band")
        product = GeoTiff(path, dataclasses.replace(options, band=None), member, hyp3.scale(name))
        product.part = band
        return product
    if safe.is_safe(path):
        return Sentinel1(path, options)
    if (meta := _gaofen3_meta(path, suffix)) is not None:
        return open_gaofen3(path, meta, options)
    if (module := _mission(path)) == "nisar":
        from sarjax.formats.products.nisar import Nisar

        return Nisar(path, options)
    if module is not None:
        return _by_sarpy(path, options, module)
    if suffix in NITF:
        from sarjax.formats.products.sicd import Sicd, is_sicd

        if is_sicd(path):
            return Sicd(path, options)
    return GeoTiff(_beside_header(path) if suffix == ".hdr" else path, options)


def _by_sarpy(path: Path, options: ProductOptions, module: str) -> Product:
    require_modules("this mission's product", "sarpy", "sarkit", extra="missions")
    from sarjax.formats.products.missions import Mission

    return Mission(path, options, module)


def _mission(path: Path) -> str | None:
    """`nisar`, or the module of sarpy that reads this complex product."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in TIFF:
        named = path.name.startswith("CAPELLA_") and "_SLC_" in path.name
        return "capella" if named else None
    if suffix not in HDF5 or not installed("h5py"):
        return listing.mission_of(path)
    import h5py

    from sarjax.formats.products.nisar import GROUPS
    from sarjax.formats.rasters.hdf5 import guarded

    with guarded(), h5py.File(path, "r") as file:
        if any(group in file for group in GROUPS):
            return "nisar"
        if "s_i" in file and "s_q" in file:
            return "iceye"
        return "csk" if "SCS" in str(file.attrs.get("Product Type")) else None


def _beside_header(header: Path) -> Path:
    """The samples that an ENVI header describes."""
    names = [header.stem + suffix for suffix in ("", *listing.BARE_SAMPLES)]
    if not (found := [file for file in map(header.with_name, names) if file.is_file()]):
        raise InputError(f"there is no {header.stem}.img beside it. Give the file of samples.")
    return found[0]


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
