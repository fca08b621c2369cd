"""What a ship's Doppler centroid and phase history say of its motion along the line of sight."""

import math
from dataclasses import dataclass, field

import numpy as np
import scipy.fft
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize_scalar

from sarjax.analysis.refocusing.phase_history import Aperture, Phase
from sarjax.imaging.image import Image

VISIBLE_PHASE = math.pi / 4
"""The least error that counts as a blur."""

FEWEST_PERIODS = 0.6
"""Of less of a swing, the period and the amplitude trade off against each other."""

EXPLAINED = 0.5
"""The part of the range rate's variance, beyond an acceleration's, that a sinusoid must explain."""

PARTS = 8

ALWAYS_HIDDEN = {
    "along_track_speed": "It blurs as a radial acceleration of -2 V v / R does, so "
    "radial_acceleration_mps2 and equivalent_along_track_speed_mps are two readings of one number.",
    "axis_of_motion": "Only motion along the line of sight changes the phase. Heave, sway and "
    "the roll of a high scatterer look alike.",
    "steady_rotation": "It stretches and shears the ship's image without blurring it.",
}


@dataclass(frozen=True)
class Oscillation:
    """`amplitude cos(2 pi t / period + phase)` in slant range."""

    amplitude_m: float
    period_s: float
    phase_deg: float
    explained: float
    """Its part of the range rate's variance, once the acceleration is taken out."""


@dataclass(frozen=True, eq=False)
class Motion:
    """Positive is away from the radar. `not_observable` gives the reason for each `None`."""

    ship_found: bool
    radial_speed_mps: float | None = None
    radial_acceleration_mps2: float | None = None
    radial_acceleration_error_mps2: float | None = None
    """A standard error, from leaving out each part of the aperture in turn."""
    equivalent_along_track_speed_mps: float | None = None
    oscillation: Oscillation | None = None
    time_s: list[float] = field(default_factory=list)
    """From the middle of the time for which the ship is lit."""
    range_m: list[float] = field(default_factory=list)
    """The phase history as a change of slant range, up to a constant and a slope."""
    not_observable: dict[str, str] = field(default_factory=dict)


def doppler_offset_hz(patch: Image) -> float:
    """Where the beam's spectrum best fits that of a stripmap's bright pixels, from the scene's
    centroid. Unlike the spectrum's mean, that is not drawn toward the sea's.
    """
    radar, range_m = patch.radar, patch.grid.middle_range_m
    if radar.spotlight:
        return 0.0
    pixels = np.nan_to_num(np.asarray(patch.pixels)).astype(complex)
    bandwidth = radar.doppler_bandwidth_hz(range_m)
    local = gaussian_filter1d(np.abs(pixels) ** 2, 2 * radar.prf_hz / bandwidth, axis=0)
    bins = scipy.fft.next_fast_len(max(2 * len(pixels), 2048))
    weighted = pixels * local / (local + local.mean())
    spectrum = np.sum(np.abs(scipy.fft.fft(weighted, bins, axis=0)) ** 2, axis=1)
    apertures = np.fft.fftfreq(bins, 1 / radar.prf_hz) / bandwidth
    beam = np.sinc(apertures) ** 4 if radar.integration_s is None else np.abs(apertures) <= 0.5
    match = np.fft.irfft(np.fft.rfft(spectrum) * np.fft.rfft(beam), bins)
    turns = match.argmax() / bins - radar.doppler_centroid_hz / radar.prf_hz
    return float((turns - round(turns)) * radar.prf_hz)


