"""The probability that a ship is under way, by Bayes' rule from its measured motion and its axis.

A ship under way goes along its hull, so its speed `s` and its axis `a` from the flight give

    radial = s sin(a) sin(incidence) + u,    drift = s cos(a) + u w R / (2 V)

where `u` is its speed in waves of frequency `w`, which any ship afloat may have. A hull that lies
along the flight would show no radial speed, so the lack of one says nothing of it.
"""

import math

import numpy as np
from jaxtyping import Float
from scipy import special

from sarjax.detection.ground import USUAL_INCIDENCE
from sarjax.detection.motion import Motion

Values = Float[np.ndarray, " ships"]

SURE = 0.8
"""A state is given if it is at least this likely. In simulation, 19 in 20 are then right."""

SPEED_MPS, SPEED_SPREAD = 6.5, 0.4
"""The median and the log-normal spread of ships under way: nineteen in twenty go at 6 to 28 kn."""

WAVE_MPS, WAVE_SPREAD, WAVE_LENGTH_M, WAVE_RATE = 0.12, 1.0, 100.0, 0.8
"""The same for the rms radial speed in waves of a hull of that length, and their radians a second.
The speed goes as the inverse of the length."""

SHELTERED = 0.5
"""The share of static ships that waves do not move."""

LEEWAY_DEG, STRAY = 4.0, 0.1
"""How far a course strays from the hull, and the share of axes that are plain wrong."""

TAILS = 12.0
"""The degrees of freedom of Student's t, which an error that is itself estimated follows."""

FIRMEST = 1e-8
"""A detector's own probability is kept this far from 0 and 1."""

THEIR_SHARE, OUR_SHARE, OUR_SHARE_BY_DRIFT = 0.25, 0.75, 0.5
"""The parts of a detector's log odds and of ours that count, and of ours with no radial speed. They
are round numbers near a logistic fit to simulated validation scenes."""

_DEVIATES = np.linspace(-3, 3, 25)
_STEP = 1 / 16
"""Of a speed, the blur that fills the gaps of its grid."""
_COURSES = np.radians(np.arange(0.0, 360.0, 2.0))


def wave_speed_mps(length_m: Values) -> Values:
    """A hull's usual radial speed in waves."""
    return WAVE_MPS * WAVE_LENGTH_M / np.clip(np.nan_to_num(length_m, nan=WAVE_LENGTH_M), 25, 400)


def log_odds(motion: Motion, sizes: dict[str, np.ndarray], lever_s: float) -> Values:
    """Of moving against static, which are equally likely beforehand.

    Args:
        motion: What was measured.
        sizes: Each ship's `length_m`, `axis_deg`, `axis_error_deg` and `incidence_deg`, or NaN.
        lever_s: The slant range over the radar's velocity.
    """
    sine = np.sin(np.nan_to_num(np.radians(sizes["incidence_deg"]), nan=USUAL_INCIDENCE))
    axis = np.radians(sizes["axis_deg"])
    doubt = np.radians(np.hypot(sizes["axis_error_deg"], LEEWAY_DEG))
    ships = zip(
        np.transpose(motion), axis, doubt, sine, wave_speed_mps(sizes["length_m"]), strict=True
    )
    return np.array([_log_odds(*ship, lever_s) for ship in ships])


def _log_odds(
    measured: np.ndarray, axis: float, doubt: float, sine: float, wave_mps: float, lever_s: float
) -> float:
    radial, radial_error, drift, drift_error, *_, scale_doubt = measured
    slack = math.hypot(scale_doubt, _STEP)
    normal = special.softmax(-(_DEVIATES**2) / 2)
    speeds = SPEED_MPS * np.exp(SPEED_SPREAD * _DEVIATES)[:, None]
    seas = special.softmax(-(_DEVIATES[::4] ** 2) / 2)
    waves = wave_mps * np.exp(WAVE_SPREAD * _DEVIATES[::4])[:, None, None]
    courses = np.ones(len(_COURSES)) / len(_COURSES)
    if math.isfinite(axis + doubt):  # Either end may be the bow.
        along = special.softmax((np.cos(2 * (_COURSES - axis)) - 1) / (2 * doubt) ** 2)
        courses = STRAY * courses + (1 - STRAY) * along

    def likelihood(speed: np.ndarray | float, wave: np.ndarray) -> np.ndarray:
        across, ahead = speed * np.sin(_COURSES) * sine, speed * np.cos(_COURSES)
        first = _density(radial, across, radial_error**2 + wave**2 + (across * slack) ** 2)
        swing = (wave * WAVE_RATE * lever_s / 2) ** 2
        return first * _density(drift, ahead, drift_error**2 + swing + (speed * _STEP) ** 2)

    moving = np.einsum(
        "wsc,w,s,c", likelihood(speeds, waves) * np.ones((7, 25, 1)), seas, normal, courses
    )
    riding, calm = (likelihood(0.0, wave)[:, 0, 0] @ seas for wave in (waves, 0 * waves))
    return math.log(moving / (SHELTERED * calm + (1 - SHELTERED) * riding))


def _density(measured: float, expected: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """But for a constant. It is one where nothing was measured."""
    if math.isnan(measured):
        return np.ones(np.broadcast_shapes(expected.shape, variance.shape))
    return (1 + (measured - expected) ** 2 / (TAILS * variance)) ** (-(TAILS + 1) / 2) / np.sqrt(
        variance
    )


def pooled(own: Values, detectors: Values, motion: Motion) -> Values:
    """The probability from our log odds and a detector's probability, which is NaN if it has none.

    A network looks at the same Doppler, so only a share of each is added. It counts
    alone in a staring spotlight whose drift was not measured, and not at all where a recording's
    end cut the aperture, since that looks like motion.
    """
    theirs = special.logit(np.clip(detectors, FIRMEST, 1 - FIRMEST))
    staring = np.isnan(motion.unambiguous_mps)
    both = THEIR_SHARE * theirs + np.where(staring, OUR_SHARE_BY_DRIFT, OUR_SHARE) * own
    both = np.where(staring & np.isnan(motion.drift_mps), theirs, both)
    return special.expit(np.where(np.isnan(theirs) | (motion.recorded < 1), own, both))


def states_of(probability: Values) -> np.ndarray:
    """`moving`, `static`, or `unknown` where neither is `SURE`."""
    return np.select(
        [probability >= SURE, probability <= round(1 - SURE, 9)], ["moving", "static"], "unknown"
    )
