"""Writing simulated scenes: a complex image and a picture each, and COCO labels for them all."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from sarjax.data.stream import SPLITS
from sarjax.detection.metrics import Labelled
from sarjax.errors import InputError
from sarjax.figures.picture import write_picture
from sarjax.formats.coco import LabelledImage, write_truth
from sarjax.formats.image_file import write_image
from sarjax.formats.scene_file import read_scene
from sarjax.formats.truth import scene_truth
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Scene
from sarjax.scenes.simulation import Simulation, simulate
from sarjax.workflows.memory import require_memory, size_text
from sarjax.workflows.outputs import results_folder

ANNOTATIONS = "annotations.json"
BYTES_PER_PIXEL = 9
"""On disk: eight in the complex image, and about one in the picture."""


def simulate_scenes(
    config: str | os.PathLike[str],
    seed: int | None,
    count: int,
    out: str | os.PathLike[str],
    overrides: Mapping[str, str] | None = None,
) -> list[LabelledImage]:
    """Writes scenes 0 to `count - 1` of the config's stream, and returns their labels.

    Scene `i` comes from regime `i` modulo their number. A `seed` of None is the config's own.
    """
    # Imported here to spare a scene file the wait for the networks.
    from sarjax.workflows.experiment import load_experiment

    if not 1 <= count <= len(SPLITS["test"]):
        raise InputError(f"count is {count}. Give a number from 1 to {len(SPLITS['test'])}.")
    experiment = load_experiment(os.fspath(config), overrides or {})
    seed = experiment.seed if seed is None else seed
    regimes = experiment.regimes[:count]
    streams = [regime.stream(seed) for regime in regimes]
    for stream in streams:
        scatterers = stream.distribution.slots * stream.distribution.scatterers
        _require_room(config, stream.acquisition, scatterers)
    images = []
    with results_folder(out) as place:
        _require_disk(out, [stream.acquisition for stream in streams], count)
        # A log file cannot redraw a bar, and gets one now and then.
        pace = 0.1 if sys.stderr.isatty() else 30.0
        for index in tqdm(range(count), "simulating", unit="scene", mininterval=pace, leave=False):
            regime, stream = regimes[index % len(regimes)], streams[index % len(regimes)]
            source = {"config": experiment.name, "regime": regime.name, "seed": seed}
            scene, result = stream(index)
            images.append(_write(place, index, stream.acquisition, scene, result, source))
        write_truth(place(ANNOTATIONS), images)
    return images


def simulate_scene(
    scene_file: str | os.PathLike[str], out: str | os.PathLike[str], seed: int | None = None
) -> dict[str, Any]:
    """Writes the scene of a scene file, and returns its truth. `seed` replaces the file's."""
    written = read_scene(scene_file, seed=seed)
    acquisition, scene = written.acquisition, written.scene
    _require_room(scene_file, acquisition, scene.ships.scatterers.amplitude.size)
    with results_folder(out) as place:
        result = simulate(acquisition, scene, written.key)
        relative = scene.clutter is not None and scene.clutter.scr_db is not None
        if relative and not np.any(np.asarray(result.labels.valid)):
            raise InputError(
                f"{scene_file}: clutter.scr_db has no ship to refer to, as none lands in the "
                "image. Give sigma0_db, or widen extent_m; sarjax describe gives each ship's shift."
            )
        source = {"scene_file": Path(scene_file).name, "seed": written.seed}
        write_truth(place(ANNOTATIONS), [_write(place, 0, acquisition, scene, result, source)])
    return scene_truth(acquisition, scene, result.labels)


def _require_room(source: str | os.PathLike[str], acquisition: Acquisition, points: int) -> None:
    pulses, samples = acquisition.block.shape
    require_memory(
        acquisition.memory_bytes(points),
        f"A scene of {source} is {pulses:,} pulses by {samples:,} samples, with {points:,} "
        "scatterers. Reduce extent_m, the radar's integration_s or the number of ships.",
    )


def _require_disk(out: str | os.PathLike[str], acquisitions: list[Acquisition], count: int) -> None:
    pixels = np.mean([np.prod(acquisition.grid.shape) for acquisition in acquisitions])
    needed, free = int(BYTES_PER_PIXEL * count * pixels), shutil.disk_usage(out).free
    if needed > free:
        raise InputError(
            f"{count:,} scenes take about {size_text(needed)}, and {out} has {size_text(free)} "
            "free. Lower count, or choose another place."
        )


def _write(
    place: Callable[[str], Path],
    index: int,
    acquisition: Acquisition,
    scene: Scene,
    result: Simulation,
    source: dict[str, Any],
) -> LabelledImage:
    name, labels = f"scene_{index:04d}", result.labels
    truth = source | {"index": index} | scene_truth(acquisition, scene, labels)
    write_image(place(f"{name}.npz"), result.image, labels=labels, truth=truth)
    write_picture(place(f"{name}.png"), result.image)
    valid = np.asarray(labels.valid)
    ships = Labelled(np.asarray(labels.boxes)[valid], np.asarray(labels.moving, int)[valid])
    return LabelledImage(f"{name}.png", *result.image.grid.shape, ships)
