"""Checking raw echoes against their radar, by whether another reading of them focuses better.

A piece of the echoes is focused by the reference function of the omega-k algorithm, which is exact
at one range and takes two FFTs. Range and azimuth compression commute, so the rate of either chirp
can then be searched on a few bright lines. Noise and even sea look alike under every such filter,
and so give no evidence against the radar as given.
"""

import dataclasses
import itertools
import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
from jaxtyping import Complex

from sarjax.errors import InputError
from sarjax.imaging.centroid import baseband_centroid
from sarjax.imaging.chirp_scaling import reference_range_m
from sarjax.imaging.image import doppler_offsets_hz
from sarjax.physics.echo import Block
from sarjax.physics.phasor import fraction
from sarjax.physics.radar import FASTEST_SHIP_MPS, SPEED_OF_LIGHT, Radar

Samples = Complex[np.ndarray, "_ _"]

PIECE, LINES, BRIGHTEST = 2048, 12, 256
"""The longest side of the piece, the lines on which a rate is searched, and the pixels compared."""

REACH, TRIALS = 2.5, 401
"""A search covers chirps of either sign up to so many times the stated one's length."""

GAIN, SIGNIFICANCE = 1.5, 6.0
"""Another reading must be so many times sharper, and by so many deviations of speckle."""

SAME_CHIRP = 3.0
"""Chirps whose lengths differ by fewer resolution cells focus alike."""

SHIP_MPS2 = 4.0
"""A radial acceleration beyond any ship's. A lesser error in azimuth may be the ship's own."""

AGREEING, LONGEST_SHIP_M = 3, 400.0
"""So many targets with one error in azimuth, so far apart in range, show that it is the radar's."""

AMBIGUITIES, STRIP = 10, 128
"""Doppler centroids are tried so many PRFs to each side, on so many range cells."""


@dataclass(frozen=True)
class _Sharpness:
    """The sum of the brightest pixels' squared intensities, and its deviation by speckle."""

    value: float
    deviation: float

    @classmethod
    def of(cls, pixels: Samples) -> "_Sharpness":
        intensity = np.abs(pixels).ravel()
        count = min(BRIGHTEST, intensity.size)
        top = np.partition(intensity, -count)[-count:].astype(float) ** 2
        return cls(float(np.sum(top**2)), math.sqrt(np.sum(top**4) / 6))

    def beats(self, other: "_Sharpness") -> bool:
        return self.value > max(GAIN * other.value, other.value + SIGNIFICANCE * other.deviation)


@dataclass(frozen=True)
class _Reading:
    """One way to take the samples, with the length in samples of the range chirp that suits it."""

    transposed: bool
    swapped: bool
    chirp: float
    sharpness: _Sharpness


def checked(
    samples: Samples, radar: Radar, near_range_m: float, *, centroid_known: bool = True
) -> tuple[Samples, Radar, list[str]]:
    """The samples and radar as they focus, and in words what was corrected.

    Transposed echoes, swapped I and Q and a chirp of the wrong sign are corrected. A wrong rate
    or Doppler centroid is refused, since any of several fields may be its cause.
    """
    piece, (row, column) = _brightest_piece(samples)
    if not piece.any():
        return samples, radar, []
    stated = radar.sample_rate_hz**2 / radar.chirp_rate_hz_per_s
    longest = REACH * min(max(abs(stated), radar.pulse_samples), max(samples.shape))

    def read(transposed: bool, swapped: bool) -> tuple[Samples, Radar, float]:
        taken = _taken(piece, transposed, swapped)
        near = near_range_m + (row if transposed else column) * radar.range_step_m
        part = 0 if centroid_known else baseband_centroid(taken) or 0
        centroid_hz = radar.doppler_centroid_hz + part * radar.prf_hz
        return taken, dataclasses.replace(radar, doppler_centroid_hz=centroid_hz), near

    readings = []
    for way in itertools.product((False, True), (False, True)):
        spectra = _azimuth_compressed(*read(*way))
        for chirp in stated, -stated, _best_chirp(spectra, longest):
            readings.append(_Reading(*way, chirp, _Sharpness.of(_compressed(spectra, chirp))))
    if _rate_by_motion(radar, near_range_m) > radar.azimuth_rate_hz_per_s(near_range_m):
        # A swap with the chirp's other sign shows only in azimuth, where a ship can do the same.
        readings = [r for r in readings if not r.swapped or r.chirp * stated > 0]
    given, best = readings[0], max(readings, key=lambda reading: reading.sharpness.value)
    # An interference spike is sharpest where it is filtered least, and is no evidence.
    if not (best.sharpness.beats(given.sharpness) and best.sharpness.beats(_Sharpness.of(piece))):
        best = given
    occupied = min(radar.pulse_samples / max(abs(best.chirp), 1), 1.0)
    own = [r for r in readings if (r.transposed, r.swapped) == (best.transposed, best.swapped)]
    nearest = max((r for r in own if abs(r.chirp) == abs(stated)), key=lambda r: r.sharpness.value)
    if abs(best.chirp - nearest.chirp) * occupied**2 > SAME_CHIRP and best.sharpness.beats(
        nearest.sharpness
    ):
        raise InputError(_wrong_chirp(radar, best.chirp))
    if best is not given:
        best = nearest
    taken, centred, near_m = read(best.transposed, best.swapped)
    in_range = _compressed(scipy.fft.fft(taken), best.chirp)
    _check_centroid(in_range, centred, near_m)
    _check_azimuth_rate(in_range, centred, near_m)
    corrections = {
        "the echoes were transposed, with pulses as columns": best.transposed,
        "I and Q were swapped, or the phase had the other sign": best.swapped,
        "chirp_rate_hz_per_s had the wrong sign": best.chirp != stated,
    }
    rate = math.copysign(radar.chirp_rate_hz_per_s, best.chirp)
    return (
        _taken(samples, best.transposed, best.swapped),
        dataclasses.replace(radar, chirp_rate_hz_per_s=rate),
        [words for words, applies in corrections.items() if applies],
    )


