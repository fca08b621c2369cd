"""The two-stage detector: screen intensity tiles, backtrack each region, then classify its chip."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from sarjax._backend.compiled import compiled
from sarjax._backend.memory import batch_size
from sarjax.boxes import Boxes
from sarjax.detection import THRESHOLD
from sarjax.detection.cfar import Cfar
from sarjax.detection.chips import Chip, Cut, cut_chips
from sarjax.detection.metrics import LOWEST_SCORE
from sarjax.detection.preprocessing import (
    Downsampled,
    Preprocessing,
    Staring,
    best_preprocessing,
    levelled,
)
from sarjax.detection.raster import Pair, Raster, as_raster, watched
from sarjax.detection.suppression import suppress
from sarjax.detection.tiling import LONGEST_M, SAME_SHIP, TileDetector, distinct, join_smears
from sarjax.errors import InputError
from sarjax.imaging.detected import log_scaled
from sarjax.imaging.features import CHANNELS
from sarjax.imaging.image import Image
from sarjax.physics.radar import Radar
from sarjax.physics.ship import STATES

SCREENING_THRESHOLD = 0.25
"""The lowest score of a region that goes on to the second stage."""

SCREENING_IOU = 0.5
"""The overlap at which the first stage's NMS drops a region."""

MOST_PER_TILE = 64
MOST_AT_ONCE = 16
"""A call takes a fixed number of tiles or chips, so that each network compiles once."""

NO_SHIP = 0.01
"""Added to the score of each state. A chip in which neither scores more is as likely one as the
other."""


@dataclass(frozen=True)
class Findings:
    """What calling a cascade gives: the ships, their SAR, TFD and RID, and the proposed regions."""

    ships: Boxes
    chips: Float[np.ndarray, "ships size size 3"] | None
    regions: Boxes | None


@dataclass(frozen=True)
class Proposals:
    """All that the second stage needs of some regions of an image."""

    regions: Boxes
    chips: Float[np.ndarray, "regions size size channels"]
    frames: Float[np.ndarray, "regions 4"]
    """The box of the image that each chip shows."""
    inside: np.ndarray
    """The box of the image that holds data."""


