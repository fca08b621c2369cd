"""Chirp scaling (Raney and others, 1994): four FFTs with three phase functions between them.

With `D = sqrt(1 - (lambda f_a / 2 V)^2)`, a point at closest range `R0` lies at `R0 / D` in the
range-Doppler domain, as a chirp of rate `1 / Km = 1 / Kr - 2 R0 (1 - D^2) / (c f0 D^3)`.

Each phase is a polynomial along range with one set of coefficients per Doppler bin. Those are
worked out in float64, with whole turns dropped, so no table of the image's size is stored.
"""

import math
from collections.abc import Sequence

import chex
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from sarjax._backend import fourier
from sarjax.imaging.azimuth import doppler_hz, to_doppler, to_lines, to_spectrum
from sarjax.imaging.image import Grid, Image
from sarjax.physics.echo import Block, Echo, Gridded
from sarjax.physics.phasor import fraction, phasor
from sarjax.physics.radar import SPEED_OF_LIGHT, Radar

NEGLIGIBLE_CELLS = 1 / 600
"""A shift in range by this part of a resolution cell is an error of -50 dB."""


def reference_range_m(radar: Radar, block: Block) -> float:
    """The reference range: closest approach at the middle of the fully compressed swath."""
    middle = max(block.shape[1] - radar.pulse_samples, 0) / 2
    return (block.near_range_m + middle * radar.range_step_m) * math.cos(radar.squint())


def focused_grid(radar: Radar, block: Block) -> Grid:
    """The axes of `focus`'s image.

    They are shifted by whole pixels, so that a point stays near its beam-centre pulse and near the
    leading edge of its echo.
    """
    reference, squint = reference_range_m(radar, block), radar.squint()
    rows = round(reference * math.tan(squint) / radar.azimuth_step_m)
    columns = round(reference * (1 / math.cos(squint) - 1) / radar.range_step_m)
    first, lines = block.lines
    origin = (
        (first + rows) * radar.azimuth_step_m,
        block.near_range_m - columns * radar.range_step_m,
    )
    return Grid(origin, (radar.azimuth_step_m, radar.range_step_m), (lines, block.shape[1]))


