"""The four ship classes, and random point-scatterer models of them."""

from dataclasses import dataclass

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from sarjax.physics.seakeeping import Particulars
from sarjax.physics.ship import Scatterers

SCATTERERS = 192
OUTLINE, DECK = 0.35, 0.25
"""Shares of the scatterers. The rest stand on the structures."""

RCS_SPREAD_DB = 6.0
"""The standard deviation of one scatterer's log-normal cross-section."""

STRUCTURE_GAIN_DB = 4.0
FADE_DEPTH = 0.7
FADE_LENGTH_M = 3.0


@dataclass(frozen=True)
class ShipClass:
    """A class's main dimensions, its ranges of roll period and speed, and its shape."""

    name: str
    length: float
    beam: float
    draught: float
    block: float
    roll_period: tuple[float, float]
    speed: tuple[float, float]
    rcs_dbsm: float
    freeboard: float
    deck_beams: float
    """The deck's width, in beams."""
    bow: float
    """The part of the length over which the deck narrows to the stem."""
    stem: float
    """The deck's width at the stem, as a part of its greatest."""
    structures: tuple[tuple[float, float, float, float, float], ...]
    """Five blocks on deck: centre x and length in ship lengths, centre y and width in beams, and
    height in metres."""


# fmt: off
CLASSES = (
    ShipClass("carrier", 317.0, 40.8, 11.3, 0.66, (15.0, 26.0), (10.0, 15.0), 50.0,
              freeboard=19.0, deck_beams=1.8, bow=0.3, stem=0.35, structures=(
                  (-0.12, 0.09, -0.70, 0.25, 22.0),  # island, to starboard
                  (-0.12, 0.02, -0.70, 0.10, 42.0),  # mast
                  (0.12, 0.25, -0.62, 0.35, 4.0),  # aircraft parked forward
                  (-0.34, 0.22, -0.55, 0.45, 4.0),  # and aft
                  (-0.02, 0.30, 0.82, 0.12, 2.0))),  # edge of the angled deck
    ShipClass("destroyer", 142.0, 19.1, 6.15, 0.507, (10.5, 10.5), (4.0, 16.0), 39.0,
              freeboard=6.0, deck_beams=1.0, bow=0.42, stem=0.0, structures=(
                  (0.12, 0.14, 0.0, 0.85, 13.0),  # bridge
                  (0.07, 0.02, 0.0, 0.25, 32.0),  # mast
                  (-0.07, 0.16, 0.0, 0.50, 14.0),  # funnels
                  (-0.26, 0.12, 0.0, 0.80, 6.0),  # hangar
                  (0.31, 0.04, 0.0, 0.25, 4.0))),  # gun
    ShipClass("cargo", 175.0, 25.4, 9.5, 0.569, (18.2, 18.2), (4.0, 12.0), 44.0,
              freeboard=6.0, deck_beams=1.0, bow=0.2, stem=0.0, structures=(
                  (-0.35, 0.08, 0.0, 0.95, 24.0),  # accommodation and bridge
                  (-0.42, 0.04, 0.0, 0.30, 28.0),  # funnel
                  (-0.13, 0.28, 0.0, 0.90, 10.0),  # hatches and cargo
                  (0.19, 0.28, 0.0, 0.85, 8.0),
                  (0.43, 0.04, 0.0, 0.20, 14.0))),  # forecastle mast
    ShipClass("patrol", 51.5, 8.6, 2.3, 0.35, (7.2, 7.2), (4.0, 20.0), 26.0,
              freeboard=3.0, deck_beams=1.0, bow=0.45, stem=0.0, structures=(
                  (0.04, 0.30, 0.0, 0.80, 3.0),  # deckhouse
                  (0.10, 0.12, 0.0, 0.65, 6.0),  # wheelhouse
                  (0.00, 0.03, 0.0, 0.20, 12.0),  # mast
                  (-0.33, 0.14, 0.0, 0.40, 2.0),  # boat
                  (0.31, 0.05, 0.0, 0.20, 2.0))),  # gun
)
# fmt: on
CLASS_NAMES = tuple(ship_class.name for ship_class in CLASSES)


def class_value(field: str, kind: Int[ArrayLike, ""]) -> Array:
    """A field of `CLASSES[kind]`, for a `kind` that may be traced."""
    return jnp.asarray([getattr(ship_class, field) for ship_class in CLASSES])[kind]


