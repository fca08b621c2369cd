"""Builders of synthetic products, and of pixels to put in them."""

import re
import warnings
import zipfile
from xml.etree import ElementTree

import numpy as np
import rasterio
import sarkit.sicd
from rasterio.windows import Window

STRIPMAP = "sentinel1/s1a-s3-slc-vh-20210401t152855-20210401t152914-037258-04638e-001.xml"
IW = "sentinel1/s1b-iw1-slc-vv-20210401t052624-20210401t052649-026269-032297-004.xml"
GAOFEN3 = "gaofen3/GF3_MYN_UFS_029108_W43.3_S22.7_20220219_L2_DH_L20006303810.meta.xml"


def write_tiff(path, pixels, *, shape=None, corner=(0, 0), names=(), tags=None, **profile):
    """One band or a stack. With `shape`, a sparse file of zeros with `pixels` at `corner`."""
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    rows, columns = shape or pixels.shape[1:]
    layout = {"dtype": pixels.dtype} | ({"tiled": True, "sparse_ok": True} if shape else {})
    layout |= {"driver": "GTiff", "count": len(pixels), "height": rows, "width": columns}
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", **layout | profile) as f,
    ):
        f.write(pixels, window=Window(*corner[::-1], *pixels.shape[:0:-1]))
        f.update_tags(**tags or {})
        for band, name in enumerate(names, 1):
            f.set_band_description(band, name)
    return path


def write_safe(folder, stem, annotation, pixels, corner=(0, 0)):
    """Adds a measurement of the size that its annotation states, with `pixels` at `corner`."""
    (folder / "annotation").mkdir(parents=True, exist_ok=True)
    (folder / "annotation" / f"{stem}.xml").write_text(annotation)
    shape = [int(re.search(rf"<numberOf{n}>(\d+)", annotation)[1]) for n in ("Lines", "Samples")]
    kind = "complex_int16" if np.iscomplexobj(pixels) else "uint16"
    tiff = folder / "measurement" / f"{stem}.tiff"
    write_tiff(tiff, pixels, shape=shape, corner=corner, dtype=kind)
    return folder


def zipped(folder, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w", method) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    return folder.with_suffix(".zip")


def grd_annotation(rows, columns):
    """The least that a GRD needs: a lake 500 m up, at 10 E, 45 N, with pixels of 1e-4 degrees."""
    orbit = "".join(
        f"<orbit><time>2021-01-01T00:00:{8 * n:02d}</time><position><x>5e6</x><y>0</y>"
        f"<z>{5e6 + 6e4 * n}</z></position></orbit>"
        for n in range(8)
    )
    points = "".join(
        f"<geolocationGridPoint><line>{line}</line><pixel>{pixel}</pixel><height>500</height>"
        f"<longitude>{10 + 1e-4 * pixel}</longitude><latitude>{45 + 1e-4 * line}</latitude>"
        "<slantRangeTime>5e-3</slantRangeTime></geolocationGridPoint>"
        for line in (0, rows - 1)
        for pixel in (0, columns - 1)
    )
    return (
        f"<product><generalAnnotation><orbitList>{orbit}</orbitList></generalAnnotation>"
        "<imageAnnotation><imageInformation><azimuthTimeInterval>1e-3</azimuthTimeInterval>"
        "<productFirstLineUtcTime>2021-01-01T00:00:10</productFirstLineUtcTime>"
        f"<numberOfLines>{rows}</numberOfLines><numberOfSamples>{columns}</numberOfSamples>"
        f"</imageInformation></imageAnnotation>{points}</product>"
    )


def geolocation_grid(annotation):
    """Each point's pixel, line, longitude, latitude and height."""
    keys = "pixel", "line", "longitude", "latitude", "height"
    points = ElementTree.fromstring(annotation).iter("geolocationGridPoint")
    return np.array([[float(point.findtext(key)) for key in keys] for point in points])


def write_nitf(path, tree, pixels):
    security = {"security": {"clas": "U"}}
    metadata = sarkit.sicd.NitfMetadata(
        xmltree=tree,
        file_header_part={"ostaid": "test"} | security,
        im_subheader_part={"isorce": "test"} | security,
        de_subheader_part=security,
    )
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
        sarkit.sicd.NitfWriter(file, metadata).write_image(np.ascontiguousarray(pixels))
    return path


def read_nitf(path):
    with path.open("rb") as file, sarkit.sicd.NitfReader(file) as reader:
        return reader.metadata.xmltree, reader.read_image()


def point(count, at, band, centre=0.0, window=np.ones_like):
    """A point's response along one axis. Frequencies are in parts of the sampling rate, and
    `window` takes them in parts of `band`.
    """
    across = (np.arange(2000) + 0.5) / 2000 - 0.5
    waves = np.exp(2j * np.pi * np.outer(np.arange(count) - at, centre + band * across))
    return waves @ window(across) / 2000


def hamming(coefficient):
    return lambda across: coefficient + (1 - coefficient) * np.cos(2 * np.pi * across)


def speckle(shape, band=0.6, seed=0):
    """Sea whose azimuth spectrum is centred on zero."""
    noise = np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]
    lit = np.abs(np.fft.fftfreq(shape[0])) < band / 2
    return np.fft.ifft(np.fft.fft(noise, axis=0) * lit[:, None], axis=0).astype(np.complex64)


def centroid_hz(pixels, prf_hz, about_hz=0.0):
    """How far the middle of their azimuth spectrum is from `about_hz`."""
    lag = np.vdot(pixels[:-1], pixels[1:]) * np.exp(-2j * np.pi * about_hz / prf_hz)
    return np.angle(lag) / (2 * np.pi) * prf_hz


def mismatch_db(found, expected):
    """What is left of `expected` after the best multiple of `found` is taken from it."""
    likeness = abs(np.vdot(found, expected)) / np.linalg.norm(found) / np.linalg.norm(expected)
    return 10 * np.log10(max(1 - likeness**2, 1e-12))


def shifted(sea, centroid, slope=0.0):
    rows = np.arange(len(sea))[:, None]
    return sea * np.exp(2j * np.pi * (centroid * rows + slope * rows**2 / 2))
