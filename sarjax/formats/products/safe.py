"""The files of a Sentinel-1 product, in its SAFE folder or its zip."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sarjax.errors import InputError
from sarjax.formats.products.metadata import Metadata, bounded
from sarjax.formats.rasters.limits import MOST_UNZIPPED_BYTES

_MEASUREMENT = re.compile(
    r"(?:\w[\w. -]*/)*measurement/(?:s1[a-z]-)?(?P<swath>[a-z0-9]+)-(?:(?:slc|grd)-)?"
    r"(?P<band>[hv]{2})(?:-[\w-]+)?\.tiff?",
    re.ASCII,
)
"""ESA's names, or those of cloud archives, such as `iw-vv.tiff`."""

_DAMAGE = (EOFError, NotImplementedError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
_HEADER_BYTES, _BYTES_PER_PIXEL = 2**24, 8


@dataclass(frozen=True)
class Measurement:
    """One swath in one polarisation. `member` is its TIFF's path in the folder or zip `root`."""

    root: Path
    member: str
    swath: str
    band: str

    @property
    def zipped(self) -> bool:
        return not self.root.is_dir()

    @property
    def files(self) -> list[Path]:
        return [self.root] if self.zipped else [self.root / self.member, self.root / self._xml]

    @property
    def _xml(self) -> PurePosixPath:
        tiff = PurePosixPath(self.member)
        return tiff.parent.with_name("annotation") / f"{tiff.stem}.xml"

    def annotation(self) -> Metadata:
        name = self._xml
        if not self.zipped:
            return Metadata.read(self.root / name)
        with opened_zip(self.root) as archive:
            if str(name) not in archive.namelist():
                raise InputError(f"it has no annotation/{name.name}. Get the product again.")
            with archive.open(str(name)) as file:
                return Metadata.parsed(bounded(file), name.name)

    def refuse_swollen(self, pixels: int) -> None:
        if self.zipped:
            with opened_zip(self.root) as archive:
                size = archive.getinfo(self.member).file_size
            if size > (most := _BYTES_PER_PIXEL * pixels + _HEADER_BYTES):
                raise InputError(
                    f"{PurePosixPath(self.member).name} unzips to {size:,} bytes, and its pixels "
                    f"need under {most:,}. Get the product again."
                )


def is_safe(path: Path) -> bool:
    """A product's folder, zip or manifest, or one of its own TIFFs."""
    if path.is_dir():
        return (path / "measurement").is_dir() or path.suffix.upper() == ".SAFE"
    if path.suffix.lower() == ".zip" or path.name == "manifest.safe":
        return True
    whole = path.absolute()
    named = _MEASUREMENT.fullmatch(f"{whole.parent.name}/{path.name}")
    return bool(named) and (whole.parent.parent / "annotation").is_dir()


def measurements(path: Path, band: str | None, swath: str | None) -> list[Measurement]:
    """One for each swath, or for the one named. By default they are in HH or VV."""
    if path.suffix.lower() == ".zip" and not path.is_dir():
        with opened_zip(path) as archive:
            root, names = path, archive.namelist()
    elif path.is_dir() or path.name == "manifest.safe":
        root = path if path.is_dir() else path.parent
        names = [f"measurement/{file.name}" for file in root.glob("measurement/*")]
    else:
        root, names = path.absolute().parent.parent, [f"measurement/{path.name}"]
    found = [
        Measurement(root, name, match["swath"].upper(), match["band"].upper())
        for name in sorted(names)
        if (match := _MEASUREMENT.fullmatch(name))
    ]
    if not found:
        raise InputError(
            "it has no measurement/*.tiff of a Sentinel-1 GRD or SLC product. If it is another "
            "kind of product, unzip it."
        )
    band = chosen(band, [m.band for m in found], "band")
    found = [m for m in found if m.band == band]
    if len({m.swath for m in found}) < len(found):
        raise InputError(
            "it has several images of one swath, as wave mode or two products do. Unzip it, and "
            "give the files in measurement/."
        )
    if swath is not None:
        swath = chosen(swath, [m.swath for m in found], "swath")
    return [m for m in found if swath in (None, m.swath)]


def chosen(wanted: str | None, names: list[str], option: str) -> str:
    """The polarisation or swath asked for. Unasked, like polarisation comes before cross."""
    choices = sorted(set(names), key=lambda name: (name not in ("HH", "VV"), name))
    if wanted is not None and wanted.upper() not in choices:
        raise InputError(f"it has no {wanted}. Give --{option} as one of {', '.join(choices)}.")
    return choices[0] if wanted is None else wanted.upper()


@contextmanager
def opened_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if (size := sum(entry.file_size for entry in entries)) > MOST_UNZIPPED_BYTES:
                raise InputError(
                    f"it unzips to {size / 2**30:,.0f} GiB, and the limit is "
                    f"{MOST_UNZIPPED_BYTES // 2**30}. Give one Sentinel-1 product."
                )
            # Python inflates these a little at a time, and other methods without bound.
            if {e.compress_type for e in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise InputError("it is not compressed by deflate, as products are. Unzip it.")
            yield archive
    except InputError:
        raise
    except (OSError, *_DAMAGE) as error:
        raise InputError("it is empty, cut short, damaged or not a zip. Get it again.") from error
