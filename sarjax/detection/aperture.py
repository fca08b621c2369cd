"""How much of a ship's synthetic aperture was recorded, and what is then known of its state.

A recording's end takes the same pulses from everything near it. That shifts a still ship's Doppler
centroid and blurs it, as motion would. An image's edge is no sign of that, as it may be a crop's,
so it is measured: with azimuth compression undone, the sea round the ship stops at that pulse.
"""

import math

import numpy as np
import scipy.fft
from jaxtyping import Bool, Complex, Float
from scipy import ndimage

from sarjax.boxes import Boxes
from sarjax.detection.measure import beam_power, doppler_of, range_of_m
from sarjax.detection.raster import Raster

BINS = 256
"""The parts of a PRF of Doppler that are each taken to be recorded or not."""

LEAST_ROWS, BESIDE = 256, 48
"""The rows of the patch that is measured, and its columns on each side of a box."""

DROP, UNSTEADY, FAINT = 0.05, 0.15, 0.01
"""At a recording's end, the power falls to under the first part of what it was, and the second of
what a steady spectrum would leave. It falls from at least the third part of its peak."""

WHOLE = 0.997
"""An aperture with this share of its energy is whole."""

STILL, MOVING = 0.1, 0.2
"""In beams of Doppler, from where a still ship's centroid would be with the same pulses: a ship
with a cut aperture may be static within the first, and moving beyond the second."""

ENOUGH = 0.7
"""A state is given only if this share is left of the ship's aperture, and of a still one's."""

_FREQUENCY = (np.arange(BINS) + 0.5) / BINS - 0.5


def settled(raster: Raster, ships: Boxes) -> Boxes:
    """Ships whose classes are states, less any state that a cut aperture may have caused.

    Such a ship keeps its state only if its Doppler centroid bears that out. Otherwise its class is
    0, and its field `undecided` is true. The field `recorded` is what `recorded_band` gave.
    """
    recorded, undecided = np.ones((len(ships), BINS), bool), np.zeros(len(ships), bool)
    # Only in stripmap does a ship's Doppler tell which pulses lit it.
    if len(ships) and raster.has_radar and raster.doppler_response[0] > 0.9:
        for index in np.argsort(ships.boxes[:, 1]):  # Down the image, as files are read.
            box = ships.boxes[index].astype(float)
            if not (band := recorded_band(raster, box)).all():
                recorded[index] = band
                undecided[index] = _state(raster, box, band) != ships.classes[index]
    classes = np.where(undecided, 0, ships.classes)
    return ships.replace(classes=classes).with_fields(undecided=undecided, recorded=recorded)


def recorded_band(raster: Raster, box: Float[np.ndarray, " 4"]) -> Bool[np.ndarray, " bins"]:
    """Whether the pulse was recorded that gives a point in `box` each Doppler frequency, from half
    a PRF below the centroid to half above. All were, if a still ship there lacks next to nothing.
    """
    radar, (x0, y0, x1, y1), whole = raster.radar, raster.inside.tolist(), np.ones(BINS, bool)
    range_m, middle = range_of_m(raster, box), round(box[1::2].mean())
    rows = min(max(LEAST_ROWS, 2 * math.ceil(box[3] - box[1])), y1 - y0)
    top = min(max(middle - rows // 2, y0), y1 - rows)
    left, right = max(int(box[0]) - BESIDE, x0), min(math.ceil(box[2]) + BESIDE, x1)
    span = radar.prf_hz**2 / radar.azimuth_rate_hz_per_s(range_m)
    if right <= left or min(rows, span) < 32:
        return whole
    pixels = np.asarray(raster.image((top, left), (rows, right - left)).pixels)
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
        beam = radar.doppler_bandwidth_hz(range_m) / radar.prf_hz
        widths = beam - doubt, 1.3 * beam + float(box[3] - box[1]) / span
        if _is_the_beam(recorded, power.take(pulses, mode="clip"), widths, at_edge):
            return whole
    energy = beam_power(radar, range_m, _FREQUENCY) * (
        abs(_FREQUENCY) < raster.doppler_response[1] / 2
    )
    nearly = ndimage.maximum_filter1d(recorded, 2 * math.ceil(doubt * BINS / 2) + 1)
    return whole if energy[nearly].sum() >= WHOLE * energy.sum() else recorded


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
    power, spectrum = (np.median(np.abs(v), axis=0).astype(float) ** 2 for v in (echoes, spectra))
    delays = np.round(-span * offset).astype(int) % count
    weights = scipy.fft.rfft(np.bincount(delays, spectrum, count)) * scipy.fft.rfft(taper**2, count)
    steady = scipy.fft.irfft(weights, count)
    return np.roll(power, first), np.roll(steady * power.sum() / steady.sum(), first)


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


def _state(raster: Raster, box: np.ndarray, recorded: np.ndarray) -> int | None:
    """The class that the centroid of a ship with a cut aperture allows, if any."""
    radar, range_m = raster.radar, range_of_m(raster, box)
    shift, phase = doppler_of(raster, box, recorded)
    still, own = (beam_power(radar, range_m, _FREQUENCY - f) for f in (0, shift / radar.prf_hz))
    turn = np.angle(
        np.exp(1j * phase) * np.conj(still * recorded @ np.exp(2j * np.pi * _FREQUENCY))
    )
    beams = abs(turn) / (2 * np.pi) * radar.prf_hz / radar.doppler_bandwidth_hz(range_m)
    if min(energy[recorded].sum() / energy.sum() for energy in (still, own)) < ENOUGH:
        return None
    return 0 if beams < STILL else 1 if beams > MOVING else None
