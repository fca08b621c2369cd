"""Simulated scenes as SICD and GeoTIFF, checked by sarkit and read back."""

import numpy as np
import pytest
import rasterio
import sarkit.verification
from products import read_nitf, speckle, write_nitf

from sarjax.cli.main import main
from sarjax.formats.image_file import read_image
from sarjax.formats.products.export import write_geotiff, write_sicd
from sarjax.formats.products.geolocation import earth_centred
from sarjax.formats.products.opening import open_product
from sarjax.formats.weights import read_cascade
from sarjax.imaging.image import Image
from sarjax.physics.presets import PRESETS
from sarjax.scenes.acquisition import Acquisition


def complaints(path):
    with path.open("rb") as file:
        checker = sarkit.verification.SicdConsistency.from_file(file)
    checker.check()
    failed = checker.failures(omit_passed_sub=True).values()
    return [(entry["severity"], entry["details"]) for f in failed for entry in f["details"]]


def whole(path):
    with open_product(path) as product:
        return product.image((0, 0), product.shape)


@pytest.fixture(params=["short_cpi", "long_cpi", "radarsat1"])
def scene(request):
    sensor = PRESETS[request.param]
    grid = Acquisition(
        sensor, (61 * sensor.radar.azimuth_step_m, 40 * sensor.radar.range_step_m)
    ).grid
    return request.param, sensor, Image(speckle(grid.shape), grid, sensor.radar)


@pytest.mark.parametrize("scene", PRESETS, indirect=True)
def test_every_presets_sicd_is_consistent(scene, tmp_path):
    name, sensor, image = scene
    write_sicd(tmp_path / "a.nitf", image, sensor, name)
    # RADARSAT-1 samples at 1.07 times its bandwidth, where sarkit advises 1.1.
    advice = [("Warning", "Row OSR >= 1.1")] if name == "radarsat1" else []
    assert complaints(tmp_path / "a.nitf") == advice


def test_both_read_back_as_written_and_in_the_same_place(scene, tmp_path):
    name, sensor, image = scene
    write_sicd(tmp_path / "a.nitf", image, sensor, name)
    write_geotiff(tmp_path / "a.tif", image, sensor)
    pixels, places = np.array([[20.5, 30.5], [3.0, 55.0], [20.5, 50.5], [30.5, 30.5]]), []
    for path in (tmp_path / "a.nitf", tmp_path / "a.tif"):
        back = whole(path)
        assert (back.radar, back.grid) == (image.radar, image.grid)
        assert np.array_equal(back.pixels, image.pixels)
        with open_product(path) as product:
            places.append(product.geolocation.to_ground(pixels))
    assert np.abs(earth_centred(places[0]) - earth_centred(places[1])).max() < 0.05
    north_m = 20 * image.grid.step_m[0]
    east_m = 10 * image.grid.step_m[1] / np.sin(sensor.incidence)
    expected = [(0, 0), (0, north_m), (east_m, 0)]
    # A degree is 96,486 m of longitude and 110,852 m of latitude at 30 N.
    found = (places[0][[0, 2, 3]] - (-40, 30)) * (96_486, 110_852)
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_the_standards_own_fields_describe_the_same_radar(scene, tmp_path):
    name, sensor, image = scene
    write_sicd(tmp_path / "a.nitf", image, sensor, name)
    tree, pixels = read_nitf(tmp_path / "a.nitf")
    about = tree.find("{*}CollectionInfo")
    about.remove(about.find("{*}Parameter"))
    with open_product(write_nitf(tmp_path / "b.nitf", tree, pixels)) as product:
        radar, focusing = product.radar, product.focusing
        level = focusing.levelled(product.samples((0, 0), product.shape), (0, 0))
    for key in ("carrier_hz", "prf_hz", "velocity_mps", "bandwidth_hz", "doppler_centroid_hz"):
        assert getattr(radar, key) == pytest.approx(getattr(image.radar, key), rel=1e-9, abs=1e-6)
    assert radar.mode == image.radar.mode
    assert radar.azimuth_resolution_m(sensor.range_m) == pytest.approx(sensor.cell_m[0], rel=0.01)
    np.testing.assert_allclose(focusing.grid.origin_m, image.grid.origin_m, atol=1e-6)
    np.testing.assert_allclose(level, image.pixels, atol=1e-4)


@pytest.mark.slow
def test_an_exported_scene_gives_the_same_detections(tmp_path):
    out = tmp_path / "out"
    command = ["simulate", "--config", "short_cpi", "--out", str(out)]
    assert main([*command, "--export", "geotiff"]) == 0
    written = (out / "scene_0000.npz").stat().st_mtime_ns
    assert main([*command, "--export", "sicd", "--export", "geotiff"]) == 0
    assert (out / "scene_0000.npz").stat().st_mtime_ns == written
    assert complaints(out / "sicd/scene_0000.nitf") == []
    image, cascade = read_image(out / "scene_0000.npz"), read_cascade()[0]
    with rasterio.open(out / "geotiff/scene_0000.tif") as file:
        assert np.array_equal(file.read(1), image.pixels)
    assert np.array_equal(read_nitf(out / "sicd/scene_0000.nitf")[1].T, image.pixels)
    expected = cascade(image).ships
    assert len(expected.boxes) >= 4
    for name in ("sicd/scene_0000.nitf", "geotiff/scene_0000.tif"):
        found = cascade(whole(out / name)).ships
        for field in ("boxes", "scores", "classes"):
            assert np.array_equal(getattr(found, field), getattr(expected, field))
