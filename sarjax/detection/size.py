"""Each detected ship's place, length, beam, axis and oriented box."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float

from sarjax._backend.patches import over_patches
from sarjax.boxes import Boxes
from sarjax.detection.ground import ground_at, on_ground
from sarjax.detection.hull_fit import Hull, Window, fit_hull, window_of
from sarjax.detection.raster import Raster
from sarjax.detection.survey import down_the_rows

MOST_PIXELS = 2**23
"""A box whose window has more is no hull, and is not read."""

CORNERS = tuple(f"{axis}{number}" for number in (1, 2, 3, 4) for axis in "xy")
"""The columns of the oriented box."""

_HALVES = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2


def sizes_of(
    raster: Raster,
    boxes: Float[np.ndarray, "ships 4"],
    wanted: Bool[np.ndarray, " ships"] | None = None,
) -> dict[str, np.ndarray]:
    """Each ship's place, size and geometry, by the names of detections.csv. NaN is unknown.

    Args:
        raster: What the ships were found in.
        boxes: Their boxes, in its pixels.
        wanted: The boxes to fit hulls in, by default all. The others are nobody's neighbours.
    """
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    ground = ground_at(raster, middles)
    table = np.full((len(boxes), len(Hull._fields)), np.nan)
    rows = np.arange(len(boxes)) if wanted is None else np.flatnonzero(wanted)
    table[rows] = _hulls(raster, boxes[rows], ground.to_ground[rows])
    x, y, length, beam, axis, axis_error = table.T

    cosine, sine = np.cos(axis), np.sin(axis)
    sides = np.stack([length * cosine, -beam * sine, length * sine, beam * cosine], axis=-1)
    seen = np.isfinite(axis)
    sides_px = np.full((len(boxes), 2, 2), np.nan)
    sides_px[seen] = np.linalg.solve(ground.to_ground[seen], sides[seen].reshape(-1, 2, 2))
    corners = np.c_[x, y][:, None] + np.einsum("nij,cj->nci", sides_px, _HALVES)
    in_raster, in_input, turn = _into_input(raster, boxes)
    corners = (in_input + (corners - in_raster) @ turn).round(2)
    length_px, beam_px = np.linalg.norm(sides_px, axis=1).T

    metre = 1.0 if ground.in_metres else np.nan
    bearing = ground.rows_bearing + axis * np.sin(ground.across_bearing - ground.rows_bearing)
    longitude, latitude = on_ground(raster, middles).round(7).T
    flies = np.where(np.isfinite(ground.shift_s), 1, np.nan)
    return {
        "longitude": longitude,
        "latitude": latitude,
        "length_m": (metre * length).round(1),
        "beam_m": (metre * beam).round(1),
        "length_px": length_px.round(1),
        "beam_px": beam_px.round(1),
        "axis_deg": _degrees(axis, 180),
        "axis_error_deg": np.degrees(axis_error).round(1),
        "bearing_deg": _degrees(bearing, 180),
        "corners": corners,
        **dict(zip(CORNERS, corners.reshape(-1, 8).T, strict=True)),
        "incidence_deg": np.degrees(ground.incidence).round(2),
        "track_deg": _degrees(flies * ground.rows_bearing, 360),
        "look_deg": _degrees(flies * ground.across_bearing, 360),
        "shift_s": ground.shift_s.round(2),
        "image_width": np.full(len(boxes), raster.input_shape[1]),
        "image_height": np.full(len(boxes), raster.input_shape[0]),
    }


def _hulls(raster: Raster, boxes: np.ndarray, to_ground: np.ndarray) -> np.ndarray:
    """A row of `Hull` for each box, in the raster's pixels."""
    (firsts, lasts), cell = window_of(boxes), _cell_px(raster)
    fitted = np.prod(lasts - firsts, axis=1, dtype=float) <= MOST_PIXELS
    fitted = np.flatnonzero(fitted & (abs(np.linalg.det(np.nan_to_num(to_ground))) > 0))
    order, places = down_the_rows(boxes[fitted], "sizing")

    def windows() -> Iterator[Window]:
        for place in places:
            first, last = firsts[index := fitted[place]], lasts[index]
            (x, y), (columns, rows) = first.tolist(), (last - first).tolist()
            amplitude = raster.amplitude((y, x), (rows, columns))
            beside = (boxes[:, :2] < last).all(1) & (boxes[:, 2:] > first).all(1)
            beside[index] = False
            power, origin = np.square(amplitude / (amplitude.max() or 1)), np.tile(first, 2)
            box, others = boxes[index] - origin, boxes[beside] - origin
            yield Window.of(power, box, to_ground[index], others, cell)

    table = np.full((len(boxes), len(Hull._fields)), np.nan)
    table[fitted[order]] = np.reshape(over_patches(fit_hull, windows()), (-1, len(Hull._fields)))
    table[:, :2] += firsts
    return table


def _cell_px(raster: Raster) -> np.ndarray | None:
    """An SLC's resolution along x and y."""
    if not raster.has_radar:
        return None
    radar = raster.radar
    azimuth = radar.prf_hz / radar.doppler_bandwidth_hz(raster.grid.middle_range_m)
    return np.maximum([radar.sample_rate_hz / radar.bandwidth_hz, azimuth], 1)


def corners_in_raster(raster: Raster, ships: Boxes) -> Float[np.ndarray, "ships 4 2"]:
    """The `corners` of ships whose boxes are in a raster's pixels, in those pixels too."""
    middles, in_input, turn = _into_input(raster, ships.boxes)
    return middles + (ships.corners - in_input) @ turn.mT


def _into_input(raster: Raster, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box's middle, that in the file's pixels, and how offsets from it are turned there.

    So corners go with their box, which may straddle two bursts.
    """
    middles = np.tile((boxes[:, :2] + boxes[:, 2:]) / 2, 2)
    origin = raster.to_input(middles)[:, None, :2]
    stepped = [raster.to_input(middles + step)[:, :2] for step in 1e-3 * np.tile(np.eye(2), 2)]
    turn = np.round((np.stack(stepped, axis=1) - origin) / 1e-3).clip(-1, 1)
    return middles[:, None, :2], origin, turn


def _degrees(angle: np.ndarray, period: float) -> np.ndarray:
    return (np.degrees(angle).round(1) % period).round(1)
