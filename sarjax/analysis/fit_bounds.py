"""Nonlinear least squares through the simulator, with Cramer-Rao bounds from its Jacobian.

The image is modelled as `g m(p)` plus Gaussian clutter, with an unknown complex gain `g`. For
clutter of spectral density `N` in the ship's band, the Fisher information is `2 Re(J* J) / N`.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from sarjax._backend import fourier
from sarjax._backend.batching import each
from sarjax.analysis.quality import normalised
from sarjax.imaging.backtracking import backtrack, cut_patch
from sarjax.imaging.image import Image, power
from sarjax.imaging.margins import focus_onto
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.labels import ENERGY
from sarjax.scenes.scene import Scene
from sarjax.scenes.simulation import raw_echo

MOST_STEPS = 20
SETTLED = 0.1
"""The fit ends with a step of less than this part of each bound."""

FLOOR = 10**-5.5
"""The simulator's own accuracy, which limits a fit to an image without clutter."""

Vary = Callable[[Scene, Float[Array, " parameter"]], Scene]


@dataclass(frozen=True, eq=False)
class Fit:
    """Fitted parameters, with the Cramer-Rao bound on their covariance.

    `match` is the fraction of the image's energy, where the ship lies, that the fit explains.
    """

    parameters: Float[np.ndarray, " parameter"]
    covariance: Float[np.ndarray, "parameter parameter"]
    match: float

    @property
    def bounds(self) -> Float[np.ndarray, " parameter"]:
        """The least standard deviation of an unbiased estimate."""
        return np.sqrt(np.diag(self.covariance))


def fit_parameters(
    image: Image,
    acquisition: Acquisition,
    scene: Scene,
    vary: Vary,
    start: ArrayLike | Sequence[float],
) -> Fit:
    """Fits any parameters of a scene to an SLC, by Gauss-Newton steps with backtracking.

    It finds the nearest minimum of `|image - g m(vary(scene, p))|^2`.

    Args:
        image: The SLC, on the acquisition's grid.
        acquisition: The radar and geometry that took it.
        scene: What is known of the ships.
        vary: A JAX function that puts a vector of parameters into the scene.
        start: The first guess. It must get the echo's phase right to about a radian.

    Returns:
        The `parameters` and their Cramer-Rao `bounds`, in the units that `vary` takes.

    Example:
        >>> import sarjax
        >>> from pathlib import Path
        >>> _ = Path("point.yaml").write_text(
        ...     "{radar: long_cpi, extent_m: [600, 30], ships: [{scatterers: [[0, 0, 0, 1]],"
        ...     " position_m: [0, 0], motion: {heave: [{amplitude_m: 0.05, period_s: 7}]}}]}"
        ... )
        >>> file = sarjax.read_scene("point.yaml")
        >>> image = sarjax.simulate(file.acquisition, file.scene, file.key).image
        >>> def heave(scene, metres):
        ...     terms = scene.ships.oscillations
        ...     terms = terms.replace(amplitude=terms.amplitude.at[0, 2].set(metres))
        ...     return scene.replace(ships=scene.ships.replace(oscillations=terms))
        >>> fit = sarjax.fit_parameters(image, file.acquisition, file.scene, heave, [0.049])
        >>> fit.parameters.round(4)
        array([0.05])
    """
    pixels = normalised(image)
    data, trial = pixels.ravel().astype(complex), np.asarray(start, float)
    chex.assert_rank(trial, 1)
    chex.assert_shape(pixels, acquisition.grid.shape)
    parameters, step, least = trial, np.zeros_like(trial), np.inf
    for _ in range(MOST_STEPS):
        model, slopes = _linearised(acquisition, vary, scene, trial.astype(np.float32))
        ship = np.asarray(model, complex).ravel()
        gain = np.vdot(ship, data) / (np.vdot(ship, ship).real or 1.0)
        residual = data - gain * ship
        if (cost := np.vdot(residual, residual).real) < least:
            parameters, least, fitted = trial, cost, np.asarray(model)
            columns = np.vstack([gain * np.reshape(slopes, (trial.size, -1)), ship, 1j * ship])
            inverse = _inverse((columns.conj() @ columns.T).real)[: trial.size]
            step = inverse @ (columns.conj() @ residual).real
            images = (image.replace(pixels=part) for part in (model * complex(gain), pixels))
            covariance = float(_density(*images)) / 2 * inverse[:, : trial.size]
        else:
            step = step / 2
        resolved = np.maximum(SETTLED * np.sqrt(np.diag(covariance)), 1e-7 * np.abs(parameters))
        if np.all(np.abs(step) <= resolved):
            break
        trial = parameters + step
    return Fit(parameters, covariance, _match(fitted, pixels))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _linearised(
    acquisition: Acquisition, vary: Vary, scene: Scene, parameters: Float[Array, " parameter"]
) -> tuple[Complex[Array, "azimuth range"], Complex[Array, "parameter azimuth range"]]:
    def model(parameters: Array) -> Array:
        return focus_onto(raw_echo(acquisition, vary(scene, parameters)), acquisition.grid).pixels

    models, slopes = each(
        lambda unit: jax.jvp(model, [parameters], [unit]), jnp.eye(len(parameters))
    )
    return models[0], slopes


@jax.jit
def _density(model: Image, data: Image) -> Array:
    """The residual's power at the slow times and range frequencies that the ship fills."""
    ship, seen = (
        fourier.fft(backtrack(cut_patch(image, jnp.zeros(2, int), image.grid.shape)), norm="ortho")
        for image in (model, data)
    )
    weight = power(ship) + 1e-30
    return jnp.average(power(seen - ship) + FLOOR * weight, weights=weight)


def _inverse(information: np.ndarray) -> np.ndarray:
    """What the image does not determine comes out huge, and not as an error."""
    scale = np.sqrt(np.outer(*[np.diag(information) + 1e-60] * 2))
    return np.linalg.inv(information / scale + 1e-12 * np.eye(len(scale))) / scale


def _match(model: np.ndarray, pixels: np.ndarray) -> float:
    tails, window = np.array([1 - ENERGY, 1 + ENERGY]) / 2, []
    for axis in (1, 0):
        energy = np.cumsum(np.sum(np.abs(model) ** 2, axis, dtype=float))
        first, last = np.searchsorted(energy, tails * energy[-1])
        window.append(slice(first, last + 1))
    ship, data = (values[tuple(window)].astype(complex) for values in (model, pixels))
    scale = np.linalg.norm(ship) * np.linalg.norm(data)
    return float(abs(np.vdot(ship, data)) / (scale or 1.0)) ** 2
