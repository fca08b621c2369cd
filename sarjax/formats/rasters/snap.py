"""The header that ESA's SNAP puts in a TIFF, which GDAL skips: band names, units and the time."""

import mmap
import struct
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from sarjax.formats.rasters.limits import MOST_METADATA_BYTES, parsed_xml

DIMAP_TAG = 65000


def snap_bands(path: Path, count: int) -> list[tuple[str, str]] | None:
    """Band names and units, if the header lists `count`."""
    if (header := snap_element(path, "Image_Interpretation")) is None:
        return None
    listed = header.findall("Spectral_Band_Info")
    # Bands that SNAP computes from others are listed, and may not be stored.
    stored = [
        band
        for band in listed
        if band.findtext("VIRTUAL_BAND") != "true" and band.find("Filter_Band_Info") is None
    ]
    for bands in listed, stored:
        if len(bands) == count:
            return [(b.findtext("BAND_NAME", ""), b.findtext("PHYSICAL_UNIT", "")) for b in bands]
    return None


def snap_element(path: Path, tag: str) -> ElementTree.Element | None:
    """One element alone, since the rest, which copies all the source's metadata, may be long."""
    opening, closing = f"<{tag}>".encode(), f"</{tag}>".encode()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as tiff:
        start, end = _span_of_tag(tiff)
        if (first := tiff.find(opening, start, end)) < 0:
            return None
        last = tiff.find(closing, first, end) + len(closing)
        text = tiff[first : min(last, first + MOST_METADATA_BYTES + 1)]
    return parsed_xml(text.decode("latin-1").encode(), f"{tag} in its header")


def _span_of_tag(tiff: mmap.mmap) -> tuple[int, int]:
    """Where its text lies, in a TIFF or a BigTIFF. Pillow cannot read a big-endian BigTIFF's."""
    order = "<" if tiff[:2] == b"II" else ">"
    big = 43 in tiff[2:4]
    offset, number = (struct.Struct(order + code) for code in ("QQ" if big else "IH"))
    entry = struct.Struct(order + ("HHQQ" if big else "HHII"))
    with suppress(struct.error):
        (directory,) = offset.unpack_from(tiff, offset.size)
        for index in range(number.unpack_from(tiff, directory)[0]):
            at = directory + number.size + index * entry.size
            tag, _, length, start = entry.unpack_from(tiff, at)
            if tag == DIMAP_TAG and start + length <= len(tiff):
                return start, start + length
    return 0, 0
