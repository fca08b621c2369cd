"""A non-uniform FFT (NUFFT) along range: impulses at fractional delays, spread over a few samples.

The spectrum of a line of them, divided by that of the spreading kernel, is the impulses' own. The
kernel is the exponential of a semicircle, with a polynomial in the impulse's offset for each tap
(Barnett, Magland and af Klinteberg, 2019). Four taps on a twice-oversampled line leave -68 dB.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Complex, Float, Int

from sarjax._backend import fourier
from sarjax._backend.batching import stored

TAPS, DEGREE, OVERSAMPLING = 4, 6, 2
SHARPNESS = 2.3 * TAPS


def empty_lines(rows: int, samples: int, dtype: DTypeLike) -> Float[Array, "pulse place 2"]:
    """Zeros, as real and imaginary parts, with a tail for the taps."""
    return jnp.zeros((rows, OVERSAMPLING * samples + TAPS, 2), dtype)


def spread(
    lines: Float[Array, "pulse place 2"],
    row: Int[Array, "*runs 1 lit"],
    column: Float[Array, "*runs scatterer lit"],
    real: Float[Array, "*runs scatterer lit"],
    imaginary: Float[Array, "*runs scatterer lit"],
) -> Float[Array, "pulse place 2"]:
    """Adds impulses at fractional columns, modulo the line's length.

    Each is on another row than the last, so that a CPU need not wait for the last one's sums.
    """
    stride = lines.shape[1]
    period = stride - TAPS
    # The rows are stored with the places, or a CPU would look up each impulse's by itself.
    both = jnp.broadcast_arrays(OVERSAMPLING * column - TAPS / 2, row.astype(column.dtype))
    start, rows = stored(jnp.stack(both)).reshape(2, -1)
    first = jnp.ceil(start)
    wrapped = first - period * jnp.floor((first + 0.5) / period)
    index = 2 * (rows.astype(row.dtype) * stride + wrapped.astype(row.dtype))
    updates = _taps(*(stored(part).ravel() for part in (first - start - 0.5, real, imaginary)))
    layout = jax.lax.ScatterDimensionNumbers((1,), (), (0,))
    flat = jax.lax.scatter_add(lines.ravel(), index.reshape(-1, 1), updates, layout, mode="clip")
    return flat.reshape(lines.shape)


def line_spectra(
    lines: Float[Array, "pulse place 2"],
    shaping: Complex[np.ndarray, " frequency"],
    transform: Callable[[Array], Array] = fourier.fft,
) -> Complex[Array, "pulse frequency"]:
    """The impulses' spectra at the true sample rate, times `shaping`, by a `transform` along range
    that may also be one along azimuth.

    A line's even and odd places are transformed apart, so no bin outside the band is made.
    """
    samples, tail = shaping.size, TAPS // OVERSAMPLING
    frequency, spectra = np.fft.fftfreq(samples, OVERSAMPLING), []
    parts = lines.reshape(len(lines), -1, OVERSAMPLING, 2)
    for phase in range(OVERSAMPLING):
        line = jax.lax.complex(parts[:, :, phase, 0], parts[:, :, phase, 1])
        wrapped = line[:, :tail] + line[:, samples:]
        line = jax.lax.dynamic_update_slice(line[:, :samples], wrapped, (0, 0))
        gain = shaping * np.exp(-2j * np.pi * phase * frequency) / _kernel_spectrum(frequency)
        spectra.append(transform(line) * gain.astype(line.dtype)[None])
    return functools.reduce(jnp.add, spectra)


@jax.custom_jvp
def _taps(offset: Array, real: Array, imaginary: Array) -> Float[Array, "impulse taps"]:
    """Each impulse's taps, with real and imaginary parts in turn."""
    tap, part = np.divmod(np.arange(2 * TAPS)[None], 2)
    weights = _horner(_polynomials()[:, tap], offset[:, None])
    return weights * jnp.where(part == 0, real[:, None], imaginary[:, None])


@_taps.defjvp
def _taps_change(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Tap by tap, so that a gradient adds vectors rather than sums along a short axis."""
    (offset, real, imaginary), (moved, real_change, imaginary_change) = primals, tangents
    columns = []
    for polynomial in _polynomials().T:
        derivative = polynomial[:-1] * np.arange(DEGREE, 0, -1)
        weight, slope = (stored(_horner(each, offset)) for each in (polynomial, derivative))
        columns.append(weight * real_change + slope * real * moved)
        columns.append(weight * imaginary_change + slope * imaginary * moved)
    return _taps(*primals), jnp.stack(columns, axis=-1)


def _horner(coefficients: np.ndarray, x: Array) -> Array:
    highest, second, *rest = coefficients.astype(x.dtype)
    return functools.reduce(lambda total, term: total * x + term, rest, x * highest + second)


def _quadrature() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Offsets from -1/2 to 1/2, their weights, and each tap's distance from its impulse."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    return nodes / 2, weights / 2, (nodes[:, None] + 1 - TAPS) / 2 + np.arange(TAPS)


@functools.cache
def _polynomials() -> Float[np.ndarray, "power tap"]:
    offsets, weights, distance = _quadrature()
    kernel = np.exp(SHARPNESS * (np.sqrt(1 - (2 * distance / TAPS) ** 2) - 1))
    return np.polyfit(offsets, kernel, DEGREE, w=np.sqrt(weights))


def _kernel_spectrum(frequency: np.ndarray) -> np.ndarray:
    offsets, weights, distance = _quadrature()
    areas = weights[:, None] * (np.vander(offsets, DEGREE + 1) @ _polynomials())
    return np.cos(2 * np.pi * np.outer(frequency, distance)) @ areas.ravel()