class Cascade:
    """A `ShipDetector` for SLCs that tells static ships from moving ones.

    Networks are NNX modules in evaluation mode that return `Predictions`. Their weights are taken
    as they are now.

    Args:
        screening: What proposes regions in tiles of intensity: a network, or a `Cfar`.
        classifying: The network that gives each region's chip a box, a state and a score. With
            None, the regions are the ships.
        views: The preprocessing of each radar that the networks were trained on.

    Example:
        >>> import sarjax
        >>> cascade, training = sarjax.read_cascade()
        >>> sensor = sarjax.PRESETS["short_cpi"]
        >>> cascade.classes, cascade.preprocessing_for(sensor.radar, sensor.range_m).name
        (('static', 'moving'), 'short_cpi')
    """

    def __init__(
        self,
        screening: nnx.Module | Cfar,
        classifying: nnx.Module | None,
        views: Sequence[Preprocessing],
    ) -> None:
        if not views:
            raise InputError("A cascade needs the preprocessing of at least one radar.")
        self.screening, self.classifying = screening, classifying
        self.views = tuple(views)
        self._screen = screening if isinstance(screening, Cfar) else compiled(_screen, screening)
        self._classify = None if classifying is None else compiled(_classify, classifying)

    @property
    def classes(self) -> tuple[str, ...]:
        """The states, unless there is no second stage and the first has only one class."""
        if self.classifying is not None:
            return STATES
        stateless = isinstance(self.screening, Cfar) or self._screening_classes == 1
        return ("ship",) if stateless else STATES

    @functools.cached_property
    def _screening_classes(self) -> int:
        tile = jax.ShapeDtypeStruct((1, *[self.views[0].tile] * 2, 1), jnp.float32)
        return nnx.eval_shape(lambda network, x: network(x).scores, self.screening, tile).shape[-1]

    @property
    def judges_any_radar(self) -> bool:
        """Whether its second stage is told the radar, and so serves those unlike its `views`."""
        return self.classifying is not None and "radar" in self.views[0].chips.extras

    def moving_probability(
        self, raster: Raster, boxes: Float[np.ndarray, "ships 4"]
    ) -> Float[np.ndarray, " ships"]:
        """The second stage's verdict on ships that another detector found."""
        known = self.preprocessing_for(raster.radar, raster.grid.middle_range_m)
        probability, size = np.empty(len(boxes)), _at_once(known.chips.size)
        order = np.argsort(boxes[:, 1], kind="stable")  # As files are read.
        for first in watched(range(0, len(boxes), size), "classifying", "batch"):
            some = order[first : first + size]
            chips = _cut(raster, known, Boxes.of(boxes[some])).chips
            by_state = self._classified(chips, known.chips.size)[1] + NO_SHIP
            probability[some] = by_state[:, STATES.index("moving")] / by_state.sum(-1)
        return probability

    def with_cfar(self, cfar: Cfar) -> "Cascade":
        """The same second stage, after CFAR."""
        changed = copy.copy(self)
        changed.screening = changed._screen = cfar
        return changed

    def with_views(self, views: Sequence[Preprocessing]) -> "Cascade":
        """The same networks, for other radars."""
        changed = copy.copy(self)
        changed.views = tuple(views)
        return changed

    def preprocessing_for(self, radar: Radar, range_m: float) -> Preprocessing:
        """That of the trained radar which is most like this one. An unlike radar is refused."""
        if (best := best_preprocessing(self.views, radar, range_m)) is None:
            names = ", ".join(known.name for known in self.views)
            raise InputError(
                f"the weights are for radars like {names}, "
                f"and this is {radar.mode} with pixels of {radar.azimuth_step_m:.3g} x "
                f"{radar.range_step_m:.3g} m at {radar.carrier_hz / 1e9:.3g} GHz; train a cascade "
                "for it with `sarjax train`, and give that with --weights"
            )
        return best

    def suited(self, raster: Raster) -> Raster | None:
        """The raster, downsampled or made to stare if need be, if it is then like a trained one."""
        range_m = raster.grid.middle_range_m
        tried = [raster, *(Downsampled(raster, known.radar) for known in self.views)]
        if raster.radar.mode == "sliding_spotlight":
            tried.append(Staring(raster))
        suits = (r for r in tried if best_preprocessing(self.views, r.radar, range_m))
        return next(suits, None)

    def detect(self, raster: Raster | Image, threshold: float = THRESHOLD) -> Boxes:
        """The ships that score `threshold` or more, best first, in the raster's pixels.

        Regions are joined across tiles before they are classified, so a smear is seen whole. A
        finely sampled stripmap is downsampled first.

        Returns:
            Boxes with the first stage's `regions`, and these fields: `chips`, each ship's SAR, TFD
            and RID; and from a second stage, its own `moving_probability`.
        """
        raster = as_raster(raster)
        seen = self.suited(raster) or raster
        preprocessing = self.preprocessing_for(seen.radar, raster.grid.middle_range_m)
        ships = regions = self._regions(seen, preprocessing, threshold)
        if self.classifying is not None:
            # A few at a time, so that a large scene holds only the chips of the ships that pass.
            size = _at_once(preprocessing.chips.size)
            starts = watched(range(0, max(len(regions), 1), size), "classifying", "batch")
            some = (regions[at : at + size] for at in starts)
            ships = Boxes.concatenate(
                [
                    self._scored(r, _cut(seen, preprocessing, r), preprocessing, threshold)
                    for r in some
                ]
            )
        if seen is not raster:
            ships, regions = (b.replace(boxes=seen.to_input(b.boxes)) for b in (ships, regions))
        return _distinct(ships, raster.inside, raster.radar, threshold).replace(regions=regions)

    def __call__(
        self,
        image: Raster | Image,
        threshold: float = THRESHOLD,
        *,
        cfar: Cfar | None = None,
        coarsen: bool = False,
    ) -> Findings:
        """`detect`, with `cfar` as the first stage if given. It downsamples only with `coarsen`."""
        if not coarsen:
            self.preprocessing_for(image.radar, image.grid.middle_range_m)
        ships = (self if cfar is None else self.with_cfar(cfar)).detect(image, threshold)
        return Findings(ships, ships.fields.get("chips"), ships.regions)

    def propose(self, raster: Raster | Image) -> Proposals:
        """The first stage alone, with each region's chip. It does not downsample."""
        raster = as_raster(raster)
        preprocessing = self.preprocessing_for(raster.radar, raster.grid.middle_range_m)
        regions = self._regions(raster, preprocessing, LOWEST_SCORE)
        cut, settings = _cut(raster, preprocessing, regions), preprocessing.chips
        chips = _stacked(cut.chips, settings.size, len(settings.channels))
        return Proposals(regions, chips, cut.frames, raster.inside)

    def classify(
        self, proposals: Proposals, preprocessing: Preprocessing, threshold: float = THRESHOLD
    ) -> Boxes:
        """The second stage alone. After `propose`, it gives the ships that `detect` does."""
        chips = proposals.chips
        cut = Cut(list(chips), list(chips[..., : len(CHANNELS)]), proposals.frames)
        scored = self._scored(proposals.regions, cut, preprocessing, threshold)
        ships = _distinct(scored, proposals.inside, preprocessing.radar, threshold)
        return ships.replace(regions=proposals.regions)

    def _regions(self, raster: Raster, preprocessing: Preprocessing, threshold: float) -> Boxes:
        """The boxes from every scale, in order down the image, as files are read."""
        screen, step = self._screen, np.array(raster.grid.step_m)
        lowest = np.float32(lowest_region_score(self, threshold))

        def tiled(looks: Pair) -> TileDetector:
            if isinstance(screen, Cfar):
                return screen.tiled(step, looks)

            find = functools.partial(screen, lowest)
            return TileDetector(find, preprocessing.tile, _at_once(preprocessing.tile), looks)

        read = raster.unweighted_amplitude
        scales = [tiled(looks).scan(read, raster.inside) for looks in preprocessing.looks]
        regions = Boxes.concatenate(scales)
        if isinstance(screen, Cfar):  # Labels are padded by a resolution cell.
            padding = np.kron([[-1, 1]], (_cell_m(raster) / step)[::-1])
            regions = regions.replace(boxes=regions.boxes + padding)
        return regions[np.argsort(regions.boxes[:, 1], kind="stable")]

    def _scored(self, regions: Boxes, cut: Cut, known: Preprocessing, threshold: float) -> Boxes:
        """Those that may count. A score is the two stages' geometric mean."""
        ships, size = regions, known.chips.size
        if self.classifying is not None:
            within, by_state = self._classified(cut.chips, size)
            static, moving = by_state.T
            classes = (moving > static).astype(int)
            scores = np.sqrt(ships.scores * np.where(classes, moving, static))
            corner = np.tile(cut.frames[:, :2], 2)
            boxes = corner + within * (np.tile(cut.frames[:, 2:], 2) - corner) / size
            probability = moving / np.maximum(static + moving, np.finfo(np.float32).tiny)
            ships = Boxes.of(boxes, classes, scores, moving_probability=probability)
        kept = np.flatnonzero(ships.scores >= min(threshold, THRESHOLD))
        shown = _stacked([cut.shown[index] for index in kept], size, len(CHANNELS))
        return ships[kept].with_fields(chips=shown)

    def _classified(self, chips: Sequence[Chip], side: int) -> tuple[np.ndarray, np.ndarray]:
        """Each chip's best box, and its score in each state."""
        assert self._classify is not None
        if not chips:
            return np.empty((0, 4), np.float32), np.empty((0, len(STATES)), np.float32)
        size = _at_once(side)
        order = (np.arange(len(chips) + -len(chips) % size) % len(chips)).reshape(-1, size)
        parts = jax.device_get([self._classify(*(chips[i] for i in some)) for some in order])
        within, by_state = (np.concatenate(p)[: len(chips)] for p in zip(*parts, strict=True))
        return within, by_state


