"""The schema of a scene file. The bounds lie far beyond any ship, and keep float32 finite."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WrapValidator,
    model_validator,
)

from sarjax.errors import InputError
from sarjax.formats.documents import Number, Positive, Section, Whole, known
from sarjax.formats.radar_file import sensor_from
from sarjax.formats.ship_tables import MOST_SCATTERERS
from sarjax.physics.radar import Sensor
from sarjax.physics.vessels import HULL_NAMES
from sarjax.scenes.clutter import SHAPES
from sarjax.scenes.distribution import MOST_SHIPS, SWELL_HEIGHT_M, SWELL_PERIOD_S, WAKE_DB

FORMAT_VERSION = 1
MOST_TERMS = 64

_Angle = Annotated[Number, Field(ge=-3600, le=3600)]
_Class = Annotated[str, AfterValidator(lambda name: known(name, HULL_NAMES, "class"))]
_Decibels = Annotated[Number, Field(ge=-100, le=100)]
_Place = Annotated[Number, Field(ge=-1e6, le=1e6)]
_Offset = Annotated[Number, Field(ge=-2000, le=2000)]
_Path = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
_Depth = Annotated[Number, Field(ge=WAKE_DB[0], le=WAKE_DB[1])]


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


class RandomTerm(Section):
    correlation_s: Annotated[Number, Field(ge=1e-3, le=1e6)]


class RandomTranslation(RandomTerm):
    deviation_m: Annotated[Number, Field(ge=0, le=20)]


class RandomRotation(RandomTerm):
    deviation_deg: Annotated[Number, Field(ge=0, le=45)]


class Random(Section):
    surge: RandomTranslation | None = None
    sway: RandomTranslation | None = None
    heave: RandomTranslation | None = None
    roll: RandomRotation | None = None
    pitch: RandomRotation | None = None
    yaw: RandomRotation | None = None


class Prescribed(Section):
    surge: _Translations
    sway: _Translations
    heave: _Translations
    roll: _Rotations
    pitch: _Rotations
    yaw: _Rotations
    random: Random | None = None
    measured: _Path | None = None
    time_origin_s: Number = 0.0

    @model_validator(mode="after")
    def _has_one_record(self) -> Any:
        if self.random is not None and self.measured is not None:
            raise InputError("give either random or measured. Terms can be added to both.")
        if self.time_origin_s and self.measured is None:
            raise InputError("time_origin_s goes with measured. Leave it out.")
        return self


def _motion(value: Any) -> Any:
    if value is None or value == "waves":
        return value
    if not isinstance(value, dict):
        raise InputError(
            "give waves, {measured: FILE.csv}, or lists of terms under heave, roll and so on."
        )
    return Prescribed.model_validate(value)


def _path_or_rows(value: Any, rows: Any) -> Any:
    return value if isinstance(value, str) and value.isprintable() else rows(value)


_Scatterers = Annotated[
    list[_Scatterer], Field(min_length=1, max_length=MOST_SCATTERERS), WrapValidator(_path_or_rows)
]
"""Rows, or the path of a CSV file. As a union, its errors would name each alternative."""


class ParticularsEntry(Section):
    length_m: Annotated[Number, Field(ge=1, le=1000)] | None = None
    beam_m: Annotated[Number, Field(ge=0.5, le=200)] | None = None
    draught_m: Annotated[Number, Field(ge=0.1, le=50)] | None = None
    block_coefficient: Annotated[Number, Field(ge=0.1, le=1)] | None = None
    roll_period_s: Annotated[Number, Field(ge=1, le=100)] | None = None


_Gain = Annotated[Number, Field(ge=0, le=10)]


class GainsEntry(Section):
    surge: _Gain = 1.0
    sway: _Gain = 1.0
    heave: _Gain = 1.0
    roll: _Gain = 1.0
    pitch: _Gain = 1.0
    yaw: _Gain = 1.0


class ShipEntry(Section):
    hull: _Class | None = None
    particulars: ParticularsEntry | None = None
    scatterers: _Scatterers | None = None
    rao: _Path | None = None
    rao_gain: GainsEntry | None = None
    position_m: Annotated[tuple[_Place, _Place], _row("x", "y")]
    heading_deg: _Angle = 0.0
    speed_mps: Annotated[Number, Field(ge=0, le=200)] = 0.0
    motion: Annotated[Prescribed | Literal["waves"] | None, PlainValidator(_motion)] = None

    @model_validator(mode="after")
    def _has_one_body(self) -> Any:
        if (self.hull is None) == (self.scatterers is None):
            raise InputError(f"give either hull ({', '.join(HULL_NAMES)}) or scatterers.")
        if self.particulars is not None and self.hull is None:
            raise InputError("particulars change the dimensions of a class. Give hull with them.")
        if self.rao_gain is not None and self.motion != "waves":
            raise InputError("rao_gain scales the response to the sea. Give motion: waves with it.")
        if self.rao is not None and self.motion != "waves":
            raise InputError("rao is the ship's response to the sea. Give motion: waves with it.")
        if self.motion == "waves" and self.hull is None and self.rao is None:
            raise InputError(
                "motion: waves needs the dimensions of a class. Give hull in place of scatterers, "
                "or the ship's own response as rao: FILE.csv, or prescribe the motion."
            )
        return self


class SwellEntry(Section):
    height_m: Annotated[Number, Field(ge=SWELL_HEIGHT_M[0], le=SWELL_HEIGHT_M[1])]
    period_s: Annotated[Number, Field(ge=SWELL_PERIOD_S[0], le=SWELL_PERIOD_S[1])]
    direction_deg: _Angle = 0.0


class SeaEntry(Section):
    wind_mps: Annotated[Number, Field(ge=0, le=40)]
    direction_deg: _Angle = 0.0
    swell: SwellEntry | None = None


class WakesEntry(Section):
    turbulent_db: _Depth = 8.0
    kelvin_db: _Depth = 4.0


def _wakes(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


def _clutter(value: Any) -> Any:
    return {"like": value} if value == "sea" else value


class ClutterEntry(Section):
    scr_db: _Decibels | None = None
    sigma0_db: _Decibels | None = None
    shape: Annotated[Number, Field(ge=SHAPES[0], le=SHAPES[1])] | None = None
    cnr_db: _Decibels | None = None
    like: _Path | None = None
    """`sea`, or an image, to supply the shape and the level where they are not given."""
    box: Annotated[tuple[Whole, Whole, Whole, Whole], _row("x0", "y0", "x1", "y1")] | None = None
    calibration_db: Annotated[Number, Field(ge=-300, le=300)] = 0.0

    @model_validator(mode="after")
    def _has_one_level(self) -> Any:
        levels = (self.scr_db is not None) + (self.sigma0_db is not None)
        if levels > 1 or not (levels or self.like):
            raise InputError("give either scr_db or sigma0_db, or like, or null for no clutter.")
        if self.like in (None, "sea") and (self.box or self.calibration_db):
            raise InputError("box and calibration_db go with like: FILE.npz. Leave them out.")
        return self


class SceneEntry(Section):
    version: Whole = FORMAT_VERSION
    seed: Annotated[Whole, Field(ge=0, lt=2**31)] = 0
    radar: Annotated[Sensor, PlainValidator(sensor_from)]
    extent_m: Annotated[tuple[Positive, Positive], _row("azimuth", "slant range")]
    sea: SeaEntry | None = None
    clutter: Annotated[ClutterEntry | None, BeforeValidator(_clutter)] = None
    wakes: Annotated[WakesEntry | None, BeforeValidator(_wakes)] = None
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
        if self.clutter is not None and self.clutter.like == "sea" and self.sea is None:
            raise InputError("clutter follows a sea that is not given. Add sea: {wind_mps: 10}.")
        if self.wakes is not None and self.clutter is None:
            raise InputError("wakes show only in clutter. Add some, as clutter: {sigma0_db: -15}.")
        if self.clutter is not None and self.clutter.scr_db is not None and not self.ships:
            raise InputError("clutter.scr_db has no ship to refer to. Give sigma0_db instead.")
        return self
