"""How much of a ship's synthetic aperture was recorded.

A recording's end takes the same pulses from everything near it. That shifts a still ship's Doppler
centroid and blurs it, as motion would. An image's edge is no sign of that, as it may be a crop's,
so it is measured: with azimuth compression undone, the sea round the ship stops at that pulse.
"""

import math

import numpy as np
import scipy.fft
from jaxtyping import Bool, Complex, Float
from scipy import ndimage

from sarjax.detection.raster import Raster
from sarjax.imaging.doppler import Beam

BINS = 256
"""The parts of a PRF of Doppler that are each taken to be recorded or not."""

LEAST_ROWS, BESIDE = 256, 48
"""The rows of the patch that is measured, and its columns on each side of a box."""

MOST_COLUMNS = 48
"""Of those, only so many are taken, evenly spaced. Their median is steady enough."""

DROP, UNSTEADY, FAINT = 0.05, 0.15, 0.01
"""At a recording's end, the power falls to under the first part of what it was, and the second of
what a steady spectrum would leave. It falls from at least the third part of its peak."""

WHOLE = 0.997
"""An aperture with this share of its energy is whole."""

_FREQUENCY = (np.arange(BINS) + 0.5) / BINS - 0.5


def recorded_band(
    raster: Raster, box: Float[np.ndarray, " 4"], beam: Beam
) -> Bool[np.ndarray, " bins"]:
    """Whether the pulse was recorded that gives a point in `box` each Doppler frequency, from half
    a PRF below the centroid to half above. All were, if a still ship there lacks next to nothing.
    """
    radar, whole = raster.radar, np.ones(BINS, bool)
    if abs(beam.gain - 1) > 0.1:  # Only in stripmap does a ship's Doppler tell which pulses lit it.
        return whole
    x0, y0, x1, y1 = raster.inside.tolist()
    range_m, middle = raster.range_m(box[::2].mean()), round(box[1::2].mean())
    rows = min(max(LEAST_ROWS, 2 * math.ceil(box[3] - box[1])), y1 - y0)
    top = min(max(middle - rows // 2, y0), y1 - rows)
    left, right = max(int(box[0]) - BESIDE, x0), min(math.ceil(box[2]) + BESIDE, x1)
    span = radar.prf_hz**2 / radar.azimuth_rate_hz_per_s(range_m)
    if right <= left or min(rows, span) < 32:
        return whole
    pixels = np.asarray(raster.image((top, left), (rows, right - left)).pixels)
    pixels = pixels[:, :: math.ceil((right - left) / MOST_COLUMNS)]
    power, steady = _power_by_pulse(pixels, radar.doppler_centroid_hz / radar.prf_hz, span)

    # Under squint, the pulse's band spreads the centroid, and so the end, over some pulses.
    spread = abs(radar.doppler_centroid_hz) / radar.prf_hz * radar.bandwidth_hz / radar.carrier_hz
    reach = max(round(span * spread / 2), round(span / BINS), 4)
    # Doppler falls with time.
    pulses = np.round(middle - top + (len(power) - rows) // 2 - span * _FREQUENCY).astype(int)
    ends = _after_an_end(power, steady, reach)
    ends |= _after_an_end(power[::-1], steady[::-1], reach)[::-1]
    recorded = ~ends.take(pulses, mode="clip")

    if recorded.all():
        return whole
    doubt = reach / span
    if radar.integration_s is not None:
        rows_of_ends = middle - span * _FREQUENCY[np.flatnonzero(np.diff(recorded))]
        at_edge = bool((np.abs(rows_of_ends[:, None] - [[y0, y1]]) < 3 * reach).any())
        lit = radar.doppler_bandwidth_hz(range_m) / radar.prf_hz
        widths = lit - doubt, 1.3 * lit + float(box[3] - box[1]) / span
        if _is_the_beam(recorded, power.take(pulses, mode="clip"), widths, at_edge):
            return whole
    energy = _energy(beam)
    nearly = ndimage.maximum_filter1d(recorded, 2 * math.ceil(doubt * BINS / 2) + 1)
    return whole if energy[nearly].sum() >= WHOLE * energy.sum() else recorded


def recorded_share(raster: Raster, box: Float[np.ndarray, " 4"]) -> float:
    """Of the energy of a still ship's aperture."""
    energy = _energy(raster.beam)
    return float(energy[recorded_band(raster, box, raster.beam)].sum() / energy.sum())


def _energy(beam: Beam) -> Float[np.ndarray, " bins"]:
    return beam.power(_FREQUENCY) * (abs(_FREQUENCY) < beam.band / 2)


def _is_the_beam(
    recorded: np.ndarray, power: np.ndarray, widths: tuple[float, float], at_edge: bool
) -> bool:
    """Whether what seem to be a recording's ends are the edges of a uniform beam, on a ship that
    outshines the sea. Those lie `widths` of the PRF apart. Or else they leave the noise as it was,
    and are not at the image's edge.
    """
    runs = ndimage.label(recorded)[0]
    lit = np.bincount(runs)[1:] / BINS
    bounded = ~np.isin(np.arange(len(lit)) + 1, runs[[0, -1]])
    if not len(lit) or (bounded & (widths[0] < lit) & (lit < widths[1])).any():
        return True
    # A fast ship's band may leave the PRF's, and so be narrower.
    clipped = not bounded.any() and lit.sum() < widths[0]
    noisy = np.median(power[~recorded]) > UNSTEADY * np.quantile(power[recorded], 0.1)
    return bool(not at_edge and (clipped or noisy))


def _power_by_pulse(
    pixels: Complex[np.ndarray, "rows columns"], centroid: float, span: float
) -> tuple[Float[np.ndarray, " pulses"], Float[np.ndarray, " pulses"]]:
    """The power that most columns had before azimuth compression, whose filter is `span` rows long,
    and what it would be if every row had the patch's mean Doppler spectrum.

    The two agree at the edge of a beam or of a processed band, and differ at a recording's end.
    The patch's rows are in the middle of each. `centroid` is in cycles a row.
    """
    rows, count = len(pixels), scipy.fft.next_fast_len(len(pixels) + math.ceil(span))
    place = np.arange(rows) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(8 * np.minimum(place, rows - place) / rows, 1)) ** 2
    lines = pixels.T / (np.abs(pixels).max() or 1) * taper.astype(np.float32)[None]
    energy = np.linalg.norm(lines, axis=1, keepdims=True)
    lines = (lines / np.maximum(energy, 1e-15))[energy[:, 0] > 0]
    if not len(lines):
        return np.zeros(count), np.zeros(count)
    offset = (np.fft.fftfreq(count) - centroid + 0.5) % 1 - 0.5
    chirp = np.exp(1j * np.pi * span * offset**2).astype(np.complex64)
    spectra = scipy.fft.fft(lines, count)
    echoes, first = scipy.fft.ifft(spectra * chirp[None]), (count - rows) // 2
    power, spectrum = (_median_size(each) ** 2 for each in (echoes, spectra))
    delays = np.round(-span * offset).astype(int) % count
    weights = scipy.fft.rfft(np.bincount(delays, spectrum, count)) * scipy.fft.rfft(taper**2, count)
    steady = scipy.fft.irfft(weights, count)
    return np.roll(power, first), np.roll(steady * power.sum() / steady.sum(), first)


def _median_size(lines: Complex[np.ndarray, "columns pulses"]) -> Float[np.ndarray, " pulses"]:
    """Over columns. NumPy sorts short rows far faster than its `median` partitions them."""
    ranked = np.sort(np.ascontiguousarray(np.abs(lines).T))
    return ranked[:, [(len(lines) - 1) // 2, len(lines) // 2]].mean(1, dtype=float)


def _after_an_end(power: np.ndarray, steady: np.ndarray, reach: int) -> np.ndarray:
    """The pulses from each sudden fall of the power until it rises again."""
    mean, pulses = ndimage.uniform_filter1d(power, 2 * reach + 1), np.arange(len(power))
    before, after = (mean.take(pulses + n * reach, mode="clip") for n in (-2, 2))
    falls = (after < DROP * before) & (before > FAINT * mean.max())
    falls &= after < UNSTEADY * steady.take(pulses + 2 * reach, mode="clip")
    missing = np.zeros(len(power), bool)
    for (run,) in ndimage.find_objects(ndimage.label(falls)[0]):
        level = before[run.start]
        low = (mean < level / 2) & (pulses >= run.start - 2 * reach)
        stretches = ndimage.label(low)[0]
        missing |= low & (stretches == stretches[min(run.start + 2 * reach, len(power) - 1)])
    return missing
