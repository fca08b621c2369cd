"""GeoTIFF: its values, its bands, its place on the Earth, and files that mislead."""

import struct

import numpy as np
import PIL.Image
import pytest
import rasterio
from products import write_tiff
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from sarjax.errors import InputError
from sarjax.formats.grey_image import read_grey
from sarjax.formats.products import opening
from sarjax.formats.products.opening import open_product
from sarjax.formats.products.options import ProductOptions

ONES = np.ones((20, 30), np.float32)


def intensity(path, **options):
    with open_product(path, ProductOptions(**options)) as product:
        return product.intensity((0, 0), product.shape)


def located(path, **profile):
    with open_product(write_tiff(path / "map.tif", ONES, **profile)) as product:
        return product.geolocation


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("uint16", [100, 101, 40000]),
        ("int32", [1, 2, 2**30]),
        ("float64", [3, 4, 1e9]),
        ("float32", [1e-4, 1.01e-4, 3e-4]),
        ("uint8", [1, 128, 255]),
        ("int16", [1, 2, 32767]),
    ],
)
def test_values_are_kept(tmp_path, kind, values):
    power = intensity(write_tiff(tmp_path / "a.tif", np.array([values], kind)))
    assert power.dtype == np.float32
    np.testing.assert_allclose(power[0], np.array(values, float) ** 2, rtol=1e-6)


@pytest.mark.parametrize("kind", ["complex_int16", "complex64", "complex128"])
def test_complex_pixels_keep_their_phase(tmp_path, kind):
    path = write_tiff(tmp_path / "a.tif", np.array([[-3 + 4j, 2j]]), dtype=kind, nodata=0)
    with open_product(path) as product:
        samples = product.samples((0, 0), (1, 2))
        assert product.has_phase and samples.dtype == np.complex64
        assert samples.tolist() == [[-3 + 4j, 2j]]
        assert product.intensity((0, 0), (1, 2)).tolist() == [[25, 4]]
        with pytest.raises(InputError, match=r"state carrier_hz, prf_hz, .*near_range_m"):
            product.image((0, 0), (1, 2))


def test_amplitude_power_and_decibels_agree(tmp_path):
    power = np.random.default_rng(0).exponential(0.01, (8, 8)).astype(np.float32)
    forms = {"amplitude": np.sqrt(power), "power": power, "db": 10 * np.log10(power)}
    names = {"amplitude": "Amplitude_VV", "power": "Sigma0_VV", "db": "Sigma0_VV_db"}
    for kind, values in forms.items():
        values = np.pad(values, 1)
        bare = write_tiff(tmp_path / "bare.tif", values)
        named = write_tiff(tmp_path / "named.tif", values, names=[names[kind]])
        tagged = write_tiff(tmp_path / "tagged.tif", values, tags={"UNITS": kind})
        for found in (intensity(bare, values=kind), intensity(named), intensity(tagged)):
            np.testing.assert_allclose(found, np.pad(power, 1), rtol=1e-5)
    for kind in ("amplitude", "power"):
        with pytest.raises(InputError, match=r"negative values.*--values db"):
            intensity(bare, values=kind)


@pytest.mark.parametrize("nothing", [np.nan, -9999.0, float(np.finfo("float32").min), 7.0])
def test_no_data_become_zero(tmp_path, nothing):
    path = write_tiff(tmp_path / "a.tif", np.pad(ONES, 2, constant_values=nothing), nodata=nothing)
    np.testing.assert_array_equal(intensity(path), np.pad(ONES, 2))


def test_an_inner_mask_a_scale_and_an_offset_are_applied(tmp_path):
    path = write_tiff(
        tmp_path / "a.tif", np.array([[-2000, 500, 0]], np.int16), transform=Affine.scale(2)
    )
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(path, "r+") as file:
        file.scales, file.offsets, file.units = [0.01], [-10], ["dB"]
        file.write_mask(np.array([[True, False, True]]))
    np.testing.assert_allclose(intensity(path), [[1e-3, 0, 0.1]], rtol=1e-5)


def test_windows_anywhere_are_those_of_the_padded_whole(tmp_path):
    rng = np.random.default_rng(1)
    pixels = rng.integers(1, 4000, (37, 53), np.uint16)
    whole = np.pad(pixels.astype(np.float32) ** 2, 100)
    with open_product(write_tiff(tmp_path / "a.tif", pixels)) as product:
        for row, column, rows, columns in rng.integers([-40, -40, 1, 1], 60, (50, 4)).tolist():
            expected = whole[row + 100 :, column + 100 :][:rows, :columns]
            assert np.array_equal(product.intensity((row, column), (rows, columns)), expected)


