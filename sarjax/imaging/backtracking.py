"""From a region of a focused image back to its slow-time signal."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Complex, Float, Int

from sarjax._backend import fourier
from sarjax._backend.batching import stored
from sarjax.imaging.image import Image
from sarjax.physics.phasor import cosine_and_sine, fraction
from sarjax.physics.radar import Radar


class Patch(struct.PyTreeNode):
    """A window of fixed size, cut from an image at a place that may be traced."""

    pixels: Complex[Array, "*batch azimuth range"]
    azimuth_m: Float[Array, "*batch"]
    range_m: Float[Array, "*batch"]
    """The place of its middle pixel."""
    radar: Radar = struct.field(pytree_node=False)


def cut_patch(image: Image, corner: Int[Array, " 2"], shape: tuple[int, int]) -> Patch:
    """The pixels from the row and column `corner` on, with zeros beyond the image's edges."""
    rows, columns = corner[0] + jnp.arange(shape[0]), corner[1] + jnp.arange(shape[1])
    # Cut with azimuth last, as transforms along it want.
    pixels = (
        image.pixels.at[rows[None], columns[:, None]]
        .get(mode="fill", fill_value=0, wrap_negative_indices=False)
        .T
    )
    azimuth, slant = (
        image.grid.origin_m[axis] + image.grid.step_m[axis] * (corner[axis] + shape[axis] // 2)
        for axis in (0, 1)
    )
    return Patch(pixels, azimuth, slant, image.radar)


def slow_time_s(radar: Radar, range_m: float, rows: int) -> np.ndarray:
    """The times of `backtrack`'s rows, from the moment at which the beam's nominal centre crosses
    the patch's middle row, or from the middle of a spotlight's stare.
    """
    step = radar.prf_hz / (rows * radar.azimuth_rate_hz_per_s(range_m))
    return step * (np.arange(rows) - rows // 2)


def backtrack(patch: Patch) -> Complex[Array, "time range"]:
    """The range-compressed, migration-corrected signal, deramped by that of a stationary point in
    the patch's middle row, and decimated to the bandwidth that the patch's length holds.

    Undoing the azimuth filter is a convolution with the chirp `exp(-j pi Ka t^2)`, far longer
    than the patch. With the ramp taken off, it is one short FFT:

        s(t) exp(j pi Ka t^2) = sum_u image(u) exp(-j pi Ka u^2) exp(j 2 pi Ka t u)

    A stationary point `u` seconds from the middle is then a tone at `Ka u`, centred on `t = u`.
    Radial speed moves it along the time axis, and acceleration makes it a chirp. A spotlight
    lights everything at once, so there every tone is centred on `t = 0`.
    """
    rows = patch.pixels.shape[0]
    turns = still_turns(patch.radar, rows, patch.azimuth_m, patch.range_m)
    # Two ramps stand in for the shifts that put time zero in the middle row.
    centring = np.arange(rows) * (rows // 2) / rows
    chirp = jax.lax.complex(*map(stored, cosine_and_sine(turns - jnp.asarray(fraction(centring)))))
    signal = fourier.ifft(patch.pixels.T * chirp[None], norm="ortho")
    return (signal * jnp.asarray(np.exp(2j * np.pi * (centring[rows // 2] - centring)))[None]).T


def baseband(patch: Patch) -> Complex[Array, "range azimuth"]:
    """The pixels, with the spectrum of every stationary point centred on zero Doppler."""
    radar, rows = patch.radar, patch.pixels.shape[0]
    turns = still_turns(radar, rows, patch.azimuth_m, patch.range_m, deramp=radar.spotlight)
    return patch.pixels.T * jax.lax.complex(*map(stored, cosine_and_sine(turns)))[None]


def still_turns(
    radar: Radar, rows: int, azimuth_m: ArrayLike, range_m: ArrayLike, deramp: bool = True
) -> Any:
    """By row of a patch whose middle is at this place, what undoes the Doppler centroid there,
    and perhaps a ramp of `Ka`. Plain numbers give NumPy's float64.
    """
    u = (np.arange(rows) - rows // 2) / radar.prf_hz
    rate = radar.azimuth_rate_hz_per_s(1.0) / range_m
    turns = -(rate * (deramp * u**2 / 2)) + fraction(-radar.doppler_centroid_hz * u)
    return turns - rate * azimuth_m / radar.velocity_mps * u if radar.spotlight else turns
