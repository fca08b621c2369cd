"""What random scenes are drawn from."""

import math
from dataclasses import dataclass, fields

from sarjax.errors import InputError
from sarjax.physics.hulls import CLASS_NAMES, CLASSES, SCATTERERS
from sarjax.scenes.clutter import SHAPES
from sarjax.scenes.scene import CLUTTER_TO_NOISE_DB

MOST_SHIPS = 256
SWELL_HEIGHT_M, SWELL_PERIOD_S, WAKE_DB = (0.0, 20.0), (4.0, 30.0), (0.0, 30.0)
_LIMITS = {
    "clutter_shape": SHAPES,
    "sigma0_offset_db": (-100.0, 100.0),
    "swell_height_m": SWELL_HEIGHT_M,
    "swell_period_s": SWELL_PERIOD_S,
    "wake_db": WAKE_DB,
    "kept_band": (0.1, 2.0),
}


@dataclass(frozen=True)
class Distribution:
    """A pair is the range of a uniform draw. The defaults are the paper's scenes."""

    static_ships: tuple[int, int] = (2, 4)
    moving_ships: tuple[int, int] = (2, 4)
    ghost_ships: tuple[int, int] = (0, 0)
    """Stationary ships outside the image, placed so that an azimuth ambiguity falls in it."""
    beside_fraction: float = 0.0
    """The part of the ships whose box is put two pixels from another's, where there is room."""
    classes: tuple[str, ...] = CLASS_NAMES
    """Drawn equally often, so name one twice to favour it."""
    size: tuple[float, float] = (1.0, 1.0)
    """A hull's size, over its class's."""
    scatterers: int = SCATTERERS
    wind_mps: tuple[float, float] = (3.0, 16.0)
    riding_fraction: float = 0.0
    """The part of the static ships that ride the waves at anchor."""
    scr_db: tuple[float, float] = (5.0, 20.0)
    """The dimmest ship's mean intensity in its box, over the clutter's."""
    own_contrast: bool = False
    """Draw that ratio for every ship, against clutter and noise, by scaling its cross-section."""
    cnr_db: tuple[float, float] = (CLUTTER_TO_NOISE_DB, CLUTTER_TO_NOISE_DB)
    clear_fraction: float = 0.0
    """The part of the scenes in which clutter and noise are far below the ships' sidelobes."""
    pointing_error_hz: float = 0.0
    """The most by which a scene's true Doppler centroid differs from the nominal one."""
    land_fraction: float = 0.0
    """The part of the scenes that have land, and the part that have ambiguities of land."""
    land_db: tuple[float, float] = (3.0, 20.0)
    clutter_shape: tuple[float, float] | None = None
    """The K distribution's shape, in place of the one that follows the wind."""
    sigma0_offset_db: tuple[float, float] | None = None
    """In place of `scr_db`, the sea has the backscatter of its wind, plus this."""
    swell_height_m: tuple[float, float] | None = None
    swell_period_s: tuple[float, float] | None = None
    """With both, every scene has a swell, from any direction."""
    wake_db: tuple[float, float] | None = None
    """How much darker the turbulent wakes are. The Kelvin arms are brighter by half as much."""
    sea_doppler_hz: float | None = None
    """The most by which the sea's Doppler centroid differs from the beam's."""
    kept_band: tuple[float, float] | None = None
    """The part of the PRF that a stripmap's processor keeps. From 1 up, it keeps all."""

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name.endswith("_fraction") and not 0 <= value <= 1:
                raise InputError(f"{name} is {value}; give a number from 0 to 1")
            if isinstance(value, tuple) and name != "classes":
                floor = -math.inf if name.endswith("_db") else 0
                if len(value) != 2 or not floor <= value[0] <= value[1] < math.inf:
                    sign = "" if floor else ", neither negative"
                    raise InputError(f"{name} is {value}; give (lowest, highest){sign}")
        if not self.classes or not set(self.classes) <= set(CLASS_NAMES):
            raise InputError(f"classes is {self.classes}; choose among {', '.join(CLASS_NAMES)}")
        if not 1 <= self.slots <= MOST_SHIPS:
            raise InputError(
                f"static_ships, moving_ships and ghost_ships allow {self.slots} ships in all; "
                f"allow from 1 to {MOST_SHIPS}"
            )
        if self.scatterers < 16 or self.size[0] <= 0 or self.pointing_error_hz < 0:
            raise InputError(
                "scatterers must be 16 or more, size above zero and pointing_error_hz not negative"
            )
        self._check_sea()

    def _check_sea(self) -> None:
        if not 0 <= (self.sea_doppler_hz or 0) < math.inf:
            raise InputError(f"sea_doppler_hz is {self.sea_doppler_hz}; give a number from 0 up")
        if (self.swell_height_m is None) != (self.swell_period_s is None):
            raise InputError(
                "a swell needs swell_height_m and swell_period_s; give both or neither"
            )
        if self.own_contrast and self.sigma0_offset_db is not None:
            raise InputError("own_contrast and sigma0_offset_db both set the contrast; keep one")
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name)) and not least <= value[0] <= value[1] <= most:
                raise InputError(f"{name} is {value}; keep it from {least:g} to {most:g}")

    @property
    def slots(self) -> int:
        """The size of the padded fleet."""
        return self.static_ships[1] + self.moving_ships[1] + self.ghost_ships[1]

    @property
    def reach_m(self) -> float:
        """How far a scatterer can be from its ship's track, with room for surge and sway."""
        longest = max(kind.length for kind in CLASSES if kind.name in self.classes)
        return 0.52 * longest * self.size[1] + 10.0
