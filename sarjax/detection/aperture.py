"""How much of a ship's synthetic aperture was recorded.

A recording's end takes the same pulses from everything near it. That shifts a still ship's Doppler
centroid and blurs it, as motion would. An image's edge is no sign of that, as it may be a crop's,
so it is measured: with azimuth compression undone, the sea round the ship stops at that pulse.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from jaxtyping import Float

from sarjax._backend.patches import Patch, over_patches
from sarjax._backend.portable import (
    Values,
    binned,
    moving_sum,
    namespace,
    needed,
    nonzero,
    quantile,
    single,
    transforms,
)
from sarjax.detection.raster import Raster
from sarjax.detection.survey import down_the_rows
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

MOST_FALLS = 16
"""Only so many are followed in each direction. An end has one or two."""

WHOLE = 0.997
"""An aperture with this share of its energy is whole."""

_FREQUENCY = (np.arange(BINS) + 0.5) / BINS - 0.5


class Ends(NamedTuple):
    """Whether the pulse was recorded that gives a ship each Doppler frequency, from half a PRF
    below the centroid to half above.
    """

    recorded: Values
    nearly: Values
    """The same, with the benefit of the doubt about where an end lies."""

    def recorded_band(self, beam: Beam) -> Values:
        """All count as recorded, if a still ship lacks next to nothing."""
        energy = _energy(beam)
        return self.recorded | ((energy * self.nearly).sum() >= WHOLE * energy.sum())

    def recorded_share(self, beam: Beam) -> float:
        """Of the energy of a still ship's aperture."""
        energy = _energy(beam)
        return float(energy[self.recorded_band(beam)].sum() / energy.sum())


NO_ENDS = Ends(*np.ones((2, BINS), bool))


class Strip(NamedTuple):
    """Some columns round a ship. Rows count from its first."""

    patch: Patch
    """Zeros follow its `rows`, to hold the pulses that they were made from."""
    rows: Values
    middle: Values
    """The ship's row."""
    image_rows: Values
    """The first and the last that hold data."""
    centroid: Values
    """In cycles a row."""
    span: Values
    """The rows of azimuth compression's filter."""
    reach: Values
    """The pulses over which an end is spread."""
    widths: Values | None
    """The least and the most of the PRF that a uniform beam may light. An antenna has None."""


def ends_of(raster: Raster, boxes: Float[np.ndarray, "ships 4"]) -> list[Ends]:
    """For the ship in each box of an SLC."""
    ends, measurable = [NO_ENDS] * len(boxes), list[int]()
    if not raster.is_stripmap:  # Only there does a ship's Doppler tell which pulses lit it.
        return ends

    def strips() -> Iterator[Strip]:
        for index in down_the_rows(boxes, "checking apertures")[1]:
            if (strip := strip_at(raster, boxes[index])) is not None:
                measurable.append(index)
                yield strip

    found = over_patches(ends_in, strips(), least=(2048, MOST_COLUMNS))
    for index, own in zip(measurable, found, strict=True):
        ends[index] = own
    return ends


