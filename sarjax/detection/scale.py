"""The value scale of a real image: settling it from the values, and converting them to power."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sarjax.detection.speckle import Speckle
from sarjax.errors import InputError

ASK = "Give --values amplitude, power or db."
GIVEN, STATED, ASSUMED = "given", "its metadata", "assumed"
BY_SPECKLE, BY_STEPS = "its speckle", "its quantisation"

SEA_SIGMA0 = (3e-4, 0.05)
"""From -35 to -13 dB. As an amplitude this would be a calibrated sea below the noise."""

MOST_CONTRAST = 1000.0
"""Of a ship's amplitude over the sea's, which is 60 dB."""

MOST_SPAN_DB = 100.0
CLIPPED_SHARE, LEAST_HEADROOM_DB = 0.002, 12.0
"""Decibels are of no use where so many pixels are at a top that is so little above the sea."""

NO_SKEW = 0.008
MOST_MISFIT = 0.01
"""Of evenly spaced levels, in steps."""

POWER_EXPONENTS, WHITE_SHARE = (0.42, 0.35), 0.72
"""The highest `exponent` of a power, with correlated pixels and above this `random_share`."""

LEAST_POWER_SPREAD = 0.3
"""The `log_spread` of a power of eleven looks. A smoother image is as likely an amplitude."""

AMPLITUDE_SPREAD, AMPLITUDE_SKEW = 0.85, 0.2
"""The highest `log_spread` and `skew` of an amplitude, which are one look of a very spiky sea's."""


@dataclass(frozen=True)
class Scale:
    """What real pixels are, how that is known, and otherwise the `doubt` that refuses them."""

    values: str = "amplitude"
    source: str = ASSUMED
    doubt: str = ""
    db_step: float = 1.0
    """The decibels in one unit of a logarithmic image."""
    db_zero: float = 0.0
    """The value that stands for 0 dB."""

    @property
    def described(self) -> str:
        return self.source + f", at {self.db_step:.2g} dB a count" * (self.db_step != 1)


def settled(
    speckle: Callable[[], Speckle],
    values: str | None = None,
    source: str = GIVEN,
    db_step: float | None = None,
) -> Scale:
    """The scale of an image that `source` says holds `values`, if anything says.

    Its `speckle` is measured only if that leaves something open.
    """
    if db_step is not None:
        pixels = speckle().pixels
        middle = float(np.median(pixels)) if pixels.size else 0.0
        return Scale("db", GIVEN, db_step=db_step, db_zero=middle)
    if values is None:
        return _unstated(speckle())
    if values == "db" and (sample := speckle()).pixels.size and _is_whole(sample.pixels):
        return _measured_db(sample, source)  # Whole numbers may have been stretched.
    return Scale(values, source)


def _unstated(speckle: Speckle) -> Scale:
    pixels = speckle.pixels
    if not pixels.size:
        return Scale()
    steps = _quantised_as(pixels)
    if steps == "power":
        return Scale("power", BY_STEPS)
    if steps == "db":
        return Scale("db", BY_STEPS, db_zero=float(np.median(pixels)))
    counted = steps == "amplitude" or _is_whole(pixels)
    negative = np.median(pixels) < -1 and pixels.min() > -2 * MOST_SPAN_DB
    if not speckle.found:
        return Scale("db", "its sign") if negative else Scale()
    # No logarithm puts a ship hundreds of deviations above the sea.
    skew, peak = speckle.skew, (pixels.max() - speckle.level) / speckle.spread
    if counted and not negative and speckle.random_share < 0.3 and skew.value > -4 * NO_SKEW:
        return Scale()  # In smooth 8-bit images, rounding and compression give as much skew.
    if peak < 200 and (skew.below(-NO_SKEW, 4) or (negative and not skew.above(0.1, 2))):
        return _measured_db(speckle, BY_SPECKLE)
    faint_ships = 6 < peak < 30
    signs = (
        skew.below(0, 2.5) and peak < 200,
        faint_ships and skew.value < -NO_SKEW,
        faint_ships and not counted and speckle.log_spread < 0.08 and not skew.above(0, 4),
    )
    if (any(signs) and not speckle.exponent.below(1, 3)) or (counted and _steps_shrink(pixels)):
        return Scale(doubt=f"it states no scale, and may hold decibels or amplitudes. {ASK}")
    return _linear(speckle, counted)


