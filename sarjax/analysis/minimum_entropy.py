"""Minimum-entropy autofocus by L-BFGS, over spline phase errors that may vary over the hull.

It has three stages. Each tries corrections from coarse to fine, and keeps the best only if one of
them lowers the entropy by more than fitting speckle would.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jaxtyping import Array, Complex, Float
from scipy.interpolate import BSpline
from scipy.linalg import solveh_banded
from scipy.optimize import minimize

from sarjax._backend import fourier
from sarjax.analysis.autofocus import (
    Aperture,
    Phase,
    Signal,
    half_steps,
    signal_entropy,
    unit_phasor,
)
from sarjax.physics.phasor import phasor

LEVELS, RANGE_LEVELS = 7, 5
KNOT_S = 0.6
"""The spacing of knots for an error that varies over the hull: a fifth of the quickest roll."""

HULL_LINE = 0.02
"""A range line is the hull's if it rises above the faintest by this part of the brightest."""

PENALTY = 0.15
"""Among a stage's corrections, each is charged this part of what chance would gain with it."""

SHIP_CHANCE, SEA_CHANCE = (0.45, 1), (0.9, 3)
"""A factor and spare parameters that put `_chance_gain` above what static ships and seas gain."""

PIXEL_STEPS, STEPS = 3e6, (8, 40)
"""A descent takes as many steps as go through this many pixels, within these limits."""

SHEAR = 1 / 16
"""How far apart, as a part of the aperture, `_warped` sets the hull's middle and its ends."""


Progress = Callable[[Sequence[Any], str], Iterable[Any]]
Trial = tuple[Signal, Phase, int]
"""A corrected signal, the phase that it took from the hull as a whole, and its parameters."""


@dataclass(frozen=True, eq=False)
class Correction:
    """A corrected signal, the common phase taken from it, and the stages that did so."""

    aperture: Aperture
    signal: Signal
    phase: Phase
    ship_seen: bool
    corrections: tuple[str, ...] = ()

    @classmethod
    def identity(cls, aperture: Aperture, ship_seen: bool) -> "Correction":
        return cls(aperture, aperture.signal, np.zeros(aperture.rows), ship_seen)

    @functools.cached_property
    def entropy(self) -> float:
        return float(signal_entropy(self.signal))

    def best_of(self, name: str, trials: Iterable[Trial]) -> "Correction":
        """The trial of least penalised entropy, if any trial's gain is significant."""
        best, least, real = self, math.inf, False
        corrections = (*self.corrections, name)
        for signal, phase, parameters in trials:
            trial = Correction(self.aperture, signal, self.phase + phase, True, corrections)
            chance = _chance_gain(self.aperture, self.entropy, parameters, self.ship_seen)
            real |= self.entropy - trial.entropy > chance
            if (charged := trial.entropy + PENALTY * chance) < least:
                best, least = trial, charged
        return best if real and best.entropy < self.entropy else self


@dataclass(frozen=True, eq=False)
class _Splines:
    """Cubic B-splines over the lit times, level beyond them. No intervals make a parabola."""

    aperture: Aperture
    intervals: int

    @functools.cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        first, last = np.flatnonzero(self.aperture.lit)[[0, -1]]
        place = np.clip((np.arange(self.aperture.rows) - first) / (last - first), 0, 1)
        degree = 3 if self.intervals else 2
        knots = np.pad(np.linspace(0, 1, max(self.intervals, 1) + 1), degree, "edge")
        return BSpline.design_matrix(place, knots, degree)

    @functools.cached_property
    def transposed(self) -> scipy.sparse.csr_array:
        return self.matrix.T.tocsr()

    @functools.cached_property
    def _slopes(self) -> scipy.sparse.csr_array:
        return self.matrix[1:] - self.matrix[:-1]

    @property
    def parameters(self) -> int:
        """A constant and a slope sharpen nothing."""
        return self.intervals + 1

    def through(self, steps: np.ndarray, weight: np.ndarray) -> Phase:
        """The spline whose steps best fit these. Fitting the phase itself would spread the harm
        of a turn that slipped where the echo was weak.
        """
        weighted = self._slopes.T * (weight / weight.mean() + 1e-3)[None]
        normal = weighted @ self._slopes
        bands = np.array(
            [np.pad(normal.diagonal(k), (0, min(k, normal.shape[0]))) for k in range(5)]
        )
        bands[0] += 1e-10 * bands[0].mean()  # Steps leave the constant open.
        return self.matrix @ solveh_banded(bands, weighted @ steps, lower=True)


