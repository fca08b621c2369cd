"""A non-uniform Fourier transform along range: the spectra of lines of impulses.

The kernel is the exponential of a semicircle (Barnett, Magland and af Klinteberg, 2019). Four taps
on a twice-oversampled line leave an error below -60 dB.
"""

import functools
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Complex, Float, Int

from sarjax._backend import fourier
from sarjax._backend.batching import stored

TAPS = 4
OVERSAMPLING = 2
SHARPNESS = 2.3 * TAPS


def empty_lines(shape: tuple[int, int], dtype: DTypeLike) -> Float[Array, "pulse place 2"]:
    """Real and imaginary parts of oversampled lines, with a tail for kernels that overhang."""
    return jnp.zeros((shape[0], OVERSAMPLING * shape[1] + TAPS, 2), dtype)


def spread(
    lines: Float[Array, "pulse place 2"],
    row: Int[Array, "*ships lit"],
    column: Float[Array, "*ships lit scatterer"],
    real: Float[Array, "*ships lit scatterer"],
    imaginary: Float[Array, "*ships lit scatterer"],
) -> Float[Array, "pulse place 2"]:
    """Add impulses at fractional columns, which count modulo a line's length."""
    stride = lines.shape[1]
    period = stride - TAPS
    place = stored(OVERSAMPLING * column - TAPS / 2)
    first = jnp.ceil(place)
    index = 2 * (
        row[..., None] * stride
        + (first - period * jnp.floor((first + 0.5) / period)).astype(row.dtype)
    )
    updates = _taps(*(stored(part).ravel() for part in (first - place, real, imaginary)))
    layout = jax.lax.ScatterDimensionNumbers((1,), (), (0,))
    flat = jax.lax.scatter_add(lines.ravel(), index.reshape(-1, 1), updates, layout, mode="clip")
    return flat.reshape(lines.shape)


def line_spectra(
    lines: Float[Array, "pulse place 2"], shaping: Complex[np.ndarray, " frequency"]
) -> Complex[Array, "pulse frequency"]:
    """The impulses' spectra on the bins of a line that is not oversampled, times `shaping`."""
    samples, whole = shaping.size, jax.lax.complex(lines[..., 0], lines[..., 1])
    folded = whole[:, :-TAPS] + jnp.pad(whole[:, -TAPS:], [(0, 0), (0, whole.shape[1] - 2 * TAPS)])
    spectra = fourier.fft(folded)
    positive = (samples + 1) // 2
    in_band = jnp.concatenate([spectra[:, :positive], spectra[:, positive - samples :]], axis=1)
    return in_band * (shaping / _kernel_spectrum(samples)).astype(in_band.dtype)[None]


@jax.custom_jvp
def _taps(offset: Array, real: Array, imaginary: Array) -> Float[Array, "impulse taps"]:
    """Each impulse's taps, with real and imaginary parts in turn."""
    tap, part = np.divmod(np.arange(2 * TAPS)[None], 2)
    weights = _kernel(offset[:, None] + (tap - TAPS / 2), jnp)
    return weights * jnp.where(part == 0, real[:, None], imaginary[:, None])


@_taps.defjvp
def _taps_change(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Tap by tap, so that a gradient adds four vectors rather than sums along an axis of four."""
    (offset, real, imaginary), (moved, real_change, imaginary_change) = primals, tangents
    kernel, columns = functools.partial(_kernel, xp=jnp), []
    for tap in range(TAPS):
        distance = offset + (tap - TAPS / 2)
        weight, slope = map(stored, jax.jvp(kernel, (distance,), (jnp.ones_like(offset),)))
        columns.append(weight * real_change + slope * real * moved)
        columns.append(weight * imaginary_change + slope * imaginary * moved)
    return _taps(*primals), jnp.stack(columns, axis=-1)


def _kernel(distance: Any, xp: ModuleType) -> Any:
    # The floor keeps the gradient finite at the kernel's ends, where it is next to nothing.
    height = xp.sqrt(xp.maximum(1 - (2 * distance / TAPS) ** 2, 1e-3))
    return xp.exp(SHARPNESS * (height - 1))


def _kernel_spectrum(samples: int) -> np.ndarray:
    nodes, weights = np.polynomial.legendre.leggauss(32)
    distance = nodes * TAPS / 2
    waves = np.cos(2 * np.pi * np.outer(np.fft.fftfreq(samples, OVERSAMPLING), distance))
    return waves @ (weights * _kernel(distance, np)) * TAPS / 2
