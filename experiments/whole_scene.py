"""Time and peak memory of `sarjax detect` on a whole GRD, beside ONNX Runtime on all its tiles.

    python experiments/whole_scene.py --size 25000 17000

The scene is K clutter with bright hulls and a slanted border of zeros, in a GeoTIFF that is
stored in strips, as Sentinel-1's are. The command's time is all of it: starting, reading,
compiling, searching, drawing and writing. ONNX Runtime is timed on some tiles before and after it,
and does nothing but run the network. This needs the extras `products` and `benchmark`.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from sarjax.analysis.workloads.networks import SPACING_M, grd_strips, grd_tiles, onnx_job
from sarjax.analysis.workloads.timing import Job
from sarjax.detection.detector import SIDE
from sarjax.formats.weights import read_detector


def write_scene(path: Path, columns: int, rows: int, ships: int | None = None) -> np.ndarray:
    """Returns the x and y of each ship."""
    grid = {"crs": "EPSG:32631", "transform": from_origin(4e5, 6e6, SPACING_M, SPACING_M)}
    top, places = 0, []
    with rasterio.open(path, "w", "GTiff", columns, rows, 1, dtype="uint16", **grid) as file:
        for strip, own in grd_strips(columns, rows, ships):
            file.write(strip, 1, window=Window(0, top, columns, len(strip)))
            top, places = top + len(strip), places + own
    return np.array(places)


def seconds_each(job: Job, calls: int) -> np.ndarray:
    """Wall and CPU seconds."""
    job()
    start = np.array([time.perf_counter(), time.process_time()])
    for _ in range(calls):
        job()
    return (np.array([time.perf_counter(), time.process_time()]) - start) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(25_000, 17_000), metavar=("X", "Y"))
    parser.add_argument("--weights", default="ssdd")
    parser.add_argument("--peer-tiles", type=int, default=40)
    options = parser.parse_args()
    network, tiles = read_detector(options.weights)[0].network, grd_tiles(*options.size)
    peer = onnx_job(network, np.zeros((1, SIDE, SIDE, 1), np.float32))
    with tempfile.TemporaryDirectory() as folder:
        scene, out = Path(folder) / "scene.tif", Path(folder) / "found"
        places = write_scene(scene, *options.size)
        before = seconds_each(peer, options.peer_tiles)
        command = [sys.executable, "-m", "sarjax", "detect", scene, "--out", out]
        start, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*command, "--weights", options.weights], check=True)
        wall, use = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        alone = (before + seconds_each(peer, options.peer_tiles)) / 2
        found = json.loads((out / "detections.json").read_text())

    boxes = np.reshape([entry["bbox"] for entry in found], (1, -1, 4))
    offsets = places[:, None] - boxes[..., :2]
    held = ((offsets >= 0) & (offsets <= boxes[..., 2:])).all(-1)
    print(f"{held.any(1).sum()} of {len(places)} ships found, in {len(found)} boxes")
    print(f"Peak memory: {use.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB")
    cpu = use.ru_utime + use.ru_stime - used.ru_utime - used.ru_stime
    for clock, seconds, each in zip(("wall", "CPU"), (wall, cpu), alone, strict=True):
        print(
            f"{seconds:.1f} s of {clock} time, which is {seconds / (tiles * each):.0%} of "
            f"ONNX Runtime's {tiles * each:.1f} s for {tiles} tiles"
        )


if __name__ == "__main__":
    main()
