"""Processor time of the commands and readers that `sarjax benchmark` leaves out, as a table.

    python experiments/commands.py
    python experiments/commands.py refocus "evaluate --predictions"

Words choose the rows that hold them. Every input is made here. A command is timed as a process,
from start to finish: with an empty cache of compiled programs, and again with what that left. A
reader, and each floor or peer, is timed as a call, after its imports.
"""

import argparse
import contextlib
import functools
import io
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import PIL.Image
import pyarrow.csv
import rasterio
import scipy.fft
import scipy.io
import yaml
from label_scaling import reading, scoring
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import sarjax
from sarjax.formats.products.export import write_geotiff, write_sicd
from sarjax.formats.raw import read_raw
from sarjax.formats.results.ships import COLUMNS
from sarjax.formats.ship_tables import read_motion

Call = Callable[[], object]
DAY = np.datetime64("2023-06-14T00:00:00")
RADAR = {
    "carrier_hz": 5.4e9,
    "prf_hz": 1600,
    "sample_rate_hz": 40e6,
    "chirp_rate_hz_per_s": 3e12,
    "pulse_s": 11e-6,
    "velocity_mps": 7100,
    "antenna_m": 12,
    "near_range_m": 800e3,
}


class Row(NamedTuple):
    """A command's words, in which OUT is a new name, or a call; and its floor or peer."""

    job: str | Call
    peer: str = ""
    peer_job: Call | None = None


def scene(radar: str, extent_m: tuple[int, int], ships: int = 1, **ship: object) -> str:
    """Writes a scene file, whose ships are by default cargo ships at anchor in waves."""
    usual = {"hull": "cargo", "heading_deg": 65, "motion": "waves"}
    across = np.linspace(-0.5, 0.5, ships + 2)[1:-1] * extent_m[1]
    document = {
        "radar": radar,
        "extent_m": list(extent_m),
        "seed": 7,
        "sea": {"wind_mps": 8, "direction_deg": 200},
        "clutter": {"scr_db": 15, "shape": 3},
        "ships": [usual | {"position_m": [0, y]} | ship for y in across.tolist()],
    }
    Path("scene.yaml").write_text(yaml.safe_dump(document))
    return "scene.yaml"


def rolling(radar: str, extent_m: tuple[int, int], degrees: float) -> list[float]:
    """Writes a rolling ship's scene and its `image.npz`, and returns its box."""
    roll = [{"amplitude_deg": degrees, "period_s": 11, "phase_deg": 50}]
    file = sarjax.read_scene(scene(radar, extent_m, motion={"roll": roll}))
    result = jax.jit(sarjax.simulate, static_argnums=0)(file.acquisition, file.scene, file.key)
    sarjax.write_image("image.npz", result.image)
    return np.clip(result.labels.boxes[0], 0, np.tile(result.image.grid.shape[::-1], 2)).tolist()


def refocusing(radar: str, extent_m: tuple[int, int], degrees: float) -> Row:
    box = ",".join(map(str, rolling(radar, extent_m, degrees)))
    return Row(f"refocus image.npz --box {box} --out OUT")


def fitting(extent_m: tuple[int, int], degrees: float) -> Row:
    rolling("long_cpi", extent_m, degrees)
    return Row("fit image.npz --scene scene.yaml --out OUT")


def studying(radar: str, extent_m: tuple[int, int], **ship: object) -> Row:
    return Row(f"sensitivity --scene {scene(radar, extent_m, **ship)} --out OUT")