def test_bands_are_chosen_by_name_or_number(tmp_path):
    path = write_tiff(tmp_path / "a.tif", np.stack([ONES, 2 * ONES]), names=["VV", "VH"])
    assert [intensity(path, band=band)[0, 0] for band in (None, "vh", "2")] == [1, 4, 4]
    with pytest.raises(InputError, match=r"a\.tif: it has no band HH.*VV, VH"):
        intensity(path, band="HH")
    pair = write_tiff(tmp_path / "b.tif", np.stack([-3 * ONES, 4 * ONES]), names=["i_VV", "q_VV"])
    with open_product(pair) as product:
        assert product.samples((0, 0), (1, 1)).item() == -3 + 4j


def as_snap_saves(path, bands, last, side=2):
    """Big-endian, with one strip for each band and a DIMAP header. `last` ends each strip."""
    listed = "".join(
        f"<Spectral_Band_Info><BAND_NAME>{name}</BAND_NAME><PHYSICAL_UNIT>{unit}</PHYSICAL_UNIT>"
        f"<VIRTUAL_BAND>{str('Intensity' in name).lower()}</VIRTUAL_BAND></Spectral_Band_Info>"
        for name, unit in bands
    )
    header = f"<Dimap_Document><Image_Interpretation>{listed}</Image_Interpretation>".encode()
    count, size = len(last), 4 * side**2
    starts = [4096 + size * band for band in range(count)]
    tags = {256: [side], 257: [side], 258: [32] * count, 259: [1], 262: [1], 273: starts}
    tags |= {277: [count], 278: [side], 279: [size] * count, 284: [2], 339: [3] * count}
    entries, values = b"", b""
    for tag, numbers in tags.items():
        place = numbers[0] if len(numbers) == 1 else 512 + len(values)
        entries += struct.pack(">HHII", tag, 4, len(numbers), place)
        values += struct.pack(f">{len(numbers)}I", *numbers)
    entries += struct.pack(">HHII", 65000, 2, len(header) + 1, 1024)
    with path.open("wb") as file:
        file.write((b"MM\0*" + struct.pack(">IH", 8, len(tags) + 1) + entries).ljust(512, b"\0"))
        file.write(values.ljust(512, b"\0") + header)
        for start, value in zip(starts, last, strict=True):
            file.seek(start + size - 4)
            file.write(struct.pack(">f", value))
    return path


def test_snaps_own_names_and_units_are_read(tmp_path):
    bands = [("Sigma0_VH", "intensity"), ("band_VV", "intensity_db")]
    path = as_snap_saves(tmp_path / "a.tif", bands, [3, -10])
    assert [intensity(path, band=band)[1, 1] for band in ("VH", None)] == pytest.approx([3, 0.1])
    bands = [("i_VV", "real"), ("q_VV", "imaginary"), ("Intensity_VV", "intensity")]
    with open_product(as_snap_saves(tmp_path / "b.tif", bands, [-3, 4])) as product:
        assert product.samples((1, 1), (1, 1)).item() == -3 + 4j


def test_a_whole_scene_in_one_strip_is_read_by_windows(tmp_path):
    path = as_snap_saves(tmp_path / "a.tif", [("Amplitude_VV", "amplitude")], [3], side=9000)
    with open_product(path) as product:
        assert product.intensity((8999, 8998), (1, 2)).tolist() == [[0, 9]]
    with path.open("ab") as file:
        file.truncate(path.stat().st_size - 100)
    with pytest.raises(InputError, match="cut short"):
        open_product(path)


@pytest.mark.parametrize("mode", ["L", "RGB", "P", "1"])
@pytest.mark.parametrize("extra", [True, False])
def test_a_picture_in_a_tiff_reads_as_pillow_reads_it(tmp_path, monkeypatch, mode, extra):
    monkeypatch.setattr(opening, "has_extra", lambda: extra)
    colours = np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)
    PIL.Image.fromarray(colours).convert(mode).save(path := tmp_path / "a.tif")
    with open_product(path) as product:
        assert product.eight_bit and product.geolocation is None
        np.testing.assert_allclose(product.samples((0, 0), (9, 9)), read_grey(path), atol=1)


