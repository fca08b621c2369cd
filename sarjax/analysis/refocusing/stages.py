"""The three stages of refocusing. Each tries corrections from coarse to fine, and keeps the best
only if one of them gains more than chance would.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sarjax.analysis.refocusing.autofocus import half_steps
from sarjax.analysis.refocusing.descent import Splines, descend, descend_along
from sarjax.analysis.refocusing.evidence import chance_gain
from sarjax.analysis.refocusing.phase_history import Aperture, Phase, Signal, blur, turned

LEVELS, RANGE_LEVELS = 7, 5
KNOT_S = 0.6
"""The spacing of knots for an error that varies over the hull: a fifth of the quickest roll."""

HULL_LINE = 0.02
"""A range line is the hull's if it rises above the faintest by this part of the brightest."""

THRIFT = 0.15
"""Among a stage's corrections, each is charged this part of what chance would gain with it."""

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
Trial = tuple[Signal, Phase, int]
"""A corrected signal, the phase that it took from the hull as a whole, and its parameters."""


@dataclass(frozen=True, eq=False)
class Estimate:
    aperture: Aperture
    signal: Signal
    phase: Phase
    ship_seen: bool
    corrections: tuple[str, ...] = ()

    @classmethod
    def untouched(cls, aperture: Aperture, ship_seen: bool) -> "Estimate":
        return cls(aperture, aperture.signal, np.zeros(aperture.rows), ship_seen)

    @functools.cached_property
    def entropy(self) -> float:
        return float(blur(self.signal))

    def best_of(self, name: str, trials: Iterable[Trial]) -> "Estimate":
        best, least, real = self, math.inf, False
        corrections = (*self.corrections, name)
        for signal, phase, parameters in trials:
            trial = Estimate(self.aperture, signal, self.phase + phase, True, corrections)
            chance = chance_gain(self.aperture, self.entropy, parameters, self.ship_seen)
            real |= self.entropy - trial.entropy > chance
            if (charged := trial.entropy + THRIFT * chance) < least:
                best, least = trial, charged
        return best if real and best.entropy < self.entropy else self


def common(untouched: Estimate, autofocus: Phase, progress: Progress) -> Estimate:
    """One phase history, from a parabola to a value for every sample. Each level starts from the
    last or from autofocus, whichever is the sharper at that level.
    """
    aperture = untouched.aperture
    weight = aperture.weight[1:] + aperture.weight[:-1]
    counts = np.unique(np.geomspace(1, aperture.lit.sum() - 1, LEVELS).round().astype(int))

    def trials() -> Iterator[Trial]:
        phase = np.zeros(aperture.rows)
        for intervals in progress([0, *counts.tolist()], "Phase history"):
            splines = Splines(aperture, intervals)
            guesses = [splines.through(np.diff(guess), weight) for guess in (phase, autofocus)]
            starts = ((aperture.without(guess), guess) for guess in map(aperture.centred, guesses))
            signal, phase = min(starts, key=lambda start: blur(start[0]))
            step = descend(signal, splines, np.ones((1, 1)))[0]
            phase = phase + step
            yield signal * turned(-step)[None], phase, splines.parameters

    name = "doppler" if aperture.in_doppler else "common"
    return untouched.best_of(name, trials())


def along_azimuth(start: Estimate, terms: Sequence[int], progress: Progress) -> Estimate:
    splines = _hull_splines(start.aperture, fewest=3)
    trials = (
        (*descend_along(start.signal, splines, count), count + splines.parameters)
        for count in progress(terms, "Error along azimuth")
    )
    return start.best_of("azimuth", trials)


def across_range(start: Estimate, progress: Progress) -> Estimate:
    """Phases that run straight between ever more places along the hull's range lines."""
    splines = _hull_splines(start.aperture)
    energy = np.sum(np.abs(start.signal) ** 2, axis=1, dtype=float)
    first, last = np.flatnonzero(energy - energy.min() >= HULL_LINE * np.ptp(energy))[[0, -1]]
    counts = np.unique(np.geomspace(2, last - first + 1, RANGE_LEVELS).round().astype(int))

    def trials() -> Iterator[Trial]:
        signal, total = start.signal, np.zeros(start.aperture.rows)
        for count in progress(counts.tolist(), "Error across range"):
            places, lines = np.linspace(first, last, count), np.arange(len(signal))
            profiles = np.array([np.interp(lines, places, unit) for unit in np.eye(count)]).T
            tracked = _tracked(signal, splines, profiles)
            if blur(trial := signal * turned(-tracked)) < blur(signal):
                signal, total = trial, total + energy @ tracked / energy.sum()
            step = descend(signal, splines, profiles)
            signal, total = signal * turned(-step), total + energy @ step / energy.sum()
            yield signal, total, count * splines.parameters

    return start.best_of("range", trials()) if last > first else start


def _hull_splines(aperture: Aperture, fewest: int = 0) -> Splines:
    intervals = max(int(aperture.duration_s / KNOT_S), fewest)
    return Splines(aperture, min(intervals, int(aperture.lit.sum()) // 4))


def _tracked(signal: Signal, splines: Splines, profiles: np.ndarray) -> np.ndarray:
    """The phase that holds each part of the hull's Doppler centroid still. It reaches errors of
    many turns, at which entropy's gradient is mostly speckle.
    """
    histories = []
    for part in profiles.T.astype(np.float32) @ half_steps(signal):
        steps, weight = (f(part).reshape(-1, 2).sum(axis=1) for f in (np.angle, np.abs))
        weight = weight * splines.aperture.lit[1:] + 1e-20
        histories.append(splines.through(steps - np.average(steps, weights=weight), weight))
    return profiles @ np.array(histories)
