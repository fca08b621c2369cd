"""Writing simulated scenes as a data set. docs/data-sets.md describes the folder."""

import dataclasses
import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from sarjax._backend.fourier import repeatable_jit
from sarjax._backend.memory import require_memory, size_text
from sarjax.data.stream import SPLITS
from sarjax.errors import InputError
from sarjax.formats.documents import known
from sarjax.formats.grey_image import write_picture
from sarjax.formats.image_file import read_image, write_image
from sarjax.formats.labels import yolo as label_files
from sarjax.formats.labels.coco import write_truth
from sarjax.formats.products.limits import require_extra
from sarjax.formats.raw import write_echo
from sarjax.formats.scenes.file import SceneFile, read_scene
from sarjax.formats.scenes.folder import EXPORTS, SceneFolder, opened, scene_name
from sarjax.formats.scenes.truth import motion_series, scene_truth
from sarjax.progress import progress
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Scene
from sarjax.scenes.simulation import Simulation, raw_echo, simulate

ANNOTATIONS, TFDS = "annotations.json", "tfds"
BYTES_PER_SAMPLE, BYTES_PER_PICTURE_PIXEL = 8, 1
_DECIDE_SCENES = ("radar", "extent_m", "scenes", "training_scenes")
"""The keys of a regime on which its scenes depend. The last can widen the beam's reach."""

_raw_echo = repeatable_jit(raw_echo, static_argnums=(0,))


@dataclasses.dataclass(frozen=True)
class Written:
    """What a folder now holds, and how many of its scenes this call simulated."""

    scenes: int
    ships: int
    simulated: int


def simulate_scenes(
    config: str | os.PathLike[str],
    seed: int | None,
    count: int,
    out: str | os.PathLike[str],
    overrides: Mapping[str, str] | None = None,
    *,
    raw: bool = False,
    tfds: bool = False,
    export: Sequence[str] = (),
) -> Written:
    """Writes those of the config's scenes 0 to `count - 1` that `out` lacks, and labels them all.

    Scene `i` comes from regime `i` modulo their number. A `seed` of None is the config's own.
    `export` names the other formats to write them in: `sicd`, `geotiff` or both.
    """
    # Imported here to spare a scene file the wait for the networks.
    from sarjax.training.config import load_experiment

    if not 1 <= count <= len(SPLITS["test"]):
        raise InputError(f"count is {count}. Give a number from 1 to {len(SPLITS['test'])}.")
    export = _exports(export)
    experiment = load_experiment(os.fspath(config), overrides or {})
    seed = experiment.seed if seed is None else seed
    regimes = experiment.regimes[:count]
    streams = [regime.stream(seed) for regime in regimes]
    for stream in streams:
        scatterers = stream.distribution.slots * stream.distribution.scatterers
        _require_room(config, stream.acquisition, scatterers, raw)
    origin = {"config": experiment.name, "seed": seed}
    settings = {
        name: {key: regime[key] for key in _DECIDE_SCENES}
        for name, regime in experiment.config["regimes"].items()
    }
    simulated = 0
    with opened(out, origin | {"regimes": settings}) as folder:
        _require_disk(folder, [stream.acquisition for stream in streams], count, raw, tfds, export)
        for index in progress(range(count), "simulating", "scene"):
            regime, stream = regimes[index % len(regimes)], streams[index % len(regimes)]
            if not _finished(folder, index, raw):
                source = origin | {"regime": regime.name}
                _write(folder, index, stream.acquisition, *stream(index), source, raw)
                simulated += 1
            _export(folder, index, stream.acquisition, export)
        return Written(*_label(folder, tfds), simulated)


def simulate_scene(
    scene_file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    seed: int | None = None,
    *,
    raw: bool = False,
    tfds: bool = False,
    export: Sequence[str] = (),
) -> dict[str, Any]:
    """Writes the scene of a scene file, and returns its truth. `seed` replaces the file's."""
    export = _exports(export)
    written = read_scene(scene_file, seed=seed)
    acquisition, scene = written.acquisition, written.scene
    _require_room(scene_file, acquisition, scene.ships.scatterers.amplitude.size, raw)
    origin = {"scene_file": Path(scene_file).name, "seed": written.seed}
    with opened(out, origin | {"scene_digest": _digest(written)}) as folder:
        result = simulate(acquisition, scene, written.key)
        relative = scene.clutter is not None and scene.clutter.scr_db is not None
        if relative and not np.any(np.asarray(result.labels.valid)):
            raise InputError(
                f"{scene_file}: clutter.scr_db has no ship to refer to, as none lands in the "
                "image. Give sigma0_db, or widen extent_m; sarjax describe gives each ship's shift."
            )
        if not _finished(folder, 0, raw):
            _write(folder, 0, acquisition, scene, result, origin, raw)
        _export(folder, 0, acquisition, export)
        _label(folder, tfds)
    return scene_truth(acquisition, scene, result.labels)


