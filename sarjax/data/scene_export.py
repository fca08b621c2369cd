"""Writing simulated scenes as a data set. docs/data-sets.md describes the folder."""

import dataclasses
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sarjax._backend.fourier import repeatable_jit
from sarjax._backend.memory import require_memory, size_text
from sarjax.data.datasets import read_data
from sarjax.data.stream import SPLITS, Stream, require_count
from sarjax.errors import InputError
from sarjax.formats.coco import write_truth
from sarjax.formats.config import ConfigLike
from sarjax.formats.documents import known
from sarjax.formats.echo_file import write_echo
from sarjax.formats.files import atomic
from sarjax.formats.grey_image import write_picture
from sarjax.formats.image_file import read_image, write_image
from sarjax.formats.labels import yolo
from sarjax.formats.products.metadata import require_extra
from sarjax.formats.scene_file import read_scene
from sarjax.formats.scenes.folder import EXPORTS, SceneFolder, opened, scene_name
from sarjax.formats.scenes.truth import motion_series, scene_truth
from sarjax.physics.ship import STATES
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
    config: ConfigLike,
    seed: int | None,
    count: int,
    out: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    split: str | None = None,
    raw: bool = False,
    tfds: bool = False,
    export: Sequence[str] = (),
) -> Written:
    """Writes a config's first scenes, with COCO and YOLO labels. Those in `out` already are kept.

    Args:
        config: A config that simulates, by name or path, or a `ConfigDict`.
        seed: None for the config's own.
        count: How many scenes. Scene `i` comes from regime `i` modulo their number.
        out: A new folder, or one to continue.
        overrides: Values to set in the config, by dotted key.
        split: "train", "validation" or "test", which share no scene. None is "test".
        raw: Whether to write the ships' raw echoes too.
        tfds: Whether to write a TFDS data set too.
        export: Other formats to write each SLC in: "sicd", "geotiff" or both.

    Example:
        >>> import sarjax
        >>> sarjax.simulate_scenes("short_cpi", seed=0, count=2, out="scenes").scenes
        2
    """
    require_count(count, split := split or "test")
    export = _exports(export)
    name, data, values = read_data(config, overrides, seed)
    data.require_regimes(name)
    regimes, first = data.regimes[:count], SPLITS[split].start
    drawn = [r.training_distribution if split == "train" else r.distribution for r in regimes]
    streams = [Stream(r.acquisition, own, data.seed) for r, own in zip(regimes, drawn, strict=True)]
    for stream in streams:
        scatterers = stream.distribution.slots * stream.distribution.scatterers
        _require_room(name, stream.acquisition, scatterers, raw)

    origin = {"config": name, "seed": data.seed, "split": split}
    settings = {
        name: {key: regime.get(key) for key in _DECIDE_SCENES}
        for name, regime in values["regimes"].items()
    }
    simulated = 0
    with opened(out, origin | {"regimes": settings}) as folder:
        _require_disk(folder, [stream.acquisition for stream in streams], count, raw, tfds, export)
        for index in progress(range(count), "simulating", "scene"):
            regime, stream = regimes[index % len(regimes)], streams[index % len(regimes)]
            if not _finished(folder, index, raw):
                source = origin | {"regime": regime.name}
                _write(folder, index, stream.acquisition, *stream(first + index), source, raw)
                simulated += 1
            _copy_for_yolo(folder, index, split)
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
    """Writes the scene of a scene file, as `simulate_scenes` does, and returns its ground truth.

    Args:
        scene_file: In YAML or JSON.
        out: A new folder, or one that holds the same scene.
        seed: In place of the file's.
        raw: Whether to write the ships' raw echoes too.
        tfds: Whether to write a TFDS data set too.
        export: Other formats to write the SLC in: "sicd", "geotiff" or both.

    Example:
        >>> import sarjax
        >>> import pathlib
        >>> ship = "{hull: patrol, position_m: [0, 0]}"
        >>> text = f"{{radar: short_cpi, extent_m: [200, 50], ships: [{ship}]}}"
        >>> _ = pathlib.Path("scene.yaml").write_text(text)
        >>> sarjax.simulate_scene("scene.yaml", "scene")["ships"][0]["state"]
        'static'
    """
    export = _exports(export)
    written = read_scene(scene_file, seed=seed)
    acquisition, scene = written.acquisition, written.scene
    _require_room(scene_file, acquisition, scene.ships.scatterers.amplitude.size, raw)
    origin = {"scene_file": Path(scene_file).name, "seed": written.seed}
    with opened(out, origin | {"scene_digest": written.digest}) as folder:
        result = simulate(acquisition, scene, written.key)
        relative = scene.clutter is not None and scene.clutter.scr_db is not None
        if relative and not np.any(np.asarray(result.labels.valid)):
            raise InputError(
                f"{scene_file}: clutter.scr_db has no ship to refer to, as none lands in the "
                "image. Give sigma0_db, or widen extent_m; sarjax describe gives each ship's shift."
            )
        if not _finished(folder, 0, raw):
            _write(folder, 0, acquisition, scene, result, origin, raw)
        _copy_for_yolo(folder, 0, "train")  # A scene written by hand is in no split.
        _export(folder, 0, acquisition, export)
        _label(folder, tfds)
    return scene_truth(acquisition, scene, result.labels)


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


def _copy_for_yolo(folder: SceneFolder, index: int, split: str) -> None:
    picture, labels = yolo.yolo_paths(folder.path, split, scene_name(index))
    if picture.exists() and labels.exists():
        return
    # Not a link: trainers may write an image anew, and archives and cloud drives drop links.
    with atomic(picture) as temporary:
        shutil.copyfile(folder.picture(index), temporary)
    yolo.write_labels(labels, *folder.labelled(index)[1:])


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
    yolo.write_description(folder.path, STATES)
    if tfds:
        from sarjax.data.tfds import build

        build(folder.path, folder.path / TFDS)
    return count, boxes
