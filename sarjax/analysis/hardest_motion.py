"""A search by gradient for the motion that most lowers a sampled measure, such as a score.

The ship gets a speed, a heading and one sinusoid in each of its six motions. Each is scaled to run
from 0 to 1 between its bounds. The score has several hollows and a rough floor. So Adam sets out
from the best of some random motions, the runs that get lowest go on, and the lowest motions met on
the way are scored again and again until one is left.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from sarjax.analysis.envelope import value_and_trend
from sarjax.analysis.measures.coherent import Average
from sarjax.analysis.sensitivity import Estimate
from sarjax.analysis.subject import MOTION_UNITS
from sarjax.errors import InputError
from sarjax.physics.seakeeping import MOTIONS

STEPS, FEWEST_STEPS = 90, 6
RUNS = (4, 2)
"""How many set out, and how many go on at half the rate. They share the steps equally."""

RANDOM_PER_STEP, RESCORED_PER_STEP = 0.3, 0.8
FINALISTS = (8, 4, 2)
RATE, MOMENTUM, MEMORY = 0.2, 0.8, 0.95
ANGLE_RATE = 0.15
"""The part of the rate at which an angle moves, since its span is a whole turn."""

FIRST_SEARCH_DRAW = 10**6
"""Draws below this are kept for judging the result."""

Point = Float[np.ndarray, " parameter"]
Trial = tuple[Point, list[float]]
"""A motion, and the scores that it has had."""


@dataclasses.dataclass(frozen=True)
class MotionBounds:
    """Round figures for a ship in a rough sea. Amplitudes follow `MOTIONS`, in metres and degrees.

    Without `speed_mps`, the ship may do the most that its class does.
    """

    amplitude: tuple[float, ...] = (1.0, 1.0, 2.0, 10.0, 3.0, 2.0)
    period_s: tuple[float, float] = (7.0, 20.0)
    speed_mps: float | None = None

    def __post_init__(self) -> None:
        if len(self.amplitude) != len(MOTIONS) or not all(0 <= a <= 90 for a in self.amplitude):
            raise InputError(f"amplitude is {self.amplitude}. Give six numbers from 0 to 90.")
        if not 0.1 <= self.period_s[0] <= self.period_s[1] < math.inf:
            raise InputError(f"period_s is {self.period_s}. Give a rising pair from 0.1 up.")
        if self.speed_mps is not None and not 0 <= self.speed_mps <= 200:
            raise InputError(f"speed_mps is {self.speed_mps}. Give a number from 0 to 200.")

    def spans(self, fastest_mps: float) -> dict[str, tuple[float, float]]:
        """The least and the most of each parameter, by its key."""
        fastest_mps = fastest_mps if self.speed_mps is None else self.speed_mps
        spans = {"speed_mps": (0.0, fastest_mps), "heading_deg": (0.0, 360.0)}
        for motion, unit, most in zip(MOTIONS, MOTION_UNITS, self.amplitude, strict=True):
            spans[f"motion.{motion}.0.amplitude_{unit}"] = 0.0, most
            spans[f"motion.{motion}.0.period_s"] = self.period_s
            spans[f"motion.{motion}.0.phase_deg"] = 0.0, 360.0
        return spans


class Landscape:
    """A score over the unit cube of motions. Each call meets new speckle and clutter."""

    def __init__(self, average: Average, spans: dict[str, tuple[float, float]]) -> None:
        self.average = average
        self.parameters = [average.subject.parameter(name) for name in spans]
        self.low, self.high = np.array(list(spans.values())).T
        self.periodic = np.array([parameter.is_angle for parameter in self.parameters])
        self._draws = itertools.count(FIRST_SEARCH_DRAW)

    def settings(self, point: Point) -> dict[str, float]:
        numbers = (self.low + point * (self.high - self.low)).tolist()
        return {p.name: number for p, number in zip(self.parameters, numbers, strict=True)}

    def score(self, point: Point) -> float:
        return float(self.average.measure(self._values(point), next(self._draws))[0])

    def score_and_slope(self, point: Point) -> tuple[float, Point]:
        score, gradient = value_and_trend(self.average, self._values(point), next(self._draws))
        slope = np.array([gradient[p.group][p.index] for p in self.parameters])
        return score, slope * (self.high - self.low)

    def judged(self, point: Point) -> Estimate:
        """The mean score over draws that no search has seen."""
        values = self._values(point)
        return Estimate.of(self.average.measure(values, d)[0] for d in range(self.average.draws))

    def _values(self, point: Point) -> dict[str, Any]:
        return self.average.subject.changed(self.settings(point))


def descend(
    landscape: Landscape,
    generator: np.random.Generator,
    steps: int = STEPS,
    watch: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> Point:
    """The hardest motion found. `watch` wraps each run's steps, as a progress bar does."""
    drawn = generator.random((RUNS[0] + round(RANDOM_PER_STEP * steps), len(landscape.parameters)))
    met = [(point, [landscape.score(point)]) for point in drawn]
    runs, rate = [[trial] for trial in met], RATE
    for count in RUNS:
        starts = [run[-1][0] for run in sorted(runs, key=_late_score)[:count]]
        runs = [_adam(landscape, start, watch(range(steps // sum(RUNS))), rate) for start in starts]
        met, rate = [*met, *itertools.chain(*runs)], rate / 2
    return lowest(landscape, met, round(RESCORED_PER_STEP * steps))


def lowest(landscape: Landscape, trials: list[Trial], rescores: int) -> Point:
    """By successive halving, since one score is as much the speckle's as the motion's."""
    for kept in FINALISTS:
        trials = sorted(trials, key=lambda trial: np.mean(trial[1]))[:kept]
        for point, scores in trials:
            scores += [
                landscape.score(point) for _ in range(round(rescores / len(FINALISTS) / kept))
            ]
    return min(trials, key=lambda trial: np.mean(trial[1]))[0]


def _late_score(run: list[Trial]) -> float:
    return float(np.mean([scores for _, scores in run[len(run) // 2 :]]))


def _adam(landscape: Landscape, point: Point, steps: Iterable[int], rate: float) -> list[Trial]:
    mean, square, run = np.zeros_like(point), np.zeros_like(point), []
    rates = rate * np.where(landscape.periodic, ANGLE_RATE, 1.0)
    for step in steps:
        score, slope = landscape.score_and_slope(point)
        run.append((point, [score]))
        mean += (1 - MOMENTUM) * (slope - mean)
        square += (1 - MEMORY) * (slope**2 - square)
        scale = np.sqrt(square / (1 - MEMORY ** (step + 1)) + 1e-12) * (1 - MOMENTUM ** (step + 1))
        point = point - rates * mean / scale
        point = np.where(landscape.periodic, point % 1, np.clip(point, 0, 1))
    return run
