"""Land masks, against a test of each pixel's own longitude and latitude."""

import json

import numpy as np
import PIL.Image
import pyogrio.raw
import pytest
import rasterio
import rasterio.warp
import shapely
from products import write_tiff

import sarjax
from sarjax.errors import InputError
from sarjax.formats.products.masks import read_marks
from sarjax.formats.products.opening import open_product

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
    land = read_marks(tmp_path / "land.geojson")(product)
    assert 0.2 < expected.mean() < 0.8 and np.sum(land((0, 0), SHAPE) != expected) <= 3
    assert np.array_equal(land((40, 77), (90, 50)), land((0, 0), SHAPE)[40:130, 77:127])


def test_a_raster_round_the_world_is_laid_over_a_scene(tmp_path, product, expected):
    latitude, longitude = np.mgrid[51.1875:50.9:-0.025, -179.9875:180:0.025]
    values = np.where(is_land(longitude, latitude), 1, np.where(longitude > 0, 255, 0))
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.025, 0, -180, 0, -0.025, 51.2)}
    path = write_tiff(tmp_path / "land.tif", values.astype(np.uint8), nodata=255, **grid)
    assert np.sum(read_marks(path)(product)((0, 0), SHAPE) != expected) <= 3


def test_a_plain_mask_is_pixel_for_pixel_in_every_window(tmp_path, product, monkeypatch):
    monkeypatch.setattr("sarjax.detection.survey.BLOCK", (40, 50))
    land = np.random.default_rng(0).random(SHAPE) < 0.3
    PIL.Image.fromarray(land).save(tmp_path / "land.png")
    masked = product.masked(read_marks(tmp_path / "land.png")(product))
    sea = np.pad(~land, 20)
    for y, x in (-20, -20), (13, 61), (100, 147):
        window = masked.amplitude((y, x), (70, 75))
        assert np.array_equal(window, sea[y + 20 : y + 90, x + 20 : x + 95])
    assert masked.land.share_of(masked.overview) == pytest.approx(land.mean())
    dots = np.array([[x, 9, x + 1, 10] for x in range(203)], float)
    assert np.array_equal(masked.land.holds(dots), land[9]) and product.land is None

    with pytest.raises(InputError, match=r"203 x 150 pixels.*150 x 203"):
        read_marks(write_tiff(tmp_path / "turned.tif", land.T.astype(np.uint8)))(product)


def test_land_that_is_elsewhere_masks_nothing(tmp_path, product):
    path = tmp_path / "land.json"
    for coordinates in [[ring(10, 10, 20, 20)]], []:
        path.write_text(json.dumps({"type": "MultiPolygon", "coordinates": coordinates}))
        assert not read_marks(path)(product)((0, 0), SHAPE).any()
    plain = write_tiff(tmp_path / "plain.tif", np.ones(SHAPE, np.uint16))
    with open_product(plain) as unplaced, pytest.raises(InputError, match="not georeferenced"):
        read_marks(path)(unplaced)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1"),
        ("[1, 2]", "not GeoJSON"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, 1]]]}', "not GeoJSON"),
        ('{"type": "LineString", "coordinates": [[0, 0], [1, 1]]}', "LineString.*radius_m"),
        ('{"type": "Point", "coordinates": [0, 0], "crs": {"properties": {"name": "x"}}}', "crs"),
        (json.dumps({"type": "Polygon", "coordinates": [ring(5e5, 6e6, 6e5, 7e6)]}), "EPSG:4326"),
        (json.dumps({"type": "Polygon", "coordinates": [ring(49, -123, 50, -122)]}), "that order"),
    ],
)
def test_what_is_not_land_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "land.geojson").write_text(text)
    with pytest.raises(InputError, match=f"land.geojson: .*{message}"):
        read_marks(tmp_path / "land.geojson")


def mapped(shapes, system):
    """From the product's own map to another."""

    def convert(at):
        return np.transpose(rasterio.warp.transform(PLACED["crs"], system, *at.T))

    return shapely.transform(shapely.segmentize(shapes, 500), convert)


def write_shapes(path, shapes, system, layer=None, **fields):
    pyogrio.raw.write(
        path,
        shapely.to_wkb(np.array(shapes)),
        [np.array(values) for values in fields.values()],
        list(fields),
        layer=layer,
        geometry_type=shapes[0].geom_type,
        crs=system,
    )
    return path


def on_its_map():
    y, x = np.indices(SHAPE) + 0.5
    a, b, c, d, e, f = tuple(PLACED["transform"])[:6]
    return a * x + b * y + c, d * x + e * y + f


WEST, EAST = shapely.box(690e3, 5.64e6, 706e3, 5.662e6), shapely.box(714e3, 5.66e6, 730e3, 5.68e6)
"""The antimeridian lies between them."""


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson"])
@pytest.mark.parametrize("system", ["EPSG:32660", "EPSG:4326", "EPSG:3857", "EPSG:3413"])
def test_shapes_are_read_in_any_system(tmp_path, product, suffix, system):
    path = write_shapes(tmp_path / f"land.{suffix}", mapped([WEST, EAST], system), system)
    sides = [shapely.contains_xy(side, *on_its_map()) for side in (WEST, EAST)]
    assert min(side.mean() for side in sides) > 0.05
    assert np.sum(read_marks(path)(product)((0, 0), SHAPE) != np.any(sides, 0)) <= 3


