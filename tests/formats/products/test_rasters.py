"""Rasters other than a lone GeoTIFF: VRT, ENVI, netCDF, HyP3, folders, and their times."""

import datetime
import zipfile

import numpy as np
import PIL.Image
import products
import pytest
import rasterio
import rasterio.shutil
import scipy.io
from products import write_tiff
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from sarjax.errors import InputError
from sarjax.formats.products.opening import open_product, products_in
from sarjax.formats.products.options import ProductOptions

PIXELS = np.arange(1, 601, dtype=np.float32).reshape(20, 30)
UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 0)}
TIME = datetime.datetime(2022, 6, 12, 17, 33, 29, tzinfo=datetime.UTC)
HYP3 = "S1A_IW_20220612T173329_DVP_RTC30_G_g{}uned_FD6A"


def power(path, **options):
    with open_product(path, ProductOptions(**options)) as product:
        return product.intensity((0, 0), product.shape)


def vrt(path, *names, band="", source=""):
    """Sources of 30 x 20 pixels, side by side."""
    sources = "".join(
        f'<SimpleSource{source}><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
        '<SrcRect xOff="0" yOff="0" xSize="30" ySize="20"/>'
        f'<DstRect xOff="{30 * place}" yOff="0" xSize="30" ySize="20"/></SimpleSource>'
        for place, name in enumerate(names)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{30 * len(names)}" rasterYSize="20">'
        f'<VRTRasterBand dataType="Float32" band="1">{band}{sources}</VRTRasterBand></VRTDataset>'
    )
    return path


@pytest.mark.parametrize(
    ("driver", "name"),
    [
        ("ENVI", "a.img"),
        ("ENVI", "a"),
        ("EHdr", "a.bil"),
        ("HFA", "a.img"),
        ("VRT", "a.vrt"),
        ("netCDF", "a.nc"),
        ("NITF", "a.ntf"),
        ("AAIGrid", "a.asc"),
        ("RST", "a.rst"),
    ],
)
def test_what_gdal_writes_is_read_with_its_place(tmp_path, driver, name):
    options = {"ICORDS": "N"} if driver == "NITF" else {}
    source = write_tiff(tmp_path / "source.tif", PIXELS, **UTM)
    rasterio.shutil.copy(source, tmp_path / name, driver=driver, **options)
    with open_product(tmp_path / name) as product:
        assert np.array_equal(product.samples((0, 0), product.shape), PIXELS)
        corner = product.geolocation.to_ground(np.zeros((1, 2)))
        assert tmp_path / name in product.files
    np.testing.assert_allclose(corner, [[15, 0]], atol=1e-5)


def test_envi_as_snap_writes_it(tmp_path):
    (10 * np.log10(PIXELS)).astype(">f4").tofile(samples := tmp_path / "a.img")
    (header := tmp_path / "a.hdr").write_text(
        "ENVI\nsamples = 30\nlines = 20\nbands = 1\ndata type = 4\ninterleave = bsq\n"
        "byte order = 1\nband names = { Sigma0_VV_db }\nacquisition time = 2022-06-12T17:33:29Z\n"
    )
    for path in samples, header, tmp_path:
        with open_product(path) as product:
            np.testing.assert_allclose(
                product.intensity((0, 0), (20, 30)), PIXELS * (PIXELS > 1), 1e-5
            )
            assert (product.time, product.values_from) == (TIME, "its metadata")
            assert set(product.files) == {samples, header}
    samples.write_bytes(samples.read_bytes()[:-4])
    with pytest.raises(InputError, match=r"a\.img is cut short"):
        open_product(samples)


def test_a_variable_of_a_netcdf_file_is_chosen(tmp_path):
    with scipy.io.netcdf_file(path := tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 2), file.createDimension("x", 3)
        for value, name in enumerate(["angle", "Sigma0_VH", "Sigma0_VV"], 1):
            file.createVariable(name, "f4", ("y", "x"))[:] = value
    assert [power(path, **how)[0, 0] for how in ({}, {"band": "VH"}, {"variable": "angle"})] == [
        3,
        2,
        1,
    ]
    with pytest.raises(InputError, match="--variable as one of angle, Sigma0_VH"):
        power(path, variable="depth")


def test_a_vrt_joins_local_sources_of_any_kind(tmp_path):
    write_tiff(tmp_path / "tiles/a.tif", PIXELS)
    write_tiff(tmp_path / "tiles/b c.img", 2 * PIXELS, driver="ENVI")
    vrt(tmp_path / "tiles/inner.vrt", "b c.img")
    with open_product(vrt(tmp_path / "all.vrt", "tiles/a.tif", "tiles/inner.vrt")) as product:
        assert np.array_equal(product.samples((0, 0), (20, 60)), np.hstack([PIXELS, 2 * PIXELS]))
        assert {file.name for file in product.files} >= {"all.vrt", "a.tif", "inner.vrt", "b c.hdr"}
    (tmp_path / "raw.vrt").write_text(
        '<VRTDataset rasterXSize="30" rasterYSize="20"><VRTRasterBand dataType="Float32" band="1" '
        'subClass="VRTRawRasterBand"><SourceFilename>tiles/b c.img</SourceFilename>'
        "</VRTRasterBand></VRTDataset>"
    )
    np.testing.assert_array_equal(power(tmp_path / "raw.vrt"), 4 * PIXELS**2)


