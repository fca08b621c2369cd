"""The cascade and its baselines, as a table scores and times them."""

import statistics
import timeit
from typing import Any

import numpy as np

from sarjax.boxes import Boxes
from sarjax.detection.cascade import Judge, Proposals, propose, settled
from sarjax.detection.cfar import Cfar
from sarjax.detection.metrics import LOWEST_SCORE
from sarjax.detection.screening import SCREENING_THRESHOLD, Screen, regions_of
from sarjax.detection.tiling import tile_corners
from sarjax.detection.view import View
from sarjax.detection.windows import Windows
from sarjax.imaging.image import Grid, Image
from sarjax.models.cost import flop_count
from sarjax.models.yolo import Yolo, parameter_count
from sarjax.training.evaluation import Outcome

TIMED_SIDE, TIMINGS = 1024, 5
"""The paper times a scene of this many pixels a side."""


class Method:
    """Without a first network, CFAR screens. Without a second, the regions are the ships."""

    def __init__(self, screening: Yolo | None, classifying: Yolo | None) -> None:
        self.screening, self.classifying = screening, classifying
        threshold = LOWEST_SCORE if classifying is None else SCREENING_THRESHOLD
        self.screen = Cfar() if screening is None else Screen(screening, threshold)
        self._judge = None if classifying is None else Judge(classifying)

    def found(self, view: View, image: Image) -> tuple[Boxes, Boxes]:
        """The ships, and the regions that they came from."""
        if self._judge is not None:
            return self._judged(view, self.proposals(view, image))
        windows = Windows.of(image)
        regions = regions_of(windows, view, self.screen)
        return settled(regions, windows.inside)[0], regions

    def proposals(self, view: View, image: Image) -> Proposals:
        windows = Windows.of(image)
        return propose(windows, view, regions_of(windows, view, self.screen))

    def outcome(
        self, view: View, seen: Image | Proposals, truth: Boxes, radial: np.ndarray
    ) -> Outcome:
        """From a scene's image, or from what this method's first stage proposed in it."""
        if self.screening is None and self.classifying is None:  # CFAR has no state to get wrong.
            truth = Boxes.of(truth.boxes, np.zeros_like(truth.classes))
        found = self.found(view, seen) if isinstance(seen, Image) else self._judged(view, seen)
        return Outcome(truth, radial, *found)

    def cost(self, view: View, image: Image) -> dict[str, Any]:
        """Of all its steps, on `image` repeated or cut to `TIMED_SIDE`."""
        shape = TIMED_SIDE, TIMED_SIDE
        rows, columns = (np.arange(TIMED_SIDE) % count for count in image.grid.shape)
        pixels: Any = np.asarray(image.pixels)[np.ix_(rows, columns)]
        scene = Image(pixels, Grid(image.grid.origin_m, image.grid.step_m, shape), image.radar)
        chips = len(self.found(view, scene)[1].boxes)
        seconds = timeit.repeat(lambda: self.found(view, scene), number=1, repeat=TIMINGS)
        sides = [tuple(-(-TIMED_SIDE // count) for count in looks) for looks in view.looks]
        tiles = sum(len(tile_corners(side, view.tile)) for side in sides)
        uses = (self.screening, view.tile, tiles), (self.classifying, view.chips.size, chips)
        used = [(net.architecture, side, count) for net, side, count in uses if net is not None]
        return {
            "scene_parameters_m": sum(parameter_count(kind) for kind, _, _ in used) / 1e6,
            "scene_gflops": sum(flop_count(kind, side) * n for kind, side, n in used) / 1e9,
            "scene_ms": 1e3 * statistics.median(seconds),
        }

    def _judged(self, view: View, proposals: Proposals) -> tuple[Boxes, Boxes]:
        ships = proposals.regions if self._judge is None else self._judge(proposals, view)
        ships, _ = settled(ships[ships.scores >= LOWEST_SCORE], proposals.inside)
        return ships, proposals.regions
