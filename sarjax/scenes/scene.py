"""The traced half of a scene: every array here can be batched and differentiated."""

from flax import struct
from jaxtyping import Array, Float

from sarjax.physics.sea import Sea
from sarjax.physics.ship import Ship

CLUTTER_TO_NOISE_DB = 20.0


class Land(struct.PyTreeNode):
    """Bright, land-like clutter. It keeps clear of the ships."""

    cover: Float[Array, "*batch"]
    """About the part of the scene that is land."""
    ghost_cover: Float[Array, "*batch"]
    """The same for the land outside the scene, whose azimuth ambiguities fall in it."""
    level_db: Float[Array, "*batch"]
    """The median brightness of open land, over the sea and noise."""


class Clutter(struct.PyTreeNode):
    """K-distributed sea clutter and thermal noise. `scr_db` or `sigma0_db` sets the level."""

    shape: Float[Array, "*batch"]
    cnr_db: Float[Array, "*batch"]
    """Mean clutter over mean noise."""
    scr_db: Float[Array, "*batch"] | None = None
    """The dimmest ship's mean intensity within its box, over the clutter's."""
    sigma0_db: Float[Array, "*batch"] | None = None
    land: Land | None = None
    doppler_hz: Float[Array, "*batch"] | None = None
    """The sea's Doppler centroid, less the beam's."""


class Wakes(struct.PyTreeNode):
    """How much a fast ship changes the sea's power just behind it."""

    turbulent_db: Float[Array, "*batch"]
    """Down, in the strip astern."""
    kelvin_db: Float[Array, "*batch"]
    """Up, along the arms. The waves between them swing by half as much."""


class Scene(struct.PyTreeNode):
    """A fleet, with one leading axis on each of its arrays, on a sea."""

    ships: Ship
    sea: Sea
    clutter: Clutter | None
    pointing_hz: Float[Array, "*batch"]
    """The true Doppler centroid, less the nominal one with which the scene is processed."""
    wakes: Wakes | None = None
    kept_band: Float[Array, "*batch"] | None = None
    """The part of the PRF that a stripmap's processor keeps, about the nominal centroid."""