def test_a_warped_vrt_is_read(tmp_path):
    path = write_tiff(tmp_path / "a.tif", PIXELS, **UTM)
    with rasterio.open(path) as source, WarpedVRT(source, crs="EPSG:4326") as warped:
        rasterio.shutil.copy(warped, tmp_path / "a.vrt", driver="VRT")
        expected = warped.read(1)
    np.testing.assert_array_equal(power(tmp_path / "a.vrt"), expected**2)


def test_no_file_leads_gdal_beyond_local_rasters(tmp_path):
    """Every name here is local, so a guard that fails reaches nothing."""
    write_tiff(tmp_path / "a.tif", PIXELS)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.tif", "a.tif")
    hidden, top = f"/vsizip/{tmp_path}/a.zip/a.tif", tmp_path / "top.vrt"
    vrt(tmp_path / "inner.vrt", hidden)
    vrt(tmp_path / "disguised.img", hidden)
    cases = [
        ([hidden], {}, "no file on this machine"),
        ([f"vrt://{tmp_path}/a.tif"], {}, "no file on this machine"),
        (["inner.vrt"], {}, "no file on this machine"),
        (["disguised.img"], {}, "not a raster"),
        (["a.tif"], {"source": f' sourcefilename="{hidden}"'}, "not read"),
        (["a.tif"], {"band": "<PixelFunctionCode>pass</PixelFunctionCode>"}, "not read"),
        (["a.tif"], {"band": f"<SRS>{hidden}</SRS>"}, "not WKT"),
        (["top.vrt"], {}, "nest over 4"),
    ]
    for names, more, complaint in cases:
        with pytest.raises(InputError, match=complaint):
            open_product(vrt(top, *names, **more))
    for beside in "a.tif.ovr", "a.tif.msk", "a.aux":
        vrt(tmp_path / beside, hidden)
        for path in tmp_path / "a.tif", vrt(top, "a.tif"):
            with pytest.raises(InputError, match=r"damaged|Remove it"):
                open_product(path)
        (tmp_path / beside).unlink()
    with rasterio.open(write_tiff(tmp_path / "b.tif", PIXELS, **UTM), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=hidden)
    with pytest.raises(InputError, match="another file for its overviews"):
        open_product(tmp_path / "b.tif")


def test_vrts_that_multiply_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sarjax.formats.rasters.dataset.MOST_SOURCES", 20)
    write_tiff(tmp_path / "a.tif", PIXELS)
    vrt(tmp_path / "inner.vrt", *["a.tif"] * 5)
    with pytest.raises(InputError, match="over 20 sources"):
        open_product(vrt(tmp_path / "top.vrt", *["inner.vrt"] * 5))


def test_files_beside_a_tiff_give_its_place_and_no_data(tmp_path):
    write_tiff(tmp_path / "a.tif", PIXELS)
    (tmp_path / "a.tfw").write_text("10\n0\n0\n-10\n500005\n-5\n")
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><SRS>EPSG:32633</SRS><PAMRasterBand band="1"><NoDataValue>2</NoDataValue>'
        "</PAMRasterBand></PAMDataset>"
    )
    with open_product(tmp_path / "a.tif") as product:
        assert product.intensity((0, 0), (1, 3)).tolist() == [[1, 0, 9]]
        np.testing.assert_allclose(
            product.geolocation.to_ground(np.zeros((1, 2))), [[15, 0]], atol=1e-9
        )


def test_the_heights_of_control_points_are_kept(tmp_path):
    # At 45 degrees of incidence, a point lies as far east of its pixel's water as it is high.
    heights = np.random.default_rng(0).uniform(0, 600, (8, 8)) * (np.arange(8) > 2)[None]
    points = [
        GroundControlPoint(2 * row, 4 * column, 5e5 + 400 * column + height, -200 * row, height)
        for (row, column), height in np.ndenumerate(heights)
    ]
    with open_product(
        write_tiff(tmp_path / "a.tif", PIXELS, crs=UTM["crs"], gcps=points)
    ) as product:
        longitude = product.geolocation.to_ground(np.array([[22.0, 7.0]]))[0, 0]
    assert (longitude - 15) * 111_319.5 * 0.9996 == pytest.approx(2200, abs=2)


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.tif", {"ACQUISITION_START_TIME": "2022-06-12T19:33:29+02:00"}, TIME),
        ("s1a-iw-grd-vv-20220612t173329-20220612t173354-043633-05359a-001.tiff", {}, TIME),
        ("S1A_IW_GRDH_1SDV_20220612T173329_20220612T173354_TC.tif", {}, TIME),
        ("a.tif", {"TIFFTAG_DATETIME": "2024:01:01 00:00:00", "ACQUISITION_TIME": "noon"}, None),
    ],
)
def test_the_time_is_that_of_the_acquisition(tmp_path, name, tags, expected):
    with open_product(write_tiff(tmp_path / name, PIXELS, tags=tags)) as product:
        assert product.time == expected


