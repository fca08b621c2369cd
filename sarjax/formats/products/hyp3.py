"""Sentinel-1 as ASF's HyP3 delivers it, terrain corrected (RTC): a GeoTIFF for each polarisation,
whose name gives its scale, beside a DEM, maps and browse images.
"""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from sarjax.errors import InputError
from sarjax.formats.products.safe import chosen, opened_zip

_NAME = re.compile(
    r"(?P<product>S1[A-Z]_\w{2}_\d{8}T\d{6}_\w{3}_RTC\d+_\w_[gs](?P<scale>[pda])\w{4}_\w{4})"
    r"(?:_(?P<band>[HV]{2})(?:_\w+)?\.tiff?$)?"
)
_SCALES = {"p": "power", "d": "db", "a": "amplitude"}


def belongs(name: str) -> bool:
    """Whether this is the name of a product, or of any of its files."""
    return _NAME.match(name) is not None


def scale(name: str) -> str | None:
    """Of a polarisation's file as it was delivered. A longer name may be that of a conversion."""
    match = _NAME.match(name)
    if not (match and Path(name).stem == f"{match['product']}_{match['band']}"):
        return None
    return _SCALES[match["scale"]]


def band(name: str) -> str:
    match = _NAME.match(name)
    return (match and match["band"]) or ""


def images(names: Iterable[str], wanted: str | None) -> list[str]:
    """Of the files of any number of products, each one's in the polarisation that is wanted."""
    products: dict[str, list[str]] = {}
    for name in names:
        if (match := _NAME.match(name)) and match["band"]:
            products.setdefault(match["product"], []).append(name)
    return [
        name
        for files in products.values()
        for name in files
        if band(name) == chosen(wanted, list(map(band, files)), "band")
    ]


def member(path: Path, wanted: str | None) -> str:
    """The image in a product's zip."""
    with opened_zip(path) as archive:
        members = {PurePosixPath(name).name: name for name in archive.namelist()}
    if len(found := images(members, wanted)) != 1:
        raise InputError(f"it has {len(found)} files such as *_VV.tif. Unzip it, and give those.")
    return members[found[0]]
