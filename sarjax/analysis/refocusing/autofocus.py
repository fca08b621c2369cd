"""Phase-gradient autofocus: one phase history for the whole patch, with a value for every sample.

Each pass moves every range line's brightest pixel to the middle, windows the lines, and takes the
phase's step from one sample to the next as `arg sum_r g(r, t + 1) g*(r, t)`.
"""

import math

import numpy as np
import scipy.fft

from sarjax.analysis.refocusing.phase_history import Aperture, Phase, Signal, blur

NARROWEST_CELLS = 4
NARROWING = 1.5
TRACKING_PASSES = 3
SWEEPS = 3
SETTLED = 0.02
"""A sweep of the window that gains less entropy than this is the last."""


def phase_gradient(aperture: Aperture) -> Phase:
    """The phase history. A pass is kept only if it sharpens the image."""
    phase, signal = np.zeros(aperture.rows), aperture.signal
    least = float(blur(signal))

    def attempt(steps: np.ndarray) -> None:
        nonlocal phase, signal, least
        trial = phase + _integrated(aperture, steps)
        corrected = aperture.without(trial)
        if (entropy := float(blur(corrected))) < least:
            phase, signal, least = trial, corrected, entropy

    # In a long smear the brightest pixel marks no scatterer, so first follow the Doppler centroid.
    for _ in range(TRACKING_PASSES):
        attempt(np.angle(half_steps(signal).sum(axis=0)).reshape(-1, 2).sum(axis=1))
    narrowest = min(NARROWEST_CELLS * aperture.cell_rows, aperture.rows)
    passes = 2 + math.ceil(math.log(aperture.rows / narrowest, NARROWING))
    for _ in range(SWEEPS):
        before = least
        for width in np.geomspace(aperture.rows, narrowest, passes):
            lines = _windowed(signal, width)
            attempt(np.angle(np.sum(lines[:, 1:] * lines[:, :-1].conj(), axis=0)))
        if before - least < SETTLED:
            break
    return phase


def half_steps(signal: Signal) -> np.ndarray:
    """`g(t + 1/2) g*(t)` at every half sample. Unlike a whole step, its angle tells the box's top
    from its bottom, where a sway's smear is brightest.
    """
    rows = signal.shape[1]
    fine = np.empty((len(signal), 2 * rows - 1), signal.dtype)
    delay = np.exp(1j * np.pi * np.fft.fftfreq(rows)).astype(signal.dtype)
    fine[:, ::2], fine[:, 1::2] = signal, scipy.fft.ifft(scipy.fft.fft(signal) * delay)[:, :-1]
    return fine[:, 1:] * fine[:, :-1].conj()


def _windowed(signal: Signal, width: float) -> Signal:
    image, rows = scipy.fft.fft(signal), signal.shape[1]
    kept = np.arange(-int(width / 2), int(width / 2) + 1)[None]
    brightest = np.abs(image).argmax(axis=1)[:, None]
    centred = np.zeros_like(image)
    centred[:, kept[0]] = np.take_along_axis(image, (brightest + kept) % rows, axis=1)
    return scipy.fft.ifft(centred)


def _integrated(aperture: Aperture, steps: np.ndarray) -> Phase:
    """The steps' sum, less the mean step, which would only move the image."""
    level = steps - np.average(steps, weights=aperture.weight[1:] + aperture.weight[:-1])
    return np.concatenate([[0.0], np.cumsum(level * (aperture.lit[1:] & aperture.lit[:-1]))])