def _measured_db(speckle: Speckle, source: str) -> Scale:
    pixels = speckle.pixels
    span = float(np.ptp(np.quantile(pixels, [0.001, 1])))
    if speckle.skew.below(-NO_SKEW, 2.5):
        step = speckle.db_step()
        # Texture makes the step seem smaller. Only whole numbers have much cause to be stretched.
        least = 0.6 if _is_whole(pixels) else 0.2
        if not (least < step < 1.7 and span < 1.5 * MOST_SPAN_DB):
            clipped = np.mean(pixels == pixels.max()) > CLIPPED_SHARE
            if clipped and (pixels.max() - speckle.level) * step < LEAST_HEADROOM_DB:
                # Ships are left no brighter than speckle's peaks, and show only as white patches.
                return Scale(source="as stored, since its decibels are clipped")
            return Scale("db", source, db_step=step, db_zero=speckle.level)
    elif span > MOST_SPAN_DB:
        doubt = (
            f"its values span {span:.0f}, which is too many decibels, and its speckle does not "
            "show their step. Give --values db with --db-step, the decibels in one count."
        )
        return Scale("db", source, doubt)
    middle = float(np.median(pixels))
    return Scale("db", source, db_zero=middle if abs(middle) > MOST_SPAN_DB else 0.0)


def _linear(speckle: Speckle, counted: bool) -> Scale:
    """Amplitude or power. The amplitude of L looks under a Gamma texture of shape L + 1/2, drawn
    anew for each pixel, is distributed exactly as a power of 2 L looks. So speckle that is like a
    power's settles nothing, without a second sign.
    """
    exponent, pixels = speckle.exponent, speckle.pixels
    wide = speckle.log_spread > AMPLITUDE_SPREAD and speckle.skew.value > 0.1
    highest = POWER_EXPONENTS[speckle.random_share > WHITE_SHARE]
    one_look = 0.58 < speckle.log_spread < 0.72
    likely = exponent.value > (0.44 if one_look else 0.5) and exponent.above(1 / 3, 2)
    amplitude = likely or (exponent.above(highest, 2.5) and not wide)
    calibrated = SEA_SIGMA0[0] < speckle.level < SEA_SIGMA0[1] and not counted
    glaring = pixels.max() > MOST_CONTRAST * speckle.level
    unsettled = Scale(doubt=f"it states no scale, and may hold amplitudes or powers. {ASK}")
    patterned = speckle.random_share < 0.33 and speckle.log_spread > 0.4
    if patterned and pixels.size > 100**2 and not speckle.touches_zero:
        return Scale()  # The sidelobes of many points, without noise, and not a chip's one ship.
    if speckle.touches_zero and not counted:
        # Subtracting noise from a power raises its exponent. Resampling an amplitude rings.
        # Where it was then clipped at zero, so too may a dark amplitude have been.
        below, faint = pixels.min() < 0, speckle.level < SEA_SIGMA0[1]
        leaning = speckle.skew.above(AMPLITUDE_SKEW, 2)
        if speckle.skew.above(0, 3) and sum([below, faint, leaning]) >= 2:
            return Scale("power", BY_SPECKLE)
        if below or speckle.level < SEA_SIGMA0[1] / 10:
            return unsettled
    if amplitude:
        # Subtracting noise from sigma0, or filtering it, also makes it more symmetric.
        denoised = glaring and speckle.log_spread < 0.5 and speckle.skew.above(0, 3)
        filtered = speckle.log_spread < 0.2 and speckle.random_share < 0.6
        doubtful = (calibrated and (denoised or filtered)) or (wide and not counted)
        return unsettled if doubtful else Scale("amplitude", BY_SPECKLE)
    if _is_whole(pixels) and pixels.max() < 256:  # Too few levels for a sea's and a ship's power.
        return Scale()
    gamma = exponent.value > 0.22 and exponent.below(0.55, 2.5)
    few_looks = calibrated and speckle.log_spread > LEAST_POWER_SPREAD
    second_sign = speckle.log_spread > 1 or (not counted and (few_looks or glaring))
    if gamma and second_sign and speckle.random_share > 0.4:
        return Scale("power", BY_SPECKLE)
    return Scale() if counted and not (wide or (gamma and glaring)) else unsettled


