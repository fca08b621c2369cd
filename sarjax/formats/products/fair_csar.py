"""FAIR-CSAR: Gaofen-3 patches in `SLCMats`, with `METAXmls` and DOTA labels in `Annotations`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.formats.coco import Truth, write_truth
from sarjax.formats.documents import naming
from sarjax.formats.labels.annotations import read_marks
from sarjax.formats.products.arrays import Matrix
from sarjax.formats.products.metadata import Metadata
from sarjax.formats.products.options import ProductOptions
from sarjax.physics.ship import STATES

PATCHES, METADATA, LABELS = "SLCMats", "METAXmls", "Annotations"
MOVING = "motion_defocusing_ship"
_SHIPS = ("ship", "_carrier", "_tanker")
"""How the names of its classes of ship end. The others are aircraft and structures."""


def _beside(patch: Path, folder: str, suffix: str) -> Path:
    return patch.absolute().parent.with_name(folder) / f"{patch.stem}{suffix}"


def is_patch(path: Path) -> bool:
    return path.absolute().parent.name == PATCHES and _beside(path, METADATA, "").parent.is_dir()


def is_patch_folder(path: str | os.PathLike[str]) -> bool:
    """A split, such as `test`, or its `SLCMats`."""
    return Path(path).is_dir() and _patch_folder(Path(path)).is_dir()


def _patch_folder(folder: Path) -> Path:
    return folder if folder.absolute().name == PATCHES else folder / PATCHES


def patches(folder: str | os.PathLike[str]) -> list[Path]:
    if not (found := sorted(_patch_folder(Path(folder)).glob("[!.]*.mat"))):
        raise InputError(f"it has no {PATCHES}/*.mat. Give a split of FAIR-CSAR, such as test.")
    return found


class Patch(Matrix):
    """Its metadata have no slant range and nothing of the sampling in range."""

    def __init__(self, path: Path, options: ProductOptions) -> None:
        super().__init__(path, options)
        self.files += filter(Path.is_file, [_beside(path, METADATA, ".xml")])

    def _stated(self) -> dict[str, Any]:
        meta = Metadata.read(_beside(self.path, METADATA, ".xml"))
        carrier, velocity = meta.stated(".//radarCenterFrequency"), meta.stated(".//velocity")
        resolution_m = meta.stated(".//nominalResolution")
        return {
            "mode": "spotlight" if meta.text(".//imgingMode") == "SL" else "stripmap",
            # Gaofen-3's own metadata give it in GHz.
            "carrier_hz": carrier * 1e9 if carrier and carrier < 1e3 else carrier,
            "prf_hz": meta.stated(".//prf"),
            "velocity_mps": velocity,
            "doppler_bandwidth_hz": velocity / resolution_m if velocity and resolution_m else None,
        }


def _ships(patch: Path) -> Boxes:
    marks = read_marks(_beside(patch, LABELS, ".txt"))
    ships = [mark for mark in marks if str(mark.category).lower().endswith(_SHIPS)]
    return Boxes.of(
        np.array([ship.box for ship in ships], float).reshape(-1, 4),
        np.array([str(ship.category).lower() == MOVING for ship in ships], int),
        crowd=np.array([ship.difficult for ship in ships], bool),
    )


def read_patch_truth(folder: str | os.PathLike[str]) -> Truth:
    """The ships of a split, in upright boxes. `Motion_Defocusing_Ship` is moving, and the other
    classes of ship are static. One marked difficult counts for nothing.
    """
    with naming(folder):
        found = patches(folder)
    names, numbers = tuple(patch.name for patch in found), tuple(range(len(found)))
    return Truth(tuple(map(_ships, found)), numbers, names, STATES, tuple(range(len(STATES))))


def write_patch_truth(folder: str | os.PathLike[str], out: str | os.PathLike[str]) -> int:
    """Writes `read_patch_truth` as a COCO file, and returns the number of ships."""
    if os.path.lexists(out):
        raise InputError(f"{out} already exists. Choose another name, or remove it.")
    images = []
    with naming(folder):
        for patch in patches(folder):
            meta = Metadata.read(_beside(patch, METADATA, ".xml"))
            height, width = (round(meta.positive(f".//size/{n}")) for n in ("height", "width"))
            images.append((patch.name, (height, width), _ships(patch)))
    return write_truth(out, lambda: images)
