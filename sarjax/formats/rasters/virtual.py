"""What GDAL is given of a virtual raster (VRT): a copy that can name only local rasters."""

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from sarjax.errors import InputError
from sarjax.formats.rasters.limits import MOST_METADATA_BYTES, parsed_xml

_NAMES = {
    name.lower()
    for names in (
        "VRTDataset rasterXSize rasterYSize subClass SRS dataAxisToSRSAxisMapping coordinateEpoch",
        "GeoTransform GCPList Projection GCP Id Info Pixel Line X Y Z GCPZ Metadata MDI key",
        "VRTRasterBand dataType band blockXSize blockYSize ColorInterp ColorTable Entry c1 c2 c3",
        "c4 Description UnitType Offset Scale NoDataValue HideNoDataValue MaskBand SimpleSource",
        "ComplexSource AveragedSource resampling SourceFilename relativeToVRT shared SourceBand",
        "SourceProperties SrcRect DstRect xOff yOff xSize ySize NODATA UseMaskBand ScaleOffset",
        "ScaleRatio Exponent SrcMin SrcMax DstMin DstMax LUT ColorTableComponent",
        "ImageOffset PixelOffset LineOffset ByteOrder PixelFunctionType SourceTransferType",
        "PixelFunctionArguments fact base power k",
        # Those of gdalwarp.
        "GDALWarpOptions WarpMemoryLimit ResampleAlg WorkingDataType Option name SourceDataset",
        "Transformer ApproxTransformer MaxError BaseTransformer GenImgProjTransformer",
        "SrcGeoTransform SrcInvGeoTransform DstGeoTransform DstInvGeoTransform SrcGCPTransformer",
        "GCPTransformer Order Reversed Refine SrcTPSTransformer TPSTransformer Options Cutline",
        "ReprojectTransformer ReprojectionTransformer SourceSRS TargetSRS BandList BandMapping",
        "src dst SrcNoDataReal SrcNoDataImag DstNoDataReal DstNoDataImag SrcAlphaBand DstAlphaBand",
    )
    for name in names.split()
}
"""Elements and attributes, which GDAL does not tell apart. Others can name an address or code."""

_SOURCES = {"sourcefilename", "sourcedataset"}
_SYSTEMS = {"srs", "projection", "sourcesrs", "targetsrs"}
_UNUSED = {"overview", "overviewlist", "histograms", "categorynames", "gdalrasterattributetable"}
_SYSTEM = re.compile(r"\s*($|[A-Z_]+\[|EPSG:\d+\s*$|\+proj=)")
_FIX = "Save it as a GeoTIFF, with gdal_translate."


def is_virtual(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def local_copy(path: Path, name_of: Callable[[Path, bool], str]) -> bytes:
    """The VRT with each source renamed by `name_of(file, is_raw)`, which checks that file."""
    with path.open("rb") as file:
        root = parsed_xml(file.read(MOST_METADATA_BYTES + 1), path.name)
    for element in root.iter():
        element[:] = [child for child in element if not _is_unused(child)]
        raw = element.get("subClass") == "VRTRawRasterBand"
        for name, text in [(element.tag, element.text or ""), *element.items()]:
            stray = name.lower() in _SOURCES and name in element.attrib
            if name.lower() not in _NAMES or stray:
                raise InputError(f"{path.name} has {name[:40]}, which is not read. {_FIX}")
            if name.lower() in _SYSTEMS and (len(element) * (name == element.tag) or _odd(text)):
                raise InputError(f"{name} in {path.name} is not WKT or an EPSG code. {_FIX}")
        for source in (child for child in element if child.tag.lower() in _SOURCES):
            flags = {key.lower(): value for key, value in source.items()}
            name = (source.text or "").strip()
            beside = flags.get("relativetovrt", "1" if raw else "0") != "0"
            file_path = (path.parent / name if beside else Path(name)).absolute()
            # A name that is a file here is no address, and none of GDAL's virtual file systems.
            if "://" in name or name.startswith("/vsi") or not file_path.is_file():
                raise InputError(
                    f"{path.name} names {name[:200]!r}, which is no file on this machine. Put its "
                    "sources here, and build it again."
                )
            source.clear()
            source.text = name_of(file_path, raw)
            source.set("relativeToVRT", "0")
    return ElementTree.tostring(root, "utf-8")


def _is_unused(element: ElementTree.Element) -> bool:
    """Overviews, statistics, and other domains of metadata, some of which name files."""
    tag = element.tag.lower()
    return tag in _UNUSED or (tag == "metadata" and bool(element.attrib))


def _odd(system: str) -> bool:
    return _SYSTEM.match(system) is None