def strip_at(raster: Raster, box: Float[np.ndarray, " 4"]) -> Strip | None:
    """None if it would be too short to show an end."""
    radar, (x0, y0, x1, y1) = raster.radar, raster.inside.tolist()
    range_m, middle = raster.range_m(box[::2].mean()), round(box[1::2].mean())
    rows = min(max(LEAST_ROWS, 2 * math.ceil(box[3] - box[1])), y1 - y0)
    top = min(max(middle - rows // 2, y0), y1 - rows)
    left, right = max(int(box[0]) - BESIDE, x0), min(math.ceil(box[2]) + BESIDE, x1)
    span = radar.prf_hz**2 / radar.azimuth_rate_hz_per_s(range_m)
    if right <= left or min(rows, span) < 32:
        return None
    pixels = np.asarray(raster.image((top, left), (rows, right - left)).pixels)
    pixels = pixels[:, :: math.ceil((right - left) / MOST_COLUMNS)]
    pixels = pixels / (np.abs(pixels).max() or 1)
    pixels = np.pad(pixels, [(0, scipy.fft.next_fast_len(rows + math.ceil(span)) - rows), (0, 0)])

    centroid = radar.doppler_centroid_hz / radar.prf_hz
    # Under squint, the pulse's band spreads the centroid, and so the end, over some pulses.
    spread = abs(centroid) * radar.bandwidth_hz / radar.carrier_hz
    reach = max(round(span * spread / 2), round(span / BINS), 4)
    lit = radar.doppler_bandwidth_hz(range_m) / radar.prf_hz
    widths = np.array([lit - reach / span, 1.3 * lit + (box[3] - box[1]) / span])
    place = rows, middle - top, np.array([y0, y1]) - top
    uniform = radar.integration_s is not None
    return Strip(Patch.of(pixels), *place, centroid % 1, span, reach, widths if uniform else None)


def ends_in(strip: Strip) -> Ends:
    """The code is `portable`."""
    xp, reach, (power, steady) = namespace(strip.patch.values), strip.reach, _power_by_pulse(strip)
    rows = strip.middle - strip.span * _FREQUENCY  # Doppler falls with time.
    pulses = xp.clip(xp.round(rows + (len(power) - strip.rows) // 2), 0, len(power) - 1).astype(int)
    ends = _after_an_end(power, steady, reach)
    ends |= _after_an_end(power[::-1], steady[::-1], reach)[::-1]
    recorded = ~ends[pulses]
    if strip.widths is not None:
        by_edge = (abs(rows[:-1, None] - strip.image_rows) < 3 * reach).any(1)
        at_edge = (by_edge & (recorded[1:] != recorded[:-1])).any()
        recorded |= _is_the_beam(recorded, power[pulses], strip.widths, at_edge)
    doubt = xp.ceil(reach / strip.span * BINS / 2).astype(int)
    return Ends(recorded, moving_sum(recorded, doubt) > 0)


def _energy(beam: Beam) -> Values:
    return beam.power(_FREQUENCY) * (abs(_FREQUENCY) < beam.band / 2)


def _is_the_beam(recorded: Values, power: Values, widths: Values, at_edge: Values) -> Values:
    """Whether what seem to be a recording's ends are the edges of a uniform beam, on a ship that
    outshines the sea. Those lie `widths` of the PRF apart. Or else they leave the noise as it was,
    and are not at the image's edge.
    """
    runs = (~recorded).cumsum()
    lit = binned(runs % BINS, recorded / BINS)[runs % BINS]
    bounded = recorded & (runs > 0) & (runs < runs[-1])
    fitting = (bounded & (widths[0] < lit) & (lit < widths[1])).any()
    # A fast ship's band may leave the PRF's, and so be narrower.
    clipped = ~bounded.any() & (recorded.mean() < widths[0])
    noisy = quantile(power, ~recorded, 0.5) > UNSTEADY * quantile(power, recorded, 0.1)
    return ~recorded.any() | fitting | (~at_edge & (clipped | noisy))


def _power_by_pulse(strip: Strip) -> tuple[Values, Values]:
    """The power that most columns had at each pulse, before azimuth compression, and what it would
    be if every row had the strip's mean Doppler spectrum. The strip's rows are in their middle.

    The two agree at the edge of a beam or of a processed band, and differ at a recording's end.
    """
    pixels, rows, span = strip.patch.values, strip.rows, strip.span
    xp, fft, count = namespace(pixels), transforms(pixels), len(pixels)
    place = np.arange(count) + 0.5
    taper = xp.sin(np.pi / 2 * xp.clip(8 * xp.minimum(place, rows - place) / rows, 0, 1)) ** 2
    lines = pixels * single(taper)[:, None]
    size = xp.sqrt((abs(lines) ** 2).sum(0))
    spectra = fft.fft(lines * (1 / nonzero(size)), axis=0)
    offset = (np.fft.fftfreq(count) - strip.centroid + 0.5) % 1 - 0.5
    chirp = xp.exp(1j * np.pi * span * offset**2).astype(np.complex64)
    echoes, first = fft.ifft(spectra * chirp[:, None], axis=0), (count - rows) // 2
    power, spectrum = (
        quantile(abs(each), size > 0, 0.5).astype(float) ** 2 for each in (echoes, spectra)
    )
    delays = xp.round(-span * offset).astype(int) % count
    steady = fft.irfft(fft.rfft(binned(delays, spectrum)) * fft.rfft(taper**2), count)
    return xp.roll(power, first), xp.roll(steady * (power.sum() / steady.sum()), first)


def _after_an_end(power: Values, steady: Values, reach: Values) -> Values:
    """The pulses from each sudden fall of the power until it rises again."""
    xp, pulses = namespace(power), np.arange(len(power))
    mean = moving_sum(power, reach) / moving_sum(xp.ones(len(power)), reach)
    earlier, later = (xp.clip(pulses + n * reach, 0, len(power) - 1) for n in (-2, 2))
    before, after = mean[earlier], mean[later]
    falls = (after < DROP * before) & (before > FAINT * mean.max())
    falls &= after < UNSTEADY * steady[later]
    begins = falls & ~xp.pad(falls[:-1], (1, 0))
    starts = xp.argsort(~begins, stable=True)[:MOST_FALLS]
    starts = starts[needed(begins[starts])]
    low = (mean < before[starts, None] / 2) & (pulses >= earlier[starts, None])
    stretches = (~low).cumsum(1)
    fallen = xp.arange(len(starts)), later[starts]
    real = begins[starts] & low[fallen]
    return (real[:, None] & low & (stretches == stretches[fallen][:, None])).any(0)