def common(identity: Correction, autofocus: Phase, progress: Progress) -> Correction:
    """One phase error for the whole patch, from a quadratic to a value for every sample.

    Each level starts from the last one or from PGA's estimate, whichever is sharper.
    """
    aperture = identity.aperture
    weight = aperture.weight[1:] + aperture.weight[:-1]
    counts = np.unique(np.geomspace(1, aperture.lit.sum() - 1, LEVELS).round().astype(int))

    def trials() -> Iterator[Trial]:
        phase = np.zeros(aperture.rows)
        for intervals in progress([0, *counts.tolist()], "Phase history"):
            splines = _Splines(aperture, intervals)
            guesses = [splines.through(np.diff(guess), weight) for guess in (phase, autofocus)]
            starts = ((aperture.without(guess), guess) for guess in map(aperture.centred, guesses))
            signal, phase = min(starts, key=lambda start: signal_entropy(start[0]))
            step = _descend(signal, splines, np.ones((1, 1)))[0]
            phase = phase + step
            yield signal * unit_phasor(-step)[None], phase, splines.parameters

    name = "doppler" if aperture.in_doppler else "common"
    return identity.best_of(name, trials())


def along_azimuth(start: Correction, terms: Sequence[int], progress: Progress) -> Correction:
    """An error that grows with azimuth, with each of these numbers of polynomial terms."""
    splines = _hull_splines(start.aperture, fewest=3)
    trials = (
        (*_descend_along(start.signal, splines, count), count + splines.parameters)
        for count in progress(terms, "Error along azimuth")
    )
    return start.best_of("azimuth", trials)


def across_range(start: Correction, progress: Progress) -> Correction:
    """A range-dependent error, linear between more and more range lines of the hull."""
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
            if signal_entropy(trial := signal * unit_phasor(-tracked)) < signal_entropy(signal):
                signal, total = trial, total + energy @ tracked / energy.sum()
            step = _descend(signal, splines, profiles)
            signal, total = signal * unit_phasor(-step), total + energy @ step / energy.sum()
            yield signal, total, count * splines.parameters

    return start.best_of("range", trials()) if last > first else start


