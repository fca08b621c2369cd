"""The inputs in a plain folder: images, and products' folders, at any depth."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sarjax.errors import InputError
from sarjax.formats import grey_image
from sarjax.formats.products import fair_csar, hyp3, safe
from sarjax.formats.rasters.limits import MOST_FILES

RASTERS = (
    *(".npz", ".npy", ".mat", ".nitf", ".ntf", ".sicd", ".h5", ".hdf5", ".nc", ".vrt", ".img"),
    *(".jp2", ".gtiff", ".tif", ".tiff"),
)
BARE_SAMPLES = ".img", ".dat", ".bin", ".raw", ".bsq", ".bil", ".bip", ".envi"
"""With one of these suffixes or none, a file is a raster if it has a header beside it."""

_RESULTS = {"detections.json", ".unfinished.json"}
_TERRASAR = re.compile(r"(T[SD]X|PAZ)1_SAR_.*\.xml")


def mission_of(path: Path) -> str | None:
    """The module of sarpy for a product that is a folder, given as that or as its main file."""
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else [path.name]
    if "product.xml" in names or (path / "metadata/product.xml").is_file():
        return "radarsat"
    if any(map(_TERRASAR.fullmatch, names)):
        return "tsx"
    ceos = any(name.startswith(("LED-", "IMG-", "VOL-")) for name in names)
    folder = path if path.is_dir() else path.parent
    return "palsar2" if ceos and any(folder.glob("LED-*")) else None


def is_product(folder: Path) -> bool:
    """Whether a reader takes this folder whole."""
    return (
        safe.is_safe(folder)
        or fair_csar.is_patch_folder(folder)
        or any(folder.glob("[!.]*.meta.xml"))
        or mission_of(folder) is not None
    )


def inputs_in(folder: Path, band: str | None) -> list[Path]:
    """By name. Hidden files, folders of results, and links to folders are left out."""
    found: list[Path] = []
    seen = 0
    for root, inner, names in os.walk(folder, onerror=_refuse):
        if (seen := seen + len(inner) + len(names)) > MOST_FILES:
            raise InputError(f"it holds over {MOST_FILES:,} files. Give its parts in turn.")
        if _RESULTS & set(names) and Path(root) != folder:
            inner.clear()
            continue
        folders = [Path(root, name) for name in inner if not name.startswith((".", "__MACOSX"))]
        if "scenes.json" in names:  # An export, which has each image in several forms.
            has_slcs = any(name.endswith(".npz") for name in names)
            folders = [each for each in folders if each.name == "images" and not has_slcs]
        products = set(filter(is_product, folders))
        inner[:] = [each.name for each in folders if each not in products]
        visible = [name for name in names if not name.startswith(".")]
        found += [*products, *(Path(root, name) for name in _images(visible, band))]
    if not found:
        raise InputError("it holds no image or product that sarjax reads. Check the path.")
    return sorted(found)


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot list {error.filename}: {error.strerror}. Check its permissions.")


def _images(names: list[str], band: str | None) -> Iterator[str]:
    yield from hyp3.images(names, band)
    files, lower = list(map(Path, names)), {name.lower() for name in names}
    rasters = {file.stem for file in files if file.suffix.lower() in RASTERS}
    for file in files:
        suffix = file.suffix.lower()
        headers = {f"{file.stem.lower()}.hdr", f"{file.name.lower()}.hdr"}
        if suffix == ".zip":
            wanted = file.name.startswith("S1")
        elif hyp3.belongs(file.name):
            wanted = False
        elif suffix in RASTERS:
            wanted = True
        elif suffix in grey_image.SUFFIXES:
            wanted = file.stem not in rasters  # Otherwise it is that one's quicklook.
        else:
            wanted = suffix in ("", *BARE_SAMPLES) and bool(headers & lower)
        if wanted:
            yield file.name
