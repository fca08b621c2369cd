import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from products import write_tiff

from sarjax.errors import InputError
from sarjax.formats.grey_image import read_grey
from sarjax.formats.products.opening import open_product
from sarjax.formats.products.options import ProductOptions

GREY = np.random.default_rng(0).integers(0, 256, (6, 9), np.uint8)
DEEP = np.uint16([[100, 101, 40000]])


def read(tmp_path, pixels, name="a.png"):
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    return read_grey(tmp_path / name)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_eight_bits_are_kept_in_any_mode(tmp_path, mode):
    PIL.Image.fromarray(GREY).convert(mode).save(tmp_path / "a.png")
    assert_array_equal(read_grey(tmp_path / "a.png"), GREY)


def test_sixteen_bits_are_not_cut_to_eight(tmp_path):
    assert_allclose(read(tmp_path, DEEP), DEEP / 40000 * 255, rtol=1e-6)


def write_png(path, size, rows):
    """Of 16-bit colour, which Pillow cannot write."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", *size, 16, 2, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(rows), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def test_nor_are_sixteen_bits_of_colour(tmp_path):
    write_png(tmp_path / "a.png", (3, 1), b"\0" + DEEP.repeat(3).astype(">u2").tobytes())
    assert_allclose(read_grey(tmp_path / "a.png"), DEEP / 40000 * 255, rtol=1e-5)


def test_amplitudes_do_not_depend_on_their_unit_and_a_glint_does_not_blacken_the_sea(tmp_path):
    sea = np.full((40, 40), 20, np.uint16)
    sea[0, 0] = 30000
    shades = read(tmp_path, sea)
    assert shades[0, 0] == 255 and shades[1, 1] > 5
    assert_allclose(read(tmp_path, sea * np.float32(1e-6), "a.tif"), shades, rtol=1e-5)


@pytest.mark.parametrize("kept", [0, 20, 60, None])
def test_an_empty_truncated_or_missing_file_is_named(tmp_path, kept):
    if kept is not None:
        PIL.Image.fromarray(GREY).save(tmp_path / "a.png")
        (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:kept])
    with pytest.raises(InputError, match=r"Cannot read .*a\.png"):
        read_grey(tmp_path / "a.png")


TURNS = {
    2: np.fliplr,
    3: lambda stored: np.rot90(stored, 2),
    5: np.transpose,
    6: lambda stored: np.rot90(stored, -1),
    8: np.rot90,
}
"""From the pixels as stored to those that a viewer shows, by EXIF's orientation."""


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "deep.tif"])
def test_a_picture_is_turned_as_a_labelling_tool_shows_it(tmp_path, name, turn):
    stored = np.kron(np.uint8([[10, 50, 90], [130, 170, 255]]), np.ones((8, 8), np.uint8))
    exif = PIL.Image.Exif()
    exif[0x0112] = turn
    image = PIL.Image.fromarray(stored * np.uint16(200) if "deep" in name else stored)
    image.save(path := tmp_path / name, exif=exif)
    shown = TURNS[turn](stored)
    assert_allclose(read_grey(path), shown, atol=2)
    assert_allclose(read_grey(path, shown.shape), shown, atol=2)
    with open_product(path) as product:
        assert_allclose(product.amplitude((0, 0), product.shape), shown, atol=2)
    if shown.shape != stored.shape and name != "a.tif":
        assert_allclose(read_grey(path, stored.shape), stored, atol=2)


@pytest.mark.parametrize("layout", [{}, {"compress": "lzw"}, {"interleave": "band"}])
def test_sixteen_bits_of_colour_in_a_tiff_keep_their_low_bytes(tmp_path, layout):
    colour = np.stack([GREY, GREY // 2, GREY // 3]).astype(np.uint16)
    path = write_tiff(tmp_path / "a.tif", colour, photometric="RGB", **layout)
    luma = np.tensordot([0.299, 0.587, 0.114], colour, 1)
    assert_allclose(read_grey(path), luma / luma.max() * 255, rtol=1e-5)


def test_chips_in_decibels_or_two_bands_are_those_of_their_amplitude(tmp_path):
    amplitude = np.random.default_rng(0).rayleigh(0.1, (48, 48)).astype(np.float32)
    amplitude[20:24, 10:30] *= 10
    expected, level_db = amplitude / amplitude.max() * 255, 20 * np.log10(amplitude)
    chips = [
        (level_db, ()),
        (level_db + 80, ()),
        (amplitude**2, ()),
        (np.stack([level_db, level_db.T - 8]), ()),
        (np.stack([amplitude.T, amplitude**2]), ("Sigma0_VH", "Sigma0_VV")),
    ]
    for pixels, names in chips:
        assert_allclose(
            read_grey(write_tiff(tmp_path / "a.tif", pixels, names=names)), expected, 1e-4
        )
    assert_array_equal(read_grey(write_tiff(tmp_path / "a.tif", np.stack([GREY, GREY // 2]))), GREY)


def test_a_picture_in_decibels_is_converted_to_detect_and_kept_to_train(tmp_path):
    level_db = 10 * np.log10(np.random.default_rng(0).gamma(2, size=(96, 96)))
    counts = np.clip(180 + 5 * level_db, 1, 255).round().astype(np.uint8)
    assert_array_equal(read(tmp_path, counts), counts)
    for options, error in (ProductOptions(db_step=0.2), 0.01), (ProductOptions(), 0.25):
        with open_product(tmp_path / "a.png", options) as product:
            read_db = 10 * np.log10(product.intensity((0, 0), (96, 96)))
        assert read_db.std() == pytest.approx(level_db.std(), rel=error)
    assert_array_equal(product.as_labelled().amplitude((0, 0), (96, 96)), counts)


@pytest.mark.parametrize(("side", "complaint"), [(14_000, "178,956,970 pixels"), (12_000, "needs")])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_small_file_of_a_huge_picture_is_refused(tmp_path, monkeypatch, name, side, complaint):
    monkeypatch.setattr("sarjax.formats.rasters.limits.free_host_bytes", lambda: 2**30)
    write_tiff(tmp_path / "a.tif", DEEP, shape=(side, side))
    write_png(tmp_path / "a.png", (side, side), b"")
    with pytest.raises(InputError, match=f"{name}.*{complaint}"):
        read_grey(tmp_path / name)