def motion_of(aperture: Aperture, sharp: Image, phase: Phase | None, ship_found: bool) -> Motion:
    """`v = -lambda f / 2` from the centroid, and `R = -lambda phase / 4 pi` from the history."""
    if not ship_found:
        reason = "Nothing in the box stands out from the sea, or sharpens more than the sea would."
        return Motion(False, not_observable={"motion": reason})
    radar, hidden = sharp.radar, dict(ALWAYS_HIDDEN)
    per_radian, speed = radar.wavelength_m / (4 * np.pi), None
    if radar.spotlight:
        hidden["radial_speed"] = (
            "In a spotlight it only moves the image, by R / V for each m/s, so it cannot be told "
            "from the ship's place along the track."
        )
    else:
        speed = -radar.wavelength_m / 2 * doppler_offset_hz(sharp)
        hidden["radial_speed_ambiguity"] = (
            f"Speeds {radar.wavelength_m * radar.prf_hz / 2:.3g} m/s apart look alike. An error in "
            f"the scene's Doppler centroid adds {50 * radar.wavelength_m:.2g} m/s for each 100 Hz."
        )
    if phase is None:
        least = 8 * VISIBLE_PHASE * per_radian / aperture.duration_s**2
        hidden["radial_acceleration"] = (
            f"No correction sharpens the ship more than chance would. This aperture hardly shows "
            f"less than {least:.2g} m/s^2."
        )
        hidden["oscillation"] = "No correction sharpens the ship more than chance would."
        return Motion(True, speed, not_observable=hidden)

    time, history = aperture.time_s[aperture.lit], -per_radian * phase[aperture.lit]
    weight = aperture.weight[aperture.lit]
    rates = (time[1:] + time[:-1]) / 2, np.diff(history) / np.diff(time)
    # Where the echo is weak, the aperture has ended or the smear has left the box.
    trust = np.minimum(np.minimum(weight[1:], weight[:-1]), np.median(weight)) ** 2
    acceleration, swing = _fitted(*rates, trust, aperture.duration_s)
    part = np.arange(trust.size) * PARTS // trust.size
    others = [_fitted(*rates, trust * (part != k), aperture.duration_s)[0] for k in range(PARTS)]
    error = float(np.std(others) * math.sqrt(PARTS - 1))
    if swing is None or swing.amplitude_m < VISIBLE_PHASE * per_radian / 4:
        swing = None
        hidden["oscillation"] = (
            f"No sinusoid with a period under {aperture.duration_s / FEWEST_PERIODS:.3g} s stands "
            "out in the phase history. A slower one shows only as an acceleration."
        )
    if aperture.in_doppler:
        hidden["cause"] = (
            "The error follows Doppler more closely than time, as a fault in focusing does. "
            "It may not be the ship's motion."
        )
    along = -acceleration * sharp.grid.middle_range_m / (2 * radar.velocity_mps)
    series = time.tolist(), (history - np.average(history, weights=weight)).tolist()
    return Motion(True, speed, acceleration, error, along, swing, *series, hidden)


def _fitted(
    time: np.ndarray, rate: np.ndarray, weight: np.ndarray, duration_s: float
) -> tuple[float, Oscillation | None]:
    """The acceleration and the strongest sinusoid, by weighted least squares on the range rate."""
    root = np.sqrt(weight / weight.sum())

    def solve(*more: np.ndarray) -> tuple[np.ndarray, float]:
        design = np.stack([np.ones_like(time), time, *more], axis=1) * root[:, None]
        solution = np.linalg.lstsq(design, rate * root)[0]
        return solution, float(np.sum((design @ solution - rate * root) ** 2))

    def with_sinusoid(frequency: float) -> tuple[np.ndarray, float]:
        return solve(np.sin(2 * np.pi * frequency * time), np.cos(2 * np.pi * frequency * time))

    (start, acceleration), plain = solve()
    if time.size < 8 or not plain:
        return float(acceleration), None
    # A periodogram finds the peak, but for the slowest swings, which the line has partly taken.
    spectrum = np.abs(np.fft.rfft(weight * (rate - start - acceleration * time), 8 * time.size))
    peak = spectrum.argmax() / (8 * time.size * (time[1] - time[0]))
    bounds = max(peak - 0.75 / duration_s, 0.25 / duration_s), peak + 0.75 / duration_s
    frequency = minimize_scalar(
        lambda f: with_sinusoid(f)[1], bounds=bounds, options={"xatol": 1e-4 / duration_s}
    ).x
    (_, steady, sine, cosine), left = with_sinusoid(frequency)
    if frequency * duration_s < FEWEST_PERIODS or 1 - left / plain < EXPLAINED:
        return float(acceleration), None
    swing = complex(-sine, -cosine) / (2 * np.pi * frequency)
    return float(steady), Oscillation(
        float(abs(swing)), float(1 / frequency), math.degrees(np.angle(swing)), 1 - left / plain
    )
