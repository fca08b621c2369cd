"""The extent, looks and patches that hold a radar's ships, with their smears."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from sarjax.detection.preprocessing import margin_for
from sarjax.formats.config import read_config
from sarjax.imaging.features import ChipSettings
from sarjax.physics.presets import PRESETS
from sarjax.physics.radar import Sensor
from sarjax.scenes.acquisition import LONGEST_EXTENT_M, Acquisition
from sarjax.scenes.distribution import Distribution
from sarjax.scenes.labels import JOINED_M

Pairs = tuple[tuple[int, int], ...]

SWING_PER_WIND = 0.2
"""The radial speed that waves give a hull's parts, to each side, over the wind's speed."""

BOXES_ACROSS, MOST_SWATH = 2.0, 0.8
"""An image's side in its largest boxes, and the most of the way to the nadir that it takes."""

SHORTEST_PATCH, PATCH_STEP = 128, 3
"""Each patch is so many times as long as the one before."""


class Layout(NamedTuple):
    """A regime's image, and how it is cut."""

    acquisition: Acquisition
    looks: Pairs
    chips: ChipSettings


def own_keys(name: str, sensor: Sensor, keys: dict[str, Any]) -> dict[str, Any]:
    """Of a regime's `extent_m`, `looks` and keys of `chips`, those that were set for its radar.

    A preset's regime that is given an aircraft's radar still holds the values of a satellite's.
    """
    given = {key: value for key, value in keys.items() if value is not None}
    if name not in PRESETS or not sensor.radar.airborne:
        return given
    preset = read_config(name, {})[1]["regimes"][name]
    preset |= preset["chips"]
    return {
        key: value for key, value in given.items() if not np.array_equal(value, preset.get(key))
    }


def layout_for(
    sensor: Sensor,
    drawn: Sequence[Distribution],
    tile: int,
    chips: ChipSettings,
    given: dict[str, Any],
) -> Layout:
    """What is not `given` follows from the radar and the scenes that are `drawn`. A radar that is
    no preset gains a larger patch, if its ships would overflow those given.
    """
    radar = sensor.radar
    box_m = np.max([largest_box_m(sensor, distribution) for distribution in drawn], axis=0)
    reach_m = max(_reach_m(sensor, distribution) for distribution in drawn)
    acquisition = Acquisition(sensor, given.get("extent_m") or _extent_m(sensor, box_m), reach_m)
    box = np.minimum(box_m / (radar.azimuth_step_m, radar.range_step_m), acquisition.grid.shape)
    if "margin" not in given:
        chips = dataclasses.replace(chips, margin=margin_for(radar, sensor.range_m))
    margins = 2 * np.array(chips.margin) + 2
    largest = _patch(chips.context * box + margins)
    if "patches" not in given:
        chips = dataclasses.replace(chips, patches=_patches(largest))
    elif not _is_preset(sensor) and (box + margins > chips.patches[-1]).any():
        patches = *chips.patches, _patch(np.maximum(largest, chips.patches[-1]))
        chips = dataclasses.replace(chips, patches=patches)
    return Layout(acquisition, given.get("looks", _looks(sensor, box, tile)), chips)


def largest_box_m(sensor: Sensor, drawn: Distribution) -> np.ndarray:
    """Azimuth and slant range that hold any one ship's image.

    Over an aperture T, a speed v along the flight smears it by `2 v T`, a radial speed u walks it
    by `u T` in range, and a swing w of that speed smears it by `2 w R / V`.
    """
    radar, (length, height) = sensor.radar, drawn.largest_m
    aperture_s, speed = radar.aperture_s(sensor.range_m), drawn.fastest_mps
    swing = SWING_PER_WIND * drawn.wind_mps[1]
    if drawn.swell_height_m and drawn.swell_period_s:
        swing += math.pi * drawn.swell_height_m[1] / drawn.swell_period_s[0]
    smear = 2 * speed * aperture_s + 2 * swing * sensor.range_m / radar.velocity_mps
    if not radar.spotlight:  # Aliasing folds it into one ambiguity, or two that are boxed as one.
        apart = radar.ambiguity_m(sensor.range_m)
        smear = min(smear, 2 * apart if apart < JOINED_M else apart)
    # The beam gains slowly on a ship that runs with it, and so draws it longer.
    along = length / (1 - min(speed / radar.velocity_mps, 0.5)) + smear
    across = math.hypot(length * math.sin(sensor.incidence), height) + speed * aperture_s
    # A smear that lands far from its ship lies aslant.
    across += along * (speed / radar.velocity_mps + abs(math.tan(radar.squint())))
    return np.array([along, across]) + 2 * np.array(sensor.cell_m)


def _reach_m(sensor: Sensor, drawn: Distribution) -> float:
    radar = sensor.radar
    if not radar.airborne:
        return drawn.reach_m
    speed = min(drawn.fastest_mps, radar.velocity_mps / 2)
    travel = speed * radar.aperture_s(sensor.range_m) / 2
    return (drawn.reach_m + travel) / (1 - speed / radar.velocity_mps)


def _extent_m(sensor: Sensor, box_m: np.ndarray) -> tuple[float, float]:
    most = LONGEST_EXTENT_M, 2 * MOST_SWATH * (sensor.range_m - sensor.altitude_m)
    along, across = np.minimum(np.ceil(BOXES_ACROSS * box_m / 10) * 10, most).tolist()
    return along, across


def _looks(sensor: Sensor, box: np.ndarray, tile: int) -> Pairs:
    """About a cell to a pixel, and a coarser scale if the largest box is then over a tile."""
    fine = np.maximum(np.floor(sensor.cell_pixels), 1).astype(int)
    coarse = np.maximum(np.ceil(box / tile), fine).astype(int)
    return tuple(
        dict.fromkeys((rows, columns) for rows, columns in np.array([fine, coarse]).tolist())
    )


def _patch(least: np.ndarray) -> tuple[int, int]:
    rows, columns = (32 * next_fast_len(math.ceil(side / 32), real=True) for side in least)
    return rows, columns


def _patches(largest: tuple[int, int]) -> Pairs:
    """A small ship is cut out in a smaller patch, which is faster."""
    smaller = _patch(
        np.minimum(np.maximum(np.divide(largest, PATCH_STEP), SHORTEST_PATCH), largest)
    )
    return tuple(dict.fromkeys([smaller, largest]))


def _is_preset(sensor: Sensor) -> bool:
    """Whether its image is a preset's, for which that preset's patches were chosen."""
    return any(
        np.allclose([*sensor.cell_m, *sensor.cell_pixels], [*preset.cell_m, *preset.cell_pixels])
        for preset in PRESETS.values()
    )
