"""Each ship's radial speed, drift and recorded aperture, and where a moving one truly is."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from sarjax._backend.patches import Patch, over_patches
from sarjax._backend.portable import Values, namespace
from sarjax.detection.aperture import Ends, ends_of
from sarjax.detection.raster import Raster
from sarjax.detection.survey import down_the_rows
from sarjax.detection.tiling import LONGEST_M
from sarjax.imaging.doppler import UNKNOWN, Beam, Estimate, Spectrum, kept_band
from sarjax.physics.radar import Radar

MARGIN, LONGEST = 40, 512
"""The sea that is read on each side of a box, and the most of a box that is, in pixels."""

SEA_MPS = 0.7
"""How far the sea's own radial speed strays from zero, with its waves and current. A processor
that centres its band on a wider sea's Doppler is as far off."""

POINTING_HZ = 100 / math.sqrt(3)
"""How far a beam strays from a centroid that is only stated: by up to 100 Hz."""

VELOCITY_ERROR = 3e-4
"""The part by which a velocity that is only stated may be off, without a blur that shows."""

ONE_SIDED = 0.1
"""In beams, the error that a cut aperture adds. With one flank of the beam missing, a shift cannot
be told from an echo that fades, as it does with aspect or the receiver's gain."""

ENOUGH = 0.7
"""Nothing is measured with less than this share of a ship's aperture, or of a still one's."""


class Motion(NamedTuple):
    """What the phase shows of each ship, as floats or arrays. NaN is unknown.

    These are physical, and so mean the same for any radar.
    """

    radial_mps: np.ndarray
    """Along the line of sight, positive away from the radar, as the beam crossed it."""
    radial_error_mps: np.ndarray
    drift_mps: np.ndarray
    """The speed along the flight that would move its image so between sub-apertures. A radial
    acceleration `a` adds `-a R / (2 V)`."""
    drift_error_mps: np.ndarray
    recorded: np.ndarray
    """The share of its aperture's energy that was recorded."""
    unambiguous_mps: np.ndarray
    radial_doubt: np.ndarray
    """The relative error of the radial speed's scale, which `radial_error_mps` leaves out."""

    @classmethod
    def unknown(cls, count: int) -> "Motion":
        return cls(*np.full((len(cls._fields), count), np.nan))


class Surroundings(NamedTuple):
    """The patch round a ship, and what its radar makes of a shift and a drift there."""

    patch: Patch
    rows: Values
    columns: Values
    """The middle of its box, and half of its side, along each."""
    beam: Beam
    stated_band: Values | None
    """None where the pixels may show a narrower one than the beam's."""
    range_band: Values
    ends: Ends
    per_shift: Values | None
    """In m/s, or None where no speed shifts the beam."""
    per_drift: Values
    pointing_mps: Values
    velocity_error_mps: Values
    smear_mps: Values
    """The drift that would make its box so much longer than any hull."""


def motion_of(raster: Raster, boxes: Float[np.ndarray, "ships 4"]) -> Motion:
    """Measures the ship in each box of an SLC whose radar is known."""
    ends, (order, indices) = ends_of(raster, boxes), down_the_rows(boxes, "measuring")
    table = np.empty((len(boxes), len(Motion._fields)))
    ships = (surroundings(raster, boxes[index], ends[index]) for index in indices)
    table[order] = np.reshape(over_patches(measured, ships), table.shape)
    return Motion(*table.T)


def surroundings(raster: Raster, box: Float[np.ndarray, " 4"], ends: Ends) -> Surroundings:
    middle, half = (box[:2] + box[2:]) / 2, np.clip(box[2:] - box[:2], 1, LONGEST) / 2 + 1
    # Within the image, so that a small one's transform is no longer than it.
    first = np.clip(middle - half - MARGIN, 0, np.subtract(raster.shape[::-1], 1)).astype(int)
    last = np.clip(middle + half + MARGIN, first + 1, raster.shape[::-1]).astype(int)
    (x, y), (columns, rows), (left, top) = middle - first, (last - first).tolist(), first.tolist()
    pixels, beam = raster.baseband((top, left), (rows, columns), (y, x))
    radar, centred = raster.radar, beam.band < 1  # By a processor, on the sea's Doppler.
    # A speed v along the flight lowers the azimuth FM rate by the part 2 v / V.
    rate = radar.azimuth_rate_hz_per_s(range_m := raster.range_m(middle[0]))
    smear_m = max((box[3] - box[1]) * radar.azimuth_step_m - LONGEST_M, 0.0)
    return Surroundings(
        Patch.of(pixels),
        np.array([y, half[1]]),
        np.array([x, half[0]]),
        beam,
        stated_band=beam.band if centred or beam.edge is not None else None,
        range_band=radar.bandwidth_hz / radar.sample_rate_hz,
        ends=ends,
        per_shift=-radar.wavelength_m * radar.prf_hz / (2 * beam.gain) if beam.gain else None,
        per_drift=-radar.velocity_mps * rate / (2 * radar.prf_hz**2),
        pointing_mps=SEA_MPS if centred else POINTING_HZ * radar.wavelength_m / 2,
        velocity_error_mps=0.0 if centred else VELOCITY_ERROR * radar.velocity_mps,
        smear_mps=smear_m / (2 * radar.aperture_s(range_m)),
    )


