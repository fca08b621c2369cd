"""The largest raster and metadata file, and parsing XML within that limit."""

import importlib.util
from xml.etree import ElementTree

from sarjax._backend.memory import free_host_bytes, size_text
from sarjax.errors import InputError
from sarjax.formats.markup import xml_root

TIFF = (".tif", ".tiff", ".gtiff")

MOST_PIXELS, LONGEST_SIDE = 2**32, 2**20
MOST_BLOCK_BYTES = 2**28
"""Of one tile, strip or chunk, where that has to be decoded whole."""

MOST_METADATA_BYTES, MOST_TAGS = 2**25, 2**20
MOST_UNZIPPED_BYTES = 2**35
MOST_FILES = 10**6
"""In a folder of inputs."""

GET_AGAIN = "Get the product again."


def refuse_absurd(rows: int, columns: int) -> None:
    if not 0 < min(rows, columns) <= max(rows, columns) <= LONGEST_SIDE or (
        rows * columns > MOST_PIXELS
    ):
        raise InputError(
            f"it claims {rows:,} x {columns:,} pixels, and the limit is {MOST_PIXELS:,} in all "
            f"and {LONGEST_SIDE:,} a side. If its header is right, cut it into parts."
        )


def require_room(size_bytes: int, fix: str) -> None:
    """For a file that is read whole, which may be far larger in memory than it is on the disk."""
    if size_bytes > 2**26 and size_bytes > (free := free_host_bytes()):
        raise InputError(
            f"reading it needs about {size_text(size_bytes)} of memory, and {size_text(free)} is "
            f"free. {fix}"
        )


def refuse_long(size_bytes: int, name: str) -> None:
    if size_bytes > MOST_METADATA_BYTES:
        limit = MOST_METADATA_BYTES // 2**20
        raise InputError(f"{name} is over the limit of {limit} MiB. {GET_AGAIN}")


def parsed_xml(text: bytes, name: str) -> ElementTree.Element:
    refuse_long(len(text), name)
    if text.count(b"<") > MOST_TAGS:
        raise InputError(f"{name} is over the limit of {MOST_TAGS:,} tags. {GET_AGAIN}")
    return xml_root(text, name, GET_AGAIN)


def installed(*modules: str) -> bool:
    return all(importlib.util.find_spec(name) for name in modules)


def require_modules(purpose: str, *modules: str, extra: str = "products") -> None:
    if not installed(*modules):
        raise InputError(
            f"{purpose} needs {' and '.join(modules)}. In sarjax's clone, run: "
            f"pip install '.[{extra}]'"
        )
