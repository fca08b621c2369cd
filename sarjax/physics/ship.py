"""A ship: point scatterers on a rigid body, its course, and what makes it oscillate."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from sarjax.physics.recorded import Recording
from sarjax.physics.response_table import ResponseTable
from sarjax.physics.sea import Waves
from sarjax.physics.seakeeping import Particulars

STATES = ("static", "moving")
"""A state's place here is its class index and its COCO category id."""

UNDER_WAY_MPS = 0.5
"""A ship is moving above this speed over the ground, about a knot, however it rides the waves."""


class Scatterers(struct.PyTreeNode):
    """Points in body axes: x to the bow, y to port, z up. A zero amplitude pads the list."""

    position: Float[Array, "*batch scatterer 3"]
    amplitude: Float[Array, "*batch scatterer"]
    """The square root of the radar cross-section in m^2."""
    phase: Float[Array, "*batch scatterer"]
    fade_depth: Float[Array, "*batch scatterer"]
    """A scatterer brightens and fades with aspect as if a second one, `fade_length` metres away,
    interfered with it. Zero depth makes it isotropic."""
    fade_length: Float[Array, "*batch scatterer"]
    fade_phase: Float[Array, "*batch scatterer"]

    @classmethod
    def isotropic(
        cls, position: Float[ArrayLike, "scatterer 3"], rcs: Float[ArrayLike, " scatterer"]
    ) -> "Scatterers":
        amplitude = jnp.sqrt(rcs)
        zero = jnp.zeros_like(amplitude)
        return cls(jnp.asarray(position), amplitude, zero, zero, zero, zero)


class Oscillations(struct.PyTreeNode):
    """Prescribed motion: for each of the six `MOTIONS`, a sum of `A cos(2 pi t / T + phase)`."""

    amplitude: Float[Array, "*batch 6 term"]
    period: Float[Array, "*batch 6 term"]
    phase: Float[Array, "*batch 6 term"]


class Seaway(struct.PyTreeNode):
    """Motion driven by the sea: the hull that answers, and the waves that it meets."""

    hull: Particulars
    waves: Waves
    gain: Float[Array, "*batch"]
    """One for a ship that rides the waves, zero for one that lies still beside others that do."""
    table: ResponseTable | None = None
    """The user's own response, in place of the hull's."""


class Ship(struct.PyTreeNode):
    """One ship, or with a leading axis on every array, a fleet.

    A scatterer `b` is at `position + Rz(heading) ([speed t + surge, sway, heave] +
    Rz(yaw) Ry(pitch) Rx(roll) b)`. Prescribed, wave-driven and recorded motion add.
    """

    scatterers: Scatterers
    position: Float[Array, "*batch 2"]
    heading: Float[Array, "*batch"]
    speed: Float[Array, "*batch"]
    oscillations: Oscillations | None = None
    seaway: Seaway | None = None
    kind: Int[Array, "*batch"] | None = None
    """The index of its class in `CLASSES`, or -1 for a user's own scatterers."""
    position_remainder: Float[Array, "*batch 2"] | None = None
    """What float32 drops from the position: 2 km out, that is worth 0.01 rad at X band."""
    course_remainder: Float[Array, "*batch 2"] | None = None
    """The same for heading and speed, which over 500 s are worth as much."""
    recording: Recording | None = None

    @property
    def present(self) -> Bool[Array, "*batch"]:
        """False for the ships without an echo that pad a fleet to a fixed size."""
        return jnp.any(self.scatterers.amplitude != 0, axis=-1)

    @property
    def moving(self) -> Bool[Array, "*batch"]:
        return jnp.abs(self.speed) > UNDER_WAY_MPS

    def at(self, position: Float[np.ndarray, "*batch 2"]) -> "Ship":
        """The same ship at a position known to float64."""
        rounded, remainder = _split(position)
        return self.replace(position=rounded, position_remainder=remainder)

    def on_course(
        self, heading: Float[np.ndarray, "*batch"], speed: Float[np.ndarray, "*batch"]
    ) -> "Ship":
        """The same ship with a heading and speed known to float64."""
        rounded, remainder = _split(np.stack([heading, speed], axis=-1))
        return self.replace(
            heading=rounded[..., 0], speed=rounded[..., 1], course_remainder=remainder
        )


def _split(exact: np.ndarray) -> tuple[Array, Array]:
    rounded = jnp.asarray(exact)
    return rounded, jnp.asarray(exact - np.asarray(rounded, np.float64))
