"""A chip's extra channels that are aligned with its SAR channel's pixels.

The motion maps are power-weighted local means, which fade to zero over open sea.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from sarjax._backend import fourier
from sarjax._backend.batching import stored
from sarjax.imaging.image import power
from sarjax.physics.phasor import cosine_and_sine

Resize = Callable[[Callable[[Array], list[Array]]], list[Array]]
"""Takes a function from range cells at baseband, with azimuth last, to real maps of them. Gives
those maps of the patch, resampled onto a chip's rows and columns."""

SMOOTHING = 3.0
"""The standard deviation of the motion maps' local means, in a chip's pixels."""

SEA, SIDELOBES = 2.0, 1e-4
"""The motion maps fade below these multiples of the geometric mean power and the peak, summed."""

MOST_LAG = 2
"""In rows. With a longer lag, a fast ship's centroid would alias to zero."""

CENTROID_GAIN = 3.0
"""A shift of a tenth of the band then gives about a half."""

DRIFT_SCALE, LEAST_SLOPE = 2.0, 0.1
"""In a chip's pixels, the drift that maps to tanh(1), and a slope of log power that is flat."""


def motion_maps(
    pixels: Complex[Array, "range azimuth"],
    band: float,
    target: Float[Array, "range azimuth"] | None,
    intensity: Float[Array, "size size"],
    resize: Resize,
) -> tuple[list[Array], tuple[Array, Array]]:
    """The local Doppler centroid, and the drift and coherence between two sub-apertures. With them
    comes the power of each sub-aperture in the chip, the later first.

        centroid  = Im <z[n + L] conj(z[n])> / <|z|^2>        with L one or two rows
        drift     = -cov(late - early, slope) / var(slope)    of log power, as Lucas and Kanade
        coherence = |<late conj(early)>| / sqrt(<|late|^2> <|early|^2>)

    The first two go through tanh. A higher Doppler than a stationary point's is positive, and so
    is a drift toward later rows.

    Args:
        pixels: The patch, with a stationary point's spectrum centred on zero.
        band: That spectrum's width, in cycles a pixel.
        target: Weights of the pixels whose centroid splits the aperture, or None for zero.
        intensity: Their power in the chip.
        resize: Resamples maps of the patch onto the chip.
    """
    lag, peak = min(max(round(0.5 / band), 1), MOST_LAG), intensity.max()

    def lagged(cells: Array) -> Array:
        return jnp.roll(cells, -((lag + 1) // 2), 1) * jnp.roll(cells, lag // 2, 1).conj()

    centre = jnp.zeros(())
    if target is not None:
        total = (lagged(pixels) * target).sum() / peak
        centre = jnp.arctan2(total.imag, total.real + 1e-9) / (2 * np.pi * lag)

    def maps(cells: Array) -> list[Array]:
        late, early = _sub_apertures(cells, band, centre)
        # Their spectra are half a band apart, which puts fringes on their product.
        beat = np.exp(1j * np.pi * band * np.arange(cells.shape[1]))
        cross, turned = late * early.conj() * jnp.asarray(beat)[None], lagged(cells).imag
        # With an odd lag, a product lies between two pixels.
        centred = (turned + jnp.roll(turned, lag % 2, 1)) / 2
        return [centred, cross.real, cross.imag, power(late), power(early)]

    moment, real, imaginary, later, earlier = (values / peak for values in resize(maps))

    level = intensity / peak
    floor = SEA * jnp.exp(jnp.log(level + 1e-12).mean()) + SIDELOBES
    shared = jnp.sqrt(_local(real) ** 2 + _local(imaginary) ** 2 + 1e-6 * floor**2)
    channels = [
        jnp.tanh(CENTROID_GAIN * _local(moment) / (_local(level) + floor)),
        jnp.tanh(_drift(jnp.log(later + floor), jnp.log(earlier + floor)) / DRIFT_SCALE),
        shared / (jnp.sqrt(_local(later + floor / 4) * _local(earlier + floor / 4))),
    ]
    return channels, (later, earlier)


def complex_maps(resize: Resize) -> list[Array]:
    """The real and imaginary parts, with the fourth root of the power, and at most one.

    Where a chip is coarser than the image, this keeps the middle of the spectrum.
    """
    parts = resize(lambda cells: [cells.real, cells.imag])
    level = parts[0] ** 2 + parts[1] ** 2
    peak = jnp.where(level.max() > 0, level.max(), 1)
    gain = (level / peak + 1e-8) ** -0.25 / jnp.sqrt(peak)
    return [part * gain for part in parts]


def _sub_apertures(pixels: Array, band: float, centre: Array) -> tuple[Array, Array]:
    """The images of the aperture's later and earlier halves. Doppler falls with time."""
    spectrum = fourier.fft(pixels)
    offset = (jnp.asarray(np.fft.fftfreq(pixels.shape[1])) - centre + 0.5) % 1 - 0.5
    _, lobes = cosine_and_sine(jnp.clip(offset / band, -0.5, 0.5))
    late, early = (
        fourier.ifft(spectrum * stored(jnp.maximum(sign * lobes, 0))[None]) for sign in (-1, 1)
    )
    return late, early


def _drift(late: Array, early: Array) -> Array:
    """Local means are taken off, so that a look that is merely brighter has not moved."""
    change, slope = late - early, jnp.asarray(jnp.gradient((late + early) / 2, axis=0))
    mean = _local(slope)
    covariance = _local(change * slope) - _local(change) * mean
    return -covariance / (_local(slope**2) - mean**2 + LEAST_SLOPE**2)


def _local(values: Array) -> Array:
    places = np.arange(len(values))
    weights = np.exp(-0.5 * ((places[:, None] - places[None]) / SMOOTHING) ** 2)
    weights = np.where(weights > 1e-6, weights, 0)  # Subnormal numbers are slow.
    mean = jnp.asarray(weights / weights.sum(axis=1, keepdims=True))
    return jnp.einsum("ai,ij,bj->ab", mean, values, mean, precision=jax.lax.Precision.HIGHEST)