def lowest_region_score(cascade: Cascade, threshold: float) -> float:
    """Where no second stage follows, the first one's regions are the ships."""
    return threshold if cascade.classifying is None else SCREENING_THRESHOLD


def _at_once(side: int) -> int:
    return batch_size(side, MOST_AT_ONCE, on_a_cpu=2)


def _cut(raster: Raster, known: Preprocessing, regions: Boxes) -> Cut:
    return cut_chips(raster, regions.boxes, known.chips, known.radar, known.range_m)


def _stacked(chips: list[Chip], size: int, channels: int) -> np.ndarray:
    return np.array(jax.device_get(chips), np.float32).reshape(-1, size, size, channels)


def _cell_m(raster: Raster) -> np.ndarray:
    """The resolution in azimuth and slant range."""
    radar, range_m = raster.radar, raster.grid.middle_range_m
    return np.array([radar.azimuth_resolution_m(range_m), radar.range_resolution_m])


def _distinct(found: Boxes, inside: np.ndarray, radar: Radar, threshold: float) -> Boxes:
    """One box for each ship that passes, clipped to `inside`, best first."""
    found = found.replace(boxes=np.clip(found.boxes, *np.tile(inside.reshape(2, 2), 2)))
    return one_each(found, found.classes == STATES.index("moving"), radar, threshold)


def one_each(found: Boxes, smeared: np.ndarray, radar: Radar, threshold: float) -> Boxes:
    """One box for each ship that passes, best first. Those that may be `smeared` are joined."""
    found = join_smears(found, smeared, LONGEST_M / radar.azimuth_step_m, THRESHOLD)
    found = found[found.scores >= threshold]
    return found[distinct(found.boxes, found.scores, SAME_SHIP)]


def _screen(network: Any, threshold: Array, amplitudes: Array) -> Boxes:
    # With a peak of one, squaring is safe in any unit.
    tiles = jnp.square(jax.vmap(levelled)(amplitudes / amplitudes.max((1, 2), keepdims=True)))
    found = network(jax.vmap(log_scaled)(tiles))
    best = functools.partial(
        suppress, threshold=threshold, iou_threshold=SCREENING_IOU, limit=MOST_PER_TILE
    )
    return jax.vmap(best)(found.boxes, found.scores)


def _classify(network: Any, *chips: Array) -> tuple[Array, Array]:
    """Each chip's one best box, with its score in each state: a chip is about one ship."""
    found = network(jnp.stack(chips))
    best = jnp.arange(len(chips)), found.scores.max(-1).argmax(-1)
    return found.boxes[best], found.scores[best]
