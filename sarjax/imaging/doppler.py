"""What the azimuth spectrum of a patch shows of a ship's motion, with standard errors.

A constant radial speed moves a ship's image, and leaves one mark on it: the beam lit it at other
Doppler frequencies than the sea round it. Where the processor keeps a fixed band, that mark is a
tilt of the spectrum, which is steepest at the band's edges. So the spectrum is whitened for a trial
shift `d` of the beam `S`, and the shift is the one that leaves the likelihood's score at zero:

    x = ifft(Z sqrt(S) / (S + floor)),    y = ifft(fft(x) d/dd log(S + floor))
    sum w [Re(y conj(x)) - the sea's share of that] = 0

Each pixel's weight `w` is about the inverse of its power, so every resolution cell of the hull
counts alike and no glint rules. Errors come from how far the range columns disagree.

Frequencies are in cycles a row. A patch is at baseband, without the processor's window, and with
the antenna's pattern. The code is `portable`, and NaN is unknown.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import scipy.fft
from jaxtyping import Complex

from sarjax._backend.patches import Patch
from sarjax._backend.portable import (
    Values,
    distances,
    erfc,
    first_and_last,
    iterated,
    mean,
    moving_sum,
    namespace,
    needed,
    nonzero,
    quantile,
    single,
    smoothed,
    transforms,
)
from sarjax.physics.radar import Radar

Pixels = Complex[np.ndarray, "rows columns"]

FLOOR = 0.02
"""Of a spectrum's peak, or of a bright pixel along its row and column: sidelobes lie below it."""

LEAST_SEEN = 0.05
"""A shift is considered only if it leaves this share of a ship's energy in the image."""

PRIOR_COLUMNS = 2.0
"""Pure speckle's error counts as so many range cells, beside the scatter of the ship's own."""

GHOSTS = 0.1
"""What is not sea round a ship is noise, or ambiguities with this part of the sea's correlation."""

UNKNOWN_ANTENNA = 0.25
"""The relative error of taking a beam to be as wide as the processed band. Missions keep from 0.8
to 1.15 of the beam, and a tilt goes as the square of that."""

REGISTRATION = 0.1
"""Of a resolution cell. A real scatterer is no point, and moves so far from look to look."""

_STEPS = np.array([[0], [1e-4], [-1e-4]])
_GRID = (np.arange(256) + 0.5) / 256 - 0.5
_LAG = np.exp(2j * np.pi * _GRID).astype(np.complex64)


class Estimate(NamedTuple):
    value: Values
    error: Values

    def where(self, known: Values) -> "Estimate":
        return Estimate(*(namespace(known, *self).where(known, each, np.nan) for each in self))


UNKNOWN = Estimate(math.nan, math.nan)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Beam:
    """The azimuth spectrum of a still point, and how radial speed shifts it.

    Attributes:
        gain: The shift over `-2 v_r / lambda`: 1 in stripmap, and 0 in a staring spotlight.
        width: From the middle of an antenna's pattern to its null, or across a uniform beam.
        edge: The width of a uniform beam's edges, or None for an antenna.
        band: What the processor kept.
        doubt: The relative error of a shift, where the antenna is not known.
    """

    gain: float
    width: float
    edge: float | None = None
    band: float = 1.0
    doubt: float = 0.0

    @classmethod
    def of(cls, radar: Radar, range_m: float) -> "Beam":
        """That of an image which sarjax focused."""
        width = radar.doppler_bandwidth_hz(range_m) / radar.prf_hz
        fresnel = math.sqrt(radar.azimuth_rate_hz_per_s(range_m)) / radar.prf_hz
        edge = None if radar.integration_s is None else max(fresnel / 2, width / 25)
        return cls(radar.doppler_gain(range_m), width, edge)

    def power(self, frequency: Values) -> Values:
        """The two-way power at frequencies from the beam's middle."""
        xp = namespace(frequency, self.width)
        if self.edge is None:
            return xp.square(xp.square(xp.sinc(frequency / self.width)))
        return erfc((abs(frequency) - self.width / 2) / self.edge) / 2


