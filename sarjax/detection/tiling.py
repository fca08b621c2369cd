"""The tiler: runs a function of one tile over a raster of any size, and merges its boxes."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sarjax.boxes import Boxes
from sarjax.detection import THRESHOLD
from sarjax.detection.overlaps import overlapping
from sarjax.detection.raster import Pair, Raster, Read, watched
from sarjax.errors import InputError
from sarjax.imaging.detected import multilook_amplitude

OVERLAP = 0.15
SAME_SHIP_IOU = 0.4
EDGE = 2.0
"""A box within so many pixels of its tile's edge may have been cut by it."""

AHEAD = 3
"""So many batches are sent to the device before the host asks for the result of the first."""

JOINED_FROM = 0.1
"""Weaker boxes are not joined across tiles, where they would chain ships together."""

STUB = 0.7
"""A cut box with more than this part of it inside a whole one is a piece of that ship."""

SAME_SHIP = 0.7
"""Two results are one ship if they share more than this part of the smaller box."""

LONGEST_M = 500.0
"""No hull is longer, so an image that is longer is a smear."""

IN_LINE, OVERLAPPING, HALF = 0.8, 0.1, 0.5
"""Two boxes are on one smear if they share these parts of the narrower's columns and the shorter's
rows. A weaker one that is the last part as long as the better lengthens it."""