def focus(echo: Echo | Gridded, columns: slice = slice(None)) -> Image:
    """Focus raw data into an SLC, with no window, over the whole sampled band.

    The convolution is circular: see `margins` for the padding that prevents wrap-around.

    Args:
        echo: One block of data, in any mode. A simulated one that is still `Gridded` skips the
            scaling, and two FFTs, if no column migrates measurably unlike the reference.
        columns: The range columns to compress in azimuth and return.
    """
    radar, block = echo.radar, echo.block
    grid, reference = focused_grid(radar, block), reference_range_m(radar, block)
    (first, lines), samples = block.lines, block.shape[1]
    c, f0, wavelength = SPEED_OF_LIGHT, radar.carrier_hz, radar.wavelength_m

    doppler = doppler_hz(radar, block)
    sine2 = (wavelength * doppler / (2 * radar.velocity_mps)) ** 2
    d = np.sqrt(1 - sine2)
    frequency = np.fft.fftfreq(samples, 1 / radar.sample_rate_hz)
    coupling = 2 * reference * sine2 / (c * f0 * d**3)
    ranges, stretch = grid.range_m[columns], 1 / d - 1
    first_delay = 2 * block.near_range_m / c - radar.pulse_s / 2
    unlike = np.abs(ranges - reference).max() * stretch.max() / radar.range_resolution_m

    if isinstance(echo, Gridded) and unlike < NEGLIGIBLE_CELLS:
        spectrum = echo.shaped(to_spectrum(echo.lines, radar, block))
        quadratic, left = (1 / radar.chirp_rate_hz_per_s - coupling) / 2, np.zeros(doppler.size)
    else:
        echo = echo.echo() if isinstance(echo, Gridded) else echo
        chex.assert_shape(echo.samples, block.shape)
        raw, kr = _with_chirp_to_scale(echo, frequency, coupling.max())
        km = 1 / (1 / kr - coupling)
        # Scale every chirp so that all ranges migrate as the reference does:
        # pi Km (1 / D - 1) (tau - 2 Rref / (c D))^2, with tau counted to a chirp's centre.
        # Delays count modulo the line, as a spotlight's migration can be longer than that.
        line_s = samples / radar.sample_rate_hz
        start = jnp.asarray(fraction((first_delay - 2 * reference / (c * d)) / line_s))
        delay = start[:, None] + jnp.asarray(np.arange(samples) / samples)[None]
        rate = jnp.asarray(km * stretch / 2 * line_s**2)
        scaling = phasor(rate[:, None] * (delay - jnp.round(delay)) ** 2)
        spectrum = fourier.fft(to_doppler(raw, radar, block) * scaling, axis=1)
        quadratic, left = d / (2 * km), 2 * km * (1 - d) / (c * d) ** 2

    # Compress in range, to third order, and remove the migration that is now common to all.
    advance = 2 * reference * stretch / c + 2 * grid.origin_m[1] / c - first_delay
    cubic = reference * sine2 / (c * f0**2 * d**5)
    compression = _phase(frequency, [np.zeros(doppler.size), advance, quadratic, cubic])
    # A point's spectrum is thinner where its azimuth rate is higher, as a matched filter's is.
    compression *= jnp.asarray((1 + frequency / f0) ** -0.5)[None]

    # Compress in azimuth, 4 pi R0 (D - 1) / lambda, and undo the phase that scaling left.
    shift_s = grid.origin_m[0] / radar.velocity_mps - first / radar.prf_hz
    per_metre = 2 * (d - 1) / wavelength
    constant = reference * per_metre + doppler * shift_s + 1 / 8
    azimuth = _phase(ranges - reference, [constant, per_metre, -left])
    gain = [(radar.azimuth_rate_hz_per_s(r) * radar.aperture_s(r) ** 2) ** -0.5 for r in ranges]
    azimuth *= jnp.asarray(gain)[None]

    compressed = fourier.ifft(spectrum * compression, axis=1)[:, columns] * azimuth
    kept = Grid((grid.origin_m[0], float(ranges[0])), grid.step_m, (lines, ranges.size))
    return Image(to_lines(compressed, radar, block), kept, radar)


def _with_chirp_to_scale(echo: Echo, frequency: np.ndarray, coupling: float) -> tuple[Array, float]:
    """The samples and their chirp rate. Coupling with Doppler shortens an up-chirp, and can leave
    none to scale; such a pulse is first turned into a down-chirp, which coupling lengthens.
    """
    kr = echo.radar.chirp_rate_hz_per_s
    if kr * coupling < 0.5:
        return echo.samples, kr
    reverse = jnp.asarray(np.exp(2j * np.pi * frequency**2 / kr))
    return fourier.ifft(fourier.fft(echo.samples) * reverse[None]), -kr


def _phase(x: np.ndarray, coefficients: Sequence[np.ndarray]) -> Array:
    """`exp(2 pi j sum_k coefficients[k][row] x[column]^k)`.

    What all rows share can be hundreds of turns, and is reduced in float64 too.
    """
    constant, *rest = coefficients
    scale = np.abs(x).max() or 1.0
    shared = sum(term.mean() * x ** (k + 1) for k, term in enumerate(rest))
    unit = jnp.asarray(x / scale)[None]
    turns = jnp.zeros(())
    for k, term in reversed(list(enumerate(rest))):
        turns = (turns + jnp.asarray((term - term.mean()) * scale ** (k + 1))[:, None]) * unit
    row, column = jnp.asarray(fraction(constant)), jnp.asarray(fraction(np.asarray(shared)))
    return phasor(turns + row[:, None] + column[None])
