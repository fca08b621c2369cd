"""What a scene file may say. The bounds lie far beyond any ship, and keep float32 finite."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from sarjax.errors import InputError
from sarjax.formats.documents import Number, Positive, Section, Whole, known
from sarjax.formats.radar_file import sensor_from
from sarjax.physics.hulls import CLASS_NAMES
from sarjax.physics.radar import Sensor
from sarjax.scenes.clutter import SHAPES
from sarjax.scenes.distribution import MOST_SHIPS
from sarjax.scenes.scene import CLUTTER_TO_NOISE_DB

FORMAT_VERSION = 1
MOST_SCATTERERS = 20_000
MOST_TERMS = 64

_Angle = Annotated[Number, Field(ge=-3600, le=3600)]
_Class = Annotated[str, AfterValidator(lambda name: known(name, CLASS_NAMES, "class"))]
_Decibels = Annotated[Number, Field(ge=-100, le=100)]
_Place = Annotated[Number, Field(ge=-1e6, le=1e6)]
_Offset = Annotated[Number, Field(ge=-2000, le=2000)]


def _row(*names: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if not isinstance(value, list) or len(value) != len(names):
            raise InputError(f"give {len(names)} numbers, as [{', '.join(names)}].")
        return value

    return BeforeValidator(check)


def _cross_section(rcs: float) -> float:
    if not 0 <= rcs <= 1e12:
        raise InputError(f"the RCS is {rcs:g}. Give square metres from 0 to 1e12, not decibels.")
    return rcs


_Scatterer = Annotated[
    tuple[_Offset, _Offset, _Offset, Annotated[Number, AfterValidator(_cross_section)]],
    _row("x", "y", "z", "RCS"),
]


class Term(Section):
    period_s: Annotated[Number, Field(ge=1e-3, le=1e9)]
    phase_deg: _Angle = 0.0


class Translation(Term):
    amplitude_m: Annotated[Number, Field(ge=-100, le=100)]


class Rotation(Term):
    amplitude_deg: Annotated[Number, Field(ge=-180, le=180)]


_Translations = Annotated[list[Translation], Field(default_factory=list, max_length=MOST_TERMS)]
_Rotations = Annotated[list[Rotation], Field(default_factory=list, max_length=MOST_TERMS)]


class Prescribed(Section):
    surge: _Translations
    sway: _Translations
    heave: _Translations
    roll: _Rotations
    pitch: _Rotations
    yaw: _Rotations


def _motion(value: Any) -> Any:
    if value is None or value == "waves":
        return value
    if not isinstance(value, dict):
        raise InputError("give waves, or lists of terms under heave, roll and so on, or nothing.")
    return Prescribed.model_validate(value)


class ShipEntry(Section):
    hull: _Class | None = None
    scatterers: list[_Scatterer] | None = Field(None, min_length=1, max_length=MOST_SCATTERERS)
    position_m: Annotated[tuple[_Place, _Place], _row("x", "y")]
    heading_deg: _Angle = 0.0
    speed_mps: Annotated[Number, Field(ge=0, le=200)] = 0.0
    motion: Annotated[Prescribed | Literal["waves"] | None, PlainValidator(_motion)] = None

    @model_validator(mode="after")
    def _has_one_body(self) -> Any:
        if (self.hull is None) == (self.scatterers is None):
            raise InputError(f"give either hull ({', '.join(CLASS_NAMES)}) or scatterers.")
        if self.motion == "waves" and self.hull is None:
            raise InputError(
                "motion: waves needs the dimensions of a class. Give hull in place of scatterers, "
                "or prescribe the motion."
            )
        return self


class SeaEntry(Section):
    wind_mps: Annotated[Number, Field(ge=0, le=40)]
    direction_deg: _Angle = 0.0


class ClutterEntry(Section):
    scr_db: _Decibels | None = None
    sigma0_db: _Decibels | None = None
    shape: Annotated[Number, Field(ge=SHAPES[0], le=SHAPES[1])] = 2.0
    cnr_db: _Decibels = CLUTTER_TO_NOISE_DB

    @model_validator(mode="after")
    def _has_one_level(self) -> Any:
        if (self.scr_db is None) == (self.sigma0_db is None):
            raise InputError("give either scr_db or sigma0_db, or null for no clutter.")
        return self


class SceneEntry(Section):
    version: Whole = FORMAT_VERSION
    seed: Annotated[Whole, Field(ge=0, lt=2**31)] = 0
    radar: Annotated[Sensor, PlainValidator(sensor_from)]
    extent_m: Annotated[tuple[Positive, Positive], _row("azimuth", "slant range")]
    sea: SeaEntry | None = None
    clutter: ClutterEntry | None = None
    ships: Annotated[
        list[ShipEntry],
        Field(default_factory=list, max_length=MOST_SHIPS),
        BeforeValidator(lambda ships: [] if ships is None else ships),
    ]

    @model_validator(mode="after")
    def _is_whole(self) -> Any:
        for index, ship in enumerate(self.ships):
            if ship.motion == "waves" and self.sea is None:
                raise InputError(
                    f"ships.{index}.motion: waves needs a sea. Add one, such as "
                    "sea: {wind_mps: 10, direction_deg: 45}."
                )
        if self.clutter is not None and self.clutter.scr_db is not None and not self.ships:
            raise InputError("clutter.scr_db has no ship to refer to. Give sigma0_db instead.")
        return self