class _Search(NamedTuple):
    """For a ship's shift: the next trial, and the last one with its step."""

    shift: Values
    last_shift: Values
    last_step: Values
    steeper: Values
    """Than speckle's score, as a sparse hull's is."""
    error: Values


class Spectrum:
    """A patch's azimuth spectrum, and the pixels of its ship and of its sea.

    Args:
        patch: With zeros for no data.
        inside: Whether each pixel is in the ship's box.
        beam: The image's.
        range_band: The range bandwidth over the sampling rate.
        recorded: Whether each equal part of the line rate was recorded, from -1/2 up.
    """

    def __init__(
        self, patch: Patch, inside: Values, beam: Beam, range_band: Values, recorded: Values
    ) -> None:
        xp = self._xp = namespace(patch.values)
        self._patch, self._fft = patch, transforms(patch.values)
        self.pixels = _peak_of_one(patch.values)
        self.beam, self.inside, self._recorded = beam, inside & (patch.values != 0), recorded
        self.cell = 1 / xp.array([xp.minimum(beam.width, beam.band), xp.minimum(range_band, 1)])
        """A resolution cell's rows and columns."""
        self._power = _power(self.pixels)
        self.sea = _sea_of(self._power, inside, self.cell)
        self._products = self.pixels[1:] * self.pixels[:-1].conj()
        self._columns = needed(self.inside.any(0))
        count = scipy.fft.next_fast_len(len(self.pixels) + 16)
        self._frequency, self._bins = np.fft.fftfreq(count), self._fft.fft(self.pixels, count, 0)
        # The two ends of the line rate leak into each other, and a recording's end is not sharp.
        reach = len(recorded) // 32
        clear = moving_sum(recorded, reach) > 2 * reach
        self._clear = self.passed(np.fft.fftshift(self._frequency), clear)

    def passed(self, frequency: np.ndarray, recorded: Values | None = None) -> Values:
        """Whether the image holds these frequencies."""
        recorded = self._recorded if recorded is None else recorded
        bins = np.minimum((frequency + 0.5) * len(recorded), len(recorded) - 1)
        return (np.abs(frequency) <= self.beam.band / 2) & recorded[bins.astype(int)]

    def seen(self, shift: Values) -> Values:
        """The recorded share of what the image would hold of a ship with this shift."""
        power = self.beam.power(_GRID - shift) * (np.abs(_GRID) <= self.beam.band / 2)
        return 1 - (power * ~self.passed(_GRID)).sum() / power.sum()

    def ship_shift(self) -> Estimate:
        """How far the ship's beam lies from zero Doppler, by the secant method."""
        xp, limit, reach = self._xp, self.beam.band / 2, self.beam.width / 8
        contrast = mean(self._power, self.inside) / mean(self._power, self.sea, 1e-12)
        floor = FLOOR + 0.2 / xp.maximum(contrast, 1)
        whole = self._recorded.all()  # Otherwise the score leans on a false edge of the band.

        def refined(search: _Search) -> tuple[_Search, Values]:
            steps, shares, variance = self._score(search.shift, floor)
            step, moved = steps.sum(), search.shift - search.last_shift
            secant = xp.clip((search.last_step - step) / moved, 0.5, 3)
            steeper = xp.where(moved == 0, search.steeper, secant)
            stride = whole * xp.clip(step / steeper, -reach, reach)
            shift = xp.clip(search.shift + stride, -limit, limit)
            error = _error((steps - shares * step) / steeper, shares, variance, self.cell[1])
            go_on = whole & (abs(step) > 0.1 * xp.sqrt(variance))
            return _Search(shift, search.shift, step, steeper, error), go_on

        rough = self._rough_shift()
        found = iterated(refined, _Search(rough, rough, *xp.ones(3)), 5)
        # A spectrum that rises all the way to the edge of the band is an ambiguity's.
        known = (abs(found.shift) < limit) & xp.isfinite(found.error)
        return Estimate(found.shift, found.error).where(known)

    def sea_shift(self, spread: Values) -> Estimate:
        """The same for the sea, which is expected within about `spread` of zero.

        Its lag-one correlation is that of a mixture of sea and noise, in unknown shares.
        """
        xp, pairs = self._xp, self.sea[1:] & self.sea[:-1]
        products = (self._products * pairs).sum(0)
        power = ((self._power[1:] + self._power[:-1]) * pairs).sum(0) / 2
        measured = products.sum() / power.sum()
        variance = self.cell[1] * _power((products - measured * power) / power.sum()).sum() / 2
        shifts, share = spread * np.linspace(-4, 4, 49), np.linspace(0.025, 0.975, 39)[:, None]
        kept, offsets = self.passed(_GRID), single(_GRID - shifts[:, None])
        aliased = sum(self.beam.power(offsets + k) for k in (-1, 0, 1)) * kept
        sea, noise = (aliased * _LAG).sum(1) / aliased.sum(1), mean(_LAG, kept)
        # A beam's true shape is known only roughly, which leaves the correlation's size in doubt.
        off = (measured - share * sea - (1 - share) * noise) * xp.exp(-1j * xp.angle(sea))
        across = variance + (GHOSTS * (1 - share) * abs(sea - noise)) ** 2
        along = across + 0.02**2
        distance = off.real**2 / along + off.imag**2 / across
        likelihood = ((1 + distance / 4) ** -3 / xp.sqrt(along * across)).sum(0)
        posterior = likelihood * xp.exp(-((shifts / spread) ** 2) / 2)
        middle = shifts @ posterior / posterior.sum()
        error = xp.sqrt((shifts - middle) ** 2 @ posterior / posterior.sum())
        shown = (xp.count_nonzero(power > 0) >= 8) & self._recorded.all()
        return Estimate(xp.where(shown, middle, 0.0), xp.where(shown, error, spread))

    def drift(self, shift: Values) -> Estimate:
        """How many rows the ship's image moves for each cycle a row of Doppler, by map drift.

        It is the peak of the correlation between the amplitudes of the aperture's two halves.
        """
        xp, frequency, (gain, _, power) = self._xp, self._frequency, self._filters(shift, FLOOR)
        weights = gain**2 * power
        upper = frequency > frequency @ (weights + 1e-12) / (weights + 1e-12).sum()
        high, low = (frequency @ part / part.sum() for part in (weights * upper, weights * ~upper))
        looks, cells = [], 0.0
        for half, middle in (upper, high), (~upper, low):
            taper = xp.cos(np.pi / 2 * xp.clip((frequency - middle) / (high - low), -1, 1))
            level = self._look(gain * half * taper)
            looks.append(self._fft.rfft(level, axis=0))
            cells += _count(level**2) / self.cell.prod() / 2
        turn = 2 * np.pi * np.fft.rfftfreq(len(frequency))
        # The hull's outline is the same in both looks. Its scatterers mark the place more sharply.
        cross, sharper = looks[0] * looks[1].conj(), xp.minimum(turn / (high - low), np.pi)
        lags = xp.fft.fftfreq(4 * len(frequency)) * len(frequency)
        correlation = self._fft.irfft(cross.sum(1) * sharper, len(lags))
        near = abs(lags) <= self.inside.any(1).sum() / 2 + self.cell[0]
        lag = lags[xp.where(near, correlation, -np.inf).argmax()]
        turned = cross * xp.exp(1j * turn * lag)[:, None]
        slopes, bends = -(turn * sharper) @ turned.imag, turn**2 * sharper @ turned.real
        step, shares = slopes.sum() / bends.sum(), bends / bends.sum()
        # Looks of unrelated speckle would have a chance peak anywhere within the ship.
        sizes = [xp.sqrt(turn**2 @ _power(look).sum(1)) for look in looks]
        coherence = xp.clip(turn**2 @ turned.real.sum(1) / sizes[0] / sizes[1], 0.05, 0.99)
        variance = (1 / coherence**2 - 1) / (np.pi * (high - low)) ** 2 / xp.maximum(2 * cells, 1)
        error = _error(slopes / bends.sum() - shares * step, shares, variance, self.cell[1])
        error = xp.hypot(error, REGISTRATION * self.cell[0])
        return Estimate((lag + step) / (high - low), error / (high - low)).where(bends.sum() > 0)

    def _look(self, gain: Values) -> Values:
        """The ship's columns through a filter, compressed so that no glint rules, and fading
        beyond its rows.
        """
        xp, count = self._xp, len(self._frequency)
        (first, last), beyond = first_and_last(self.inside.any(1)), xp.round(3 * self.cell[0])
        rows, columns = xp.arange(count), self.inside.any(0)[self._columns]
        span = self._fft.rfft(1.0 * ((rows >= first - beyond) & (rows < last + beyond)))
        blur = xp.exp(-2 * (np.pi * self.cell[0] * np.fft.rfftfreq(count)) ** 2)
        reach = single(self._fft.irfft(span * blur, count))
        level = _power(self._fft.ifft(self._bins[:, self._columns] * single(gain)[:, None], axis=0))
        usual = quantile(level, xp.outer(rows < self._patch.shape[0], columns), 0.5)
        floor = 3 * usual + FLOOR * level.max(0) + 1e-30
        return xp.log1p(level / floor) * reach[:, None] * columns

    def _rough_shift(self) -> Values:
        """The shift that gives the ship's lag-one correlation its phase, less the sea's share."""
        xp, ship = self._xp, self.inside[1:] & self.inside[:-1]
        of_sea = mean(self._products, self.sea[1:] & self.sea[:-1], 0.0)
        total = (self._products * ship).sum() - ship.sum() * of_sea
        shifts = self.beam.band * np.linspace(-0.5, 0.5, 65)
        power = self.beam.power(single(_GRID - shifts[:, None]))
        kept = power * self.passed(_GRID)
        # Where only a sidelobe is left, the phase no longer rises with the shift.
        seen = kept.sum(1) > LEAST_SEEN * power.sum(1)
        some = xp.clip(np.arange(len(shifts)), *first_and_last(seen))
        shift = xp.interp(xp.angle(total), xp.angle((kept * _LAG).sum(1))[some], shifts[some])
        return xp.where((total != 0) & seen.any(), shift, np.nan)

    def _filters(self, shift: Values, floor: Values) -> tuple[Values, Values, Values]:
        """For each bin: what whitens the ship, the score's weight, and the ship's power.

        The whitened spectrum is made even, and the weight odd, about the middle of what is seen.
        A point then scores zero in every pixel, so that no weighting of them can bias the shift.
        """
        xp, frequency = self._xp, np.fft.fftshift(self._frequency)
        power, later, earlier = self.beam.power(frequency - shift - _STEPS)
        level = power / (power + floor) * self._clear
        mirror = sum(first_and_last(level >= level.max() / 2)) - np.arange(len(level))
        level = xp.minimum(level, xp.pad(level, 1).take(mirror + 1, mode="clip"))
        change = xp.log((later + floor) / (earlier + floor)) / (2 * _STEPS[1])
        odd = (change - change.take(mirror, mode="clip")) / 2
        gain, odd, power = xp.fft.ifftshift(
            xp.stack([level / xp.sqrt(power + 1e-12), odd, power]), 1
        )
        return gain, odd, power

    def _score(self, shift: Values, floor: Values) -> tuple[Values, Values, Values]:
        """Each column's part of Newton's step from a trial shift, its share of the information,
        and the variance of the shift if the ship were pure speckle.
        """
        xp, (gain, change, beam) = self._xp, self._filters(shift, floor)
        x, y = (
            self._fft.ifft(self._bins * single(part)[:, None], axis=0)[: len(self.pixels)]
            for part in (gain, gain * change)
        )
        power, cross = _power(x), (y * x.conj()).real
        level, of_sea = (mean(moment, self.sea, 0.0) for moment in (power, cross))
        _, later, earlier = self.beam.power(self._frequency - shift - _STEPS)
        energy = nonzero(gain**2 @ beam, np.nan)
        spread = gain**2 * beam @ change**2 / energy
        slope = gain**2 * change @ (later - earlier) / (2 * _STEPS[1, 0] * energy)

        local = smoothed(power, 0.8 * self.cell, self._patch.shape)
        own = xp.clip(1 - level / xp.maximum(local, 1e-30), 0, 1)
        peaks = xp.maximum(power.max(0, keepdims=True), power.max(1, keepdims=True))
        soft = 2 * level + FLOOR * peaks + 1e-30
        weights = xp.square(xp.square(own)) / (power + soft)
        # By Stein's lemma, Gaussian sea adds this share of its own moments to a weighted pixel.
        share = soft / (power + soft)
        # Some of the sea passes for ship by chance, as much in the box as round it.
        inside, parts = self.inside[:, self._columns], []
        for part in weights * (cross - share * of_sea), weights * (power - share * level):
            within = part[:, self._columns] * inside
            parts.append(within.sum(0) - mean(part, self.sea, 0.0) * inside.sum(0))
        total = nonzero(slope * xp.maximum(parts[1].sum(), 0), np.nan)
        cells = xp.maximum(_count(within) / self.cell.prod() * 2, 1)
        return parts[0] / total, parts[1] * slope / total, spread / slope**2 / cells