def test_without_the_extra_a_geotiff_says_what_to_install(tmp_path, monkeypatch):
    path = write_tiff(tmp_path / "a.tif", ONES, crs="EPSG:4326", transform=Affine.scale(0.1))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"a\.tif.*pip install .*\[products\]"):
        open_product(path)


def test_a_projection_gives_longitude_and_latitude(tmp_path):
    # UTM zone 33 has its false easting at 15 E, and shrinks lengths there by 0.9996.
    where = located(tmp_path, crs="EPSG:32633", transform=Affine(10, 0, 499_900, 0, -20, 100))
    pixels = np.array([[10.0, 5.0]])
    np.testing.assert_allclose(where.to_ground(pixels), [[15, 0]], atol=1e-9)
    np.testing.assert_allclose(where.spacing_m(pixels), np.array([[10, 20]]) / 0.9996, rtol=1e-6)
    back = where.to_pixels(np.array([[15.0, 0.0], [105.0, 0.0], [15.0, 0.0]]))
    np.testing.assert_allclose(back, [[10, 5], [np.nan, np.nan], [10, 5]], atol=1e-6)


@pytest.mark.parametrize("by_points", [True, False])
def test_the_antimeridian_is_no_edge(tmp_path, by_points):
    points = [
        GroundControlPoint(row, column, longitude, latitude)
        for row, latitude in ((0, 10.1), (20, 9.9))
        for column, longitude in ((0, 179.9), (30, -179.9))
    ]
    grid = {"transform": Affine(0.2 / 30, 0, 179.9, 0, -0.01, 10.1)}
    where = located(tmp_path, crs="EPSG:4326", **({"gcps": points} if by_points else grid))
    pixels = np.array([[15.0, 10.0], [3.0, 10.0], [27.0, 10.0], [45.0, -5.0]])
    places = where.to_ground(pixels)
    np.testing.assert_allclose(np.abs(places[0]), [180, 10], atol=1e-4)
    np.testing.assert_allclose(places[1:, 0], [179.92, -179.92, -179.8], atol=1e-3)
    np.testing.assert_allclose(where.to_pixels(places), pixels, atol=1e-3)


def test_scattered_control_points_are_met(tmp_path):
    rng = np.random.default_rng(2)
    pixels = rng.uniform(0, 20, (12, 2))
    places = (5, 60) + pixels @ [[0.01, 0.002], [-0.003, 0.01]] + rng.normal(0, 1e-4, (12, 2))
    points = [GroundControlPoint(y, x, *at) for (x, y), at in zip(pixels, places, strict=True)]
    where = located(tmp_path, crs="EPSG:4326", gcps=points)
    np.testing.assert_allclose(where.to_ground(pixels), places, atol=1e-9)
    np.testing.assert_allclose(where.to_pixels(places), pixels, atol=0.01)


def test_control_points_on_a_line_are_refused(tmp_path):
    points = [GroundControlPoint(n, n, n, n) for n in range(4)]
    with pytest.raises(InputError, match="one line"):
        located(tmp_path, crs="EPSG:4326", gcps=points)


@pytest.mark.parametrize(
    ("side", "complaint"), [(2**31 - 1, "limit is|damaged"), (10**5, "limit is"), (60000, "")]
)
def test_a_header_that_claims_an_absurd_size_is_refused(tmp_path, side, complaint):
    tags = {256: side, 257: side, 258: 16, 259: 8, 262: 1, 273: 8, 278: side, 279: 100}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<IH", 8, 8) + entries + bytes(200))
    with pytest.raises(InputError, match=complaint or "pieces of over 256 MiB"):
        open_product(tmp_path / "a.tif")


def test_gdal_is_led_to_no_other_file(tmp_path):
    write_tiff(tmp_path / "other.tif", ONES)
    (tmp_path / "virtual.tif").write_text(
        '<VRTDataset rasterXSize="30" rasterYSize="20"><VRTRasterBand dataType="Float32" band="1">'
        f"<SimpleSource><SourceFilename>{tmp_path}/other.tif</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(InputError, match="not a TIFF"):
        open_product(tmp_path / "virtual.tif")
    with pytest.raises(InputError, match="Check the path"):
        open_product(f"/vsisubfile/0,{tmp_path}/other.tif")


def test_a_file_cut_short_is_refused_when_opened(tmp_path):
    path = write_tiff(tmp_path / "a b#1!.tif", np.ones((300, 300), np.uint16))
    assert intensity(path).all()
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="cut short"):
        open_product(path)
