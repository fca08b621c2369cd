"""How often an image with no tags is read in its true scale, refused, or misread.

    python experiments/value_scales.py ../shared/data

It prints the table of docs/products.md, in about a minute on one core.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import PIL.Image
import scipy.ndimage

from sarjax.detection.raster import as_raster
from sarjax.errors import InputError

EVERY = 8
"""Of SSDD and HRSID, every image is tried as it is, and one in so many in the other forms."""


def uneven(amplitude):
    """With a gain that changes across the swath, as calibration leaves it, so not quantised."""
    return amplitude * np.linspace(1, 1.5, amplitude.shape[1])[None]


def sigma0(amplitude):
    power = uneven(amplitude) ** 2
    return 0.01 * power / np.median(power[power > 0])


def decibels(amplitude):
    return 20 * np.log10(uneven(np.maximum(amplitude, 0.5)))


def eight_bits(amplitude):
    level = 20 * np.log10(np.maximum(amplitude, 0.5, dtype=float))
    low, high = np.percentile(level, [0.5, 100])
    return np.clip(255 * (level - low) / (high - low), 0, 255).round().astype(np.uint8)


FORMS = {
    "Amplitude as it is": ("amplitude", lambda amplitude: amplitude),
    "Calibrated amplitude": ("amplitude", lambda amplitude: np.sqrt(sigma0(amplitude))),
    "Its square": ("power", lambda amplitude: np.square(amplitude, dtype=float)),
    "Sigma0": ("power", sigma0),
    "Decibels + 30": ("db", lambda amplitude: decibels(amplitude) + 30),
    "Decibels in 8 bits": ("db", eight_bits),
}


def seas():
    """Of 1 to 30 looks: plain, with a smooth texture, and two thirds land. Each has a ship."""
    random, shape = np.random.default_rng(0), (256, 256)
    for looks in np.repeat([1, 2, 4.4, 10, 30], 4):
        smooth = scipy.ndimage.gaussian_filter(random.normal(size=shape), 4)
        land = np.where(np.arange(256) < 170, 10 * random.lognormal(size=shape), 1)
        for level in 1, np.exp(0.5 * smooth / smooth.std()), land:
            power = random.gamma(looks, 1 / looks, shape) * level
            power[50:56, 200:230] *= 300
            yield 50 * np.sqrt(power)


def sources(data):
    def pictures(folder):
        return (np.asarray(PIL.Image.open(p).convert("L")) for p in sorted(folder.rglob("*.jpg")))

    crop = np.asarray(PIL.Image.open(data / "sentinel1-grd/crop.tif"))
    parts = crop.reshape(4, 250, 4, 250).swapaxes(1, 2).reshape(-1, 250, 250)
    iq = np.load(data / "opensarship/slc.npz")["iq"].astype(float)
    yield "Sentinel-1 GRD, whole and in parts", [crop, *parts], 1
    yield "OpenSARShip GRD chips", np.load(data / "opensarship/grd.npz").values(), 1
    yield "OpenSARShip SLC chips, detected", np.linalg.norm(iq, axis=-1), 1
    yield "SSDD", pictures(data / "ssdd/images"), EVERY
    yield "A sample of HRSID", pictures(data / "hrsid/images"), EVERY
    yield "Simulated", seas(), 1


def outcome(pixels, values):
    raster = as_raster(pixels)
    try:
        raster.intensity((0, 0), (1, 1))
    except InputError:
        return "refused"
    return "right" if raster.values == values else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data that the tests use")
    print(f"| Right / refused / wrong | {' | '.join(FORMS)} |\n|{'---|' * (len(FORMS) + 1)}")
    for name, images, every in sources(parser.parse_args().data):
        counts = [Counter() for _ in FORMS]
        for number, image in enumerate(images):
            tried = counts[:1] if number % every else counts
            for count, (values, convert) in zip(tried, FORMS.values(), strict=False):
                count[outcome(convert(image), values)] += 1
        cells = (f"{c['right']} / {c['refused']} / {c['wrong']}" for c in counts)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
