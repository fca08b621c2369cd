"""Land masks, against a test of each pixel's own longitude and latitude."""

import json

import numpy as np
import PIL.Image
import pytest
import rasterio
import rasterio.warp
from products import write_tiff

from sarjax.errors import InputError
from sarjax.formats.products.opening import open_product, read_land_mask

SHAPE = 150, 203
# Turned by 12 degrees as an orbit is, with pixels of 100 m, astride the antimeridian at 51 north.
PLACED = {
    "crs": "EPSG:32660",
    "transform": rasterio.Affine(97.8, -20.8, 702e3, -20.8, -97.8, 5.67e6),
}


def ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def is_land(longitude, latitude):
    """All the world south of a parallel, but for a lake."""
    lake = (np.abs(longitude + 179.95) < 0.025) & (np.abs(latitude - 51.025) < 0.025)
    return (latitude < 51.075) & ~lake


@pytest.fixture
def product(tmp_path):
    with open_product(
        write_tiff(tmp_path / "scene.tif", np.ones(SHAPE, np.uint16), **PLACED)
    ) as opened:
        yield opened


@pytest.fixture
def expected():
    y, x = np.indices(SHAPE).reshape(2, -1) + 0.5
    a, b, c, d, e, f = tuple(PLACED["transform"])[:6]
    mapped = a * x + b * y + c, d * x + e * y + f
    longitude, latitude = np.array(rasterio.warp.transform(PLACED["crs"], "EPSG:4326", *mapped))
    assert longitude.min() < -179.9 and longitude.max() > 179.9
    return is_land(longitude, latitude).reshape(SHAPE)


def test_polygons_of_the_world_are_laid_over_a_scene(tmp_path, product, expected):
    rings = [ring(-180, -90, 180, 51.075), ring(-179.975, 51, -179.925, 51.05)]
    bow_tie = [[[0, 60, 5], [1, 61, 5], [1, 60, 5], [0, 61, 5], [0, 60, 5]]]
    geometries = {"type": "MultiPolygon", "coordinates": [rings]}, None
    geometries += ({"type": "Polygon", "coordinates": bow_tie},)
    features = [{"type": "Feature", "geometry": geometry} for geometry in geometries]
    text = json.dumps({"type": "FeatureCollection", "features": features})
    (tmp_path / "land.geojson").write_text(text, encoding="utf-8-sig")
    land = read_land_mask(tmp_path / "land.geojson")(product)
    assert 0.2 < expected.mean() < 0.8 and np.sum(land((0, 0), SHAPE) != expected) <= 3
    assert np.array_equal(land((40, 77), (90, 50)), land((0, 0), SHAPE)[40:130, 77:127])


def test_a_raster_round_the_world_is_laid_over_a_scene(tmp_path, product, expected):
    latitude, longitude = np.mgrid[51.1875:50.9:-0.025, -179.9875:180:0.025]
    values = np.where(is_land(longitude, latitude), 1, np.where(longitude > 0, 255, 0))
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.025, 0, -180, 0, -0.025, 51.2)}
    path = write_tiff(tmp_path / "land.tif", values.astype(np.uint8), nodata=255, **grid)
    assert np.sum(read_land_mask(path)(product)((0, 0), SHAPE) != expected) <= 3


def test_a_plain_mask_is_pixel_for_pixel_in_every_window(tmp_path, product, monkeypatch):
    monkeypatch.setattr("sarjax.detection.raster.BLOCK", (40, 50))
    land = np.random.default_rng(0).random(SHAPE) < 0.3
    PIL.Image.fromarray(land).save(tmp_path / "land.png")
    masked = product.masked(read_land_mask(tmp_path / "land.png")(product))
    sea = np.pad(~land, 20)
    for y, x in (-20, -20), (13, 61), (100, 147):
        window = masked.amplitude((y, x), (70, 75))
        assert np.array_equal(window, sea[y + 20 : y + 90, x + 20 : x + 95])
    assert masked.land.share_of(masked.overview) == pytest.approx(land.mean())
    dots = np.array([[x, 9, x + 1, 10] for x in range(203)], float)
    assert np.array_equal(masked.land.holds(dots), land[9]) and product.land is None

    with pytest.raises(InputError, match=r"203 x 150 pixels.*150 x 203"):
        read_land_mask(write_tiff(tmp_path / "turned.tif", land.T.astype(np.uint8)))(product)


def test_land_that_is_elsewhere_masks_nothing(tmp_path, product):
    path = tmp_path / "land.json"
    for coordinates in [[ring(10, 10, 20, 20)]], []:
        path.write_text(json.dumps({"type": "MultiPolygon", "coordinates": coordinates}))
        assert not read_land_mask(path)(product)((0, 0), SHAPE).any()
    plain = write_tiff(tmp_path / "plain.tif", np.ones(SHAPE, np.uint16))
    with open_product(plain) as unplaced, pytest.raises(InputError, match="not georeferenced"):
        read_land_mask(path)(unplaced)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1"),
        ("[1, 2]", "not GeoJSON"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, 1]]]}', "not GeoJSON"),
        ('{"type": "LineString", "coordinates": [[0, 0], [1, 1]]}', "LineString"),
        (json.dumps({"type": "Polygon", "coordinates": [ring(5e5, 6e6, 6e5, 7e6)]}), "EPSG:4326"),
        (json.dumps({"type": "Polygon", "coordinates": [ring(49, -123, 50, -122)]}), "that order"),
    ],
)
def test_what_is_not_land_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "land.geojson").write_text(text)
    with pytest.raises(InputError, match=f"land.geojson: .*{message}"):
        read_land_mask(tmp_path / "land.geojson")