@dataclass(frozen=True)
class TileDetector:
    """Makes a `ShipDetector` for scenes of any size from a function that searches one tile.

    Tiles overlap by 15 % or more, and a ship that several of them see gets one box.

    Args:
        find: From `[tile, tile]` float32 amplitudes, in which zero is no data, to `Boxes` with
            scores in the tile's pixels. A tile without any data is passed over.
        tile: A tile's side, in multilooked pixels.
        batch: If given, `find` takes `[batch, tile, tile]` and gives padded, batched `Boxes`.
        looks: The rows and columns that are averaged into each of a tile's pixels.
        classes: The names of the class indices.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> from scipy import ndimage
        >>> def blobs(tile):
        ...     found = ndimage.find_objects(ndimage.label(tile > 5)[0])
        ...     boxes = [[x.start, y.start, x.stop, y.stop] for y, x in found]
        ...     return sarjax.Boxes.of(boxes, scores=np.ones(len(boxes)))
        >>> pixels = np.ones((300, 300))
        >>> pixels[20:250, 40:50] = 10
        >>> sarjax.detect(pixels, weights=sarjax.TileDetector(blobs, tile=64)).boxes.tolist()
        [[40.0, 20.0, 50.0, 250.0]]
    """

    find: Callable[[np.ndarray], Boxes]
    tile: int = 512
    batch: int | None = None
    looks: Pair = (1, 1)
    classes: Sequence[str] = ("ship",)

    def __post_init__(self) -> None:
        sizes = self.tile, 1 if self.batch is None else self.batch, *self.looks
        if len(sizes) != 4 or not all(isinstance(n, int | np.integer) and n > 0 for n in sizes):
            raise InputError("tile, batch and the two looks must be whole numbers from 1 up.")

    def detect(self, raster: Raster, threshold: float = THRESHOLD) -> Boxes:
        """The ships that score `threshold` or more, best first, in the raster's pixels."""
        ships = self.scan(raster.amplitude, raster.inside)
        return ships[ships.scores >= np.float32(threshold)]

    def scan(self, amplitude: Read, inside: np.ndarray, thin_weak: bool = True) -> Boxes:
        """One box for each ship within the box `inside`, best first.

        Tiles start at that box's corner, so that a border without data changes nothing. Boxes
        too weak to be joined are kept if they are `distinct`. Without `thin_weak`, each is kept
        from the tile whose middle is nearest to it, as if the image had been searched whole.
        """
        corners = self.corners(inside)
        found, tiles = self.pieces(amplitude, inside, corners)
        if not thin_weak and len(found):
            own = (np.abs(found.boxes - tiles) > EDGE).all(-1)
            middles = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
            own &= (nearest_tiles(middles, corners, self.tile) == tiles[:, :2]).all(-1)
            kept = own | (found.scores >= JOINED_FROM)
            found, tiles = found[kept], tiles[kept]
        return self.joined(found, tiles, inside, thin_weak)

    def extent(self, inside: np.ndarray) -> np.ndarray:
        """The width and height of a box of the raster, in multilooked pixels."""
        return -((inside[:2] - inside[2:]) // self.looks[::-1])

    def corners(self, inside: np.ndarray) -> Int[np.ndarray, "_tiles 2"]:
        """The x and y of the tiles that cover that box, in multilooked pixels from its corner."""
        if not (extent := self.extent(inside)).all():
            return np.empty((0, 2), int)
        return tile_corners(tuple(extent[::-1].tolist()), self.tile)[:, ::-1]

    def pieces(
        self, amplitude: Read, inside: np.ndarray, corners: np.ndarray
    ) -> tuple[Boxes, Float[np.ndarray, "_found 4"]]:
        """What the tiles at `corners` show, and the tile of each box, in the frame of `corners`."""
        tile, looks, extent = self.tile, (self.looks[0], self.looks[1]), self.extent(inside)

        def tiles() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for corner in watched(list(corners), "searching", "tile"):
                x, y = (inside[:2] + corner * looks[::-1]).tolist()
                if (window := amplitude((y, x), (tile * looks[0], tile * looks[1]))).any():
                    yield corner, multilook_amplitude(window, looks)

        parts, frames = [], [np.empty((0, 4))]
        for corner, found in self._found(tiles()):
            boxes = np.clip(found.boxes.astype(float), 0, tile) + np.tile(corner, 2)
            kept = (boxes[:, :2] < np.minimum(boxes[:, 2:], extent)).all(-1)
            parts.append(found.replace(boxes=boxes)[kept])
            frames.append(np.tile(np.r_[corner, corner + tile], (kept.sum(), 1)))
        parts = [part for part in parts if len(part)] or parts[:1] or [Boxes.of(scores=())]
        return Boxes.concatenate(parts), np.concatenate(frames)

    def joined(
        self, found: Boxes, tiles: np.ndarray, inside: np.ndarray, thin_weak: bool = True
    ) -> Boxes:
        """From `pieces`, one box for each ship, best first, in the raster's pixels."""
        ships = merge_tiles(found, tiles)
        if thin_weak:
            # A strong box may lie within another, as a boat does beside a ship at an angle.
            kept = ships.scores >= JOINED_FROM
            kept[distinct(ships.boxes, ships.scores, SAME_SHIP)] = True
            ships = ships[kept]
        boxes = ships.boxes * np.tile(self.looks[::-1], 2) + np.tile(inside[:2], 2)
        return ships.replace(boxes=np.minimum(boxes, np.tile(inside[2:], 2)))

    def _found(
        self, tiles: Iterator[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[tuple[np.ndarray, Boxes]]:
        """Each tile's corner and detections. Batches are read while the device works on others."""
        if (size := self.batch) is None:
            yield from ((corner, checked(self.find(pixels))) for corner, pixels in tiles)
            return

        def started() -> Iterator[tuple[Sequence[np.ndarray], Boxes]]:
            waiting: deque[tuple[Sequence[np.ndarray], Boxes]] = deque()
            while batch := list(itertools.islice(tiles, size)):
                corners, pixels = zip(*batch, strict=True)
                found = self.find(np.stack(pixels + pixels[:1] * (size - len(batch))))
                waiting.append((corners, jax.copy_to_host_async(found)))
                if len(waiting) > AHEAD:
                    yield waiting.popleft()
            yield from waiting

        for corners, found in started():
            found = jax.device_get(found)
            is_batch = isinstance(found, Boxes) and np.shape(found.boxes)[:-2] == (size,)
            if not is_batch:
                raise InputError(f"With batch={size}, `find` must give Boxes of [{size}, n, 4].")
            yield from ((corner, checked(found[index])) for index, corner in enumerate(corners))


def checked(found: object) -> Boxes:
    """A detector's result for one image, on the host and unpadded. It may be a user's."""
    if not isinstance(found, Boxes) or np.ndim(found.boxes) != 2:
        kind = "a batch" if isinstance(found, Boxes) else f"a {type(found).__name__}"
        raise InputError(f"the detector gave {kind}. Return sarjax.Boxes.of(boxes, scores=scores).")
    ships = found.unpadded()
    if ships.scores is None and len(ships):
        raise InputError("the detector gave no scores. Return Boxes.of(boxes, scores=scores).")
    scores = () if ships.scores is None else ships.scores
    whole = Boxes.of(ships.boxes, ships.classes, scores, **ships.fields)
    return whole.replace(regions=ships.regions)


def tile_corners(shape: tuple[int, ...], tile: int) -> Int[np.ndarray, "tiles 2"]:
    """First rows and columns of tiles that cover `shape` evenly, with `OVERLAP` or more."""

    def starts(length: int) -> np.ndarray:
        spare = max(length - tile, 0)
        return np.linspace(0, spare, math.ceil(spare / (tile * (1 - OVERLAP))) + 1).round()

    return np.array(list(itertools.product(starts(shape[0]), starts(shape[1]))), int)


def join_tiles(found: Boxes, tiles: Float[np.ndarray, "found 4"]) -> Boxes:
    """One box for each ship, from boxes and the tiles that they were found in, all in one frame.

    Boxes from two tiles are one ship if they agree where both tiles can see, however long the
    ship is beyond. Its box is the best from a tile that saw all of it, or else the union of the
    pieces. A stub that a tile's edge cut from a ship that another tile saw whole is dropped.
    A ship has its best piece's score and class.
    """
    boxes, ranked = found.boxes, np.argsort(-found.scores, kind="stable")
    if not len(boxes):
        return found
    first, second = overlapping(boxes)
    apart = (tiles[first] != tiles[second]).any(-1)
    first, second = first[apart], second[apart]
    common = _shared(tiles[first], tiles[second])
    a, b = _shared(boxes[first], common), _shared(boxes[second], common)
    both = _area(_shared(a, b))
    same = both > SAME_SHIP_IOU * (_area(a) + _area(b) - both)
    links = coo_array((np.ones(same.sum()), (first[same], second[same])), (len(boxes),) * 2)
    count, ship = connected_components(links, directed=False)

    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, ship, boxes[:, :2])
    np.maximum.at(high, ship, boxes[:, 2:])
    best = found[ranked[np.unique(ship[ranked], return_index=True)[1]]]
    joined = np.hstack([low, high])
    # A piece may stop short of its tile's edge, and yet the ship go on in the next tile.
    in_sight = ((tiles - joined[ship]) * [[1, 1, -1, -1]] <= EDGE).all(-1)
    whole = in_sight & (np.abs(boxes - tiles) > EDGE).all(-1)
    ranked = ranked[whole[ranked]]
    seen_whole, place = np.unique(ship[ranked], return_index=True)
    joined[seen_whole] = boxes[ranked[place]]

    stub = np.zeros(count, bool)
    for piece, other in (first, second), (second, first):
        extent = joined[ship[piece]]
        within = _area(_shared(extent, boxes[other])) > STUB * _area(extent)
        stub[ship[piece[within & whole[other]]]] = True
    stub[seen_whole] = False
    return best.replace(boxes=joined)[~stub]


def merge_tiles(found: Boxes, tiles: Float[np.ndarray, "found 4"]) -> Boxes:
    """`join_tiles` of the strong boxes, whatever their classes, with the weak, best first."""
    strong = found.scores >= JOINED_FROM
    ships = Boxes.concatenate([found[~strong], join_tiles(found[strong], tiles[strong])])
    return ships[np.argsort(-ships.scores, kind="stable")]


def distinct(
    boxes: Float[np.ndarray, "found 4"], scores: Float[np.ndarray, " found"], most_shared: float
) -> Int[np.ndarray, " kept"]:
    """Indices by falling score, less each box that shares with a better one more than
    `most_shared` of the smaller of the two. Unlike IoU, that also drops a part of a ship.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = boxes[order]
    better, worse = overlapping(ranked)
    smaller = np.minimum(_area(ranked[better]), _area(ranked[worse]))
    same = _area(_shared(ranked[better], ranked[worse])) > most_shared * smaller
    kept = np.ones(len(order), bool)
    for winner, loser in sorted(zip(better[same].tolist(), worse[same].tolist(), strict=True)):
        kept[loser] &= not kept[winner]
    return order[kept]


def join_smears(found: Boxes, moving: np.ndarray, longest_px: float, sure_from: float) -> Boxes:
    """One box for each smear down the rows, whose end or other half has had a box of its own.

    Args:
        found: Boxes in any order, which is kept.
        moving: Whether each may be part of a smear.
        longest_px: The rows of the longest hull.
        sure_from: A box with a lower score may be dropped, but lengthens no other.
    """
    order = np.flatnonzero(moving)[np.argsort(-found.scores[moving], kind="stable")]
    boxes, kept = found.boxes.copy(), np.ones(len(found), bool)
    owner = np.arange(len(found))
    for first, second in sorted(overlapping(boxes[order]).T.tolist()):
        better, worse = owner[order[first]], order[second]
        a, b = boxes[better], boxes[worse]
        sides = np.array([box[2:] - box[:2] for box in (a, b, _shared(a, b))])
        aligned = (sides[2] > np.array([IN_LINE, OVERLAPPING]) * sides[:2].min(0)).all()
        if kept[better] and kept[worse] and aligned and sides[:, 1].max() > longest_px:
            kept[worse] = False
            if found.scores[worse] >= sure_from and sides[1, 1] >= HALF * sides[0, 1]:
                boxes[better] = np.r_[np.minimum(a[:2], b[:2]), np.maximum(a[2:], b[2:])]
                owner[worse] = better
    return found.replace(boxes=boxes)[kept]


def nearest_tiles(points: np.ndarray, corners: np.ndarray, tile: int) -> np.ndarray:
    """For each x and y, the corner of the tile whose middle is nearest, in a grid of tiles."""

    def along(axis: int) -> np.ndarray:
        starts = np.unique(corners[:, axis])
        return starts[np.searchsorted((starts[:-1] + starts[1:] + tile) / 2, points[:, axis])]

    return np.stack([along(0), along(1)], axis=-1)


# In NumPy, unlike sarjax.boxes, since JAX would compile anew for each number of boxes.
def _shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([low, np.maximum(high, low)], axis=-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
