"""Backtracking: from a patch of an SLC to its slow-time signal and that signal's STFT.

The signal is periodic, because its Doppler spectrum is sampled. The short-time Fourier transform
(STFT) has a Hamming window, is zero-padded to twice its length, and has zero Doppler in the middle.
"""

import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Complex, Float, Int

from sarjax._backend import fourier
from sarjax._backend.batching import stored
from sarjax.imaging.image import Image, power
from sarjax.physics.phasor import cosine_and_sine, fraction
from sarjax.physics.radar import Radar

SPARSE_HOP = 40
"""From so many samples between frames, their own transforms are quicker than lag products."""


class Patch(struct.PyTreeNode):
    """A fixed-size window of an SLC, at a position that may be traced."""

    pixels: Complex[Array, "*batch azimuth range"]
    azimuth_m: Float[Array, "*batch"]
    range_m: Float[Array, "*batch"]
    """The position of its middle pixel."""
    radar: Radar = struct.field(pytree_node=False)


def cut_patch(image: Image, corner: Int[Array, " axes"], shape: tuple[int, int]) -> Patch:
    """The pixels from the row and column `corner` on, with zeros beyond the image's edges.

    For a batch of images, `corner` starts with the number of one.
    """
    pixels, offset = nearest_window(image, corner, shape)
    for axis in (0, 1):  # That leaves azimuth last in memory, as transforms along it want.
        places = offset[axis] + jnp.arange(shape[axis])
        pixels = pixels.at[places].get(mode="fill", fill_value=0, wrap_negative_indices=False).T
    azimuth, slant = (
        image.grid.origin_m[axis] + image.grid.step_m[axis] * (corner[axis] + shape[axis] // 2)
        for axis in (-2, -1)
    )
    return Patch(pixels, azimuth, slant, image.radar)


def nearest_window(
    image: Image, corner: Int[Array, " axes"], shape: tuple[int, int]
) -> tuple[Complex[Array, "azimuth range"], Int[Array, " 2"]]:
    """A window within the image that holds all of `cut_patch`'s pixels, and the corner in it."""
    sizes = np.minimum((1, *shape)[-len(corner) :], image.pixels.shape)
    start = jnp.clip(corner, 0, image.pixels.shape - sizes).astype(corner.dtype)
    pixels = jax.lax.dynamic_slice(
        image.pixels, start, sizes.tolist(), allow_negative_indices=False
    )
    return pixels.reshape(sizes[-2:]), (corner - start)[-2:]


def slow_time_s(radar: Radar, range_m: float, rows: int) -> np.ndarray:
    """The slow time of each row of `backtrack`'s result, in seconds.

    Zero is the beam-centre crossing of the patch's middle row, or a spotlight's mid-aperture.
    """
    step = radar.prf_hz / (rows * radar.azimuth_rate_hz_per_s(range_m))
    return step * (np.arange(rows) - rows // 2)


def backtrack(patch: Patch) -> Complex[Array, "time range"]:
    """Undo azimuth compression, giving the patch's deramped slow-time signal in each range cell.

    The signal is range-compressed and corrected for range migration. It is deramped by the chirp
    of a stationary point in the middle row, and decimated to the patch's Doppler bandwidth.

    Undoing the azimuth filter is a convolution with the chirp `exp(-j pi Ka t^2)`, far longer
    than the patch. With the ramp taken off, it is one short FFT:

        s(t) exp(j pi Ka t^2) = sum_u image(u) exp(-j pi Ka u^2) exp(j 2 pi Ka t u)

    A stationary point `u` seconds from the middle is then a tone at `Ka u`, centred on `t = u`.
    Radial speed moves it along the time axis, and acceleration makes it a chirp. A spotlight
    lights everything at once, so there every tone is centred on `t = 0`. Under a steered beam it
    is centred on `u` times the radar's `doppler_gain`.
    """
    chex.assert_rank(patch.pixels, 2)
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
    turns = still_turns(radar, rows, patch.azimuth_m, patch.range_m, deramp=False)
    return patch.pixels.T * jax.lax.complex(*map(stored, cosine_and_sine(turns)))[None]


def still_turns(
    radar: Radar, rows: int, azimuth_m: ArrayLike, range_m: ArrayLike, deramp: bool = True
) -> Any:
    """The phase per row, in turns, that removes the Doppler centroid of a patch centred here.

    The centroid drifts down the patch, unless it is a stripmap's. With `deramp`, the azimuth chirp
    `Ka` is removed in place of that drift. Plain numbers give NumPy's float64.
    """
    u = (np.arange(rows) - rows // 2) / radar.prf_hz
    rate = radar.azimuth_rate_hz_per_s(1.0) / range_m
    drift = radar.centroid_drift_hz_per_s(range_m)
    turns = -((rate if deramp else drift) * (u**2 / 2)) + fraction(-radar.doppler_centroid_hz * u)
    if radar.mode == "stripmap":
        return turns
    return turns - drift * azimuth_m / radar.velocity_mps * u


def row_products(
    patch: Patch, tall: Float[Array, "1 azimuth"], wide: Float[Array, "range 1"], peak: Array
) -> Complex[Array, ""]:
    """A sum whose phase is the Doppler centroid, less a stationary point's, of the patch times the
    mask `tall * wide`. It is weighted by power over `peak`, so that the sea round a small ship does
    not pull it to zero.
    """

    def weighted(values: Array, scale: Array | float) -> Array:
        later = values[:, 1:]
        return later * values[:, :-1].conj() * scale * (power(later) * scale)

    mask = weighted(baseband(patch.replace(pixels=tall.T + 0j)), 1.0)[0]
    sums = jnp.matmul(weighted(patch.pixels.T, 1 / peak), mask, precision="highest")
    return jax.lax.stop_gradient(jnp.sum(sums * wide[:, 0] ** 4))


def lit_sample(
    products: Complex[Array, ""], radar: Radar, range_m: float, rows: int, window: int
) -> Int[Array, ""]:
    """How far from a stationary point's mid-aperture, in rows of a stripmap's `backtrack`, a whole
    window lies within the aperture of the ship with these `row_products`. Its Doppler centroid
    moves its aperture by `-f_dc / Ka`.
    """
    shift = -rows * jnp.angle(products) / (2 * np.pi)
    spare = max(rows * radar.doppler_bandwidth_hz(range_m) / radar.prf_hz - window, 0) / 2
    return jnp.round(shift - jnp.clip(shift, -spare, spare)).astype(int)


def spectrum_at(
    signal: Complex[Array, "time range"], window: int, centre: Int[ArrayLike, "*frames"]
) -> Complex[Array, "range *frames doppler"]:
    """Range-instantaneous Doppler (RID): each range cell's spectrum about sample `centre`."""
    chex.assert_rank(signal, 2)
    wrapped = _rows(signal.T, -(window // 2), len(signal) + window, axis=1)

    def frame(first: Array) -> Array:
        samples = jax.lax.dynamic_slice_in_dim(wrapped, first % len(signal), window, axis=1)
        return fourier.fft(samples * jnp.asarray(_weights(window))[None], 2 * window)

    return (jax.vmap(frame, out_axes=1) if jnp.ndim(centre) else frame)(jnp.asarray(centre))


def spectrogram(
    signal: Complex[Array, "time range"], window: int, hop: int
) -> Float[Array, "frame doppler"]:
    """Time-frequency distribution (TFD): the STFT's power each `hop` samples, summed over range."""
    return spectrogram_from(range_sums(signal, window, hop), window, hop)


def range_sums(signal: Complex[Array, "time range"], window: int, hop: int) -> Array:
    """The part of a `spectrogram` that is a sum over range cells.

    Where frames overlap much, that is the products `R(t, l) = sum_r s(t + l, r) s*(t, r)`, which
    leave one transform for a frame rather than one for each of its range cells:

        P(c, f) = sum_l exp(-j 2 pi f l) sum_a w(a) w(a + l) R(c + a, l)
    """
    chex.assert_rank(signal, 2)
    if hop < SPARSE_HOP:
        return _lag_products(signal, window)
    spectra = power(spectrum_at(signal, window, np.arange(0, len(signal), hop)))
    # A CPU does this sum several times as fast as a product.
    return jnp.tensordot(jnp.ones(len(spectra)), spectra, 1, precision="highest")


def spectrogram_from(sums: Array, window: int, hop: int) -> Float[Array, "frame doppler"]:
    """The rest of a `spectrogram`, from its `range_sums`."""
    if hop >= SPARSE_HOP:
        return sums
    frames, spans = -(-len(sums) // hop), -(-window // hop)
    products = _rows(sums, -(window // 2), (frames + spans - 1) * hop)
    weights = np.pad(_weights(window), (0, spans * hop))
    pairs = np.stack([weights[a] * weights[a : a + window] for a in range(spans * hop)])
    pairs[:, 1:] *= 2  # The negative lags are the conjugates of these.
    products, pairs = products.reshape(-1, hop, 2, window), pairs.reshape(spans, 1, hop, 1, window)
    lags = sum(products[span : span + frames] * jnp.asarray(pairs[span]) for span in range(spans))
    lags = jnp.sum(stored(jnp.asarray(lags)), axis=1)
    return jnp.maximum(fourier.fft(jax.lax.complex(lags[:, 0], lags[:, 1]), 2 * window).real, 0)


def _lag_products(signal: Complex[Array, "time range"], lags: int) -> Float[Array, "time 2 lag"]:
    """Real and imaginary parts, from matrix products of each run of `lags` samples with itself and
    the next. A CPU multiplies real matrices three times as fast as complex ones.
    """
    runs = -(-len(signal) // lags)
    longer = (
        _rows(signal.T, 0, (runs + 1) * lags, axis=1).reshape(-1, runs + 1, lags).swapaxes(0, 1)
    )
    plain = jnp.concatenate([longer.real, longer.imag], axis=1)
    turned = jnp.concatenate([-longer.imag, longer.real], axis=1)
    left, right = (
        jnp.concatenate([plain, turned], 2)[:-1],
        jnp.concatenate([plain[:-1], plain[1:]], 2),
    )
    # TF32, a GPU's default, is too coarse: the spectrogram is a difference of these products.
    gram = jnp.einsum("nra,nrb->nab", left, right, precision="highest").reshape(runs, 2, -1)
    # Reading with rows that are one longer turns the diagonals into columns.
    skewed = jnp.pad(gram, [(0, 0), (0, 0), (0, lags)]).reshape(runs, 2, lags, -1)[..., :lags]
    return skewed.swapaxes(1, 2).reshape(-1, 2, lags)[: len(signal)]


def _rows(values: Array, first: int, count: int, axis: int = 0) -> Array:
    """`count` rows from `first` on, wrapping around."""
    part, length = functools.partial(jax.lax.slice_in_dim, values, axis=axis), values.shape[axis]
    head = part(first % length, min(first % length + count, length))
    laps, rest = divmod(count - head.shape[axis], length)
    return jnp.concatenate([head, *[values] * laps, part(0, rest)], axis)


def _weights(window: int) -> np.ndarray:
    # Alternate signs put zero Doppler in the middle at no cost.
    return np.hamming(window + 1)[:-1] * (-1.0) ** (np.arange(window) - window // 2)
