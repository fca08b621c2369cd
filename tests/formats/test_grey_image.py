import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sarjax.errors import InputError
from sarjax.formats.grey_image import read_grey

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


def test_nor_are_sixteen_bits_of_colour(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    row = zlib.compress(b"\0" + DEEP.repeat(3).astype(">u2").tobytes())
    chunks = b"IHDR" + struct.pack(">IIBBBBB", 3, 1, 16, 2, 0, 0, 0), b"IDAT" + row, b"IEND"
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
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
