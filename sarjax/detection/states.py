"""The probability that a ship is under way, by Bayes' rule from its measured motion and its axis.

A ship under way goes along its hull, so its speed `s` and its axis `a` from the flight give

    radial = s sin(a) sin(incidence) + u,    drift = s cos(a) + u w R / (2 V)

where `u` is its speed in waves of frequency `w`, which any ship afloat may have. A hull that lies
along the flight would show no radial speed, so the lack of one says nothing of it.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from sarjax._backend.patches import over_patches
from sarjax._backend.portable import Values, namespace, single
from sarjax.detection.ground import USUAL_INCIDENCE
from sarjax.detection.motion import Motion

Numbers = Float[np.ndarray, " ships"]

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


def wave_speed_mps(length_m: Numbers) -> Numbers:
    """A hull's usual radial speed in waves."""
    return WAVE_MPS * WAVE_LENGTH_M / np.clip(np.nan_to_num(length_m, nan=WAVE_LENGTH_M), 25, 400)


class Evidence(NamedTuple):
    """What is known of one ship."""

    motion: Motion
    axis: Values
    doubt: Values
    """Of its course, about that axis."""
    sine: Values
    """Of the incidence."""
    wave_mps: Values
    lever_s: Values


def log_odds(motion: Motion, sizes: dict[str, np.ndarray], lever_s: float) -> Numbers:
    """Of moving against static, which are equally likely beforehand.

    Args:
        motion: What was measured.
        sizes: Each ship's `length_m`, `axis_deg`, `axis_error_deg` and `incidence_deg`, or NaN.
        lever_s: The slant range over the radar's velocity.
    """
    sine = np.sin(np.nan_to_num(np.radians(sizes["incidence_deg"]), nan=USUAL_INCIDENCE))
    axis = np.radians(sizes["axis_deg"])
    doubt = np.radians(np.hypot(sizes["axis_error_deg"], LEEWAY_DEG))
    columns = axis, doubt, sine, wave_speed_mps(sizes["length_m"]), np.full(len(axis), lever_s)
    ships = map(Evidence, map(Motion, *motion), *columns)
    return np.array(over_patches(weighed, ships), float)


def weighed(ship: Evidence) -> Values:
    """Its log odds. The code is `portable`."""
    xp, motion = namespace(ship.axis), ship.motion
    slack = xp.hypot(motion.radial_doubt, _STEP)
    speeds = SPEED_MPS * np.exp(SPEED_SPREAD * _DEVIATES)[:, None]
    waves = ship.wave_mps * np.exp(WAVE_SPREAD * _DEVIATES[::4])[:, None, None]
    # Either end may be the bow.
    along = xp.exp((xp.cos(2 * (_COURSES - ship.axis)) - 1) / (2 * ship.doubt) ** 2)
    even = 1 / len(_COURSES)
    courses = STRAY * even + (1 - STRAY) * xp.nan_to_num(along / along.sum(), nan=even)

    def log_likelihood(speed: np.ndarray, wave: Values, prior: Values) -> Values:
        across, ahead = speed * np.sin(_COURSES) * ship.sine, speed * np.cos(_COURSES)
        variance = motion.radial_error_mps**2 + wave**2 + (across * slack) ** 2
        logs = _log_density(motion.radial_mps, across, variance)
        swing = (wave * WAVE_RATE * ship.lever_s / 2) ** 2
        variance = motion.drift_error_mps**2 + swing + (speed * _STEP) ** 2
        logs = logs + _log_density(motion.drift_mps, ahead, variance)
        return logs.max() + xp.log((xp.exp(logs - logs.max()) * prior * courses).sum())

    seas, normal = (special.softmax(-(each**2) / 2) for each in (_DEVIATES[::4], _DEVIATES))
    moving = log_likelihood(speeds, waves, seas[:, None, None] * normal[:, None])
    waves = xp.pad(waves, [(1, 0), (0, 0), (0, 0)])
    shares = np.r_[SHELTERED, (1 - SHELTERED) * seas][:, None, None]
    return moving - log_likelihood(np.zeros((1, 1)), waves, shares)


def _log_density(measured: Values, expected: Values, variance: Values) -> Values:
    """But for a constant. It is zero where nothing was measured."""
    xp = namespace(measured)
    square, variance = single((measured - expected) ** 2), single(variance)
    logs = -(TAILS + 1) / 2 * xp.log(1 + square / (TAILS * variance)) - xp.log(variance) / 2
    return xp.where(xp.isnan(measured), 0, logs)


def pooled(own: Numbers, detectors: Numbers, motion: Motion) -> Numbers:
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


def states_of(probability: Numbers) -> np.ndarray:
    """`moving`, `static`, or `unknown` where neither is `SURE`."""
    return np.select(
        [probability >= SURE, probability <= round(1 - SURE, 9)], ["moving", "static"], "unknown"
    )
