"""How a raster's pixels lie on the ground, and how its radar saw them."""

import math
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float
from scipy.optimize import brentq

from sarjax.detection.raster import Raster

Points = Float[np.ndarray, "points 2"]
Numbers = Float[np.ndarray, " points"]

EQUATORIAL_RADIUS_M, FLATTENING = 6_378_137.0, 1 / 298.257223563
MEAN_RADIUS_M, GM = 6_371_000.0, 3.986004418e14
_ECCENTRICITY2 = FLATTENING * (2 - FLATTENING)

ORBITS_M = 400e3, 900e3
RETROGRADE_RAD_PER_S = 7.292115e-5 * math.sin(math.radians(8))
"""The part of the Earth's turning that adds to the speed of a sun-synchronous orbit."""

USUAL_INCIDENCE = math.radians(35)
"""What an axis and a state assume where the incidence is not known."""


class Ground(NamedTuple):
    """The geometry at some pixels. Angles are in radians, and NaN is unknown."""

    to_ground: Float[np.ndarray, "points 2 2"]
    """From offsets in x and y to those along rising rows, and across them toward rising columns."""
    in_metres: bool
    """If not, only its angles hold."""
    rows_bearing: Numbers
    across_bearing: Numbers
    """Of those two directions, clockwise from north."""
    incidence: Numbers
    shift_s: Numbers
    """Metres on the ground by which each m/s of radial speed moves an image back up the rows."""


@runtime_checkable
class Ranged(Protocol):
    """Georeferencing that knows the radar's speed, and its slant range to each x and y."""

    speed_mps: float

    def range_m(self, pixels: np.ndarray) -> np.ndarray: ...


def ground_at(raster: Raster, pixels: Points) -> Ground:
    """The geometry at each x and y. An incidence that the raster states outranks one it implies."""
    stated, ones = raster.incidence, np.ones(len(pixels))
    angle = implied_incidence(raster) if stated is None else stated
    angles, shift_s, slant_step_m = angle * ones, np.nan * ones, np.nan * ones
    if (placed := raster.geolocation) is not None:
        here = on_ground(raster, pixels)
        by_column, by_row = (offsets_m(here, on_ground(raster, pixels + d)) for d in np.eye(2))
        rows_bearing = np.arctan2(*by_row.T)
        turn = np.arctan2(*by_column.T) - rows_bearing
        wide, tall = np.hypot(*by_column.T), np.hypot(*by_row.T)
        skew, wide = wide * np.cos(turn), wide * np.abs(np.sin(turn))
        bearings, in_metres = (rows_bearing, rows_bearing + np.sign(np.sin(turn)) * np.pi / 2), True
    else:
        in_metres = (spacing := raster.spacing_m) is not None
        tall, wide = np.outer((1.0, 1.0) if spacing is None else spacing, ones)
        skew, bearings = 0 * ones, (np.nan * ones,) * 2
        if raster.has_phase and in_metres:
            in_metres = math.isfinite(angle)
            wide /= math.sin(angle if in_metres else USUAL_INCIDENCE)
    if raster.has_radar:
        range_m, step_m = np.array([raster.range_m(x) for x in pixels[:, 0]]), raster.grid.step_m
        shift_s = range_m / raster.radar.velocity_mps * tall / step_m[0]
        slant_step_m = step_m[1] * ones
    elif isinstance(placed, Ranged):
        range_m = placed.range_m(pixels)
        shift_s = range_m / placed.speed_mps
        slant_step_m = placed.range_m(pixels + np.eye(2)[0]) - range_m
    if placed is not None and stated is None:
        sine = slant_step_m / wide
        angles = np.arcsin(np.where((sine > 0.01) & (sine < 1), sine, np.nan))
    to_ground = np.stack([skew, tall, wide, 0 * wide], axis=-1).reshape(-1, 2, 2)
    return Ground(to_ground, in_metres, *bearings, angles, shift_s)


def implied_incidence(raster: Raster) -> float:
    """That of an SLC from a satellite, as a spacing on the ground short of `V / PRF` shows one to
    be, or else NaN.
    """
    if not raster.has_radar or (spacing := raster.spacing_m) is None:
        return math.nan
    if not spacing[0] < 0.99 * raster.grid.step_m[0]:
        return math.nan
    return orbit_incidence(raster.radar.velocity_mps, raster.grid.middle_range_m)


def orbit_incidence(velocity_mps: float, range_m: float) -> float:
    """The incidence from the low sun-synchronous orbit that has this effective velocity, or NaN.

    That velocity is the geometric mean of the satellite's and of its beam's over the ground.
    """

    def excess(radius_m: float) -> float:
        speed = math.sqrt(GM / radius_m) + RETROGRADE_RAD_PER_S * radius_m
        ratio = (radius_m**2 + MEAN_RADIUS_M**2 - range_m**2) / (2 * radius_m**2)
        return speed**2 * ratio - velocity_mps**2

    lowest, highest = (MEAN_RADIUS_M + height_m for height_m in ORBITS_M)
    if excess(lowest) * excess(highest) >= 0:
        return math.nan
    radius_m = brentq(excess, lowest, highest)
    cosine = (radius_m**2 - MEAN_RADIUS_M**2 - range_m**2) / (2 * MEAN_RADIUS_M * range_m)
    return math.acos(cosine) if 0.5 < cosine < 0.97 else math.nan


def on_ground(raster: Raster, pixels: Points) -> Points:
    """The longitude and latitude of each x and y, or NaN."""
    places, known = np.full(pixels.shape, np.nan), np.isfinite(pixels).all(1)
    if raster.geolocation is not None and known.any():
        places[known] = raster.geolocation.to_ground(pixels[known])
    return places


def earth_centred(places: Points) -> Float[np.ndarray, "points 3"]:
    """Points on the ellipsoid, in metres from the Earth's centre."""
    longitude, latitude = np.radians(places).T
    radius = EQUATORIAL_RADIUS_M / np.sqrt(1 - _ECCENTRICITY2 * np.sin(latitude) ** 2)
    across = radius * np.cos(latitude)
    up = radius * (1 - _ECCENTRICITY2) * np.sin(latitude)
    return np.stack([across * np.cos(longitude), across * np.sin(longitude), up], axis=-1)


def east_and_north(places: Points) -> Float[np.ndarray, "points 2 3"]:
    """Those two directions at each place, in the axes of `earth_centred`."""
    (sin_lon, sin_lat), (cos_lon, cos_lat) = (
        np.sin(np.radians(places).T),
        np.cos(np.radians(places).T),
    )
    east = np.stack([-sin_lon, cos_lon, 0 * cos_lon], axis=-1)
    north = np.stack([-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat], axis=-1)
    return np.stack([east, north], axis=1)


def offsets_m(origins: Points, places: Points) -> Points:
    """How far east and north of its origin each nearby place lies."""
    chords = earth_centred(places) - earth_centred(origins)
    return np.einsum("nij,nj->ni", east_and_north(origins), chords)
