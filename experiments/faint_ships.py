"""Whether the pre-screen loses ships: the same scenes searched with it, and in every tile.

    python experiments/faint_ships.py [--data DATA] [--weights ssdd] [--seed 1]

Simulated hulls of 2 to 40 pixels lie in seas of several kinds, at contrasts from well under what
the network can see to well over. With DATA, so do the real ships of opensarship/grd.npz, dimmed by
up to 24 dB, and simulated hulls are laid into the real sea of sentinel1-grd/crop.tif. The
pre-screen's limits were chosen on seed 0, without DATA.

"Not passed" counts the ships that a search of every tile finds and the pre-screen does not let
through. The two searches can also differ over a ship whose score is at the threshold, since a small
window shows the network less sea.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

import sarjax
from sarjax.detection.prescreen import CELL, standing_out
from sarjax.detection.raster import as_raster

SIDE, PITCH, SPACING_M = 4000, 333, 10.0
LENGTHS, CONTRASTS_DB = (2, 40), (0, 18)

Random = np.random.Generator
Ship = Callable[[Random], np.ndarray]
"""Draws a patch of power, in units of the sea's mean."""


def field(random: Random, sigma: float | tuple[float, float], every: int = 1) -> np.ndarray:
    """Smooth noise of unit variance, drawn at every so many pixels."""
    noise = ndimage.gaussian_filter(random.standard_normal((SIDE // every,) * 2, np.float32), sigma)
    whole = PIL.Image.fromarray(noise / noise.std()).resize((SIDE, SIDE))
    return np.asarray(whole)


def speckle(random: Random, looks: int, sigma: float = 0.75) -> np.ndarray:
    return sum(np.square(field(random, sigma)) for _ in range(2 * looks)) / (2 * looks)


def seas(random: Random) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each sea's name, its mean power, and its power."""
    flat, four = np.ones((SIDE, SIDE), np.float32), speckle(random, 4)
    yield "1 look", flat, speckle(random, 1)
    yield "4 looks", flat, four
    yield "16 looks, uncorrelated", flat, random.standard_gamma(16, flat.shape, np.float32) / 16
    yield "4 looks, spiky", flat, four * random.standard_gamma(3, flat.shape, np.float32) / 3
    yield "4 looks, swell", flat, four.T * np.exp(0.35 * field(random, (1, 4), 4) - 0.06)
    slicks = np.where(field(random, (10, 25), 8) > 1, np.float32(0.1), 1)
    yield "4 looks, slicks", slicks, slicks * four[::-1]
    land = field(random, 40, 8) > 0.6
    ground = np.where(land, 4 * np.exp(field(random, 2, 2)), 1)
    yield "4 looks, coasts", np.where(land, np.float32(0), 1), ground * four[:, ::-1]


def hull(random: Random) -> np.ndarray:
    length, angle = np.exp(random.uniform(*np.log(LENGTHS))), random.uniform(0, np.pi)
    y, x = np.mgrid[-24:24, -24:24] + random.random((2, 1, 1))
    at = (x + 1j * y) * np.exp(-1j * angle)
    shape = (abs(at.real) < length / 2) & (abs(at.imag) < max(length / 13, 0.7))
    power = ndimage.gaussian_filter(shape * random.gamma(1, size=shape.shape), 0.6)
    return 10 ** (random.uniform(*CONTRASTS_DB) / 10) * power


def real_ships(path: Path) -> Ship:
    with np.load(path) as stored:
        chips = [np.square(stored[name], dtype=np.float32) for name in stored.files]

    def draw(random: Random) -> np.ndarray:
        chip = chips[random.integers(len(chips))]
        sea = np.median(np.r_[chip[0], chip[-1], chip[:, 0], chip[:, -1]])
        smooth = ndimage.uniform_filter(chip, 3)
        y, x = np.unravel_index(smooth.argmax(), chip.shape)
        ship = np.pad(np.where(smooth > 5 * sea, chip / sea, 0), 40)[y : y + 80, x : x + 80]
        return ship * 10 ** (random.uniform(-24, 0) / 10)

    return draw


def laid(random: Random, level: np.ndarray, sea: np.ndarray, ship: Ship) -> tuple[np.ndarray, ...]:
    """The amplitudes, and the x and y of each ship. There is none where the level is zero."""
    power, places = sea.astype(np.float32), []
    for cell in np.ndindex(SIDE // PITCH, SIDE // PITCH):
        y, x = PITCH * np.array(cell) + random.integers(50, PITCH - 50, 2)
        if level[y, x]:
            half = len(patch := ship(random)) // 2
            power[y - half : y + half, x - half : x + half] += level[y, x] * patch
            places.append([x, y])
    return np.sqrt(power), np.array(places)


def compared(detector: sarjax.Detector, amplitude: np.ndarray, places: np.ndarray) -> np.ndarray:
    raster = as_raster(amplitude, "amplitude").described((SPACING_M, SPACING_M), None)

    def held(prescreen: bool) -> np.ndarray:
        boxes = detector.detect(raster, prescreen=prescreen).boxes
        return ((places[:, None] > boxes[:, :2] - 2) & (places[:, None] < boxes[:, 2:] + 2)).all(-1)

    full, quick = held(False), held(True)
    cells = ndimage.binary_dilation(standing_out(raster, (1, 1)), np.ones((3, 3)))
    passed, a, b = cells[tuple(places[:, ::-1].T // CELL)], full.any(1), quick.any(1)
    counts = np.ones(len(places)), passed, a, b, a & ~passed, a & ~b, b & ~a
    return np.array([*map(np.sum, counts), (~full.any(0)).sum(), (~quick.any(0)).sum()], int)


def cases(random: Random, data: Path | None) -> Iterator[tuple[str, np.ndarray, np.ndarray, Ship]]:
    real = None if data is None else real_ships(data / "opensarship/grd.npz")
    for name, level, sea in seas(random):
        yield name, level, sea, hull
        if real is not None and name in ("4 looks", "4 looks, slicks", "4 looks, coasts"):
            yield f"{name}; real ships", level, sea, real
    if data is not None:
        crop = np.square(np.asarray(PIL.Image.open(data / "sentinel1-grd/crop.tif"), np.float32))
        sea = np.pad(crop, [(0, SIDE)] * 2, "symmetric")[:SIDE, :SIDE]
        yield "a real sea, mirrored", ndimage.uniform_filter(sea, 31), sea, hull


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--weights", default="ssdd")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sarjax.tune_process()
    random, rows = np.random.default_rng(options.seed), []
    detector, _ = sarjax.read_detector(options.weights)
    print(
        "| Sea | Ships | Passed | Found in every tile | With the pre-screen | Not passed | Lost "
        "| Gained | Other boxes in every tile | With the pre-screen |\n" + "|---" * 10 + "|"
    )
    for name, level, sea, ship in cases(random, options.data):
        rows.append(compared(detector, *laid(random, level, sea, ship)))
        print(f"| {name} |", *(f"{count} |" for count in rows[-1]), flush=True)
    print("| All |", *(f"{count} |" for count in np.sum(rows, 0)))


if __name__ == "__main__":
    main()
