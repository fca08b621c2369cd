"""Doppler centroid estimation, for raw echoes or an SLC, by the lag-one azimuth correlation.

The correlation at a lag of one line is the first Fourier coefficient of the azimuth power
spectrum, so its angle is the spectrum's centre (Madsen, 1989), to within whole PRFs:

    f_dc = PRF / (2 pi) arg sum s[n + 1] conj(s[n])
"""

import numpy as np
from jaxtyping import Complex, Float

SIGNIFICANCE = 5.0
"""A correlation counts only above this many standard deviations of white noise's."""

_LINES_AT_ONCE = 256


def baseband_centroid(echoes: Complex[np.ndarray, "pulse sample"]) -> float | None:
    """The baseband Doppler centroid in PRFs, from -1/2 to 1/2, or None for a flat spectrum.

    The receiver's DC offset is removed first, as it would pull the estimate toward zero.
    """
    offset, total, variance = echoes.mean(dtype=np.complex128), 0j, 0.0
    for first in range(0, len(echoes) - 1, _LINES_AT_ONCE):
        lines = echoes[first : first + _LINES_AT_ONCE + 1].astype(np.complex128) - offset
        products = lines[1:] * lines[:-1].conj()
        total += products.sum()
        variance += np.vdot(products, products).real
    if abs(total) <= SIGNIFICANCE * np.sqrt(variance):
        return None
    return float(np.angle(total) / (2 * np.pi))


def centroid_line(
    strips: Complex[np.ndarray, "strips rows columns"],
    rows: Float[np.ndarray, " strips"],
    *,
    drifts: bool,
) -> tuple[float, float] | None:
    """An image's centroid at row 0 and its change per row, in PRFs, from strips about `rows`.

    Only phases are used, so a bright moving ship weighs no more than the same area of sea.
    """
    phases = np.sign(np.where(np.isfinite(strips), strips, 0).astype(np.complex128))
    products = phases[:, 1:] * phases[:, :-1].conj()
    lags, slope = products.sum(axis=(1, 2)), 0.0
    if drifts and len(rows) > 1:
        turn = np.angle(np.sum(lags[1:] * lags[:-1].conj())) / (2 * np.pi)
        slope = float(turn / np.diff(rows).mean())
        # Neighbours give the slope roughly, and without doubt of whole turns. A fit refines it.
        left = lags * np.exp(-2j * np.pi * slope * rows)
        if np.count_nonzero(lags) > 1:
            angles = np.angle(left * left.sum().conj()) / (2 * np.pi)
            slope += float(np.polyfit(rows, angles, 1, w=np.abs(lags))[0])
    total = np.sum(lags * np.exp(-2j * np.pi * slope * rows))
    if abs(total) <= SIGNIFICANCE * np.sqrt(np.count_nonzero(products)):
        return None
    return float(np.angle(total) / (2 * np.pi)), slope
