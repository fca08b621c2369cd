"""Measuring detected ships: the columns of detections.csv that their pixels give."""

import numpy as np

from sarjax.boxes import Boxes
from sarjax.detection.ground import on_ground
from sarjax.detection.motion import Motion, motion_of, true_places
from sarjax.detection.raster import Raster
from sarjax.detection.size import sizes_of
from sarjax.detection.states import log_odds, pooled, states_of, wave_speed_mps

LEAST_SIZED = 0.05
"""Boxes that score less serve only to draw a precision-recall curve, and there are hundreds."""


def measure(raster: Raster, ships: Boxes, classes_are_states: bool) -> dict[str, np.ndarray]:
    """Each ship's place, size, motion and state. NaN is unknown.

    Args:
        raster: What the ships were found in.
        ships: In its pixels. Their field `moving_probability` is weighed with what is measured.
        classes_are_states: Whether their classes stand for that field where they lack it. In a
            staring spotlight, that verdict then counts alone.
    """
    sizes = sizes_of(raster, ships.boxes, ships.scores >= LEAST_SIZED)
    count = len(ships)
    motion, odds = Motion.unknown(count), np.zeros(count)
    verdicts = ships.classes if classes_are_states else np.full(count, np.nan)
    verdicts = np.asarray(ships.fields.get("moving_probability", verdicts), float)
    # In a staring spotlight, a detector of states has seen all there is to measure: the blur.
    if raster.has_phase and raster.has_radar and (raster.beam.gain or not classes_are_states):
        motion = motion_of(raster, ships.boxes)
        odds = log_odds(motion, sizes, raster.grid.middle_range_m / raster.radar.velocity_mps)
    probability = pooled(odds, verdicts, motion) if raster.has_phase else np.full(count, np.nan)
    state = states_of(probability.round(4))

    places = true_places(
        raster, ships.boxes, np.where(state == "moving", motion.radial_mps, np.nan)
    )
    known, in_input = np.isfinite(places[:, 0]), places.copy()
    in_input[known] = raster.to_input(np.tile(places[known], 2))[:, :2]
    (x, y), (longitude, latitude) = in_input.round(1).T, on_ground(raster, places).round(7).T
    error = np.hypot(motion.radial_error_mps, motion.radial_doubt * motion.radial_mps)
    error = np.hypot(error, wave_speed_mps(sizes["length_m"]))
    return sizes | {
        "state": state,
        "moving_probability": probability.round(4),
        "radial_speed_mps": motion.radial_mps.round(2),
        "radial_speed_error_mps": error.round(2),
        "unambiguous_speed_mps": motion.unambiguous_mps.round(2),
        "drift_mps": motion.drift_mps.round(2),
        "drift_error_mps": motion.drift_error_mps.round(2),
        "aperture_share": motion.recorded.round(3),
        "corrected_x": x,
        "corrected_y": y,
        "corrected_longitude": longitude,
        "corrected_latitude": latitude,
    }
