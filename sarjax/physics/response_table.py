"""A user's own response amplitude operators, tabulated over frequency and bearing."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Complex, Float

from sarjax.errors import InputError

_MIRRORED = np.array([1, -1, 1, -1, 1, -1])
"""Sway, roll and yaw change sign when the waves come from the other side."""

WIDEST_GAP_DEG = 90


class ResponseTable(struct.PyTreeNode):
    """The six motions per metre of wave, as `seakeeping.response` gives them, at one speed.

    It is interpolated linearly in real and imaginary parts. Waves longer than its longest get
    that one's response, and waves shorter than its shortest get none.
    """

    frequency: Float[Array, "*batch frequency"]
    bearing: Float[Array, "*batch bearing"]
    """Rising through one whole turn, so that the last repeats the first."""
    values: Complex[Array, "*batch 6 frequency bearing"]
    used: Float[Array, "*batch"]
    """One, or zero for a ship of the same fleet that answers by its hull's dimensions."""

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
