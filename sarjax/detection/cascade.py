"""The two-stage detector: screen intensity tiles, backtrack each region, then judge its chip."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from sarjax.batching import each
from sarjax.detection.metrics import Detected
from sarjax.detection.suppression import Detections, suppress
from sarjax.detection.tiling import distinct, join_tiles, multilook, scaled, tile_corners
from sarjax.detection.view import View, suitable_view
from sarjax.errors import InputError
from sarjax.imaging.features import ChipSettings, chip, chip_frame, out_of_chip
from sarjax.imaging.image import Image, power
from sarjax.models.yolo import Yolo

SCREENING_THRESHOLD = 0.25
THRESHOLD = 0.25
MOST_PER_TILE = 64
SAME_SHIP = 0.7
"""Two results are one ship if they share more than this part of the smaller box."""

BATCH = 2
"""Tiles or chips in a call. It is fixed, so that each network compiles once."""


@dataclass(frozen=True)
class Findings:
    """What a cascade found in one image, best first. Classes index `STATES`."""

    ships: Detected
    chips: Float[np.ndarray, "ships size size 3"]
    regions: Detected
    """What the first stage proposed."""


class Cascade:
    """Two networks in evaluation mode, and the views of the radars that they were trained for."""

    def __init__(self, screening: Yolo, classifying: Yolo, views: Sequence[View]) -> None:
        self.screening, self.classifying, self.views = screening, classifying, tuple(views)
        self._screen = functools.partial(_screen, *nnx.split(screening))
        self._judge = functools.partial(_judge, *nnx.split(classifying))

    def view_of(self, image: Image) -> View:
        view = suitable_view(self.views, image.radar, image.grid.middle_range_m)
        if view is None:
            radar = image.radar
            raise InputError(
                f"the weights are for radars like {', '.join(view.name for view in self.views)}, "
                f"and this is {radar.mode} with pixels of {radar.azimuth_step_m:.3g} x "
                f"{radar.range_step_m:.3g} m at {radar.carrier_hz / 1e9:.3g} GHz; train a cascade "
                "for it with `sarjax train`, and give that with --weights"
            )
        return view

    def __call__(self, image: Image, threshold: float = THRESHOLD) -> Findings:
        """Find the ships. A score is the geometric mean of the two stages' scores."""
        view = self.view_of(image)
        pixels, inside = _prepared(np.asarray(image.pixels))
        image = image.replace(pixels=jnp.asarray(pixels))
        regions = self._regions(image, inside, view)

        size = view.chips.size
        chips = np.empty((0, size, size, 3), np.float32)
        boxes, scores, classes = regions.boxes, regions.scores, regions.classes
        if len(boxes):
            chips, frames = _in_batches(lambda b: _chips(image, b, view.chips), regions.boxes)
            within, by_state = _in_batches(self._judge, chips)
            static, moving = by_state.T
            classes = (moving > view.moving_odds * static).astype(int)
            boxes = np.asarray(out_of_chip(jnp.asarray(within), jnp.asarray(frames), view.chips))
            boxes = np.clip(boxes, np.tile(inside[:2], 2), np.tile(inside[2:], 2))
            scores = np.sqrt(regions.scores * np.where(classes, moving, static))
        kept = distinct(boxes, scores, SAME_SHIP)
        kept = kept[scores[kept] >= threshold]
        return Findings(Detected(boxes[kept], scores[kept], classes[kept]), chips[kept], regions)

    def _regions(self, image: Image, inside: np.ndarray, view: View) -> Detected:
        """The first stage's boxes from every scale. Tiles start where the data do."""
        x0, y0, x1, y1 = inside
        boxes, scores = [np.empty((0, 4))], [np.empty(0)]
        for looks in view.looks if x1 > x0 else ():
            intensity = np.asarray(_intensity(image.pixels[y0:y1, x0:x1], looks))
            found, confidence = self._screen_tiles(intensity, view.tile)
            boxes.append(found * np.tile(looks[::-1], 2) + [x0, y0, x0, y0])
            scores.append(confidence)
        joined = np.concatenate(boxes).astype(np.float32)
        return Detected(joined, np.concatenate(scores), np.zeros(len(joined), int))

    def _screen_tiles(self, intensity: np.ndarray, tile: int) -> tuple[np.ndarray, np.ndarray]:
        padded = np.pad(intensity, [(0, max(tile - side, 0)) for side in intensity.shape])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (tile, tile))
        corners = tile_corners(intensity.shape, tile)
        found = _in_batches(lambda at: self._screen(windows[at[:, 0], at[:, 1]]), corners)
        origin = np.tile(corners[np.nonzero(found.valid)[0], ::-1], 2)
        boxes = np.clip(found.boxes[found.valid], 0, tile) + origin
        frames = origin + np.array([0.0, 0.0, tile, tile])
        return join_tiles(boxes, found.scores[found.valid], frames)


def _prepared(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels with a peak of one, so that squaring is safe in any unit, and with zeros where
    there are no data; and the box that holds the data.
    """
    pixels = np.where(np.isfinite(pixels), pixels, 0)
    rows, columns = (np.flatnonzero(pixels.any(axis)) for axis in (1, 0))
    if not rows.size:
        return pixels, np.zeros(4, int)
    inside = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
    return (pixels / np.abs(pixels).max()).astype(np.complex64), inside


def _in_batches(function: Callable[[np.ndarray], Any], items: np.ndarray) -> Any:
    """`function` over the first axis of `items`, a `BATCH` at a time, gathered on the host."""
    order = np.arange(len(items) + -len(items) % BATCH) % len(items)
    parts = jax.device_get([function(items[batch]) for batch in order.reshape(-1, BATCH)])
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[: len(items)], *parts)


@functools.partial(jax.jit, static_argnums=1)
def _intensity(pixels: Array, looks: tuple[int, int]) -> Array:
    return multilook(power(pixels), looks)


@functools.partial(jax.jit, static_argnums=0)
def _screen(graph: nnx.GraphDef[Yolo], state: nnx.State, tiles: Array) -> Detections:
    found = nnx.merge(graph, state)(jax.vmap(scaled)(tiles))
    best = functools.partial(
        suppress, threshold=SCREENING_THRESHOLD, iou_threshold=0.5, limit=MOST_PER_TILE
    )
    return jax.vmap(best)(found.boxes, found.scores)


@functools.partial(jax.jit, static_argnums=2)
def _chips(image: Image, regions: Array, settings: ChipSettings) -> tuple[Array, Array]:
    chips = each(lambda region: chip(image, region, settings), regions)
    return chips, chip_frame(regions, settings)


@functools.partial(jax.jit, static_argnums=0)
def _judge(graph: nnx.GraphDef[Yolo], state: nnx.State, chips: Array) -> tuple[Array, Array]:
    """Each chip's one best box, with its score in each state: a chip is about one ship."""
    found = nnx.merge(graph, state)(chips)
    best = jnp.arange(len(chips)), found.scores.max(-1).argmax(-1)
    return found.boxes[best], found.scores[best]
