"""A fully developed, short-crested sea and a swell, as sums of plane waves."""

from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

GRAVITY = 9.81
WIND_AT_19_5_M = 1.026
"""The spectrum's wind, measured 19.5 m above the sea, per unit of the usual 10 m wind."""

BAND = (0.2, 6.0)
"""Angular frequencies in rad/s that hold nearly all the energy of winds from 3 to 25 m/s."""

SWELL_WAVES = 16
SWELL_BANDWIDTH, SWELL_SPREAD = 0.04, 0.04
"""The standard deviations of a swell's frequency, over its mean, and of its direction."""


class Swell(struct.PyTreeNode):
    """A narrow-band swell: significant height in m, period in s and direction in radians."""

    height: Float[Array, "*batch"]
    period: Float[Array, "*batch"]
    direction: Float[Array, "*batch"]


class Sea(struct.PyTreeNode):
    """A sea state, with the Pierson-Moskowitz spectrum and `cos^2` directional spreading.

        S(w) = 0.0081 g^2 w^-5 exp(-0.74 (g / (U w))^4),    U = 1.026 wind

    Attributes:
        wind: Wind speed at 10 m, in m/s.
        direction: Where the waves travel to, in radians from +x (the flight) toward +y.
        swell: A swell to add to the wind's waves.

    Example:
        >>> import sarjax
        >>> import jax.numpy as jnp
        >>> sea = sarjax.Sea(wind=jnp.array(10.0), direction=jnp.radians(45.0))
        >>> float(sea.replace(wind=sea.wind + 5).wind)
        15.0
    """

    wind: Float[Array, "*batch"]
    direction: Float[Array, "*batch"]
    swell: Swell | None = None


class Waves(struct.PyTreeNode):
    """One realisation of the sea at a ship. It does not depend on the wind, which sets only the
    amplitudes, so that a ship's motion is a smooth function of the sea state.
    """

    frequency: Float[Array, "*batch wave"]
    bandwidth: Float[Array, "*batch wave"]
    spread: Float[Array, "*batch wave"]
    """Each wave's direction, from the sea's."""
    phase: Float[Array, "*batch wave"]
    epoch: Float[Array, "*batch"]
    """The time at which the waves have those phases at the ship."""


def root_spectrum(frequency: Float[ArrayLike, "*shape"], wind: Float[ArrayLike, ""]) -> Array:
    """The square root of Pierson and Moskowitz's `0.0081 g^2 w^-5 exp(-0.74 (g / (U w))^4)`.

    Taken term by term, it keeps a finite gradient where the spectrum underflows.
    """
    speed = WIND_AT_19_5_M * jnp.maximum(wind, 0.1)
    cutoff = jnp.exp(-0.37 * (GRAVITY / (speed * frequency)) ** 4)
    return 0.09 * GRAVITY * jnp.power(frequency, -2.5) * cutoff


def wave_amplitudes(sea: Sea, waves: Waves) -> Float[Array, " wave"]:
    """`sqrt(2 S(w) dw)`, in metres."""
    return jnp.sqrt(2 * waves.bandwidth) * root_spectrum(waves.frequency, sea.wind)


def swell_waves(swell: Swell) -> tuple[Array, Array, Array]:
    """Angular frequency, direction and amplitude of equal waves at a Gaussian spectrum's
    quantiles. Their variance is `(height / 4)^2`.
    """
    wave = np.arange(SWELL_WAVES)
    deviates = np.array([NormalDist().inv_cdf(quantile) for quantile in (wave + 0.5) / wave.size])
    shuffled = deviates[(7 * wave + 3) % wave.size]
    return (
        2 * jnp.pi / swell.period * (1 + SWELL_BANDWIDTH * deviates),
        swell.direction + SWELL_SPREAD * shuffled,
        jnp.full(wave.size, swell.height / np.sqrt(8 * wave.size)),
    )


def draw_waves(key: PRNGKeyArray, count: int = 128) -> Waves:
    """Draw a realisation of the sea, with directions from the `cos^2` spreading function.

    Each logarithmic frequency bin has one wave at a random frequency, so the sum never repeats.
    """
    edges = np.geomspace(*BAND, count + 1)
    bandwidth = jnp.asarray(np.diff(edges))
    place, quantile, turn = jax.random.uniform(key, (3, count))
    angles = np.linspace(-np.pi / 2, np.pi / 2, 33)
    cumulative = 0.5 + (angles + np.sin(2 * angles) / 2) / np.pi
    return Waves(
        frequency=edges[:-1] + place * bandwidth,
        bandwidth=bandwidth,
        spread=jnp.interp(quantile, cumulative, angles),
        phase=2 * jnp.pi * turn,
        epoch=jnp.zeros(()),
    )
