"""Other missions' complex products, which sarpy describes as SICDs: TerraSAR-X, COSMO-SkyMed,
ICEYE, RADARSAT-2, RCM, Capella and ALOS-2.
"""

import importlib
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lxml.etree
import numpy as np
import PIL.Image
import PIL.ImageFile
from jaxtyping import Float

from sarjax.errors import InputError
from sarjax.formats.products.options import ProductOptions
from sarjax.formats.products.safe import chosen
from sarjax.formats.products.sicd import SicdImage
from sarjax.formats.rasters.limits import refuse_absurd, refuse_long

NAMES = {
    "tsx": "TerraSAR-X",
    "csk": "COSMO-SkyMed",
    "iceye": "ICEYE",
    "radarsat": "RADARSAT-2 or RCM",
    "capella": "Capella",
    "palsar2": "ALOS-2",
}
"""By sarpy's module."""

# It would print every field that it doubts, ahead of the one message that says what to do.
logging.getLogger("sarpy").addHandler(logging.NullHandler())


class Mission(SicdImage):
    """One polarisation of one swath or burst. Boxes count the pixels of the product's own file."""

    def __init__(self, path: Path, options: ProductOptions, module: str) -> None:
        super().__init__(path)
        self._mission = NAMES[module]
        self._states_centroid = module != "capella"  # sarpy writes a zero in place of Capella's.
        if not path.is_dir() and module in ("tsx", "radarsat", "palsar2"):
            folder = path.absolute().parent
            self.files = [folder.parent if folder.name == "metadata" else folder]
        for pattern in "*.xml", "*/*.xml", "*/*/*.xml":
            for xml in self.files[0].glob(pattern):
                refuse_long(xml.stat().st_size, xml.name)
        with self._guarded():
            reader = importlib.import_module(f"sarpy.io.complex.{module}").is_a(str(path))
            if reader is None:
                raise ValueError("it is not one")
            self._open_files.callback(reader.close)
            self._reader, sicds = reader, reader.get_sicds_as_tuple()
            bands = [_band(sicd) for sicd in sicds]
            band = chosen(options.band, bands, "band")
            images = [index for index, name in enumerate(bands) if name == band]
            self.swaths = [str(number) for number in range(1, len(images) + 1)]
            swath = chosen(options.swath, self.swaths, "swath")
            self._index = images[int(swath) - 1]
            self.part = f"{swath} {band}" if len(images) > 1 else band
            xml = sicds[self._index].to_xml_bytes(urn="urn:SICD:1.3.0", tag="SICD")
            self._describe(lxml.etree.fromstring(xml).getroottree(), options)
            self._turned = _turned(reader.get_data_segment_as_tuple()[self._index])
        refuse_absurd(*self.shape)

    def _stored(self, rows: slice, columns: slice) -> np.ndarray:
        with self._guarded():
            return self._reader.read(rows, columns, index=self._index, squeeze=False)

    @property
    def input_shape(self) -> tuple[int, int]:
        return self.shape if self._turned[0] else super().input_shape

    def to_input(self, boxes: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
        transposed, reversed_axes = self._turned
        corners = super().to_input(boxes).reshape(-1, 2, 2)[..., :: -1 if transposed else 1].copy()
        for axis in reversed_axes:
            corners[..., 1 - axis] = self.input_shape[axis] - corners[:, ::-1, 1 - axis]
        return corners.reshape(-1, 4)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        # As sarpy imports its parts, they have Pillow accept bombs and truncated images.
        settings = PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except InputError:
            raise
        except Exception as error:  # sarpy lets out whatever a missing field causes.
            reason = " ".join(str(error).split())[:160]
            raise InputError(
                f"sarpy cannot read it as a complex product of {self._mission}: {reason}. Give the "
                "product as it was delivered. If it has no phase, give its GeoTIFF."
            ) from error
        finally:
            PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES = settings


def _band(sicd: Any) -> str:
    """SICD's `V:H` is VH, and its `RHC:H` is RH."""
    return "".join(end[:1] for end in str(sicd.ImageFormation.TxRcvPolarizationProc).split(":"))


def _turned(segment: Any) -> tuple[bool, tuple[int, ...]]:
    """Whether sarpy transposed the file's pixels, and which of the file's axes it reversed."""
    while segment is not None:
        if segment.transpose_axes or segment.reverse_axes:
            transposed = tuple(segment.transpose_axes or ())[:2] == (1, 0)
            return transposed, tuple(segment.reverse_axes or ())
        segment = getattr(segment, "parent", None) or getattr(segment, "children", [None])[0]
    return False, ()
