"""Motion that is given as samples: measured on board, or drawn from a random process."""

import math

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from sarjax.errors import InputError


class Recording(struct.PyTreeNode):
    """The six motions as a cubic spline, whose rate and acceleration are continuous.

    Straight lines between samples would break a smear into one spot for each. Outside its span,
    the motion keeps its first or last value.
    """

    start: Float[Array, "*batch piece"]
    end: Float[Array, "*batch"]
    coefficients: Float[Array, "*batch 4 6 piece"]
    """Of the time since a piece's start, from the cube down."""

    @classmethod
    def through(
        cls, time: Float[np.ndarray, " time"], motions: Float[np.ndarray, "6 time"]
    ) -> "Recording":
        """From rising times in seconds, and the `MOTIONS` in metres and radians."""
        from scipy.interpolate import CubicSpline  # Slow to import, and seldom needed.

        if time.size < 4 or not np.all(np.diff(time) > 0) or not np.isfinite(motions).all():
            raise InputError("a recording needs four or more finite samples, at rising times.")
        coefficients = CubicSpline(time, motions, axis=1).c.transpose(0, 2, 1)
        return cls(jnp.asarray(time[:-1]), jnp.asarray(time[-1]), jnp.asarray(coefficients))

    def during(self, first_s: float, last_s: float) -> "Recording":
        """The part that spans these times. It is an error if the recording does not cover them."""
        start, end = np.asarray(self.start), float(self.end)
        rounding = 1e-6 * max(abs(first_s), abs(last_s))
        if start[0] > first_s + rounding or end < last_s - rounding:
            raise InputError(
                f"the motion runs from t = {start[0]:.6g} to {end:.6g} s, and the ship is lit "
                f"from {first_s:.6g} to {last_s:.6g} s."
            )
        low, high = np.searchsorted(start, [first_s, last_s], "right")
        kept = slice(max(low - 1, 0), high)
        pieces = (
            start[kept],
            np.append(start, self.end)[high],
            np.asarray(self.coefficients)[..., kept],
        )
        return Recording(*map(jnp.asarray, pieces))

    def __call__(self, time: Float[Array, " time"]) -> Float[Array, "6 time"]:
        time = jnp.where(time < self.start[0], self.start[0], time)
        time = jnp.where(time > self.end, self.end, time)
        piece = jnp.searchsorted(self.start, time, side="right") - 1
        since = (time - self.start[piece])[None]
        cubic, square, linear, constant = self.coefficients[..., piece]
        return ((cubic * since + square) * since + linear) * since + constant


PHASE_STEP = 0.3
"""The change of the echo's phase between samples, in radians rms. It is small enough for the
Lorentzian to hold over tens of half-widths, and it makes the rate, by which labels find the
energy, span the same central 95 % as the Lorentzian does.
"""

MOST_SAMPLES = 2**17


def exponentially_correlated(
    generator: np.random.Generator,
    deviation: Float[np.ndarray, " 6"],
    correlation_s: Float[np.ndarray, " 6"],
    radians_per_unit: Float[np.ndarray, " 6"],
    span_s: tuple[float, float],
) -> Recording:
    """Independent Ornstein-Uhlenbeck motions, of covariance `deviation^2 exp(-|t| / correlation)`.

    A motion turns the echo's phase by `radians_per_unit`, which gives the phase a variance `v`.
    Where that is well above one, the spectrum is a Lorentzian of half-width
    `v / (2 pi correlation)`. It has no rate, so `PHASE_STEP` sets its sampling.
    """
    from scipy.signal import lfilter  # Slow to import, and seldom needed.

    diffusion = 2 * np.sum((deviation * radians_per_unit) ** 2 / correlation_s)
    rate_hz = max(diffusion / PHASE_STEP**2, 16 / correlation_s[deviation != 0].min(initial=np.inf))
    count = int(np.clip(math.ceil(rate_hz * (span_s[1] - span_s[0])), 16, MOST_SAMPLES))
    time, step = np.linspace(*span_s, count, retstep=True)
    kicks = generator.standard_normal((6, count)) * deviation[:, None]
    kicks[:, 1:] *= np.sqrt(-np.expm1(-2 * step / correlation_s))[:, None]
    kept = np.exp(-step / correlation_s)
    motions = [lfilter([1], [1, -part], row) for part, row in zip(kept, kicks, strict=True)]
    return Recording.through(time, np.array(motions))