def speckle(shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((*shape, 2), "f").view("F")[..., 0]


def focusing(shape: tuple[int, int]) -> Row:
    def bare_ffts() -> np.ndarray:
        spectrum = scipy.fft.fft(scipy.fft.fft(np.load("raw.npy"), axis=0))
        return scipy.fft.ifft(scipy.fft.ifft(spectrum), axis=0)

    np.save("raw.npy", speckle(shape))
    Path("radar.yaml").write_text(json.dumps(RADAR))
    return Row("focus raw.npy --radar radar.yaml --out OUT.npz", "Four bare FFTs", bare_ffts)


def predictions(images: int, ships: int, guesses: int) -> Row:
    def pycocotools() -> None:
        truth = json.loads(Path("truth.json").read_text())
        for number, label in enumerate(truth["annotations"], 1):
            label |= {"id": number, "area": label["bbox"][2] * label["bbox"][3], "iscrowd": 0}
        with contextlib.redirect_stdout(io.StringIO()):
            index = COCO()
            index.dataset = truth | {"info": {}}
            index.createIndex()
            evaluation = COCOeval(index, index.loadRes("found.json"), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()

    scoring(Path(), images, ships, guesses)
    return Row("evaluate --predictions found.json --truth truth.json", "pycocotools", pycocotools)


def against_ais(vessels: int, reports: int) -> Row:
    """A day of each vessel's reports, in order of time, and an image at noon that shows a tenth."""
    random, count = np.random.default_rng(0), vessels * reports
    places, vessel = random.uniform((8, 54), (13, 58), (vessels, 2)), np.arange(count) % vessels
    table = {
        "MMSI": 219_000_000 + vessel,
        "BaseDateTime": (DAY + np.sort(random.integers(86_400, size=count))).astype(str),
        "LAT": places[vessel, 1].round(5),
        "LON": places[vessel, 0].round(5),
        "SOG": np.zeros(count),
        "COG": random.uniform(0, 360, count).round(1),
        "Heading": vessel % 360,
        "VesselName": np.char.add("VESSEL ", vessel.astype(str)),
        "Length": 20 + vessel % 300,
        "Width": 5 + vessel % 40,
    }
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pyarrow.table(table), "ais.csv", plain)
    seen = places[: vessels // 10]
    found = dict.fromkeys(COLUMNS, np.ones(len(seen))) | {"ship": np.arange(len(seen))}
    found |= {"longitude": seen[:, 0], "latitude": seen[:, 1], "state": ["static"] * len(seen)}
    found["time"] = [f"{DAY + 43_200}Z"] * len(seen)
    pyarrow.csv.write_csv(pyarrow.table(found), "detections.csv")
    read = functools.partial(pyarrow.csv.read_csv, "ais.csv")
    return Row("evaluate --predictions detections.csv --truth ais.csv", "Arrow's read", read)


def labelled_folder(images: int) -> Row:
    def decode() -> None:
        for path in Path().glob("*.png"):
            PIL.Image.open(path).load()

    reading(Path(), images, coco=True)
    return Row("describe --config ssdd_short --config.data.root=.", "Pillow's decoding", decode)


def reader(kind: str, side_m: int) -> Row:
    """An SLC, read whole."""

    def through_product(path: str) -> np.ndarray:
        with sarjax.open_product(path) as product:
            return product.samples((0, 0), product.shape)

    def through_gdal(path: str) -> np.ndarray:
        with rasterio.open(path) as file:
            return file.read()

    sensor = sarjax.PRESETS["short_cpi"]
    grid = sarjax.Acquisition(sensor, (side_m * 2.5, side_m)).grid
    image, path = sarjax.Image(speckle(grid.shape), grid, sensor.radar), f"image.{kind}"
    if kind == "npz":
        sarjax.write_image(path, image)
        return Row(lambda: sarjax.read_image(path), "NumPy's read", lambda: np.load(path)["slc"])
    if kind == "mat":
        scipy.io.savemat(path, {"echo": image.pixels})
        return Row(lambda: read_raw(path), "SciPy's read", lambda: scipy.io.loadmat(path))
    if kind == "tif":
        write_geotiff(path, image, sensor)
    else:
        write_sicd(path, image, sensor, "image")
    return Row(lambda: through_product(path), "GDAL's read", lambda: through_gdal(path))


def picture(side: int) -> Row:
    PIL.Image.fromarray((60 * abs(speckle((side, side)))).astype("B")).save("grey.jpg")
    return Row(
        lambda: sarjax.read_grey("grey.jpg"),
        "Pillow's decoding",
        lambda: PIL.Image.open("grey.jpg").load(),
    )


def motion_table(rows: int) -> Row:
    time_s = np.arange(rows) / 50
    columns = np.c_[time_s, np.sin(np.outer(time_s, [0.7, 0.5, 0.9]))]
    header = "time_s,heave_m,roll_deg,pitch_deg"
    np.savetxt("motion.csv", columns, "%.5f", ",", header=header, comments="")
    read = functools.partial(np.loadtxt, "motion.csv", delimiter=",", skiprows=1)
    return Row(lambda: read_motion("motion.csv"), "NumPy's read", read)


HEAVING = {"heave": [{"amplitude_m": 0.3, "period_s": 9}]}
ROWS: dict[str, Callable[[], Row]] = {
    "`--help`": lambda: Row("--help"),
    "`describe`, a scene of 3 ships": lambda: Row(
        f"describe --scene {scene('short_cpi', (1200, 900), 3)}"
    ),
    "`describe`, `mixed`": lambda: Row("describe --config mixed"),
    "`describe`, 5,000 labelled images": lambda: labelled_folder(5000),
    "`simulate`, 50 scenes": lambda: Row("simulate --config short_cpi --count 50 --out OUT"),
    "`simulate`, 500 chips": lambda: Row(
        "simulate --config short_cpi --kind chips --count 500 --out OUT"
    ),
    "`focus`, 700 x 900 samples": lambda: focusing((700, 900)),
    "`focus`, 6,000 x 4,000": lambda: focusing((6000, 4000)),
    "`evaluate --predictions`, 100 images of 12 boxes": lambda: predictions(100, 3, 4),
    "`evaluate --predictions`, 2,000 images of 60": lambda: predictions(2000, 4, 15),
    "`evaluate`, 20,000 AIS reports": lambda: against_ais(200, 100),
    "`evaluate`, 4 million AIS reports": lambda: against_ais(8000, 500),
    "`evaluate --weights`, 10 scenes": lambda: Row(
        "evaluate --weights cascade --config short_cpi --count 10"
    ),
    "`sensitivity`, a heaving ship, short CPI": lambda: studying(
        "short_cpi", (900, 500), motion=HEAVING
    ),
    "`sensitivity`, a ship in waves, long CPI": lambda: studying("long_cpi", (9000, 400)),
    "`refocus`, a rolling ship, RADARSAT-1": lambda: refocusing("radarsat1", (1500, 500), 4),
    "`refocus`, a rolling ship, long CPI": lambda: refocusing("long_cpi", (12000, 400), 4),
    "`fit`, a rolling ship, 3 km of long CPI": lambda: fitting((3000, 250), 1),
    "`fit`, a rolling ship, 14 km": lambda: fitting((14000, 400), 4),
    "`export`, `ssdd`": lambda: Row("export --weights ssdd --out OUT.onnx"),
    "`export`, a cascade's second stage": lambda: Row(
        "export --weights cascade --stage classifying --batch 16 --out OUT.onnx"
    ),
    "`read_image`, 28 million pixels": lambda: reader("npz", 4000),
    "`read_raw`, a `.mat` of those": lambda: reader("mat", 4000),
    "`open_product`, a GeoTIFF of those": lambda: reader("tif", 4000),
    "`open_product`, a SICD of those": lambda: reader("nitf", 4000),
    "`open_product`, a SICD of 70,000": lambda: reader("nitf", 200),
    "`read_grey`, a JPEG of 4,000 px": lambda: picture(4000),
    "`read_motion`, 200,000 rows": lambda: motion_table(200_000),
}


def call_seconds(call: Call) -> float:
    """Of the second call, unless the first is so long that imports are no part of it."""
    for _ in range(2):
        began = time.process_time()
        call()
        if (seconds := time.process_time() - began) > 3:
            break
    return seconds


def command_seconds(words: str, cache: Path) -> Iterator[float]:
    """Cold, and then with the cache if anything was compiled into it."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    compiled = cache / "sarjax" / "compiled"
    shutil.rmtree(compiled, ignore_errors=True)
    variables = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    for out in "cold", "cached":
        command = [sys.executable, "-m", "sarjax", *words.replace("OUT", out).split()]
        environment, before = variables | {"XDG_CACHE_HOME": str(cache)}, used()
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        yield used() - before
        if not any(compiled.glob("*-cache")):
            return


def shown(seconds: float) -> str:
    return f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the inputs and the results")
    options = parser.parse_args()
    print("| Work | Cold, s | Cached, s | Floor or peer | Its time, s |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        cache = Path(temporary, "cache")
        # The first command on a machine also tries out XLA's flags.
        next(command_seconds("describe --config short_cpi", cache))
        for number, (name, make) in enumerate(ROWS.items()):
            if not any(word in name for word in options.words):
                continue
            (folder := Path(options.keep or temporary, str(number))).mkdir(parents=True)
            with contextlib.chdir(folder):
                job, peer, peer_job = make()
                times = [call_seconds(job)] if callable(job) else command_seconds(job, cache)
                cold, cached, *_ = *map(shown, times), ""
                floor = shown(call_seconds(peer_job)) if peer_job else ""
            print(f"| {name} | {cold} | {cached} | {peer} | {floor} |", flush=True)


if __name__ == "__main__":
    main()
