"""Array code that is written once, and runs both in NumPy and under `jit`.

No shape and no branch may depend on a value there. So a subset is a mask, and NaN stands for an
early return. These are the operations that the two libraries do not share in that form.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from scipy import ndimage, special

from sarjax._backend import fourier

Values: TypeAlias = Any
"""An array or a number, of NumPy or of JAX."""

State = TypeVar("State")

TRUNCATION = 4.0
"""A Gaussian filter ends at so many standard deviations."""


def namespace(*values: Values) -> ModuleType:
    """`jax.numpy` if any of them is JAX's, and otherwise `numpy`."""
    return jnp if any(isinstance(each, jax.Array) for each in values) else np


def transforms(values: Values) -> ModuleType:
    """What has `fft`, `ifft`, `rfft` and `irfft` for them."""
    return fourier if isinstance(values, jax.Array) else scipy.fft


def erfc(values: Values) -> Values:
    return jax.lax.erfc(values) if isinstance(values, jax.Array) else special.erfc(values)


def single(values: Values) -> Values:
    """As float32, since one of NumPy's float64 factors would widen a whole patch."""
    return namespace(values).asarray(values, np.float32)


def nonzero(values: Values, otherwise: float = 1.0) -> Values:
    """For a divisor."""
    return namespace(values).where(values == 0, otherwise, values)


def needed(flags: Values) -> np.ndarray | slice:
    """An index that leaves out what is not flagged, where that is possible. It only saves time:
    under `jit` it takes everything, so what is not flagged must be masked as well.
    """
    if isinstance(flags, jax.Array) or flags.all():
        return slice(None)
    return np.flatnonzero(flags) if flags.any() else slice(1)


def first_and_last(flags: Values) -> tuple[Values, Values]:
    """The indices of those true flags."""
    return flags.argmax(), len(flags) - 1 - flags[::-1].argmax()


def mean(values: Values, where: Values, empty: float = np.nan) -> Values:
    xp, count = namespace(values, where), namespace(where).count_nonzero(where)
    return xp.where(count > 0, (values * where).sum() / single(count), empty)


def quantile(values: Values, where: Values, share: float | np.ndarray) -> Values:
    """Of the values flagged in the last axes, which `where` spans, or NaN if there are none."""
    xp, flags = namespace(values, where), where.ravel()
    some, last = needed(flags), xp.count_nonzero(flags) - 1
    values = values.reshape(*values.shape[: values.ndim - where.ndim], -1)
    ranked = xp.sort(values[..., some] if xp is np else xp.where(flags, values, np.inf))
    place = share * xp.maximum(last, 0)
    low, high = (ranked[..., whole(place).astype(int)] for whole in (xp.floor, xp.ceil))
    return xp.where(last < 0, np.nan, low + (high - low) * (place % 1).astype(values.dtype))


def moving_sum(values: Values, reach: Values) -> Values:
    """Over those up to `reach` away in a line."""
    xp, places = namespace(values, reach), np.arange(len(values))
    total = xp.pad(xp.cumsum(values), (1, 0))
    return total.take(places + reach + 1, mode="clip") - total[xp.maximum(places - reach, 0)]


def binned(bins: Values, weights: Values) -> Values:
    """The sum of the weights in each of as many bins as there are weights."""
    if isinstance(weights, jax.Array):
        return jnp.bincount(bins, weights, length=len(weights))
    return np.bincount(bins, weights, len(weights))


def distances(count: int, unit: Values = 1.0) -> Values:
    """From each of so many places in a line to each other."""
    places = namespace(unit).arange(count, dtype=np.float32)
    return abs(places[:, None] - places) / single(unit)


def smoothed(values: Values, sigmas: Values, shape: Values) -> Values:
    """A Gaussian filter of the first `shape` rows and columns, which are mirrored at their edges.
    What it gives beyond them has no meaning.
    """
    if not isinstance(values, jax.Array):
        return ndimage.gaussian_filter(values, sigmas, truncate=TRUNCATION)

    def matrix(count: int, sigma: Values, edge: Values) -> Values:
        to, of = jnp.arange(count)[:, None], jnp.arange(count)
        offsets = jnp.stack([to - of, to + of + 1, 2 * edge - 1 - to - of])
        near = (abs(offsets) <= TRUNCATION * sigma + 0.5) & (of < edge)
        weights = (near * jnp.exp(-jnp.square(offsets / sigma) / 2)).sum(0)
        return weights / nonzero(weights.sum(1, keepdims=True))

    down, across = map(matrix, values.shape, sigmas, shape)
    return down @ values @ across.T


def iterated(step: Callable[[State], tuple[State, Values]], state: State, most: int) -> State:
    """The state once `step` says not to go on, or after `most` steps.

    Under `jit` all are taken, since a GPU would wait for the host to read each verdict.
    """
    if namespace(*jax.tree.leaves(state)) is np:
        for _ in range(most):
            state, go_on = step(state)
            if not go_on:
                break
        return state

    def unless_done(before: tuple[State, Values], _: None) -> tuple[tuple[State, Values], None]:
        after = step(before[0])
        return jax.tree.map(lambda new, old: jnp.where(before[1], new, old), after, before), None

    return jax.lax.scan(unless_done, (state, jnp.array(True)), length=most)[0][0]