def kept_band(patch: Patch, beam: Beam) -> Values:
    """The band that a processor kept of an antenna's beam, if the patch's spectrum has its edges.

    They are a fall of 13 dB or more on both sides, which is far steeper than the beam's own.
    """
    xp, rows, bins = namespace(patch.values), patch.shape[0], np.arange(256)
    hann = single(xp.sin(np.pi * xp.arange(len(patch.values)) / (rows - 1)) ** 2)
    power = _power(transforms(patch.values).fft(_peak_of_one(patch.values).T * hann, 512))
    power = (power / nonzero(power.mean(1, keepdims=True))).sum(0)
    frequency, sides = xp.asarray(bins / 512), xp.stack([power[:256], power[:255:-1]])
    level = sides / (beam.power(frequency) + FLOOR)
    blur = xp.ceil(512 * xp.maximum(1.5 / rows, 0.025)).astype(int)
    falls = (level > 20 * level.take(bins + 2 * blur, 1, mode="clip")).all(0)
    falls &= bins + 2 * blur < len(bins)
    first = falls.argmax()
    beyond = ((level / level[:, first, None]).mean(0) < 0.5) & (bins >= first)
    edged = (rows >= 32) & falls.any() & ((first + blur) / 512 >= beam.width / 4)
    edge = frequency[xp.maximum(beyond.argmax(), first)]
    return xp.where(edged, xp.minimum(2 * edge, beam.band), beam.band)


