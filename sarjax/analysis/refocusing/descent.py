"""Gradient descent on entropy, over phases that are splines in time and may vary over the hull."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jaxtyping import Array, Complex, Float
from scipy.interpolate import BSpline
from scipy.linalg import solveh_banded
from scipy.optimize import minimize

from sarjax._backend import fourier
from sarjax.analysis.refocusing.phase_history import Aperture, Phase, Signal, blur, turned
from sarjax.physics.phasor import phasor

PIXEL_STEPS, STEPS = 3e6, (8, 40)
"""A descent takes as many steps as go through this many pixels, within these limits."""

SHEAR = 1 / 16
"""How far apart, as a part of the aperture, `_warped` sets the hull's middle and its ends."""


@dataclass(frozen=True, eq=False)
class Splines:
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


def descend(signal: Signal, splines: Splines, profiles: np.ndarray) -> np.ndarray:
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
        value, slope = _blur_and_slope(phase(x), held)
        return float(value), (
            scale * (splines.transposed @ (np.asarray(slope).T @ profiles)).T
        ).ravel()

    return phase(_minimum(objective, scale.size, signal.size)).astype(float)


def descend_along(signal: Signal, splines: Splines, terms: int) -> tuple[Signal, Phase]:
    """Take out an error that grows with azimuth, `x w(t)`, as a ship's uneven turning gives. The
    rate `w'` is a polynomial of so many terms, with no mean, which would only shrink the ship.

    Returns the signal, and the common phase that was found with it.
    """
    aperture, rows = splines.aperture, signal.shape[1]
    middle, spread = _hull_rows(signal)
    x = (np.fft.fftfreq(rows, 1 / rows) - middle + rows / 2) % rows - rows / 2
    reach = max(2 * spread, 2 * aperture.cell_rows)
    shear = turned(np.pi * SHEAR * x**2 / (reach * aperture.cell_rows))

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
        (value, _), (screen, common) = _warped_and_slopes(*parts(x), *held)
        return float(value), np.append(screens @ screen, splines.transposed @ np.asarray(common))

    best = parts(_minimum(objective, terms + splines.matrix.shape[1], 5 * signal.size))
    return np.asarray(_warped_and_slopes(*best, *held)[0][1]), best[1]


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
def _blur_and_slope(
    phase: Float[Array, "#range time"], signal: Complex[Array, "range time"]
) -> Array:
    return blur(_less(signal, phase))


def _warped(screen: Array, common: Array, signal: Array, shear: Array) -> tuple[Array, Array]:
    """A chirp across the image delays each row by `a x`. A phase `g` put on with one such delay
    and taken off with its opposite leaves `g(t + a x) - g(t - a x)`, or `2 a x g'(t)`. Unlike
    resampling in time, this keeps energy exactly, so entropy cannot fall by losing the sea.
    """
    signal = _less(signal, common[None])
    for delay, phase in ((shear, screen), (shear.conj() ** 2, -screen)):
        signal = _less(fourier.ifft(fourier.fft(signal) * delay[None]), phase[None])
    signal = fourier.ifft(fourier.fft(signal) * shear[None])
    return blur(signal), signal


_warped_and_slopes = jax.jit(jax.value_and_grad(_warped, (0, 1), has_aux=True))