def _taken(samples: Samples, transposed: bool, swapped: bool) -> Samples:
    turned = np.ascontiguousarray(samples.T) if transposed else samples
    return 1j * turned.conj() if swapped else turned


def _brightest_piece(samples: Samples) -> tuple[Samples, tuple[int, int]]:
    """With no DC offset and a peak near one, and its first row and column."""
    rows, columns = (
        np.linspace(0, max(side - PIECE, 0), math.ceil(side / PIECE), dtype=int).tolist()
        for side in samples.shape
    )
    pieces = {(r, c): samples[r : r + PIECE, c : c + PIECE] for r in rows for c in columns}
    corner = max(pieces, key=lambda at: np.abs(pieces[at][::7, ::7]).sum(dtype=float))
    piece = pieces[corner] / max(np.abs(pieces[corner].view(np.float32)).max(), np.float32(1e-30))
    return piece - np.complex64(piece.mean(dtype=complex)), corner


def _azimuth_compressed(samples: Samples, radar: Radar, near_m: float) -> Samples:
    """Each row's range spectrum, once compressed in azimuth and corrected for migration."""
    range_m = reference_range_m(radar, Block(0, near_m, samples.shape))
    doppler = radar.doppler_centroid_hz + doppler_offsets_hz(radar, len(samples))
    carrier = radar.carrier_hz + np.fft.fftfreq(samples.shape[1], 1 / radar.sample_rate_hz)[None]
    along = SPEED_OF_LIGHT * doppler[:, None] / (2 * radar.velocity_mps)
    across = np.sqrt(np.maximum(carrier**2 - along**2, 0))
    reference = _phasor(2 * range_m / SPEED_OF_LIGHT * (across - carrier))
    return scipy.fft.ifft(scipy.fft.fft2(samples) * reference, axis=0, overwrite_x=True)


def _phasor(turns: np.ndarray) -> np.ndarray:
    angle = (2 * np.pi * fraction(turns)).astype(np.float32)
    return np.cos(angle) + 1j * np.sin(angle)


def _compressed(spectra: Samples, chirp: float, frequency: np.ndarray | None = None) -> Samples:
    """Rows from their spectra, less a chirp that sweeps the sampled band in `chirp` samples."""
    frequency = np.fft.fftfreq(spectra.shape[1]) if frequency is None else frequency
    return scipy.fft.ifft(spectra * _phasor(chirp * frequency**2 / 2)[None], overwrite_x=True)


def _best_chirp(spectra: Samples, longest: float, frequency: np.ndarray | None = None) -> float:
    """The chirp, of either sign, that compresses the brightest rows best."""
    lines = spectra[np.argsort(np.linalg.norm(spectra, axis=1))[-LINES:]]

    def sharpness(chirp: float) -> float:
        return np.sum(np.abs(_compressed(lines, chirp, frequency)) ** 4, dtype=float)

    best, reach, count = 0.0, longest, min(TRIALS, 2 * math.ceil(longest / 2) + 1)
    while reach > 0.2:
        best = max(np.linspace(best - reach, best + reach, count), key=sharpness)
        reach, count = 2 * reach / (count - 1), 9
    return float(best)


def _wrong_chirp(radar: Radar, chirp: float) -> str:
    if abs(chirp) < SAME_CHIRP:
        return "the echoes are already compressed in range. Give the raw ones."
    return (
        f"the echoes focus at a chirp rate of {radar.sample_rate_hz**2 / chirp:.4e} Hz/s, and "
        f"chirp_rate_hz_per_s is {radar.chirp_rate_hz_per_s:.4e}. Correct that or sample_rate_hz, "
        "or focus them as they are with --as-given."
    )


