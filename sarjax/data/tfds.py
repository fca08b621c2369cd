"""Writing TFDS data sets without TensorFlow or the network, such as a folder of scenes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds  # type: ignore[import-untyped]

from sarjax.errors import InputError
from sarjax.formats.files import atomic, beside, locked, writing
from sarjax.formats.scenes.folder import SceneFolder, scene_name
from sarjax.physics.ship import STATES

NAME, VERSION, SPLIT = "sarjax_scenes", "1.0.0", "scenes"
PER_SHARD = 256

_KEYS = ("slc", "azimuth_m", "range_m", "boxes", "moving", "motion_time_s", "motion")


def tensor(shape: tuple[int | None, ...], dtype: type = np.float32) -> Any:
    return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes")


def features() -> dict[str, Any]:
    """Regimes differ in size, so every side is free. TFDS has no complex type."""

    ship = {"bbox": tfds.features.BBoxFeature(), "label": tfds.features.ClassLabel(names=STATES)}
    return {
        "name": tfds.features.Text(),
        "image": tfds.features.Image(shape=(None, None, 1), encoding_format="png"),
        "slc": tensor((None, None, 2)),
        "azimuth_m": tensor((None,), np.float64),
        "range_m": tensor((None,), np.float64),
        "objects": tfds.features.Sequence(ship),
        # Rows of ship, time and six motions. TFDS cannot read an empty array of two free sides.
        "motion": tensor((None, 8)),
        "metadata": tfds.features.Text(),
        "truth": tfds.features.Text(),
    }


def build(scenes: str | os.PathLike[str], data_dir: str | os.PathLike[str]) -> Path:
    """Writes the scenes of a folder, in order, and returns the data set's own folder.

    One that is already in `data_dir` is replaced, once the new one is whole.
    """
    folder, target = SceneFolder(Path(scenes)), Path(data_dir) / NAME / VERSION
    if not (count := folder.count()):
        raise InputError(f"{scenes} has no scene_0000.npz. Give a folder that simulate wrote.")
    examples = (_example(folder, index) for index in range(count))
    write_records(target, NAME, features(), {SPLIT: examples}, replace=True)
    return target


def write_records(
    target: Path,
    name: str,
    features: Mapping[str, Any],
    splits: Mapping[str, Iterable[Any]],
    *,
    replace: bool,
) -> None:
    """Writes a data set beside `target`, and renames it when it is whole.

    A `DatasetBuilder` would gather a gigabyte of examples to shuffle them, and look for the data
    set online. The sequential writer holds one example, and keeps the order.
    """
    with writing(target), locked(beside(target, "-builder"), wait=True):
        if target.exists() and not replace:  # Another process was quicker.
            return
        with atomic(target) as draft:
            draft.mkdir()
            version = tfds.core.Version(VERSION)
            identity = tfds.core.DatasetIdentity(name, version, str(draft), __name__)
            info = tfds.core.DatasetInfo(
                builder=identity,
                description="SAR images of ships, written by sarjax",
                features=tfds.features.FeaturesDict(dict(features)),
            )
            writer = tfds.core.SequentialWriter(info, PER_SHARD, file_format="array_record")
            writer.initialize_splits(list(splits))
            for split, examples in splits.items():
                for example in examples:
                    writer.add_examples({split: [example]})
            writer.close_all()


def _example(folder: SceneFolder, index: int) -> dict[str, Any]:
    arrays = folder.arrays(index, *_KEYS, "metadata", "truth")
    slc, boxes, moving = arrays.pop("slc"), arrays.pop("boxes"), arrays.pop("moving")
    time, motion = arrays.pop("motion_time_s"), arrays.pop("motion")
    ship = np.indices(time.shape, np.float32)[0]
    rows, columns = slc.shape
    objects = [
        {"bbox": tfds.features.BBox(y0, x0, y1, x1), "label": int(state)}
        for (x0, y0, x1, y1), state in zip(boxes / ([columns, rows] * 2), moving, strict=True)
    ]
    return arrays | {
        "name": scene_name(index),
        "image": os.fspath(folder.picture(index)),
        "slc": np.stack([slc.real, slc.imag], axis=-1),
        "objects": objects,
        "motion": np.dstack([ship, time, motion]).reshape(-1, 8),
        "metadata": str(arrays["metadata"]),
        "truth": str(arrays["truth"]),
    }
