"""Which parameters the draws can tell apart, by paired t-tests on the sizes of their effects."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.special import stdtrit

from sarjax.formats.results.reports import Derivative

Effects = Float[np.ndarray, "draw parameter"]

INTERVAL, APART = 0.95, 0.995
"""The confidence of an interval, and that one effect is larger. The second is higher, since that
question is asked again as the draws grow."""

LEVEL = 0.05
"""Effects known to lie within this part of the largest are a tie, and need no more draws."""


def negligible(value: float) -> float:
    """The change in a measure of this value that rounding could explain."""
    return 1e-4 * max(abs(value), 1.0)


def half_width(samples: np.ndarray, confidence: float = (1 + INTERVAL) / 2) -> np.ndarray:
    """How far the true mean may be from that of the first axis, to one side. One draw is exact."""
    if (count := len(samples)) == 1:
        return np.zeros(samples.shape[1:])
    return stdtrit(count - 1, confidence) * samples.std(0, ddof=1) / math.sqrt(count)


def ranks(effects: Effects, least: float) -> Int[np.ndarray, " parameter"]:
    """One more than the number of parameters whose effect is surely larger, by over `least`."""

    def beaten_by(size: np.ndarray) -> np.ndarray:
        leads = (size[:, None] - sign * effects for sign in (1, -1))
        return np.all([lead.mean(0) - half_width(lead, APART) > least for lead in leads], axis=0)

    return 1 + np.sum([beaten_by(size) for size in _sizes(effects).T], axis=0)


def settled(effects: Effects, least: float) -> bool:
    """Whether one parameter surely leads, or those that may are surely level."""
    sizes = _sizes(effects)[:, ranks(effects, least) == 1]
    top = sizes[:, [sizes.mean(0).argmax()]]
    gaps = (top - sizes).mean(0) + half_width(top - sizes, APART)
    return bool(gaps.max() <= max(LEVEL * top.mean(), least))


def with_ranks(rows: Sequence[Derivative], effects: Effects) -> list[Derivative]:
    """One measure's rows, with their ranks and, where several draws give them, their intervals."""
    places, spreads = ranks(effects, negligible(rows[0].value)), half_width(effects)
    rows = [dataclasses.replace(row, rank=int(n)) for row, n in zip(rows, places, strict=True)]
    if len(effects) == 1:
        return rows
    return [
        dataclasses.replace(row, effect_low=row.effect - spread, effect_high=row.effect + spread)
        for row, spread in zip(rows, spreads.tolist(), strict=True)
    ]


def _sizes(effects: Effects) -> Effects:
    return effects * np.where(effects.mean(0) < 0, -1, 1)
