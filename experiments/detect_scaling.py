"""How the processor time and peak memory of `sarjax detect` grow with ten times the pixels.

    python experiments/detect_scaling.py --side 1500

Each run is the whole command in a process of its own, on a georeferenced scene with a land mask,
or for the cascade on an SLC. Both sizes have as many ships for their area. A first run on the
small one fills the compilation cache, and is not counted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import shapely
from whole_scene import write_scene

import sarjax
from sarjax.imaging.image import Grid

PIXELS_PER_SHIP = 200_000
WORDS = {"cfar": ["--method", "cfar"], "ssdd": ["--weights", "ssdd"], "cascade": []}


def write_slc(path: Path, side: int) -> None:
    """Speckle with bright hulls."""
    sensor, random = sarjax.PRESETS["radarsat1"], np.random.default_rng(0)
    pixels = random.standard_normal((side, 2 * side), np.float32).view(np.complex64)
    for y, x in random.integers(0, side - 30, (side**2 // PIXELS_PER_SHIP, 2)):
        pixels[y : y + 30, x : x + 5] *= 20
    step = sensor.radar.azimuth_step_m, sensor.radar.range_step_m
    grid = Grid((0.0, sensor.range_m), step, pixels.shape)
    sarjax.write_image(path, sarjax.Image(pixels, grid, sensor.radar))


def write_islands(path: Path, scene: Path) -> None:
    """One for each ten square kilometres."""
    with rasterio.open(scene) as file:
        (west, south, east, north), code = file.bounds, file.crs.to_string()
    count = round((east - west) * (north - south) / 1e7)
    middles = np.random.default_rng(0).uniform([west, south], [east, north], (count, 2))
    islands = shapely.MultiPolygon(shapely.buffer(shapely.points(middles), 400))
    system = {"crs": {"type": "name", "properties": {"name": code}}}
    path.write_text(json.dumps(islands.__geo_interface__ | system))


def inputs(folder: Path, detector: str, side: int) -> list[object]:
    if detector == "cascade":
        write_slc(folder / "scene.npz", side)
        return [folder / "scene.npz"]
    write_scene(folder / "scene.tif", side, side, side**2 // PIXELS_PER_SHIP)
    write_islands(folder / "land.json", folder / "scene.tif")
    return [folder / "scene.tif", "--land", folder / "land.json"]


def cost(folder: Path, words: list[object]) -> np.ndarray:
    """The ships that one command found, its processor time in seconds, and its peak in GB."""
    out = Path(tempfile.mkdtemp(dir=folder))
    command = [sys.executable, "-m", "sarjax", "detect", *map(str, words), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, use = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    ships = len(json.loads((out / "detections.json").read_text()))
    peak_gb = use.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return np.array([ships, use.ru_utime + use.ru_stime, peak_gb])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1500)
    parser.add_argument("--detectors", nargs="+", choices=list(WORDS), default=list(WORDS))
    options = parser.parse_args()
    for detector in options.detectors:
        costs = []
        for side, runs in (options.side, 2), (round(options.side * 10**0.5), 1):
            with tempfile.TemporaryDirectory() as name:
                words = inputs(Path(name), detector, side) + WORDS[detector]
                costs.append([cost(Path(name), words) for _ in range(runs)][-1])
            ships, seconds, peak_gb = costs[-1]
            print(f"{detector}, {side} px: {ships:.0f} ships, {seconds:.1f} s, {peak_gb:.2f} GB")
        _, time, memory = costs[1] / costs[0]
        print(f"{detector}: {time:.1f} times the time, {memory:.1f} times the memory", flush=True)


if __name__ == "__main__":
    main()