def _hull_splines(aperture: Aperture, fewest: int = 0) -> _Splines:
    intervals = max(int(aperture.duration_s / KNOT_S), fewest)
    return _Splines(aperture, min(intervals, int(aperture.lit.sum()) // 4))


def _tracked(signal: Signal, splines: _Splines, profiles: np.ndarray) -> np.ndarray:
    """The phase from tracking the Doppler centroid of each part of the hull.

    It reaches errors of many cycles, at which entropy's gradient is mostly speckle.
    """
    histories = []
    for part in profiles.T.astype(np.float32) @ half_steps(signal):
        steps, weight = (f(part).reshape(-1, 2).sum(axis=1) for f in (np.angle, np.abs))
        weight = weight * splines.aperture.lit[1:] + 1e-20
        histories.append(splines.through(steps - np.average(steps, weights=weight), weight))
    return profiles @ np.array(histories)


def _chance_gain(aperture: Aperture, entropy: float, parameters: int, ship_seen: bool) -> float:
    """How much entropy so many free phases can take from an image that has no error.

    A correction draws the speckle afresh. Over the `exp(entropy)` pixels that hold the energy,
    which make `M` cells, that moves entropy by about `1 / sqrt(M)`, and the best of a family with
    `P` parameters by about `sqrt(P / M)`.
    """
    radar = aperture.patch.radar
    cells = math.exp(entropy) / aperture.cell_rows * radar.bandwidth_hz / radar.sample_rate_hz
    factor, spare = SHIP_CHANCE if ship_seen else SEA_CHANCE
    return factor * math.sqrt((parameters + spare) / cells)


def _descend(signal: Signal, splines: _Splines, profiles: np.ndarray) -> np.ndarray:
    """The phase `sum c[m, k] profiles[range, m] splines[time, k]` to take from the signal. One row
    of profiles stands for all ranges.
    """
    basis, profiles = splines.matrix, profiles.astype(np.float32)
    energy = np.abs(signal) ** 2
    energy = energy.sum(axis=0, keepdims=True) if len(profiles) == 1 else energy
    # Entropy curves with each coefficient about as the energy that it governs.
    governed = profiles.T @ energy @ basis
    scale = (governed / governed.mean() + 0.05) ** -0.5
    held = jnp.asarray(signal)

    def phase(x: np.ndarray) -> np.ndarray:
        return np.dot(profiles, (basis @ (scale * x.reshape(scale.shape)).T).T.astype(np.float32))

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _entropy_and_gradient(phase(x), held)
        return float(value), (
            scale * (splines.transposed @ (np.asarray(slope).T @ profiles)).T
        ).ravel()

    return phase(_minimum(objective, scale.size, signal.size)).astype(float)


def _descend_along(signal: Signal, splines: _Splines, terms: int) -> tuple[Signal, Phase]:
    """Take out an error that grows with azimuth, `x w(t)`, as a ship's uneven turning gives. The
    rate `w'` is a polynomial of so many terms, with no mean, which would only shrink the ship.

    Returns the signal, and the common phase that was found with it.
    """
    aperture, rows = splines.aperture, signal.shape[1]
    middle, spread = _hull_rows(signal)
    x = (np.fft.fftfreq(rows, 1 / rows) - middle + rows / 2) % rows - rows / 2
    reach = max(2 * spread, 2 * aperture.cell_rows)
    shear = unit_phasor(np.pi * SHEAR * x**2 / (reach * aperture.cell_rows))

    place = np.clip(aperture.time_s / aperture.duration_s / (0.5 + 2 * SHEAR), -1, 1)
    rates = np.polynomial.legendre.legvander(place, terms).T[1:]
    rates -= (rates @ aperture.weight)[:, None]
    screens = rates
    for _ in range(2):
        screens = np.cumsum(screens, axis=1)
        screens -= (screens @ aperture.weight)[:, None]
    # Scaled to be worth about a radian at the hull's ends.
    apart = 2 * SHEAR * rows / aperture.cell_rows
    screens /= apart * np.sqrt(np.gradient(screens, axis=1) ** 2 @ aperture.weight)[:, None]
    held = jnp.asarray(signal), jnp.asarray(shear)

    def parts(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return x[:terms] @ screens, splines.matrix @ x[terms:]

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        (value, _), (screen, common) = _warped_and_gradients(*parts(x), *held)
        return float(value), np.append(screens @ screen, splines.transposed @ np.asarray(common))

    best = parts(_minimum(objective, terms + splines.matrix.shape[1], 5 * signal.size))
    return np.asarray(_warped_and_gradients(*best, *held)[0][1]), best[1]


def _hull_rows(signal: Signal) -> tuple[float, float]:
    """The mean and deviation of the bright pixels' rows, from the patch's middle."""
    rows = np.fft.fftfreq(signal.shape[1], 1 / signal.shape[1])
    intensity = np.abs(np.fft.fft(signal)) ** 2
    weight = np.sum(intensity * (intensity >= 0.03 * intensity.max()), axis=0)
    middle = np.average(rows, weights=weight)
    return float(middle), float(np.average((rows - middle) ** 2, weights=weight) ** 0.5)


def _minimum(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int, pixels: int
) -> np.ndarray:
    steps = int(np.clip(PIXEL_STEPS / pixels, *STEPS))
    options = {"maxfun": steps, "maxls": 8, "ftol": 2e-6, "gtol": 0}
    return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x


def _less(signal: Array, phase: Array) -> Array:
    return signal * phasor(phase / (-2 * jnp.pi))


@jax.jit
@jax.value_and_grad
def _entropy_and_gradient(
    phase: Float[Array, "#range time"], signal: Complex[Array, "range time"]
) -> Array:
    return signal_entropy(_less(signal, phase))


def _warped(screen: Array, common: Array, signal: Array, shear: Array) -> tuple[Array, Array]:
    """A chirp across the image delays each row by `a x`. A phase `g` put on with one such delay
    and taken off with its opposite leaves `g(t + a x) - g(t - a x)`, or `2 a x g'(t)`. Unlike
    resampling in time, this keeps energy exactly, so entropy cannot fall by losing the sea.
    """
    signal = _less(signal, common[None])
    for delay, phase in ((shear, screen), (shear.conj() ** 2, -screen)):
        signal = _less(fourier.ifft(fourier.fft(signal) * delay[None]), phase[None])
    signal = fourier.ifft(fourier.fft(signal) * shear[None])
    return signal_entropy(signal), signal


_warped_and_gradients = jax.jit(jax.value_and_grad(_warped, (0, 1), has_aux=True))