def draw_hull(
    key: PRNGKeyArray,
    kind: Int[ArrayLike, ""],
    scale: Float[ArrayLike, ""] = 1.0,
    count: int = SCATTERERS,
) -> tuple[Scatterers, Particulars]:
    """Draw a scatterer model of a ship, with log-normal radar cross-sections (RCS).

    Args:
        key: Seeds the scatterers and the roll period.
        kind: Index into `CLASSES`.
        scale: Length relative to the class's. The total RCS scales as its cube.
        count: Number of scatterers.
    """
    chex.assert_rank([kind, scale], 0)
    draws = jax.random.uniform(key, (9, count), minval=1e-6, maxval=1 - 1e-6)
    along, across, up, strength, turn, depth, length, fade_turn, whole = draws
    share = (np.arange(count) + 0.5) / count
    on_outline, on_structure = share < OUTLINE, share >= OUTLINE + DECK

    x, y, z = _on_hull(kind, along - 0.5, across - 0.5, up, on_outline)
    built = _on_structures(kind, along - 0.5, across - 0.5, up, whole[1:6])
    position = jnp.where(on_structure[:, None], built, jnp.stack([x, y, z], axis=-1))

    level_db = RCS_SPREAD_DB * jax.scipy.special.ndtri(strength) + STRUCTURE_GAIN_DB * on_structure
    rcs = 10 ** (level_db / 10)
    # Cross-section grows about as the cube of length, as it does from class to class.
    total = 10 ** (class_value("rcs_dbsm", kind) / 10) * scale**3
    scale = jnp.asarray(scale)
    scatterers = Scatterers(
        position=scale * position,
        amplitude=jnp.sqrt(total * rcs / rcs.sum()),
        phase=2 * jnp.pi * turn,
        fade_depth=FADE_DEPTH * depth,
        fade_length=FADE_LENGTH_M * length,
        fade_phase=2 * jnp.pi * fade_turn,
    )
    shortest, longest = class_value("roll_period", kind)
    particulars = Particulars(
        length=scale * class_value("length", kind),
        beam=scale * class_value("beam", kind),
        draught=scale * class_value("draught", kind),
        block=class_value("block", kind),
        roll_period=jnp.sqrt(scale) * (shortest + whole[0] * (longest - shortest)),
    )
    return scatterers, particulars


def resized(
    points: Scatterers, length: Float[ArrayLike, ""], beam: Float[ArrayLike, ""]
) -> Scatterers:
    """A hull with so many times its length and beam. Its height goes as their geometric mean, and
    its RCS as its volume, so that equal factors give what `draw_hull` does for that scale.
    """
    stretch = length ** np.array([1, 0, 0.5]) * beam ** np.array([0, 1, 0.5])
    return points.replace(
        position=points.position * stretch[None], amplitude=points.amplitude * stretch.prod() ** 0.5
    )


def _on_hull(
    kind: Int[ArrayLike, ""], along: Array, across: Array, up: Array, on_outline: np.ndarray
) -> tuple[Array, Array, Array]:
    """Points on the deck or down its sides, with a pointed bow and a narrowed transom."""
    bow = class_value("bow", kind)
    into_bow = jnp.maximum(along - (0.5 - bow), 0) / bow
    into_stern = jnp.maximum(-along - 0.3, 0) / 0.2
    fullness = 1 - (1 - class_value("stem", kind)) * into_bow**2 - 0.25 * into_stern**2
    width = fullness * class_value("beam", kind) * class_value("deck_beams", kind)
    y = width * jnp.where(on_outline, jnp.sign(across) / 2, across)
    z = class_value("freeboard", kind) * jnp.where(on_outline, 1 - up**3, 1.0)
    return along * class_value("length", kind), y, z


def _on_structures(
    kind: Int[ArrayLike, ""], along: Array, across: Array, up: Array, jitter: Array
) -> Array:
    """Points in the class's blocks, each of which is moved a little from ship to ship."""
    block = np.arange(along.size) % jitter.size
    x, length, y, width, height = class_value("structures", kind)[block].T
    return jnp.stack(
        [
            (x + 0.04 * (jitter[block] - 0.5) + length * along) * class_value("length", kind),
            (y + width * across) * class_value("beam", kind),
            class_value("freeboard", kind) + height * up**1.5,
        ],
        axis=-1,
    )
