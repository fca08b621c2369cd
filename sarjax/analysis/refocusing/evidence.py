"""Telling a ship from the sea, and a real gain in sharpness from one that chance would give."""

import math

import numpy as np

from sarjax.analysis.refocusing.phase_history import Aperture

SHIP_CHANCE, SEA_CHANCE = (0.45, 1), (0.9, 3)
"""A factor and a number of spare parameters, above the most that still ships and seas gain."""

SEA_QUANTILE = 0.95
MEAN_OVER_SEA, PEAK_OVER_SEA = 3.5, 150.0


def chance_gain(aperture: Aperture, entropy: float, parameters: int, ship_seen: bool) -> float:
    """How much entropy so many free phases can take from an image that has no error.

    A correction draws the speckle afresh. Over the `exp(entropy)` pixels that hold the energy,
    which make `M` cells, that moves entropy by about `1 / sqrt(M)`, and the best of a family with
    `P` parameters by about `sqrt(P / M)`.
    """
    radar = aperture.patch.radar
    cells = math.exp(entropy) / aperture.cell_rows * radar.bandwidth_hz / radar.sample_rate_hz
    factor, spare = SHIP_CHANCE if ship_seen else SEA_CHANCE
    return factor * math.sqrt((parameters + spare) / cells)


def stands_out(box: np.ndarray, round_it: np.ndarray) -> bool:
    """Whether a box's intensities, on the whole or at their peak, are beyond those of the sea."""
    sea = round_it[round_it > 0]
    if not sea.size:
        return True
    level = sea[sea <= np.quantile(sea, SEA_QUANTILE)].mean()
    return bool(box.mean() > MEAN_OVER_SEA * level or box.max() > PEAK_OVER_SEA * level)
