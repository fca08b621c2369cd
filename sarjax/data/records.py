"""Training images at the network's size: made from their files, or kept as a TFDS data set."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sarjax.data.catalogue import Entry, fingerprint
from sarjax.detection.letterbox import resized
from sarjax.formats.files import unwritable
from sarjax.formats.grey_image import read_grey
from sarjax.runtime import cache_folder

NAME, VERSION, SPLIT = "sarjax_images", "1.0.0", "train"
IMAGES_PER_SHARD = 1024

Record = dict[str, np.ndarray]


class FileRecords:
    """Each entry as an `image` whose longer side is `size`, the `scale` that made it so, and
    `objects`: rows of x0, y0, x1, y1 and class. Difficult objects are left out.
    """

    def __init__(self, entries: Sequence[Entry], size: int) -> None:
        self.entries, self.size = entries, size

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Record:
        entry = self.entries[index]
        labels, scale = entry.labels, self.size / max(entry.shape)
        image = resized(read_grey(entry.path), scale)
        boxes = labels.boxes * np.tile(np.divide(image.shape, entry.shape)[::-1], 2)
        objects = np.column_stack([boxes, labels.classes])[~labels.crowd].astype(np.float32)
        return {"image": image, "scale": np.array(scale, np.float32), "objects": objects}


def tfds_records(entries: Sequence[Entry], size: int) -> Any:
    """The same records as a TFDS data source, which is written to the cache the first time."""
    import tensorflow_datasets as tfds  # Here, as it takes seconds.

    folder = cache_folder() / "datasets" / f"{fingerprint(entries)}-{size}-{VERSION}"
    if not folder.exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix="incomplete-"))
            try:
                _write(tfds, FileRecords(entries, size), draft)
                if not folder.exists():  # Another run may have been quicker.
                    draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        except OSError as error:
            raise unwritable(folder, error) from error
    return tfds.builder_from_directory(folder).as_data_source(SPLIT)


def _write(tfds: Any, records: FileRecords, folder: Path) -> None:
    features = {
        "image": tfds.features.Tensor(shape=(None, None), dtype=np.uint8, encoding="bytes"),
        "scale": tfds.features.Tensor(shape=(), dtype=np.float32),
        "objects": tfds.features.Tensor(shape=(None, 5), dtype=np.float32, encoding="bytes"),
    }
    identity = tfds.core.DatasetIdentity(
        name=NAME, version=tfds.core.Version(VERSION), data_dir=str(folder), module_name=__name__
    )
    info = tfds.core.DatasetInfo(
        builder=identity,
        description="Labelled images, resized by sarjax",
        features=tfds.features.FeaturesDict(features),
    )
    # Unlike a DatasetBuilder, this keeps the order and never looks for the data set online.
    writer = tfds.core.SequentialWriter(info, IMAGES_PER_SHARD, file_format="array_record")
    writer.initialize_splits([SPLIT])
    for index in range(len(records)):
        writer.add_examples({SPLIT: [records[index]]})
    writer.close_all()