def measured(ship: Surroundings) -> Values:
    """Its row of `Motion`. The code is `portable`."""
    patch, beam, xp = ship.patch, ship.beam, namespace(ship.patch.values)
    if ship.stated_band is None:
        beam = dataclasses.replace(beam, band=kept_band(patch, beam))
    rows, columns = (
        abs(np.arange(count) + 0.5 - middle) <= half
        for count, (middle, half) in zip(patch.values.shape, (ship.rows, ship.columns), strict=True)
    )
    spectrum = Spectrum(
        patch, xp.outer(rows, columns), beam, ship.range_band, ship.ends.recorded_band(beam)
    )
    shift = Estimate(0.0, 0.0) if ship.per_shift is None else spectrum.ship_shift()
    recorded = xp.minimum(spectrum.seen(0), spectrum.seen(xp.nan_to_num(shift.value)))
    radial, limit = UNKNOWN, math.nan
    if ship.per_shift is not None:
        shift = shift._replace(error=xp.hypot(shift.error, ONE_SIDED * beam.width * (recorded < 1)))
        radial = _against_sea(spectrum, shift, ship.per_shift, ship.pointing_mps)
        limit = abs(ship.per_shift) * beam.band / 2
    drift, error = (each * ship.per_drift for each in spectrum.drift(shift.value))
    if ship.per_shift is None:  # Waves leave a long smear's looks unlike, with many chance peaks.
        error = xp.hypot(error, xp.maximum(ship.smear_mps - abs(drift), 0))
    drift = Estimate(drift, xp.hypot(error, ship.velocity_error_mps))
    known = (recorded >= ENOUGH) & ~xp.isnan(shift.value)
    return xp.array([*radial.where(known), *drift.where(known), recorded, limit, beam.doubt])


def _against_sea(
    spectrum: Spectrum, shift: Estimate, per_shift: Values, pointing: Values
) -> Estimate:
    """A ship's radial speed. Its shift and the sea's share the beam's pointing error, and the sea
    has a speed of its own, so each of the two references counts by its variance.
    """
    spread = (pointing**2 + SEA_MPS**2) ** 0.5
    sea, trust = spectrum.sea_shift(spread / abs(per_shift)), (pointing / spread) ** 2
    speed = (shift.value - trust * sea.value) * per_shift
    errors = shift.error * per_shift, trust * sea.error * per_shift, pointing * SEA_MPS / spread
    return Estimate(speed, sum(error**2 for error in errors) ** 0.5)


def true_places(
    raster: Raster, boxes: Float[np.ndarray, "ships 4"], radial_mps: Float[np.ndarray, " ships"]
) -> Float[np.ndarray, "ships 2"]:
    """The x and y at which each ship was as the beam crossed it, or NaN where its speed is."""
    places = (boxes[:, :2] + boxes[:, 2:]) / 2
    places[np.isnan(radial_mps)] = np.nan
    for index in np.flatnonzero(np.isfinite(radial_mps)):
        off_m = displacement_m(radial_mps[index], raster.radar, raster.range_m(places[index, 0]))
        places[index] -= np.divide(off_m, raster.grid.step_m)[::-1]
    return places


def displacement_m(speed_mps: float, radar: Radar, range_m: float) -> tuple[float, float]:
    """Where a ship's image at `range_m` lies from the ship, in azimuth and slant range.

    Focusing takes Doppler for an angle. So the image keeps the ship's distance, and is turned from
    the beam's squint `a` to `sin(b) = sin(a) - v / V`. At broadside that is `-R v / V` in azimuth.
    """
    true = radar.squint()
    seen = math.asin(math.sin(true) - speed_mps / radar.velocity_mps)
    distance = range_m / math.cos(seen)
    return distance * (math.sin(seen) - math.sin(true)), range_m - distance * math.cos(true)
