"""A one-stage detector for images without phase, of any size."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import PIL.Image
from flax import nnx
from jaxtyping import Array, Real

from sarjax._backend import memory
from sarjax._backend.compiled import compiled
from sarjax._backend.devices import on_cpu
from sarjax.boxes import Boxes
from sarjax.detection import THRESHOLD
from sarjax.detection.letterbox import WHITE, Framing, letterbox
from sarjax.detection.prescreen import standing_out, views_of
from sarjax.detection.raster import ArrayRaster, Pair, Raster
from sarjax.detection.suppression import suppress
from sarjax.detection.tiling import JOINED_FROM, TileDetector
from sarjax.errors import InputError
from sarjax.imaging.detected import data_box, to_8bit
from sarjax.models.head import STRIDES

IOU_THRESHOLD = 0.7
MOST_PER_TILE = 300

SIDE, CHIP_SIDE = 640, 160
"""The network's input for a scene's tiles, which then overlap by 96 px or more, and for a chip."""

COARSEST_M, SCALES = 12.5, (0.75, 2.0)
"""Pixels of a known size are resized toward the first, by a factor within the second."""

CANDIDATES = 1024
"""Only so many of the best anchors in a scene's tile go to NMS. A ship has about ten."""

DOUBT = 0.15
"""A window shows less sea than a tile, and may score a ship lower by less than this."""

FEW_TILES = 16
"""No more than these are searched in less time than it takes to compile a search of windows."""

MOST_PIXELS, CPU_PIXELS = 64 * SIDE**2, 4 * CHIP_SIDE**2
"""The most that a call takes on an accelerator, and on a CPU."""


class Detector:
    """A `ShipDetector` made of one network that was trained on 8-bit images.

    Args:
        network: Any NNX module in evaluation mode that maps `[batch, height, width, 1]`, from 0 to
            1, to `Predictions`. Its weights are taken as they are now.
        classes: The names of its classes.
        framing: Its input size, and the sizes of the images that it was trained on.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> detector, training = sarjax.read_detector("ssdd")
        >>> detector.classes, len(detector(np.zeros((64, 64), np.uint8), threshold=0.25))
        (('ship',), 0)
    """

    def __init__(self, network: nnx.Module, classes: Sequence[str], framing: Framing) -> None:
        stated = getattr(network, "architecture", None)
        if getattr(stated, "channels", 1) != 1:
            raise InputError(f"Give a network of one channel and {len(classes)} classes.")
        _check_classes(getattr(stated, "classes", len(classes)), len(classes))
        self.network, self.classes, self.framing = network, tuple(classes), framing
        self._find = compiled(_find, network, len(classes), framing.offset_px, None)
        self._find_in_scene = compiled(_find, network, len(classes), framing.offset_px, CANDIDATES)

    def detect(
        self, raster: Raster, threshold: float = THRESHOLD, *, prescreen: bool = True
    ) -> Boxes:
        """The ships that score `threshold` or more, best first, in the raster's pixels.

        An ordinary image is letterboxed as in training. Any other raster is cut into tiles, each
        of which is scaled to 8 bits and resized as a typical training image was. For a network that
        knows ships of any size, a known pixel spacing sets the looks and the scale instead.

        In a scene of over 16 tiles, a network whose one class is `ship` passes over plain sea,
        unless `prescreen` is false or the threshold is under 0.1.
        """
        looks, scale = (1, 1), self.framing.scale
        if self.framing.any_size and (spacing := raster.spacing_m) is not None:
            looks = raster.square_looks
            scale = scale_for(float(np.sqrt(np.prod(spacing * looks))))
        elif raster.letterboxed:
            grey = raster.amplitude((0, 0), raster.shape)
            whole = np.array_equal(grey, grey.round())
            return self(grey.astype(np.uint8) if whole else grey, threshold)
        side = CHIP_SIDE if np.divide(raster.shape, looks).max() * scale <= CHIP_SIDE else SIDE
        tiled = functools.partial(self._tiled, looks, scale, not raster.eight_bit)
        if prescreen and self.classes == ("ship",) and threshold >= JOINED_FROM:
            frame = np.array([0, 0, *raster.shape[::-1]])
            if len(tiled(side, threshold).corners(frame)) > FEW_TILES:
                return _prescreened(raster, tiled, threshold)
        count = len(tiled(side, threshold).corners(raster.inside))
        return tiled(side, threshold, count).detect(raster, threshold)

    def _tiled(
        self, looks: Pair, scale: float, stretch: bool, side: int, threshold: float, count: int = 1
    ) -> TileDetector:
        """The search of `count` tiles that are resized to `side`."""
        tile = round(side / scale)

        def find(tiles: np.ndarray) -> Boxes:
            return self._find_in_scene(
                _squares(tiles, side, stretch), np.float32(threshold), tile / side
            )

        return TileDetector(find, tile, batch_size(side, count), looks)

    def __call__(
        self, pixels: Real[np.ndarray, "rows columns"], threshold: float = THRESHOLD
    ) -> Boxes:
        """The ships of an image from 0 to 255, best first. A border of zeros has no data."""
        inside = data_box(np.any(pixels, 1), np.any(pixels, 0))
        if not inside.any():
            return Boxes.of(scores=())
        x0, y0, x1, y1 = inside.tolist()
        window = self.framing.window((y1 - y0, x1 - x0))

        def find(tile: np.ndarray) -> Boxes:
            tile = tile[: y1 - y0, : x1 - x0].astype(pixels.dtype, copy=False)
            square, gain, offset = letterbox(tile, self.framing.size, window)
            found = jax.device_get(self._find(square[None], np.float32(threshold), 1.0))[0]
            boxes = np.clip((found.boxes - offset) / gain, 0, tile.shape[::-1] * 2)
            return found.replace(boxes=boxes)[found.valid & (boxes[:, 2:] > boxes[:, :2]).all(-1)]

        if max(y1 - y0, x1 - x0) > window:
            amplitude = ArrayRaster(pixels).amplitude
            return TileDetector(find, window).scan(amplitude, inside, thin_weak=False)
        ships = find(pixels[y0:y1, x0:x1])
        return ships.replace(boxes=ships.boxes + [x0, y0] * 2)


