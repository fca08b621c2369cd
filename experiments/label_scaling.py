"""How the processor time and memory of `evaluate`, and of reading a labelled folder, grow with ten
times the work. Memory is what the call adds to the peak of a process of its own.

    python experiments/label_scaling.py
"""

import functools
import gc
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from sarjax import evaluate_predictions
from sarjax.data.folder import DataSettings, read_catalogue

SIDE = 64
Job = Callable[[], object]


def write_truth(path: Path, images: int, ships: int) -> list[dict[str, Any]]:
    """Each image has its ships on a grid."""
    across = int(np.ceil(np.sqrt(ships)))
    boxes = [[30 * (n % across), 30 * (n // across), 20, 12] for n in range(ships)]
    labels = [{"image_id": i, "category_id": 1, "bbox": b} for i in range(images) for b in boxes]
    listed = [{"id": i, "file_name": f"{i}.png"} for i in range(images)]
    categories = [{"id": 1, "name": "ship"}]
    path.write_text(json.dumps({"images": listed, "categories": categories, "annotations": labels}))
    return labels


def scoring(folder: Path, images: int, ships: int, guesses: int) -> Job:
    random = np.random.default_rng(0)
    found = [
        label | {"bbox": (label["bbox"] + random.normal(0, 1, 4)).tolist(), "score": score}
        for label in write_truth(folder / "truth.json", images, ships)
        for score in random.random(guesses)
    ]
    (folder / "found.json").write_text(json.dumps(found))
    return functools.partial(evaluate_predictions, folder / "found.json", folder / "truth.json")


def reading(folder: Path, images: int, coco: bool) -> Job:
    random = np.random.default_rng(0)
    for index in range(images):
        pixels = random.integers(256, size=(SIDE, SIDE), dtype=np.uint8)
        PIL.Image.fromarray(pixels).save(folder / f"{index}.png", compress_level=0)
        if not coco:
            (folder / f"{index}.txt").write_text("0 0.2 0.2 0.3 0.2\n0 0.6 0.2 0.3 0.2\n")
    if coco:
        write_truth(folder / "annotations.json", images, 2)
    else:
        (folder / "all.txt").write_text("".join(f"./{index}.png\n" for index in range(images)))
        (folder / "data.yaml").write_text("train: all.txt\n")
    return functools.partial(read_catalogue, DataSettings(str(folder)))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


def prepared(name: str, folder: Path, size: int) -> Job:
    return CASES[name][1](folder, size)


def measured(job: Job) -> tuple[float, float]:
    gc.freeze()  # A full collection would walk all that JAX imported, and only a long call has one.
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    job()
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - began, added * (1 if sys.platform == "darwin" else 1024) / 1e6


def cost(name: str, size: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        return apart(measured, apart(prepared, name, Path(folder), size))


CASES: dict[str, tuple[int, Callable[[Path, int], Job]]] = {
    "evaluate, images of 20 detections": (232, lambda folder, n: scoring(folder, n, 2, 10)),
    "evaluate, ships in one scene": (300, lambda folder, n: scoring(folder, 1, n, 2)),
    "folder, images with YOLO's labels": (1000, lambda folder, n: reading(folder, n, coco=False)),
    "folder, images with COCO's labels": (1000, lambda folder, n: reading(folder, n, coco=True)),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first:  # Pays for the imports.
        scoring(Path(first), 1, 1, 1)()
        reading(Path(first), 1, coco=True)()
    for name, (usual, _) in CASES.items():
        (short, small), (long, large) = cost(name, usual), cost(name, 10 * usual)
        print(
            f"{name}, {usual} to {10 * usual}: time x {long / short:.1f} ({short:.2f} to "
            f"{long:.2f} s), memory x {large / small:.1f} ({small:.1f} to {large:.1f} MB)",
            flush=True,
        )
