"""Running a detector that learnt on 8-bit pictures over amplitudes in any unit."""

import jax
import jax.numpy as jnp
import numpy as np
import PIL.Image
from jaxtyping import Array, Float

from sarjax._backend.compiled import compiled
from sarjax.boxes import Boxes
from sarjax.detection.blocks import block_sums
from sarjax.detection.detector import IOU_THRESHOLD, MOST_PER_TILE, Detector
from sarjax.detection.letterbox import WHITE
from sarjax.detection.scanning import TileDetector
from sarjax.detection.suppression import suppress
from sarjax.models.yolo import Yolo

SIDE = 640
"""The network's input. Tiles then overlap by 96 of its pixels or more."""

CANDIDATES = 1024
"""Only a tile's best anchors go to suppression. A ship has about ten."""

SEA_GREY = 24.0
"""The median over SSDD's training images."""

BLOCK, SEA_QUANTILE = (32, 32), 0.25
MOST_SATURATION = 300.0


def grey_levels(
    amplitude: Float[np.ndarray, "rows columns"], stretch: bool = True
) -> Float[np.ndarray, "rows columns"]:
    """Amplitudes from 0 to 255, with the sea stretched to `SEA_GREY`, and sea for missing data.

    The scale comes from the sea, and not from the brightest pixels, so that calibration does not
    matter and empty sea stays dark. The sea is the lower quartile of the blocks' means, which
    holds while a quarter of the tile is water.
    """
    valid = amplitude > 0
    counts = block_sums(valid, BLOCK)
    full = counts > counts.max() / 2
    if not full.any():
        return np.full(amplitude.shape, SEA_GREY, np.float32)
    sea = np.quantile(block_sums(amplitude, BLOCK)[full] / counts[full], SEA_QUANTILE)
    # In an image without noise, a ship's far sidelobes would otherwise be white.
    gain = min(SEA_GREY / float(sea), MOST_SATURATION * WHITE / float(amplitude.max()))
    gain = gain if stretch else 1.0
    return np.where(valid, np.minimum(amplitude * gain, WHITE), float(sea) * gain)


def on_tiles(detector: Detector, threshold: float, stretch: bool = True) -> TileDetector:
    """For `scan`. Tiles are resized as the detector's training images were, if they were."""
    tile = round(SIDE / detector.framing.scale)
    network = compiled(_find, detector.network, tile)

    def find(tiles: np.ndarray) -> Boxes:
        greys = (PIL.Image.fromarray(grey_levels(amplitude, stretch)) for amplitude in tiles)
        squares = [grey.resize((SIDE, SIDE), PIL.Image.Resampling.BILINEAR) for grey in greys]
        return network(np.array(squares), np.float32(threshold))

    return TileDetector(find, tile, batch_size())


def batch_size() -> int:
    """A CPU is kept busy by one tile, whose features then stay in its cache."""
    return 1 if jax.default_backend() == "cpu" else 8


def _find(network: Yolo, tile: int, squares: Array, threshold: Array) -> Boxes:
    found = network(squares[..., None] / WHITE)

    def best(boxes: Array, scores: Array) -> Boxes:
        _, chosen = jax.lax.top_k(jnp.max(scores, -1), min(CANDIDATES, len(scores)))
        return suppress(
            boxes[chosen] * (tile / squares.shape[1]),
            scores[chosen],
            threshold=threshold,
            iou_threshold=IOU_THRESHOLD,
            limit=MOST_PER_TILE,
        )

    return jax.vmap(best)(found.boxes, found.scores)
