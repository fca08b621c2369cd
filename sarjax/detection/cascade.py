"""The two-stage detector: screen intensity tiles, backtrack each region, then judge its chip."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from sarjax._backend.compiled import compiled
from sarjax.boxes import Boxes
from sarjax.detection import THRESHOLD
from sarjax.detection.cfar import Cfar
from sarjax.detection.coarsening import Coarsening
from sarjax.detection.scanning import SAME_SHIP, Progress, unwatched
from sarjax.detection.screening import BATCH, Screen, regions_of
from sarjax.detection.tiling import distinct
from sarjax.detection.view import View, suitable_view
from sarjax.detection.windows import Windows
from sarjax.errors import InputError
from sarjax.imaging.features import CHANNELS
from sarjax.imaging.image import Image
from sarjax.models.yolo import Yolo
from sarjax.physics.radar import Radar


@dataclass(frozen=True)
class Findings:
    """What a cascade found in one image, best first. Classes index `STATES`."""

    ships: Boxes
    chips: Float[np.ndarray, "ships size size 3"]
    regions: Boxes
    """What the first stage proposed."""
    padding_m: tuple[float, float]
    """A box stands so far outside its ship in azimuth and slant range: one resolution cell."""


@dataclass(frozen=True)
class Proposals:
    """All that the second stage needs of some regions of an image."""

    regions: Boxes
    chips: Float[np.ndarray, "regions size size channels"]
    frames: Float[np.ndarray, "regions 4"]
    """The box of the image that each chip shows."""
    inside: np.ndarray
    """The box of the image that holds data."""


class Judge:
    """The second network, in evaluation mode."""

    def __init__(self, network: Yolo) -> None:
        self._best = compiled(_best, network)

    def __call__(self, proposals: Proposals, view: View) -> Boxes:
        """One ship for each region. Its score is the geometric mean of the two stages' scores, to
        the view's `score_power`.
        """
        chips, frames = proposals.chips, proposals.frames
        if not len(chips):
            return proposals.regions
        order = np.arange(len(chips) + -len(chips) % BATCH) % len(chips)
        parts = jax.device_get([self._best(chips[batch]) for batch in order.reshape(-1, BATCH)])
        within, by_state = (np.concatenate(part)[: len(chips)] for part in zip(*parts, strict=True))
        static, moving = by_state.T
        classes = (moving > view.moving_odds * static).astype(int)
        scores = np.sqrt(proposals.regions.scores * np.where(classes, moving, static))
        corner = np.tile(frames[:, :2], 2)
        boxes = corner + within * (np.tile(frames[:, 2:], 2) - corner) / view.chips.size
        return Boxes.of(boxes, classes, scores**view.score_power)


class Cascade:
    """Two networks in evaluation mode, and the views of the radars that they were trained for."""

    def __init__(self, screening: Yolo, classifying: Yolo, views: Sequence[View]) -> None:
        self.screening, self.classifying, self.views = screening, classifying, tuple(views)
        self._screen, self._judge = Screen(screening), Judge(classifying)

    def view_of(self, image: Image) -> View:
        return self.view_for(image.radar, image.grid.middle_range_m)

    def view_for(self, radar: Radar, range_m: float) -> View:
        if (view := suitable_view(self.views, radar, range_m)) is None:
            raise InputError(
                f"the weights are for radars like {', '.join(view.name for view in self.views)}, "
                f"and this is {radar.mode} with pixels of {radar.azimuth_step_m:.3g} x "
                f"{radar.range_step_m:.3g} m at {radar.carrier_hz / 1e9:.3g} GHz; train a cascade "
                "for it with `sarjax train`, and give that with --weights"
            )
        return view

    def suits(self, radar: Radar, range_m: float) -> bool:
        """Whether it knows a radar like this one, or like this one coarsened."""
        return bool(suitable_view(self.views, radar, range_m) or self._coarsening(radar, range_m))

    def __call__(
        self,
        image: Image | Windows,
        threshold: float = THRESHOLD,
        *,
        cfar: Cfar | None = None,
        coarsen: bool = False,
        progress: Progress = unwatched,
    ) -> Findings:
        """Find the ships.

        Regions are joined across tiles before they are judged, so a smear is judged whole. A
        `cfar` takes the place of the first network. With `coarsen`, an image that is finer than
        any view's is cut down to one, where that is possible, and otherwise it is refused.
        """
        windows = Windows.of(image) if isinstance(image, Image) else image
        range_m = windows.grid.middle_range_m
        coarsening = self._coarsening(windows.radar, range_m) if coarsen else None
        seen = windows if coarsening is None else coarsening(windows)
        view = self.view_for(seen.radar, range_m)
        regions = regions_of(seen, view, cfar or self._screen, progress)
        ships, chips = self._ships(seen, view, regions, threshold, progress)
        if coarsening is not None:
            ships, regions = (
                dataclasses.replace(found, boxes=coarsening.to_fine(found.boxes))
                for found in (ships, regions)
            )
        ships, kept = settled(ships, windows.inside)
        return Findings(ships, chips[kept], _clipped(regions, windows.inside), seen.cell_m)

    def _coarsening(self, radar: Radar, range_m: float) -> Coarsening | None:
        """What makes a radar that suits no view suit one, if anything does."""
        if suitable_view(self.views, radar, range_m) is not None:
            return None
        tried = (Coarsening.toward(view, radar, range_m) for view in self.views)
        return next((c for c in tried if suitable_view(self.views, c.radar, range_m)), None)

    def _ships(
        self, windows: Windows, view: View, regions: Boxes, threshold: float, progress: Progress
    ) -> tuple[Boxes, np.ndarray]:
        """The regions that pass the second stage, and their SAR, TFD and RID."""
        found = []
        chips = [np.empty((0, view.chips.size, view.chips.size, len(CHANNELS)), np.float32)]
        for first in progress(range(0, len(regions.boxes), BATCH), "judging", "batch"):
            proposals = propose(windows, view, regions[slice(first, first + BATCH)])
            ships = self._judge(proposals, view)
            found.append(ships[kept := ships.scores >= threshold])
            chips.append(proposals.chips[kept, ..., : len(CHANNELS)])
        return Boxes.concatenate(found), np.concatenate(chips)


def propose(windows: Windows, view: View, regions: Boxes) -> Proposals:
    chips, frames = windows.chips(regions.boxes, view.chips, view.radar, view.range_m)
    return Proposals(regions, chips, frames, windows.inside)


def settled(found: Boxes, inside: np.ndarray) -> tuple[Boxes, np.ndarray]:
    """One box for each ship, within `inside` and best first, and their places in `found`."""
    found = _clipped(found, inside)
    kept = distinct(found.boxes, found.scores, SAME_SHIP)
    return found[kept], kept


def _clipped(found: Boxes, inside: np.ndarray) -> Boxes:
    low, high = np.tile(inside.reshape(2, 2), 2)
    return dataclasses.replace(found, boxes=np.clip(found.boxes, low, high))


def _best(network: Yolo, chips: Array) -> tuple[Array, Array]:
    """Each chip's one best box, with its score in each state: a chip is about one ship."""
    found = network(chips)
    best = jnp.arange(len(chips)), found.scores.max(-1).argmax(-1)
    return found.boxes[best], found.scores[best]
