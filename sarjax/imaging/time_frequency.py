"""Short-time Fourier transforms of a slow-time signal, which is periodic, as sampled Doppler is.

The window is Hamming's. Spectra are padded to twice its length, with zero Doppler in the middle.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from sarjax._backend import fourier


def spectrum_at(
    signal: Complex[Array, "time range"], window: int, centre: int
) -> Complex[Array, "range doppler"]:
    """Each range cell's spectrum, in the frame that is centred on sample `centre`."""
    frame = _rows(signal, centre - window // 2, window)
    return fourier.fft(frame.T * jnp.asarray(_weights(window))[None], 2 * window)


def spectrogram(
    signal: Complex[Array, "time range"], window: int, hop: int
) -> Float[Array, "frame doppler"]:
    """The power of `spectrum_at` every `hop` samples, summed over range.

    The sum is taken first, in the products `R(t, l) = sum_r s(t + l, r) s*(t, r)`, which leaves
    one transform for a frame rather than one for each of its range cells:

        P(c, f) = sum_l exp(-j 2 pi f l) sum_a w(a) w(a + l) R(c + a, l)
    """
    frames, spans = -(-len(signal) // hop), -(-window // hop)
    products = _rows(_lag_products(signal, window), -(window // 2), (frames + spans - 1) * hop)
    weights = np.pad(_weights(window), (0, spans * hop))
    pairs = np.stack([weights[a] * weights[a : a + window] for a in range(spans * hop)])
    pairs[:, 1:] *= 2  # The negative lags are the conjugates of these.
    products, pairs = products.reshape(-1, hop, window), pairs.reshape(spans, 1, hop, window)
    lags = sum(products[span : span + frames] * jnp.asarray(pairs[span]) for span in range(spans))
    return jnp.maximum(fourier.fft(jnp.sum(lags, axis=1), 2 * window).real, 0)


def _lag_products(signal: Complex[Array, "time range"], lags: int) -> Complex[Array, "time lag"]:
    """From matrix products of each run of `lags` samples with itself and the next."""
    runs = -(-len(signal) // lags)
    longer = _rows(signal, 0, (runs + 1) * lags).T.reshape(-1, runs + 1, lags)
    both = jnp.concatenate([longer[:, :-1], longer[:, 1:]], axis=2)
    # A GPU's default product keeps ten bits, and the spectrogram is a difference of these.
    gram = jnp.einsum("rna,rnb->nab", longer[:, :-1].conj(), both, precision="highest")
    # Reading with rows that are one longer turns the diagonals into columns.
    skewed = jnp.pad(gram.reshape(runs, -1), [(0, 0), (0, lags)]).reshape(runs * lags, -1)
    return skewed[: len(signal), :lags]


def _rows(values: Array, first: int, count: int) -> Array:
    """`count` rows from `first` on, round and round."""
    head = values.T[:, first % len(values) :][:, :count]
    laps, rest = divmod(count - head.shape[1], len(values))
    return jnp.concatenate([head, *[values.T] * laps, values.T[:, :rest]], axis=1).T


def _weights(window: int) -> np.ndarray:
    # Alternate signs put zero Doppler in the middle at no cost.
    return np.hamming(window + 1)[:-1] * (-1.0) ** (np.arange(window) - window // 2)