def _focused(in_range: Samples, radar: Radar, near_m: float) -> Samples:
    return scipy.fft.ifft(_azimuth_compressed(in_range, radar, near_m), overwrite_x=True)


def _check_centroid(in_range: Samples, radar: Radar, near_m: float) -> None:
    """Refuses a centroid that is further off than a ship's speed would make it seem."""
    first = max(int(np.sum(np.abs(in_range) ** 4, axis=0).argmax()) - STRIP // 2, 0)
    strip, near_m = in_range[:, first : first + STRIP], near_m + first * radar.range_step_m
    if (part := baseband_centroid(strip)) is None:
        return

    def sharpness(centroid_hz: float) -> _Sharpness:
        tried = dataclasses.replace(radar, doppler_centroid_hz=centroid_hz)
        return _Sharpness.of(_focused(strip, tried, near_m))

    stated = radar.doppler_centroid_hz
    whole = round(stated / radar.prf_hz - part) + np.arange(-AMBIGUITIES, AMBIGUITIES + 1)
    centroids = (whole + part) * radar.prf_hz
    seen = np.abs(centroids) + radar.prf_hz < 2 * radar.velocity_mps / radar.wavelength_m
    found = {hz: sharpness(hz) for hz in [stated, *centroids[seen].tolist()]}
    best = max(found, key=lambda hz: found[hz].value)
    by_motion = 2 * FASTEST_SHIP_MPS / radar.wavelength_m
    rivals = [found[hz] for hz in found if abs(hz - stated) <= by_motion]
    if all(map(found[best].beats, [*rivals, _Sharpness.of(strip)])):
        raise InputError(
            f"the echoes focus at a Doppler centroid near {best:.0f} Hz, and not at {stated:.0f}. "
            "Correct doppler_centroid_hz or doppler_ambiguity, check that the pulses are in order, "
            "or focus them as they are with --as-given."
        )


def _rate_by_motion(radar: Radar, range_m: float) -> float:
    """The most that a ship's acceleration and its speed along the flight change the FM rate."""
    return (
        2 / radar.wavelength_m * (SHIP_MPS2 + 2 * radar.velocity_mps * FASTEST_SHIP_MPS / range_m)
    )


def _check_azimuth_rate(in_range: Samples, radar: Radar, range_m: float) -> None:
    """Refuses an azimuth FM rate that is further off than a ship's motion would make it seem."""
    image = _focused(in_range, radar, range_m)
    rate = radar.azimuth_rate_hz_per_s(range_m)
    stated, spectra = radar.prf_hz**2 / rate, scipy.fft.fft(image.T)
    frequency = doppler_offsets_hz(radar, len(image)) / radar.prf_hz
    left = _best_chirp(spectra, min(stated, REACH * len(image)), frequency)
    if left >= stated:
        return
    found = radar.prf_hz**2 / (stated - left)
    # Ships may share a speed along the flight, but not an acceleration. Nor is the piece's one
    # filter exact across its swath.
    swath = image.shape[1] * radar.range_step_m / range_m
    shared = abs(found / rate - 1) > 2 * FASTEST_SHIP_MPS / radar.velocity_mps + swath
    if abs(found - rate) < _rate_by_motion(radar, range_m) and not (
        shared and _agreeing(spectra, left, frequency, radar) >= AGREEING
    ):
        return
    sharpness = _Sharpness.of(_compressed(spectra, left, frequency))
    if sharpness.beats(_Sharpness.of(image)) and sharpness.beats(_Sharpness.of(in_range)):
        raise InputError(
            f"the echoes focus at an azimuth FM rate of {found:.4g} Hz/s, and the radar's is "
            f"{rate:.4g}. Correct velocity_mps, prf_hz, near_range_m or carrier_hz, or focus them "
            "as they are with --as-given."
        )


def _agreeing(spectra: Samples, chirp: float, frequency: np.ndarray, radar: Radar) -> int:
    """How many of the brightest targets, each at its own range, focus best near that chirp."""
    energy, count = np.linalg.norm(spectra, axis=1), 0
    apart = math.ceil(LONGEST_SHIP_M / radar.range_step_m)
    for _ in range(2 * AGREEING):
        line = int(energy.argmax())
        energy[max(line - apart, 0) : line + apart] = -1
        own = _best_chirp(spectra[max(line - 1, 0) : line + 2], 2 * abs(chirp), frequency)
        count += abs(own - chirp) < abs(chirp) / 4
        if energy.max() < 0:
            break
    return count
