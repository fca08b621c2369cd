"""A non-uniform FFT (NUFFT) along range: impulses at fractional delays, spread over a few samples.

The spectrum of a line of them, divided by that of the spreading kernel, is the impulses' own. The
kernel is Kaiser and Bessel's, with a polynomial in the impulse's offset for each tap (Barnett,
Magland and af Klinteberg, 2019). It leaves an error of -80 dB.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Complex, Float, Int
from scipy.fft import next_fast_len

from sarjax._backend.batching import stored

TAPS, DEGREE = 8, 6
"""Eight complex taps fill one vector register of a CPU, and are quicker than six."""

OVERSAMPLING = 1.2
"""The least rate of a line's places over the bandwidth. Many radars sample as fast already."""

SHARPNESS = 0.97 * math.pi * TAPS * (1 - 0.5 / OVERSAMPLING)


def places_for(samples: int, band: float) -> int:
    """The length of a line that stands for `samples`, whose spectrum fills the part `band`."""
    least = math.ceil(OVERSAMPLING * band * samples - 1e-6)
    return samples if least <= samples else next_fast_len(least, real=True)


def empty_lines(rows: int, places: int, dtype: DTypeLike) -> Float[Array, "pulse place 2"]:
    """Zeros, as real and imaginary parts, with a tail for the taps."""
    return jnp.zeros((rows, places + TAPS, 2), dtype)


def spread(
    lines: Float[Array, "pulse place 2"],
    row: Int[Array, "*runs 1 lit"],
    place: Float[Array, "*runs scatterer lit"],
    real: Float[Array, "*runs scatterer lit"],
    imaginary: Float[Array, "*runs scatterer lit"],
) -> Float[Array, "pulse place 2"]:
    """Adds impulses at fractional places, modulo the line's length.

    Each is on another row than the last, so that a CPU need not wait for the last one's sums.
    """
    stride = lines.shape[1]
    period = stride - TAPS
    # The rows are stored with the places, or a CPU would look up each impulse's by itself.
    both = jnp.broadcast_arrays(place - TAPS / 2, row.astype(place.dtype))
    start, rows = stored(jnp.stack(both)).reshape(2, -1)
    first = jnp.ceil(start)
    wrapped = first - period * jnp.floor((first + 0.5) / period)
    index = 2 * (rows.astype(row.dtype) * stride + wrapped.astype(row.dtype))
    updates = _taps(*(stored(part).ravel() for part in (first - start - 0.5, real, imaginary)))
    layout = jax.lax.ScatterDimensionNumbers((1,), (), (0,))
    flat = jax.lax.scatter_add(lines.ravel(), index.reshape(-1, 1), updates, layout, mode="clip")
    return flat.reshape(lines.shape)


def periodic(lines: Float[Array, "pulse tailed 2"]) -> Complex[Array, "pulse place"]:
    """The lines, with their tails wrapped round."""
    head, tail = lines[:, :-TAPS], lines[:, :TAPS] + lines[:, -TAPS:]
    head, tail = (jax.lax.complex(part[..., 0], part[..., 1]) for part in (head, tail))
    return jax.lax.dynamic_update_slice(head, tail, (0, 0))


def in_band(
    spectra: Complex[Array, "row place"], shaping: Complex[np.ndarray, " frequency"]
) -> Complex[Array, "row frequency"]:
    """From the lines' spectra to the impulses', at the bins of `shaping` and times it."""
    samples, places = shaping.size, spectra.shape[1]
    if places > samples:
        positive = (samples + 1) // 2
        spectra = jnp.concatenate([spectra[:, :positive], spectra[:, positive - samples :]], axis=1)
    gain = shaping / _kernel_spectrum(np.fft.fftfreq(samples) * samples / places)
    return spectra * gain.astype(spectra.dtype)[None]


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
    return np.polyfit(offsets, _kernel(2 * distance / TAPS), DEGREE, w=np.sqrt(weights))


def _kernel(x: np.ndarray) -> np.ndarray:
    return np.i0(SHARPNESS * np.sqrt(1 - x**2)) / np.i0(SHARPNESS)


def _kernel_spectrum(frequency: np.ndarray) -> np.ndarray:
    offsets, weights, distance = _quadrature()
    areas = weights[:, None] * (np.vander(offsets, DEGREE + 1) @ _polynomials())
    return np.cos(2 * np.pi * np.outer(frequency, distance)) @ areas.ravel()
