"""The distribution of random seascapes."""

import math
from dataclasses import dataclass, fields

from sarjax.errors import InputError
from sarjax.physics.vessels import SCATTERERS, VESSEL_NAMES

_LIMITS = {
    "ships": (0, 256),
    "length_px": (3, 1000),
    "spacing_m": (0.25, 20),
    "oversampling": (1, 8),
    "looks": (1, 16),
    "window": (0.5, 1),
    "incidence_deg": (10, 70),
    "wind_mps": (0, 30),
    "ship_db": (-30, 30),
    "sea_db": (-50, 0),
    "noise_db": (-60, 0),
}
LENGTH_M = 10.0, 400.0


@dataclass(frozen=True)
class Seascapes:
    """The distribution of random seascapes. A pair is the (lowest, highest) of a draw for each.

    Attributes:
        ships: Number of ships. Few are likelier than many, and those with no room are left out.
        vessels: The types of ship. Each is drawn where its lengths allow.
        length_px: Ships' lengths in pixels, as far as 10 to 400 m allows. The middle is likeliest.
        scatterers: Point scatterers on each ship.
        spacing_m: The side of a pixel on the ground.
        oversampling: The resolution, in pixels.
        looks: Number of looks.
        window: The Hamming coefficient, where 1 is no weighting.
        incidence_deg: The incidence angle.
        wind_mps: The wind whose waves the ships ride. Berthed ships lie still.
        ship_db: The ships' cross-sections, over those that their lengths give.
        sea_db: The sea's sigma-nought.
        noise_db: The noise floor, as noise-equivalent sigma-nought (NESZ).
        moving_fraction: Fraction of the ships in open water that are under way.
        solid_fraction: Fraction of calm scenes in which up to four hulls are mostly even
            speckle, as those with countless scatterers are.
        land_fraction: Fraction of scenes with a coast or a river.
        harbour_fraction: Fraction of those with quays, piers and cranes.
        berthed_fraction: Fraction of ships in such scenes that are berthed or rafted.
        clutter_fraction: Scales the chances of islets, buoys, wind farms, slicks, wakes, azimuth
            ambiguities and ship-like buildings, which are all absent at 0.
        display_fraction: Fraction of images with a random 8-bit scaling, gamma, speckle filter,
            JPEG and borders. The rest are scaled as `detect` scales a product.
        masks: Whether to draw each image's instance mask.

    Example:
        >>> import sarjax
        >>> sentinel1 = sarjax.Seascapes(spacing_m=(10, 10), oversampling=(2, 2.2), looks=(4, 5))
        >>> sentinel1.ships
        (0, 20)
    """

    ships: tuple[int, int] = (0, 20)
    vessels: tuple[str, ...] = VESSEL_NAMES
    length_px: tuple[float, float] = (5.5, 270.0)
    scatterers: int = SCATTERERS
    spacing_m: tuple[float, float] = (0.5, 12.0)
    oversampling: tuple[float, float] = (1.0, 5.5)
    looks: tuple[int, int] = (1, 5)
    window: tuple[float, float] = (0.6, 1.0)
    incidence_deg: tuple[float, float] = (22.0, 50.0)
    wind_mps: tuple[float, float] = (3.0, 13.0)
    ship_db: tuple[float, float] = (-1.0, 8.0)
    sea_db: tuple[float, float] = (-30.0, -12.0)
    noise_db: tuple[float, float] = (-32.0, -19.0)
    moving_fraction: float = 0.4
    solid_fraction: float = 0.0
    land_fraction: float = 0.66
    harbour_fraction: float = 0.65
    berthed_fraction: float = 0.5
    clutter_fraction: float = 1.0
    display_fraction: float = 0.85
    masks: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name.endswith("_fraction") and not 0 <= value <= 1:
                raise InputError(f"{name} is {value}; give a number from 0 to 1")
            least, most = _LIMITS.get(name, (-math.inf, math.inf))
            if name in _LIMITS and not (len(value) == 2 and least <= value[0] <= value[1] <= most):
                raise InputError(
                    f"{name} is {value}; give (lowest, highest), from {least} to {most}"
                )
        if not self.vessels or not set(self.vessels) <= set(VESSEL_NAMES):
            raise InputError(f"vessels is {self.vessels}; choose among {', '.join(VESSEL_NAMES)}")
        if not 128 <= self.scatterers <= 16384:
            raise InputError(f"scatterers is {self.scatterers}; give 128 to 16384")