def scale_for(spacing_m: float) -> float:
    """What square pixels are resized by, for a network that knows ships of any size."""
    return float(np.clip(spacing_m / COARSEST_M, *SCALES))


def batch_size(side: int, count: int) -> int:
    """How many of `count` squares go into a call. A CPU takes no more pixels than a tile's, whose
    features stay in its cache. Sizes are powers of four, so that few programs are compiled.
    """
    enough = 4 ** math.ceil(math.log(max(count, 1), 4))
    most = memory.batch_size(side, MOST_PIXELS // side**2, CPU_PIXELS // side**2 or 1)
    return min(enough, most)


def _prescreened(raster: Raster, tiled: Callable[..., TileDetector], threshold: float) -> Boxes:
    """Searches windows round what stands out from the sea, and then tiles where a window would not
    do, or where one just missed the threshold.
    """
    tiles = tiled(SIDE, threshold)
    cells, inside = standing_out(raster, tiles.looks), raster.inside
    corners, window = tiles.corners(inside), tiled(CHIP_SIDE, threshold).tile
    whole, windows = views_of(cells, tiles, inside, window, tiles.tile * STRIDES[-1] / SIDE)

    lowest = max(threshold - DOUBT, threshold / 3)
    seen, frames = tiled(CHIP_SIDE, lowest, len(windows)).pieces(raster.amplitude, inside, windows)
    sure = seen.scores >= np.float32(threshold)
    for box in seen.boxes[~sure]:
        whole |= ((corners < box[2:]) & (corners + tiles.tile > box[:2])).all(-1)
    rest = corners[whole]
    found, places = tiled(SIDE, threshold, len(rest)).pieces(raster.amplitude, inside, rest)
    return tiles.joined(Boxes.concatenate([seen[sure], found]), np.r_[frames[sure], places], inside)


def _squares(tiles: np.ndarray, side: int, stretch: bool) -> np.ndarray | Array:
    """The tiles in 8 bits and resized. XLA would take several times as long on a CPU."""
    if not on_cpu():
        return _squares_on_device(tiles, side, stretch)
    greys = (PIL.Image.fromarray(to_8bit(tile, stretch)) for tile in tiles)
    return np.array([grey.resize((side, side), PIL.Image.Resampling.BILINEAR) for grey in greys])


@functools.partial(jax.jit, static_argnames=("side", "stretch"))
def _squares_on_device(tiles: Array, side: int, stretch: bool) -> Array:
    greys = jax.vmap(functools.partial(to_8bit, stretch=stretch))(tiles)
    return jax.image.resize(greys, (len(tiles), side, side), "bilinear")


def _check_classes(predicted: int, named: int) -> None:
    if predicted != named:
        raise InputError(f"The network has {predicted} classes. Give a name for each, not {named}.")


def _find(
    network: Any,
    classes: int,
    offset: tuple[float, float],
    candidates: int | None,
    squares: Array,
    threshold: Array,
    scale: Array,
) -> Boxes:
    found = network(squares[..., None].astype(jnp.float32) / WHITE)
    _check_classes(found.scores.shape[-1], classes)

    def best(boxes: Array, scores: Array) -> Boxes:
        if candidates is not None:
            _, chosen = jax.lax.top_k(jnp.max(scores, -1), min(candidates, len(scores)))
            boxes, scores = boxes[chosen], scores[chosen]
        return suppress(
            (boxes - jnp.tile(jnp.array([offset]), 2)) * scale,
            scores,
            threshold=threshold,
            iou_threshold=IOU_THRESHOLD,
            limit=MOST_PER_TILE,
        )

    return jax.vmap(best)(found.boxes, found.scores)
