"""Response amplitude operators: how a hull answers one regular wave."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Complex, Float

from sarjax.physics.sea import GRAVITY

MOTIONS = ("surge", "sway", "heave", "roll", "pitch", "yaw")
ROLL_DAMPING = 0.1


class Particulars(struct.PyTreeNode):
    """A hull's main dimensions in metres, block coefficient and natural roll period in seconds."""

    length: Float[Array, "*batch"]
    beam: Float[Array, "*batch"]
    draught: Float[Array, "*batch"]
    block: Float[Array, "*batch"]
    roll_period: Float[Array, "*batch"]


def encounter_ratio(
    frequency: Float[Array, " wave"], bearing: Float[Array, " wave"], speed: Float[Array, ""]
) -> Float[Array, " wave"]:
    """`a = 1 - U w cos(beta) / g`: the frequency at which a ship meets a wave, over its own."""
    return 1 - speed * frequency * jnp.cos(bearing) / GRAVITY


def response(
    hull: Particulars,
    frequency: Float[Array, " wave"],
    bearing: Float[Array, " wave"],
    speed: Float[Array, ""],
) -> Complex[Array, "6 wave"]:
    """The six `MOTIONS` per metre of a wave `Re exp(j w_e t)` amidships, in metres and radians.

    `bearing` is the wave's direction from the ship's heading: pi in head seas. Heave and pitch
    are the closed forms of Jensen, Mansour and Olsen (2004), made complex:

        2 k T / w^2 z'' + A^2 / (k B a^3 w) z' + z = exp(-k T) f sin(s) / s,
        A = 2 sin(k B a^2 / 2) exp(-k T a^2),   f = 1 - k T + j A^2 / (k B a^3)

    with `s = k cos(beta) L / 2`, and `(6 / L) (sin s - s cos s) / s^2` for `sin(s) / s` in pitch.
    Roll is an oscillator driven by the wave's slope. Surge, sway and yaw follow the water's
    orbits, averaged along the hull.
    """
    k = frequency**2 / GRAVITY
    a = encounter_ratio(frequency, bearing, speed)
    kb, kt = k * hull.block * hull.beam, k * hull.draught
    along, across = jnp.cos(bearing), jnp.sin(bearing)

    s = k * along * hull.length / 2
    mean = jnp.exp(-kt) * _sinc(s)
    moment = jnp.exp(-kt) * 6 / hull.length * _first_moment(s)

    # A^2 / (k B |a|^3) with the zero of A divided out, for the ship that keeps pace with a wave.
    damping = kb * jnp.abs(a) * (_sinc(kb * a**2 / 2) * jnp.exp(-kt * a**2)) ** 2
    vertical = (1 - kt + 1j * damping) / (1 - 2 * kt * a**2 + 1j * a * damping)

    tuning = a * frequency * hull.roll_period / (2 * jnp.pi)
    roll = -1j * k * jnp.exp(-kt) * across / (1 - tuning**2 + 2j * ROLL_DAMPING * tuning)

    surge, sway, yaw = -1j * along * mean, -1j * across * mean, -across * moment
    return jnp.stack([surge, sway, vertical * mean, roll, 1j * vertical * moment, yaw + 0j])


def _sinc(s: Array) -> Array:
    """`sin(s) / s`, by its series where the quotient's gradient would be rounding noise."""
    small = jnp.abs(s) < 0.1
    safe = jnp.where(small, 1.0, s)
    return jnp.where(small, 1 - s**2 / 6 * (1 - s**2 / 20), jnp.sin(safe) / safe)


def _first_moment(s: Array) -> Array:
    """`(sin s - s cos s) / s^2`, likewise."""
    small = jnp.abs(s) < 0.3
    safe = jnp.where(small, 1.0, s)
    series = s / 3 * (1 - s**2 / 10 * (1 - s**2 / 28))
    return jnp.where(small, series, (jnp.sin(safe) - safe * jnp.cos(safe)) / safe**2)
