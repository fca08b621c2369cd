"""A cascade on a radar unlike those that it was trained for, alone or beside a finder of hulls."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from sarjax.boxes import Boxes
from sarjax.detection import THRESHOLD
from sarjax.detection.cascade import Cascade, one_each
from sarjax.detection.measure import LEAST_SIZED
from sarjax.detection.preprocessing import Preprocessing, margin_for
from sarjax.detection.raster import Raster, ShipDetector
from sarjax.detection.tiling import LONGEST_M, SAME_SHIP, distinct
from sarjax.physics.ship import STATES

PIXEL_M, COARSER = (2.4, 1.7), 4
"""The first stage sees about such pixels, as it did of the finest preset. Each further scale has
so many times the looks in azimuth."""

FASTEST_MPS, SWING_MPS = 15.0, 3.0
"""The speed along the flight, and the swing of radial speed in waves, whose smear a tile holds."""

PATCHES = (160, 160), (480, 288), (1440, 576), (4320, 1728)
"""Each that an image's ships need is compiled."""

WHOLE = 2.0
"""A hull's box stands for a cascade's boxes within it if it is so many times as large as each."""

PIECE = 0.4
"""A hull's box that shares so much with a box that it gives way to is a piece of that ship."""


@dataclass(frozen=True)
class AnyRadar:
    """A `ShipDetector` whose field `moving_probability` is the second stage's verdict.

    That is less sure than on a trained radar, so `detect` always weighs it with measured motion.

    Args:
        cascade: One that `judges_any_radar`.
        hulls: A detector that has learnt real hulls. It may box a smear in pieces, or miss it.
    """

    cascade: Cascade
    hulls: ShipDetector | None = None

    classes = STATES

    def detect(self, raster: Raster, threshold: float = THRESHOLD) -> Boxes:
        cascade = self.cascade.with_views([view_of(raster, self.cascade.views[0])])
        if self.hulls is None:
            return cascade.detect(raster, threshold)
        lowest = min(threshold, THRESHOLD)  # So that a higher threshold only takes ships away.
        ships, hulls = cascade.detect(raster, lowest), self.hulls.detect(raster, lowest)
        hulls = one_each(hulls, np.ones(len(hulls), bool), raster.radar, lowest)
        boxes, scores = np.r_[ships.boxes, hulls.boxes], np.r_[ships.scores, hulls.scores]
        verdicts = np.r_[ships.moving_probability, np.full(len(hulls), np.nan)]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1) * np.where(np.isnan(verdicts), 1, WHOLE)
        ranks = np.where(scores >= THRESHOLD, 1 + areas, scores)
        kept, apart = (distinct(boxes, ranks, shared) for shared in (SAME_SHIP, PIECE))
        kept = kept[(np.isin(kept, apart) | (kept < len(ships))) & (scores[kept] >= threshold)]
        boxes, scores, verdicts = boxes[kept], scores[kept], verdicts[kept]
        unjudged = np.isnan(verdicts) & (scores >= LEAST_SIZED)
        verdicts[unjudged] = cascade.moving_probability(raster, boxes[unjudged])
        both = Boxes.of(boxes, (verdicts > 0.5).astype(int), scores, moving_probability=verdicts)
        return both[np.argsort(-scores, kind="stable")].replace(regions=ships.regions)


def view_of(raster: Raster, like: Preprocessing) -> Preprocessing:
    """The preprocessing for a raster's own radar, with the tiles and channels of a trained one.

    Over an aperture T, a speed v smears a ship by `2 v T`, and a swing w by `2 w R / V`.
    """
    radar, range_m = raster.radar, raster.grid.middle_range_m
    smear_m = FASTEST_MPS * radar.aperture_s(range_m) + SWING_MPS * range_m / radar.velocity_mps
    longest = min((LONGEST_M + 2 * smear_m) / radar.azimuth_step_m, raster.shape[0])
    steps = zip(PIXEL_M, (radar.azimuth_step_m, radar.range_step_m), strict=True)
    rows, columns = (max(round(wanted / step), 1) for wanted, step in steps)
    looks = [(rows, columns)]
    while rows * like.tile < longest:
        looks.append((rows := rows * COARSER, columns))
    chips = dataclasses.replace(like.chips, patches=PATCHES, margin=margin_for(radar, range_m))
    return Preprocessing(radar.mode, radar, range_m, tuple(looks), like.tile, chips)
