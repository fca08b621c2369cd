"""A ship: point scatterers on a rigid body, with a course and 6-DOF motion."""

import chex
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from sarjax.physics.recorded import Recording
from sarjax.physics.sea import Waves
from sarjax.physics.seakeeping import Particulars, ResponseTable

STATES = ("static", "moving")
"""A state's place here is its class index and its COCO category id."""

UNDER_WAY_MPS = 0.5
"""A ship is moving above this speed over the ground, about a knot, however it rides the waves."""


class Scatterers(struct.PyTreeNode):
    """A ship's point scatterers. Each array has a row for each.

    A scatterer fades with aspect as if a second one, `fade_length` away, interfered with it.

    Attributes:
        position: `[n, 3]` in metres, in body axes: x to the bow, y to port, z up.
        amplitude: Square root of the radar cross-section (RCS) in m^2. Zero marks padding.
        phase: The scatterer's own phase, in radians.
        fade_depth: Relative depth of the fading. Zero makes a scatterer isotropic.
        fade_length: Distance to the interfering scatterer, in metres.
        fade_phase: Phase of the fading at the beam's centre, in radians.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> places = np.array([[0.0, 0.0, 0.0], [30.0, 0.0, 12.0]])
        >>> sarjax.Scatterers.isotropic(places, rcs=np.array([1.0, 4.0])).amplitude.tolist()
        [1.0, 2.0]
    """

    position: Float[Array, "*batch scatterer 3"]
    amplitude: Float[Array, "*batch scatterer"]
    phase: Float[Array, "*batch scatterer"]
    fade_depth: Float[Array, "*batch scatterer"]
    fade_length: Float[Array, "*batch scatterer"]
    fade_phase: Float[Array, "*batch scatterer"]

    @classmethod
    def isotropic(
        cls,
        position: Float[ArrayLike, "*batch scatterer 3"],
        rcs: Float[ArrayLike, "*batch scatterer"],
    ) -> "Scatterers":
        """Isotropic scatterers of zero phase, from positions in metres and RCS in m^2."""
        chex.assert_shape(position, (*np.shape(rcs), 3))
        amplitude = jnp.sqrt(rcs)
        zero = jnp.zeros_like(amplitude)
        return cls(jnp.asarray(position), amplitude, zero, zero, zero, zero)


class Oscillations(struct.PyTreeNode):
    """Prescribed 6-DOF motion: for each degree of freedom, a sum of `A cos(2 pi t / T + phase)`.

    Each array is `[6, terms]`, with rows for surge, sway, heave, roll, pitch and yaw.

    Attributes:
        amplitude: `A`, in metres for the first three rows and radians for the rest.
        period: `T` in seconds. It must not be zero, even for an unused term.
        phase: In radians, at t = 0.

    Example:
        >>> import sarjax
        >>> import jax.numpy as jnp
        >>> zeros = jnp.zeros((6, 1))
        >>> heave = sarjax.Oscillations(zeros.at[2].set(0.5), period=zeros + 8.0, phase=zeros)
        >>> heave.amplitude[:, 0].tolist()
        [0.0, 0.0, 0.5, 0.0, 0.0, 0.0]
    """

    amplitude: Float[Array, "*batch 6 term"]
    period: Float[Array, "*batch 6 term"]
    phase: Float[Array, "*batch 6 term"]


class Seaway(struct.PyTreeNode):
    """Wave-driven motion: a hull, and the realisation of the sea that it meets."""

    hull: Particulars
    waves: Waves
    gain: Float[Array, "*batch"]
    """Scales the motion: one for a ship that rides the waves, and zero for one that lies still."""
    table: ResponseTable | None = None
    """Tabulated RAOs, in place of the hull's closed forms."""


class Ship(struct.PyTreeNode):
    """One ship or, with a leading axis on every array, a fleet.

    Prescribed, wave-driven and recorded motion add. A scatterer `b` is at

        position + Rz(heading) ([speed t + surge, sway, heave] + Rz(yaw) Ry(pitch) Rx(roll) b)

    Attributes:
        scatterers: Its point scatterers.
        position: x (along the flight) and y (ground range) at t = 0, in metres from the centre.
        heading: In radians, from +x toward +y.
        speed: Over the ground, in m/s.
        oscillations: Prescribed sinusoidal motion.
        seaway: Motion driven by the scene's sea.
        kind: Index of its hull in `physics.vessels.HULL_NAMES`, or -1 for own scatterers.
        position_remainder: What float32 drops from the position, as `at` sets it. At 2 km that
            is 0.01 rad of phase at X band.
        course_remainder: The same for heading and speed, as `on_course` sets it.
        recording: Motion interpolated from samples.

    Example:
        >>> import sarjax
        >>> import jax.numpy as jnp
        >>> point = sarjax.Scatterers.isotropic(jnp.zeros((1, 3)), rcs=jnp.ones(1))
        >>> ship = sarjax.Ship(point, jnp.zeros(2), heading=jnp.array(0.0), speed=jnp.array(8.0))
        >>> bool(ship.moving)
        True
    """

    scatterers: Scatterers
    position: Float[Array, "*batch 2"]
    heading: Float[Array, "*batch"]
    speed: Float[Array, "*batch"]
    oscillations: Oscillations | None = None
    seaway: Seaway | None = None
    kind: Int[Array, "*batch"] | None = None
    position_remainder: Float[Array, "*batch 2"] | None = None
    course_remainder: Float[Array, "*batch 2"] | None = None
    recording: Recording | None = None

    @property
    def present(self) -> Bool[Array, "*batch"]:
        """False for padding: the ships without an echo that fill a fleet to a fixed size."""
        return jnp.any(self.scatterers.amplitude != 0, axis=-1)

    @property
    def moving(self) -> Bool[Array, "*batch"]:
        """Whether the speed over the ground is above 0.5 m/s."""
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
