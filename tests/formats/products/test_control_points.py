"""Control points with heights, against the geometry of a side-looking radar."""

from xml.etree import ElementTree

import numpy as np
import products
import pytest

from sarjax.formats.products.geolocation import ControlPoints, Orbit, earth_centred

ALTITUDE_M, METRES_PER_DEGREE = 700e3, np.array([111_319.5, 110_574.3])
GRID = np.stack(np.meshgrid(np.linspace(0, 8000, 11), np.linspace(0, 6000, 8)), -1).reshape(-1, 2)
SCATTERED = np.random.default_rng(0).uniform(0, [8000, 6000], (40, 2))


def seen(pixels, heights_m):
    """A radar flies north over a flat Earth and looks east, with 5 m a pixel in slant range."""
    slant_m = 820e3 + 5 * pixels[:, 0]
    east_m = np.sqrt(slant_m**2 - (ALTITUDE_M - heights_m) ** 2) - 430e3
    return np.c_[east_m, 5 * pixels[:, 1]] / METRES_PER_DEGREE[None]


def hills(pixels):
    """Sea to the west, and rough land to the east."""
    return np.random.default_rng(1).uniform(0, 900, len(pixels)) * (pixels[:, 0] > 3000)


def distance_m(a, b):
    return np.linalg.norm(earth_centred(a) - earth_centred(b), axis=1).max()


@pytest.mark.parametrize("pixels", [GRID, SCATTERED], ids=["grid", "scattered"])
@pytest.mark.parametrize("axes", [[0, 1], [1, 0]], ids=["range across", "range down"])
@pytest.mark.parametrize(("shore_m", "told_m"), [(0, None), (1134, None), (0, 40)])
def test_a_ship_among_hills_is_put_on_the_water(pixels, axes, shore_m, told_m):
    heights_m, ships = shore_m + hills(pixels), np.array([[3300.0, 2000], [6100, 4100]])
    places, true = seen(pixels, heights_m), seen(ships, told_m or shore_m)
    lowered = ControlPoints(pixels[:, axes], places, heights_m, told_m)
    assert distance_m(lowered.to_ground(ships[:, axes]), true) < 3
    assert distance_m(ControlPoints(pixels, places).to_ground(ships), true) > 200


def test_heights_that_moved_no_point_move_no_ship():
    places = seen(GRID, 0) + np.random.default_rng(2).normal(0, 1e-5, GRID.shape)
    assert distance_m(ControlPoints(GRID, places, hills(GRID)).to_ground(GRID), places) < 6


@pytest.mark.parametrize("name", [products.STRIPMAP, products.IW])
def test_a_real_grid_is_lowered_to_where_its_orbit_puts_the_sea(real_data, name, record_property):
    text = (real_data / "metadata" / name).read_text()
    root, grid = ElementTree.fromstring(text), products.geolocation_grid(text)
    points, vectors = list(root.iter("geolocationGridPoint")), list(root.iter("orbit"))

    def seconds(entries, key):
        times = np.array([entry.findtext(key) for entry in entries], "datetime64[us]")
        return (times - np.datetime64(points[0].findtext("azimuthTime"))) / np.timedelta64(1, "s")

    times_s = seconds(points, "azimuthTime")
    track = np.array([[float(v.findtext(f"position/{axis}")) for axis in "xyz"] for v in vectors])
    range_m = np.array([float(point.findtext("slantRangeTime")) for point in points]) * 149_896_229
    sea = Orbit(seconds(vectors, "time"), track, times_s.max()).places(times_s, range_m, 0.0)
    lowered = ControlPoints(grid[:, :2], grid[:, 2:4], grid[:, 4]).to_ground(grid[:, :2])
    before, after = distance_m(grid[:, 2:4], sea), distance_m(lowered, sea)
    record_property(f"{name[14:17]} from sea level, as stated and lowered, m", (before, after))
    assert before > 2000 and after < 10