@pytest.mark.parametrize(("suffix", "field"), [("shp", "RADIUS"), ("geojson", "radius_m")])
def test_a_point_with_a_radius_is_a_circle_on_the_ground(tmp_path, product, suffix, field):
    # The second lies on the antimeridian, and the third outside the scene.
    middles, radii = [(704e3, 5.662e6), (709.8e3, 5.66e6), (716e3, 5.669e6)], [900, 2500, 3000]
    points = mapped(shapely.points(middles), "EPSG:3857")
    path = write_shapes(tmp_path / f"farm.{suffix}", points, "EPSG:3857", **{field: radii})
    marked, (x, y) = read_marks(path)(product)((0, 0), SHAPE), on_its_map()
    ratios = [np.hypot(x - a, y - b) / r for (a, b), r in zip(middles, radii, strict=True)]
    assert all((ratio < 0.99).sum() > 100 and marked[ratio < 0.99].all() for ratio in ratios)
    assert not marked[np.min(ratios, 0) > 1.01].any()


def test_every_layer_of_a_geopackage_counts(tmp_path, product):
    path, bridge = tmp_path / "all.gpkg", shapely.LineString([(712e3, 5.66e6), (716e3, 5.657e6)])
    write_shapes(path, [WEST], PLACED["crs"], "coast")
    write_shapes(path, mapped([bridge], "EPSG:4326"), "EPSG:4326", "bridges", radius_m=[300.0])
    expected = shapely.contains_xy(WEST.union(bridge.buffer(300)), *on_its_map())
    assert np.sum(read_marks(path)(product)((0, 0), SHAPE) != expected) <= 6


def test_a_shapefile_that_lacks_a_part_is_refused_by_name(tmp_path):
    path = write_shapes(tmp_path / "land.shp", [WEST], PLACED["crs"])
    for part, message in ("prj", "states no CRS"), ("shx", "incomplete"):
        path.with_suffix(f".{part}").unlink()
        with pytest.raises(InputError, match=f"land.shp: .*{message}"):
            read_marks(path)
    path.write_text("<OGRVRTDataSource></OGRVRTDataSource>")
    with pytest.raises(InputError, match=r"no \.shp file"):
        read_marks(path)
    with pytest.raises(InputError, match=r"feature 2 is a Point.*radius_m"):
        points = shapely.points([[0, 0], [1, 1]])
        read_marks(write_shapes(tmp_path / "farm.gpkg", points, "EPSG:4326", radius=[5, np.nan]))


def coast(land_db):
    """Rough land in the left 80 columns, and one ship at sea."""
    random = np.random.default_rng(0)
    amplitude = np.sqrt(random.gamma(4, 1 / 4, (128, 200)))
    fields = np.kron(random.normal(land_db, 3, (16, 10)), np.ones((8, 8)))
    amplitude[:, :80] *= 10 ** (fields / 20)
    amplitude[60:66, 140:160] = 30
    return amplitude


def found_with(tmp_path, amplitude, marked, **options):
    PIL.Image.fromarray(np.broadcast_to(marked, amplitude.shape).copy()).save(tmp_path / "m.png")
    return sarjax.detect(amplitude, method="cfar", land=tmp_path / "m.png", **options)


@pytest.mark.parametrize("land_db", [10, -8], ids=["calm sea", "windy sea"])
def test_the_masks_sense_and_share_are_in_the_result(tmp_path, land_db):
    land = np.arange(200) < 80
    for marked, land_is, sense in (land, None, "not zero"), (~land, "unmarked", "zero"):
        (ship,) = found_with(tmp_path, coast(land_db), marked, land_is=land_is)
        assert ship.box.tolist() == [140, 60, 160, 66]
        assert (ship.land_share, ship.land_sense) == (0.4, f"where m.png is {sense}")


def test_an_inverted_mask_is_refused_unless_its_sense_is_given(tmp_path):
    sea = np.arange(200) >= 80
    with pytest.raises(InputError, match=r"inverted.*m.png.*10 dB.*--land-is unmarked"):
        found_with(tmp_path, coast(10), sea)
    assert (found_with(tmp_path, coast(10), sea, land_is="marked").x < 80).all()


@pytest.mark.parametrize(("columns", "land_is"), [(200, None), (199, "marked"), (0, "unmarked")])
def test_a_mask_that_leaves_no_sea_is_refused(tmp_path, columns, land_is):
    with pytest.raises(InputError, match=r"no sea.*m.png"):
        found_with(tmp_path, coast(0), np.arange(200) < columns, land_is=land_is)


@pytest.mark.parametrize("land_db", [-6, 0, 3])
def test_a_mask_that_leaves_the_rough_side_is_refused(tmp_path, land_db):
    with pytest.raises(InputError, match=r"inverted.*times rougher"):
        found_with(tmp_path, coast(land_db), np.arange(200) >= 80)
