"""Ships that one product shows twice, where its swaths overlap or its bursts meet."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from sarjax.detection.raster import Raster
from sarjax.detection.tiling import LONGEST_M

DRIFT_M = 60.0
"""How far a ship's image may move between two looks, which are up to three seconds apart."""

_RADIUS_M = 6_371_000.0


def seen_before(
    places: Float[np.ndarray, "ships 2"],
    lengths_m: Float[np.ndarray, " ships"],
    earlier: Sequence[SimpleNamespace],
) -> Bool[np.ndarray, " ships"]:
    """Whether each ship, by its longitude and latitude, is one that another swath has shown.

    A swath's edge may leave only one end of a hull, so two middles may be half its length apart.
    The nearest are paired first, and each only once, so that neighbours stay two.
    """
    repeated, placed = np.zeros(len(places), bool), np.flatnonzero(np.isfinite(places).all(1))
    known = [(s.longitude, s.latitude, s.length_m or 0) for s in earlier if s.longitude is not None]
    if not known or not placed.size:
        return repeated
    theirs = np.array(known)
    trees = KDTree(_in_space(places[placed])), KDTree(_in_space(theirs[:, :2]))
    pairs = trees[0].sparse_distance_matrix(
        trees[1], DRIFT_M + LONGEST_M / 2, output_type="ndarray"
    )
    paired = set()
    for index, other, distance_m in np.sort(pairs, order="v").tolist():
        ship = placed[index]
        near = distance_m <= DRIFT_M + np.fmax(lengths_m[ship], theirs[other, 2]) / 2
        if near and not repeated[ship] and other not in paired:
            repeated[ship] = True
            paired.add(other)
    return repeated


def across_bursts(
    raster: Raster, boxes: Float[np.ndarray, "ships 4"]
) -> Bool[np.ndarray, " ships"]:
    """Whether each box, of some that are best first, repeats a better one from the next burst.

    Joined bursts show a still ship once. One that moves may end one burst's rows and then begin
    the next one's. Boxes are in different bursts if their distance is another in the file.
    """
    repeated = np.zeros(len(boxes), bool)
    if len(boxes) < 2 or raster.input_shape[1] != raster.shape[1] or not raster.has_phase:
        return repeated
    moved = raster.to_input(boxes) - boxes
    ahead = moved[:, 1].round()
    if moved[:, 0].any() or not np.ptp(ahead) or (spacing_m := raster.spacing_m) is None:
        return repeated
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2 * spacing_m[None, ::-1]
    pairs = KDTree(middles).query_pairs(DRIFT_M + LONGEST_M, output_type="ndarray")
    for better, worse in sorted(pairs[ahead[pairs[:, 0]] != ahead[pairs[:, 1]]].tolist()):
        a, b = boxes[better], boxes[worse]
        across, down = np.maximum(a[:2], b[:2]) - np.minimum(a[2:], b[2:])
        repeated[worse] |= across < 0 and down * spacing_m[0] <= DRIFT_M and not repeated[better]
    return repeated


def _in_space(places: np.ndarray) -> np.ndarray:
    longitude, latitude = np.radians(places).T
    flat = np.cos(latitude) * np.exp(1j * longitude)
    return _RADIUS_M * np.stack([flat.real, flat.imag, np.sin(latitude)], axis=1)
