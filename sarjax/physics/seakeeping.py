"""Response amplitude operators (RAOs) of a hull: in closed form, or from a user's table."""

import chex
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Complex, Float

from sarjax.errors import InputError
from sarjax.physics.sea import GRAVITY

MOTIONS = ("surge", "sway", "heave", "roll", "pitch", "yaw")
ROLL_DAMPING = 0.1

_MIRRORED = np.array([1, -1, 1, -1, 1, -1])
"""Sway, roll and yaw change sign when the waves come from the other side."""

WIDEST_GAP_DEG = 90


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
    """Encounter frequency over wave frequency, `a = 1 - U w cos(beta) / g`."""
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
    chex.assert_equal_shape([frequency, bearing])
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


class ResponseTable(struct.PyTreeNode):
    """Tabulated RAOs at one speed: the six motions per metre of wave, as from `response`.

    It is interpolated linearly in real and imaginary parts. Waves longer than its longest get
    that one's response, and waves shorter than its shortest get none.
    """

    frequency: Float[Array, "*batch frequency"]
    bearing: Float[Array, "*batch bearing"]
    """Rising through one whole turn, so that the last repeats the first."""
    values: Complex[Array, "*batch 6 frequency bearing"]
    used: Float[Array, "*batch"]
    """One, or zero for a ship of the same fleet that uses the closed-form RAOs."""

    @classmethod
    def of(
        cls,
        frequency: Float[np.ndarray, " frequency"],
        bearing: Float[np.ndarray, " bearing"],
        values: Complex[np.ndarray, "6 frequency bearing"],
    ) -> "ResponseTable":
        """From the waves' own angular frequencies, and their directions from the ship's heading.

        Bearings that are all from 0 to pi are mirrored to the other side.
        """
        degrees = np.degrees(bearing)
        if np.all((degrees >= 0) & (degrees < 180 + 1e-6)):
            degrees = np.concatenate([degrees, -degrees])
            values = np.concatenate([values, _MIRRORED[:, None, None] * values], axis=-1)
        degrees, columns = np.unique(degrees.round(6) % 360, return_index=True)
        degrees, columns = np.append(degrees, degrees[0] + 360), np.append(columns, columns[0])
        if (gap := np.diff(degrees)).max() > WIDEST_GAP_DEG + 1e-5:
            low, high = degrees[gap.argmax() :][:2]
            raise InputError(
                f"there is no heading between {low:g} and {high:g} degrees. Give them from 0 to "
                f"180, or all round, at most {WIDEST_GAP_DEG} apart."
            )
        frequency, rows = np.unique(frequency, return_index=True)
        if frequency.size < 2 or frequency[0] < 0:
            raise InputError("a table needs two or more frequencies, and none below zero.")
        parts = frequency, np.radians(degrees), values[:, rows][:, :, columns], 1.0
        return cls(*map(jnp.asarray, parts))

    def __call__(
        self, frequency: Float[Array, " wave"], bearing: Float[Array, " wave"]
    ) -> Complex[Array, "6 wave"]:
        turned = self.bearing[0] + (bearing - self.bearing[0]) % (2 * jnp.pi)
        (row, down), (column, across) = (
            _cell(self.frequency, frequency),
            _cell(self.bearing, turned),
        )
        near, far = (
            self.values[:, at, column] * (1 - across) + self.values[:, at, column + 1] * across
            for at in (row, row + 1)
        )
        return (near * (1 - down) + far * down) * (frequency <= self.frequency[-1])[None]


def _cell(axis: Array, value: Array) -> tuple[Array, Array]:
    """The interval of the axis that holds each value, and how far along it that lies."""
    index = jnp.clip(jnp.searchsorted(axis, value) - 1, 0, axis.size - 2)
    width = axis[index + 1] - axis[index]  # Zero where the table is padded to a fleet's largest.
    return index, jnp.clip((value - axis[index]) / jnp.where(width > 0, width, 1), 0, 1)[None]