def _is_whole(pixels: np.ndarray) -> bool:
    return bool(np.array_equal(pixels, pixels.round()) and np.abs(pixels).min() < 2**23)


def _quantised_as(pixels: np.ndarray) -> str | None:
    """The scale under which the amplitudes are evenly spaced, as a product's numbers are."""
    levels = np.unique(pixels)[1:65]
    # Where they crowd, the levels are those of float32.
    if len(levels) < 12 or np.median(np.diff(levels) / np.abs(levels[1:])) < 1e-5:
        return None
    amplitudes = {"amplitude": levels}
    if levels[0] > 0:
        amplitudes["power"] = np.sqrt(levels)
    if np.ptp(levels) < MOST_SPAN_DB:
        amplitudes["db"] = 10 ** ((levels - levels[0]) / 20)
    fits = {}
    for values, amplitude in amplitudes.items():
        gaps = np.diff(amplitude)
        if not (unit := np.quantile(gaps, 0.25, method="lower")):
            continue
        gaps /= unit
        fits[values] = np.quantile(np.abs(gaps - gaps.round()), 0.8), gaps.round().sum()
    # Over a short span every scale is nearly even, so another must fit clearly better.
    linear, linear_steps = fits.pop("amplitude")
    for values, (misfit, steps) in fits.items():
        if misfit < MOST_MISFIT and (10 * misfit < linear or 2 * steps < linear_steps):
            return values
    return "amplitude" if linear < MOST_MISFIT else None


def _steps_shrink(pixels: np.ndarray) -> bool:
    """Whether the sea's levels are far apart and close up, as the logarithm of small counts do."""
    levels = np.unique(pixels)
    gaps = np.diff(levels)
    if len(gaps) < 12 or np.mean(pixels <= levels[4]) < 0.3:
        return False
    return bool((np.diff(gaps[:3]) < 0).all() and gaps[2] >= 3 * np.median(gaps))


def power_of(window: np.ndarray, values: str, scale: Scale) -> np.ndarray:
    """The power of a window that has zeros for no data. The window may be overwritten."""
    with np.errstate(over="ignore"):
        if values == "db":
            nepers = (window - scale.db_zero) * np.float32(scale.db_step * math.log(10) / 10)
            # Tools fill the border of a raster in decibels with zeros too.
            window = np.where(window == 0, 0, np.exp(nepers))
        elif values == "complex":
            window = window.real**2 + window.imag**2
        elif values == "amplitude":
            window *= window
    if np.isinf(window.max()):
        raise InputError(
            f"as {values} its power overflows float32. Check --values and the file's no-data value."
        )
    return window


def lowest_noise(speckle: Speckle) -> float:
    """How far below zero subtracting noise, or resampling, can have taken a pixel."""
    lit = speckle.pixels[speckle.pixels > 0]
    if lit.size < 0.25 * max(speckle.pixels.size, 1) or speckle.skew.below(0, 4):
        return 0.0
    return -max(10 * float(np.median(lit)), 0.25 * float(lit.max()))