def _peak_of_one(pixels: Values) -> Values:
    """So that squaring is safe in any unit."""
    return (pixels / nonzero(abs(pixels).max())).astype(np.complex64)


def _power(values: Values) -> Values:
    return abs(values) ** 2


def _sea_of(power: Values, box: Values, cell: Values) -> Values:
    """The pixels beyond a box that are not bright, and not under something bright's sidelobes."""
    xp, sea = namespace(power), (power > 0) & ~box
    level = quantile(power, sea, 0.5) / math.log(2)
    bright = power * (power > 8 * level)
    down, across = (1 / (1 + 20 * apart**2) for apart in map(distances, power.shape, cell))
    spilt = down @ bright + bright @ across
    clear = sea & (spilt < level / 2)
    enough = xp.count_nonzero(clear) >= xp.count_nonzero(sea) / 10
    return xp.where(enough, clear, sea & (spilt <= quantile(spilt, sea, 0.5)))


def _count(weights: Values) -> Values:
    """How many equal weights these are worth."""
    return weights.sum() ** 2 / nonzero((weights**2).sum())


def _error(residuals: Values, shares: Values, variance: Values, cell: Values) -> Values:
    """The standard error of a sum over columns, which are correlated over a `cell` or two.

    Few columns show their scatter poorly, so it is pooled with the `variance` that theory gives.
    """
    xp = namespace(residuals)
    span = xp.ceil(2 * cell)
    scatter = residuals @ xp.maximum(1 - distances(len(residuals), span), 0) @ residuals
    free = xp.maximum(_count(shares) / span - 1, 0)
    return xp.sqrt(((free + 1) * scatter + PRIOR_COLUMNS * variance) / (free + PRIOR_COLUMNS))
