"""Scores the bundled cascade on simulated test scenes that are delivered as real products are.

    python experiments/through_readers.py --sentinel1 s1a-s3-slc-....xml --gaofen3 GF3_....meta.xml

Each takes a real product's metadata: a stripmap SLC's annotation, or any Gaofen-3 meta.xml. Its
radar's fields are set to the scene's. The pixels get that processor's bands and windows, are
rounded to 16 bits, and go through their reader and `sarjax.detect`.
"""

import argparse
import dataclasses
import tempfile
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from scipy.signal.windows import taylor

from sarjax.data.stream import SPLITS
from sarjax.detection import THRESHOLD
from sarjax.detection.metrics import LOWEST_SCORE, score
from sarjax.imaging.image import Image
from sarjax.inference import detect
from sarjax.physics.radar import SPEED_OF_LIGHT
from sarjax.physics.ship import STATES
from sarjax.runtime import tune_process
from sarjax.training.config import load_experiment
from sarjax.training.evaluation import labelled_scene

ACROSS = np.linspace(-0.5, 0.5, 257)


def weighted(pixels: np.ndarray, axis: int, band: float, window: np.ndarray) -> np.ndarray:
    """Keeps `band` of the sampling rate, under a window that is given at `ACROSS`."""
    weights = np.interp(np.fft.fftfreq(pixels.shape[axis]) / band, ACROSS, window, 0, 0)
    return np.fft.ifft(np.fft.fft(pixels, axis=axis) * np.expand_dims(weights, 1 - axis), axis=axis)


def rounded(pixels: np.ndarray) -> np.ndarray:
    return np.round(pixels * 3e4 / np.abs(pixels).max())


def write(metadata: Path, template: Path, fields: dict, tiff: Path, bands: np.ndarray, kind: str):
    tree = ElementTree.parse(template)
    for path, value in fields.items():
        for element in tree.findall(f".//{path}"):
            element.text = str(value)
    for path in metadata, tiff:
        path.parent.mkdir(parents=True, exist_ok=True)
    tree.write(metadata)
    count, rows, columns = bands.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(tiff, "w", "GTiff", columns, rows, count, dtype=kind) as file,
    ):
        file.write(bands)


def sentinel1(image: Image, template: Path, folder: Path) -> Path:
    radar, tree = image.radar, ElementTree.parse(template)
    pixels, rates = np.asarray(image.pixels), (radar.prf_hz, radar.sample_rate_hz)
    for axis, direction in enumerate(("azimuthProcessing", "rangeProcessing")):
        band_hz, level = (
            float(tree.findtext(f".//{direction}/{key}"))
            for key in ("processingBandwidth", "windowCoefficient")
        )
        window = level + (1 - level) * np.cos(2 * np.pi * ACROSS)
        if axis == 0:  # The processor divides the beam's pattern out.
            window /= np.sinc(ACROSS * band_hz * radar.antenna_m / (2 * radar.velocity_mps)) ** 2
        pixels = weighted(pixels, axis, band_hz / rates[axis], window)
    fields = {
        "imageInformation/numberOfLines": pixels.shape[0],
        "imageInformation/numberOfSamples": pixels.shape[1],
        "imageInformation/slantRangeTime": 2 * image.grid.origin_m[1] / SPEED_OF_LIGHT,
        "dataDcPolynomial": "0 0 0",
        "geometryDcPolynomial": "0 0 0",
    }
    safe, bands = folder / "S1.SAFE", rounded(pixels)[None].astype(np.complex64)
    tiff = safe / "measurement" / f"{template.stem}.tiff"
    write(safe / "annotation" / template.name, template, fields, tiff, bands, "complex_int16")
    return safe


def gaofen3(image: Image, template: Path, folder: Path) -> Path:
    radar, grid = image.radar, image.grid
    doppler_hz = radar.doppler_bandwidth_hz(grid.middle_range_m)
    rates = radar.azimuth_rate_hz_per_s(1.0) / grid.range_m
    ramp = np.exp(1j * np.pi * np.outer((grid.azimuth_m / radar.velocity_mps) ** 2, rates))
    level = np.asarray(image.pixels) * ramp.conj()
    pixels = ramp * weighted(level, 0, doppler_hz / radar.prf_hz, taylor(ACROSS.size, 4, 25))
    pixels = weighted(
        pixels, 1, radar.bandwidth_hz / radar.sample_rate_hz, taylor(ACROSS.size, 4, 26)
    )
    fields = {
        "imagingMode": "SL",
        "lamda": radar.wavelength_m,
        "imageinfo/height": grid.shape[0],
        "imageinfo/width": grid.shape[1],
        "eqvPRF": radar.prf_hz,
        "eqvFs": radar.sample_rate_hz / 1e6,
        "nearRange": grid.origin_m[1],
        "RangeLookBandWidth": radar.bandwidth_hz / 1e6,
        "AzimuthLookBandWidth": doppler_hz,
        "AzimuthWeightPara": "-25,0",
        "RangeWeightPara": "-26,0",
        "DopplerParametersReferenceTime": 1e6 * grid.origin_m[1] / SPEED_OF_LIGHT,
        "DopplerRateValuesCoefficients/r0": rates[0],
    }
    pixels, tiff = rounded(pixels), folder / "GF3_SL_L1A_HH_1.tiff"
    bands = np.stack([pixels.real, pixels.imag]).astype(np.int16)
    write(folder / "GF3_SL_L1A_HH_1.meta.xml", template, fields, tiff, bands, "int16")
    return tiff


def scores(config: str, deliver, template: Path, indices: range, weights: str | None) -> dict:
    (regime,) = load_experiment(config).regimes
    truths, found = [], []
    for index in indices:
        image, truth = labelled_scene(regime, 0, index)
        with tempfile.TemporaryDirectory() as folder:
            path = deliver(image, template, Path(folder))
            ships = detect(path, weights=weights or "cascade", threshold=LOWEST_SCORE)
        truths.append(truth)
        found.append(ships.replace(fields={}))
    whole = dataclasses.asdict(score(truths, found, classes=STATES, threshold=THRESHOLD))
    stateless = [
        [dataclasses.replace(each, classes=0 * each.classes) for each in side]
        for side in (truths, found)
    ]
    either = score(*stateless, classes=("ship",), threshold=THRESHOLD).map50
    count = sum(len(truth.boxes) for truth in truths)
    shown = {key: whole[key] for key in ("map50", "map", "f1")}
    return {"ships": count} | shown | {"map50 without states": either}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentinel1", type=Path, metavar="XML")
    parser.add_argument("--gaofen3", type=Path, metavar="XML")
    parser.add_argument("--weights", help="another cascade's")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--split", choices=list(SPLITS), default="test")
    options = parser.parse_args()
    tune_process()
    for config, deliver in ("sentinel1_stripmap", sentinel1), ("gaofen3_spotlight", gaofen3):
        if template := getattr(options, deliver.__name__):
            indices = SPLITS[options.split][: options.count]
            figures = scores(config, deliver, template, indices, options.weights)
            print(config, *(f"{key} {value:.4g}" for key, value in figures.items()), sep=", ")


if __name__ == "__main__":
    main()
