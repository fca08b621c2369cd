"""The parameters of a recording of raw echoes, in YAML or JSON."""

import dataclasses
import os
from typing import Annotated

import pydantic

from sarjax.errors import InputError
from sarjax.formats.documents import (
    Number,
    Positive,
    Section,
    Whole,
    naming,
    read_document,
    refuse_newer,
)
from sarjax.physics.radar import Radar

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class RadarFile:
    """A radar, and the range of an echo whose leading edge is in the recording's first column."""

    radar: Radar
    near_range_m: float


class _Fields(Section):
    version: Whole = FORMAT_VERSION
    mode: str = "stripmap"
    carrier_hz: Positive
    prf_hz: Positive
    sample_rate_hz: Positive
    chirp_rate_hz_per_s: Number
    pulse_s: Positive
    velocity_mps: Positive
    near_range_m: Annotated[Number, pydantic.Field(gt=0, le=1e9)]
    antenna_m: Positive
    doppler_centroid_hz: Number = 0.0
    integration_s: Positive | None = None


def read_radar(path: str | os.PathLike[str]) -> RadarFile:
    document = read_document(path)
    with naming(path):
        refuse_newer(document, FORMAT_VERSION)
        fields = _Fields.checked(document)
        radar = Radar(**fields.model_dump(exclude={"version", "near_range_m"}))
        if radar.aperture_s(fields.near_range_m) * radar.prf_hz < 2:
            raise InputError(
                f"at near_range_m {fields.near_range_m:g} the beam lights a point for under two "
                "pulses, which is no aperture. Check the units of near_range_m, prf_hz and "
                "antenna_m."
            )
    return RadarFile(radar, fields.near_range_m)
