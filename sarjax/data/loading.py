"""Augmented batches of labelled images, which grain prepares ahead of the step."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import grain
import numpy as np
from jaxtyping import Array

from sarjax._backend import devices
from sarjax.boxes import Boxes
from sarjax.data.augmentation import Augmentation, Sources, draw
from sarjax.data.catalogue import Entry
from sarjax.data.records import FileRecords, Record, tfds_records
from sarjax.data.warp import warp

REMEMBERED_BYTES = 2**31
"""So much of a data set stays in memory once it has been read."""

THREADS, BATCHES_AHEAD = 4, 8


def steps_for(epochs: int, images: int, batch: int) -> int:
    """Batches run on from one epoch into the next, so none is short."""
    return math.ceil(epochs * images / batch)


class ImageBatches:
    """Maps a step to images and targets on the device. They depend on the seed and step alone."""

    def __init__(
        self,
        entries: Sequence[Entry],
        augmentation: Augmentation,
        *,
        size: int,
        batch: int,
        epochs: int,
        seed: int,
        records: bool = True,
    ) -> None:
        self.augmentation, self.size, self.batch, self.seed = augmentation, size, batch, seed
        self._closing = steps_for(epochs - augmentation.closing_epochs, len(entries), batch)
        counts = [len(entry.labels.boxes) for entry in entries]
        self._most = max(*counts, 1)
        # Room for the most crowded image beside three ordinary ones.
        self.slots = self._most + 3 * math.ceil(np.mean(counts))

        source = tfds_records(entries, size) if records else FileRecords(entries, size)
        remember = functools.lru_cache(REMEMBERED_BYTES // size**2)
        self._record = remember(source.__getitem__)
        indices = grain.MapDataset.range(len(entries))
        # The second order supplies as many again, as partners in mosaics.
        self._own, self._partners = (indices.shuffle(2 * seed + i).repeat() for i in (0, 1))
        self._steps = grain.MapDataset.range(steps_for(epochs, len(entries), batch))
        self._ahead: Any = None
        self._next: int | None = None

    def __call__(self, step: int) -> tuple[Array, Boxes]:
        if step != self._next:
            self.close()
            options = grain.ReadOptions(THREADS, prefetch_buffer_size=BATCHES_AHEAD)
            self._ahead = iter(self._steps[step:].map(self._prepare).to_iter_dataset(options))
        self._next = step + 1
        pixels, plan, targets = next(self._ahead)
        return warp(pixels, plan, self.augmentation.crop or self.size), targets

    def close(self) -> None:
        """Stops reading ahead."""
        if self._ahead is not None:
            self._ahead.close()
        self._ahead = self._next = None

    def _prepare(self, step: int) -> Any:
        settings = self.augmentation
        if step >= self._closing:
            settings = dataclasses.replace(settings, mosaic=0.0)
        places = range(step * self.batch, (step + 1) * self.batch)
        indices = [order[place] for order in (self._own, self._partners) for place in places]
        sources = self._stacked([self._record(index) for index in indices])
        random = np.random.default_rng([self.seed, step])
        plan, targets = draw(random, sources, self.batch, self.slots, settings)
        return devices.copied((sources.pixels, plan, targets))

    def _stacked(self, records: Sequence[Record]) -> Sources:
        pixels = np.zeros((len(records), self.size, self.size), np.uint8)
        objects = np.full((len(records), self._most, 5), -1, np.float32)
        for index, record in enumerate(records):
            height, width = record["image"].shape
            pixels[index, :height, :width] = record["image"]
            objects[index, : len(record["objects"])] = record["objects"]
        extents = np.array([record["image"].shape[::-1] for record in records], np.int32)
        return Sources(pixels, extents, np.array([r["scale"] for r in records]), objects)
