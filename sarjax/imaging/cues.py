"""The numbers that let one network judge a chip from any radar, each scaled from -1 to 1.

A chip hides its own scale, and how far a speed shifts or smears a ship depends on the radar. So a
network is told the radar's scales, and is given the region's motion in metres a second. These
estimates are plain ones that run on the device. `detection.motion` has the precise ones.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from sarjax._backend import fourier
from sarjax.imaging.image import power
from sarjax.physics.radar import Radar

SCALES = {"height": 500.0, "width": 200.0, "resolution": 4.0, "aperture": 1.0, "lever": 100.0}
"""What maps to zero: the chip's sides and the azimuth resolution in metres, and the aperture and
`R / V` in seconds."""
SIGNED = ("radial", "radial_to_sea")
"""Those that change sign with Doppler."""
CUES = (*SCALES, "gain", *SIGNED, "drift_speed", "recorded")

SPAN = 3.0
"""A logarithm, or the inverse hyperbolic sine of a speed, of so much maps to tanh(1)."""

NOISY_SEA = 0.05
"""A sea whose rows are less alike than this is mostly noise, and has no centroid to trust."""


def cues(
    radar: Radar,
    range_m: float,
    shown: Float[Array, " 2"],
    pixels: Complex[Array, "range azimuth"],
    inside: Float[Array, "range azimuth"],
    halves: tuple[Array, Array],
    recorded: Float[ArrayLike, ""],
) -> list[Array]:
    """The `CUES` of one chip.

    Args:
        radar: The image's.
        range_m: Its slant range.
        shown: The rows and columns of the image that the chip shows.
        pixels: The patch, with a stationary point's spectrum centred on zero.
        inside: One in the region, and zero in the sea round it.
        halves: The power in the chip of the aperture's later half, and of its earlier.
        recorded: The share of the aperture's energy that was recorded.
    """
    gain, aperture_s = radar.doppler_gain(range_m), radar.aperture_s(range_m)
    height_m, width_m = shown[0] * radar.azimuth_step_m, shown[1] * radar.range_step_m
    resolution_m, lever_s = radar.azimuth_resolution_m(range_m), range_m / radar.velocity_mps
    own = jnp.array([height_m, width_m, resolution_m, aperture_s, lever_s])
    # A staring beam lights every ship at the same Doppler, whatever its radial speed.
    per_cycle = -radar.wavelength_m * radar.prf_hz / (2 * gain) if gain else 0.0
    ship, sea = _centroids(pixels, inside) if gain else (0.0, 0.0)
    # A speed v along the flight moves the image by v T from one half to the other.
    drift_mps = _shift(*halves) * height_m / aperture_s
    speeds = jnp.array([2 * gain, per_cycle * ship, per_cycle * (ship - sea), drift_mps])
    unbounded = jnp.concatenate([jnp.log(own / jnp.array([*SCALES.values()])), jnp.arcsinh(speeds)])
    return [*jnp.tanh(unbounded / SPAN), 2 * jnp.asarray(recorded) - 1]


def _centroids(pixels: Array, inside: Array) -> tuple[Array, Array]:
    """The ship's Doppler centroid and the sea's, in cycles a row, from the phase between rows.

    Amplitudes count by their square roots, so that no glint rules.
    """
    level = power(pixels)
    peak = jnp.where(level.max() > 0, level.max(), 1)
    products = pixels[:, 1:] * pixels[:, :-1].conj() / peak
    sizes = jnp.sqrt(jnp.sqrt(power(products) + 1e-24))
    products, inside = products / sizes, inside[:, 1:]
    outside = (1 - inside) * (level[:, 1:] > 0)
    sea, weight = ((outside * part).sum() / (outside.sum() + 1) for part in (products, sizes))
    ship = (inside * (products - sea)).sum()
    trust = power(sea) / (power(sea) + (NOISY_SEA * weight) ** 2 + 1e-16)
    ship_turns, sea_turns = (jnp.arctan2(z.imag, z.real + 1e-9) / (2 * np.pi) for z in (ship, sea))
    return ship_turns, trust * sea_turns


def _shift(later: Array, earlier: Array) -> Array:
    """How far down the chip the first lies from the second, as a share of its height."""
    rows, both = len(later), jnp.sqrt(jnp.stack([later.T, earlier.T]) + 1e-12)
    first, second = fourier.rfft(both - both.mean(-1, keepdims=True), 2 * rows)
    likeness = jnp.roll(fourier.irfft((first * second.conj()).sum(0)[None], 2 * rows)[0], rows)
    best = likeness[1:-1].argmax()
    before, top, after = jax.lax.dynamic_slice(likeness, (best,), (3,))
    return (best + 1 - rows + (after - before) / (2 * (2 * top - before - after) + 1e-12)) / rows