def _digest(written: SceneFile) -> str:
    """Of the scene's values, which takes in those read from other files, and no comments."""
    digest = hashlib.sha256(repr(written.acquisition).encode())
    for path, values in jax.tree.leaves_with_path(written.scene):
        digest.update(jax.tree_util.keystr(path).encode() + np.asarray(values).tobytes())
    return digest.hexdigest()[:16]


def _require_room(
    source: str | os.PathLike[str], acquisition: Acquisition, points: int, raw: bool
) -> None:
    pulses, samples = (acquisition.block if raw else acquisition.smallest_block).shape
    require_memory(
        acquisition.memory_bytes(points, raw=raw),
        f"A scene of {source} is {pulses:,} pulses by {samples:,} samples, with {points:,} "
        "scatterers. Reduce extent_m, the radar's integration_s or the number of ships.",
    )


def _require_disk(
    folder: SceneFolder,
    acquisitions: list[Acquisition],
    count: int,
    raw: bool,
    tfds: bool,
    export: Sequence[str],
) -> None:
    pixels = np.mean([np.prod(acquisition.grid.shape) for acquisition in acquisitions])
    samples = np.mean([np.prod(acquisition.block.shape) for acquisition in acquisitions])
    scene = (BYTES_PER_SAMPLE + 2 * BYTES_PER_PICTURE_PIXEL) * pixels
    needed = max(count - folder.count(), 0) * (scene + raw * BYTES_PER_SAMPLE * samples)
    needed += tfds * count * scene
    for kind in export:
        held = sum(1 for _ in (folder.path / kind).glob("scene_*"))
        needed += max(count - held, 0) * BYTES_PER_SAMPLE * pixels
    if needed > (free := shutil.disk_usage(folder.path).free):
        raise InputError(
            f"{count:,} scenes take about {size_text(int(needed))} more, and {folder.path} has "
            f"{size_text(free)} free. Lower count, or choose another place."
        )


def _finished(folder: SceneFolder, index: int, raw: bool) -> bool:
    """Files are written atomically, so one that exists is whole."""
    paths = [folder.image(index), folder.picture(index), *[folder.raw(index)] * raw]
    paths += label_files.yolo_paths(folder.path, index, scene_name(index))
    return all(path.exists() for path in paths)


def _write(
    folder: SceneFolder,
    index: int,
    acquisition: Acquisition,
    scene: Scene,
    result: Simulation,
    source: dict[str, Any],
    raw: bool,
) -> None:
    truth = source | {"index": index} | scene_truth(acquisition, scene, result.labels)
    motion = motion_series(acquisition, scene)
    if raw:
        write_echo(folder.raw(index), _raw_echo(acquisition, scene), acquisition.grid)
    write_picture(folder.picture(index), result.image)
    write_image(folder.image(index), result.image, labels=result.labels, truth=truth, motion=motion)
    label_files.write_yolo(folder.path, index, folder.labelled(index))


def _exports(kinds: Sequence[str]) -> list[str]:
    kinds = [known(kind, EXPORTS, "export") for kind in dict.fromkeys(kinds)]
    if kinds:
        require_extra("--export")
    return kinds


def _export(folder: SceneFolder, index: int, acquisition: Acquisition, kinds: list[str]) -> None:
    """From the scene's own file, so that a folder gains its exports without being simulated."""
    if not (missing := [kind for kind in kinds if not folder.exported(index, kind).exists()]):
        return
    from sarjax.formats.products.export import write_geotiff, write_sicd

    image, sensor = read_image(folder.image(index)), acquisition.sensor
    if "sicd" in missing:
        write_sicd(folder.exported(index, "sicd"), image, sensor, scene_name(index))
    if "geotiff" in missing:
        write_geotiff(folder.exported(index, "geotiff"), image, sensor)


def _label(folder: SceneFolder, tfds: bool) -> tuple[int, int]:
    """Writes the files that cover the whole folder, and counts its scenes and their boxes."""
    count = folder.count()
    boxes = write_truth(folder.path / ANNOTATIONS, lambda: map(folder.labelled, range(count)))
    label_files.write_yolo_description(folder.path, count)
    if tfds:
        from sarjax.data.tfds import build

        build(folder.path, folder.path / TFDS)
    return count, boxes
