"""The statistics of an image's speckle, from which its value scale can be told.

They are medians over small blocks, so that ships, land and the sea's own changes have no say. The
shape of a block's values is its L-skewness, which one bright pixel moves little.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

Pair = tuple[int, int]
Blocks = Float[np.ndarray, "blocks side side"]
Sorted = Float[np.ndarray, "blocks pixels"]

SIDE = 8
WINDOWS, WINDOW = 5, 96
"""A large image is sampled by so many windows along each axis, of this side."""

DARK_SHARE, MOST_BLOCKS = 0.25, 1024
"""The darkest part of the blocks is taken for the sea, with any others that are as dark."""

FEWEST_BLOCKS = 4
LEAST_RANDOM = 0.15
"""Below this `random_share`, as in the sidelobes of an image without noise, there is no speckle."""

_RANK = np.arange(SIDE**2)
_FIRST = _RANK / _RANK[-1]
_SECOND = _FIRST * (_RANK - 1) / (_RANK[-1] - 1)
_L2, _L3 = (2 * _FIRST - 1) / SIDE**2, (6 * _SECOND - 6 * _FIRST + 1) / SIDE**2
"""From a block's sorted values to their second and third L-moments."""

_Y, _X = np.indices((SIDE, SIDE)).reshape(2, -1)
_SURFACES = np.stack([_X**i * _Y**j for i in range(3) for j in range(3 - i)], 1).astype(float)
_DETREND = np.eye(SIDE**2) - _SURFACES @ np.linalg.pinv(_SURFACES)
"""Takes from a block its best quadratic surface, which is most of a smooth texture."""

_EXPONENTS = np.array([0, 1 / 3, 2 / 3, 1])


@dataclass(frozen=True)
class Estimate:
    """A median over blocks, with its standard error."""

    value: float = math.nan
    error: float = math.nan

    @classmethod
    def of(cls, each: Float[np.ndarray, " blocks"]) -> "Estimate":
        middle = float(np.median(each))
        # A few blocks may agree by chance, and none knows its skewness to better than 0.03.
        scatter = max(1.48 * float(np.median(np.abs(each - middle))), 0.03)
        return cls(middle, 1.25 * scatter / math.sqrt(len(each)))

    def above(self, limit: float, errors: float) -> bool:
        return self.value - errors * self.error > limit

    def below(self, limit: float, errors: float) -> bool:
        return self.value + errors * self.error < limit


class Speckle:
    """A sample of an image. Where it shows no speckle, each statistic is NaN.

    Attributes:
        pixels: The sample's values, without those that have no data.
        level: The sea's mean.
        spread: Its standard deviation.
        skew: Its L-skewness: negative in decibels, and positive in amplitude and power.
        exponent: The power of the values that has no skew. For Gamma speckle of any looks it is
            1/3 in power and 2/3 in amplitude. Texture as fine as the pixels can halve it.
        log_spread: The standard deviation of the values' logarithm, which for one look is 1.28
            in power and 0.64 in amplitude.
        random_share: Of a block's variance, the part that is no pattern of rows and columns.
        touches_zero: Whether lone pixels lie at zero or below, as once noise has been subtracted.
    """

    level = spread = log_spread = random_share = math.nan
    skew = exponent = Estimate()
    touches_zero = False

    def __init__(self, samples: Callable[[Pair, Pair], np.ndarray], shape: Pair) -> None:
        blocks = _sampled(samples, shape)
        blocks[_is_fill(blocks)] = np.nan
        self.pixels = blocks[np.isfinite(blocks) & (blocks != 0)]
        blocks = blocks[np.isfinite(blocks).all((1, 2))]
        ordered = np.sort(blocks.reshape(-1, SIDE**2))
        # Neither flat nor saturated.
        usable = (ordered[:, 2] < ordered[:, -3]) & (ordered[:, -3] < ordered.max(initial=-np.inf))
        if usable.sum() < FEWEST_BLOCKS:
            return
        blocks, ordered = blocks[usable], ordered[usable]
        means = ordered.mean(1)
        dark = means <= np.quantile(means, DARK_SHARE)
        sea = blocks[dark | (means < np.median(means[dark]) + _spread(ordered[dark]))]
        sea = sea[:: math.ceil(len(sea) / MOST_BLOCKS)]
        self.random_share = _random_share(sea)
        if self.random_share < LEAST_RANDOM:
            return
        sea = sea.reshape(-1, SIDE**2)
        self.level, self.spread = float(np.median(sea.mean(1))), _spread(np.sort(sea))
        self.touches_zero = bool(ordered[:, 0].min() <= 0)
        # A texture hides the speckle's skew, and so does detrending where pixels are correlated.
        views = np.sort(sea - sea.mean(1, keepdims=True)), np.sort(sea @ _DETREND)
        self._centred = min(views, key=lambda view: _skew(view).value)
        self.skew = _skew(self._centred)
        if len(lit := sea[sea.min(1) > 0]) >= max(len(sea) / 4, 2):
            logarithm = np.log(lit)
            views = np.sort(logarithm - logarithm.mean(1)[:, None]), np.sort(logarithm @ _DETREND)
            self.log_spread = _spread(views[0])
            self.exponent = max(map(_exponent, views), key=lambda estimate: estimate.value)

    @property
    def found(self) -> bool:
        return not math.isnan(self.level)

    def db_step(self) -> float:
        """Taken as a logarithm, the decibels in one unit that make its speckle an amplitude's."""
        centred = self._centred / self.spread
        low, high = 0.0, 2.0
        for _ in range(12):
            middle = (low + high) / 2
            skewed = _skew(np.exp(np.minimum(middle * centred, 50))).value > 0
            low, high = (low, middle) if skewed else (middle, high)
        return 20 / math.log(10) * high / self.spread / (2 / 3)


