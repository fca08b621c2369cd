"""The cascade's first stage: regions from tiles of intensity, by a network or by CFAR."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sarjax._backend.compiled import compiled
from sarjax.boxes import Boxes
from sarjax.detection.cfar import Cfar
from sarjax.detection.scanning import Progress, TileDetector, scan, unwatched
from sarjax.detection.suppression import suppress
from sarjax.detection.tiling import scaled
from sarjax.detection.view import View
from sarjax.detection.windows import Windows
from sarjax.models.yolo import Yolo

SCREENING_THRESHOLD = 0.25
MOST_PER_TILE = 64
BATCH = 2
"""Tiles or chips in a call. It is fixed, so that each network compiles once."""


class Screen:
    """A network in evaluation mode, and the lowest score that it passes on."""

    def __init__(self, network: Yolo, threshold: float = SCREENING_THRESHOLD) -> None:
        self.find = functools.partial(compiled(_find, network), np.float32(threshold))


def regions_of(
    windows: Windows, view: View, screen: Screen | Cfar, progress: Progress = unwatched
) -> Boxes:
    """The boxes from every scale of the view, in order down the image, as files are read."""
    found = []
    for looks in view.looks:
        if isinstance(screen, Cfar):
            detector = screen.on_tiles(np.multiply(windows.grid.step_m, looks))
        else:
            detector = TileDetector(screen.find, view.tile, BATCH)
        found.append(scan(detector, windows.amplitude, windows.inside, looks, progress))
    regions = Boxes.concatenate(found)
    if isinstance(screen, Cfar):  # Labels are padded by a cell.
        padding = np.kron([[-1, 1]], np.divide(windows.cell_m, windows.grid.step_m)[::-1])
        regions = Boxes.of(regions.boxes + padding, regions.classes, regions.scores)
    return regions[np.argsort(regions.boxes[:, 1], kind="stable")]


def _find(network: Yolo, threshold: Array, amplitudes: Array) -> Boxes:
    # With a peak of one, squaring is safe in any unit.
    tiles = jnp.square(amplitudes / amplitudes.max((1, 2), keepdims=True))
    found = network(jax.vmap(scaled)(tiles))
    best = functools.partial(suppress, threshold=threshold, iou_threshold=0.5, limit=MOST_PER_TILE)
    return jax.vmap(best)(found.boxes, found.scores)