def test_sentinel_1_as_cloud_archives_name_it(tmp_path):
    for gain, stem in (1, "iw-vv"), (2, "iw-vh"):
        products.write_safe(tmp_path, stem, products.grd_annotation(20, 30), gain * PIXELS)
    with open_product(*products_in(tmp_path)[0]) as product:
        assert product.part == "IW VV" and product.geolocation is not None
        assert product.time.isoformat() == "2021-01-01T00:00:10+00:00"
    for path, band in (tmp_path, "VH"), (tmp_path / "measurement/iw-vh.tiff", None):
        np.testing.assert_array_equal(power(path, band=band), 4 * PIXELS**2)


@pytest.mark.parametrize("letter", "pad")
def test_a_hyp3_product_has_its_scale_in_its_name(tmp_path, letter):
    name, sigma0 = HYP3.format(letter), PIXELS / 1000
    stored = {"p": lambda p: p, "a": np.sqrt, "d": lambda p: 10 * np.log10(p)}[letter]
    for end, gain in ("VH", 0.1), ("VV", 1), ("dem", 9), ("ls_map", 9), ("rgb", 9):
        write_tiff(tmp_path / name / f"{name}_{end}.tif", stored(gain * sigma0), **UTM)
    PIL.Image.new("L", (3, 2)).save(tmp_path / name / f"{name}.png")
    for path in tmp_path / name, products.zipped(tmp_path / name):
        (image,) = products_in(path)
        with open_product(*image) as product:
            np.testing.assert_allclose(product.intensity((0, 0), (20, 30)), sigma0, rtol=1e-5)
            assert (product.part, product.time) == ("VV", TIME)
        np.testing.assert_allclose(power(path, band="vh"), 0.1 * sigma0, rtol=1e-5)


def test_a_folder_lists_its_images_and_products(tmp_path):
    images = ["a.JPG", "b.npz", "broken.SAFE", "deep/er/c.tif", "d.dat"]
    others = ["b.png", "d.hdr", "e.dat", "a.txt", ".f.png", ".cache/g.png", "found/a.png"]
    for name in [*images, *others, "found/detections.json"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).mkdir() if name.endswith("SAFE") else (tmp_path / name).touch()
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    for stem in "iw1-vv", "iw2-vv":
        products.write_safe(tmp_path / "scene", stem, products.grd_annotation(20, 30), PIXELS)
    found = [(str(path.relative_to(tmp_path)), how.swath) for path, how in products_in(tmp_path)]
    assert found == [*((name, None) for name in sorted(images)), ("scene", "IW1"), ("scene", "IW2")]
    with pytest.raises(InputError, match="several images"):
        open_product(tmp_path)


def test_metadata_past_the_limits_are_refused_unread(tmp_path):
    (tmp_path / "a.vrt").write_bytes(b"<VRTDataset>" + b"<a/>" * 2**20)
    with pytest.raises(InputError, match="1,048,576 tags"):
        open_product(tmp_path / "a.vrt")
    write_tiff(tmp_path / "a.tif", PIXELS)
    with (tmp_path / "a.tif.aux.xml").open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(InputError, match=r"a\.tif\.aux\.xml is over the limit of 32 MiB"):
        open_product(tmp_path / "a.tif")


@pytest.mark.slow
def test_real_pixels_under_their_own_annotation(real_data, tmp_path):
    folder = real_data / "sentinel1-grd"
    with PIL.Image.open(folder / "crop.tif") as image:
        numbers = np.asarray(image)
    annotation = next(folder.glob("s1a-iw-grd-*.xml")).read_text()
    products.write_safe(tmp_path, "iw-vv", annotation, numbers, corner=(512, 1024))
    with open_product(tmp_path) as product, open_product(folder / "crop.tif") as crop:
        whole = product.amplitude((512, 1024), numbers.shape), crop.amplitude((0, 0), crop.shape)
        assert product.time.replace(microsecond=0) == TIME
        np.testing.assert_allclose(product.spacing_m, 10, rtol=0.03)
    np.testing.assert_array_equal(whole, [numbers, numbers])