def _sampled(samples: Callable[[Pair, Pair], np.ndarray], shape: Pair) -> Blocks:
    """A small image whole, and otherwise windows that are spread evenly over it."""
    sides = [side if side <= WINDOWS * WINDOW else WINDOW for side in shape]
    rows, columns = (
        np.unique(((np.arange(WINDOWS) + 0.5) / WINDOWS * (whole - side)).astype(int)).tolist()
        for whole, side in zip(shape, sides, strict=True)
    )
    down, across = (-(-side // SIDE) for side in sides)
    windows = [samples((y, x), (down * SIDE, across * SIDE)) for y in rows for x in columns]
    blocks = np.array(windows, float).reshape(-1, SIDE, across, SIDE)
    return blocks.swapaxes(1, 2).reshape(-1, SIDE, SIDE)


def _is_fill(blocks: Blocks) -> Bool[np.ndarray, "blocks side side"]:
    """The zeros of a border or a mask, which unlike those of dark speckle come in runs."""
    zero = blocks == 0
    across = zero[:, :, :-3] & zero[:, :, 1:-2] & zero[:, :, 2:-1] & zero[:, :, 3:]
    down = zero[:, :-3] & zero[:, 1:-2] & zero[:, 2:-1] & zero[:, 3:]
    corner = zero[:, :: SIDE - 1, :: SIDE - 1].any((1, 2))
    return zero & (across.any((1, 2)) | down.any((1, 2)) | corner)[:, None, None]


def _random_share(blocks: Blocks) -> float:
    if blocks.min() >= 0:  # Sidelobes are the product of a pattern along each axis.
        blocks = np.log(blocks + 1e-3 * blocks.mean((1, 2), keepdims=True))
    left = blocks - blocks.mean(1, keepdims=True)
    left -= left.mean(2, keepdims=True)
    return float(np.median(left.var((1, 2)) / blocks.var((1, 2))))


def _exponent(logarithms: Sorted) -> Estimate:
    skews = [_skew(np.exp(power * logarithms) if power else logarithms) for power in _EXPONENTS]
    values = [skew.value for skew in skews]
    slope = max(values[2] - values[1], 1e-6) * 3
    return Estimate(float(np.interp(0, values, _EXPONENTS)), skews[1].error / slope)


def _skew(blocks: Sorted) -> Estimate:
    return Estimate.of(blocks @ _L3 / np.maximum(blocks @ _L2, np.finfo(float).tiny))


def _spread(blocks: Sorted) -> float:
    return math.sqrt(math.pi) * float(np.median(blocks @ _L2))
