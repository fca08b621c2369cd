import json
import zipfile

import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.boxes import Boxes
from sarjax.errors import InputError
from sarjax.formats.image_file import read_image, write_image
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PRESETS

RADAR = PRESETS["radarsat1"].radar
GRID = Grid((-27e3, 993513.25), (RADAR.azimuth_step_m, RADAR.range_step_m), (3, 4))
PIXELS = np.arange(12, dtype=np.complex64).reshape(3, 4) * (-3 + 4j)
PIXELS[2, 2] = np.nan


@pytest.fixture
def path(tmp_path):
    write_image(tmp_path / "image.npz", Image(PIXELS, GRID, RADAR))
    return tmp_path / "image.npz"


def test_an_image_comes_back_exactly_with_its_gaps(path):
    image = read_image(path)
    assert (image.grid, image.radar) == (GRID, RADAR)
    assert np.array_equal(image.pixels, PIXELS, equal_nan=True)


def test_only_ships_in_the_image_are_stored(path):
    boxes = jnp.asarray(np.arange(12.0).reshape(3, 4))
    moving, valid = jnp.asarray([False, True, True]), jnp.asarray([True, False, True])
    labels = Boxes(boxes, moving.astype(int), valid, fields={"moving": moving})
    write_image(path, read_image(path), labels=labels, truth={"ships": []})
    with np.load(path) as stored:
        assert stored["boxes"].tolist() == [[0, 1, 2, 3], [8, 9, 10, 11]]
        assert stored["moving"].tolist() == [False, True]
        assert json.loads(str(stored["truth"])) == {"ships": []}
        assert (stored["slc"].dtype, stored["range_m"].dtype) == (np.complex64, np.float64)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("slc", np.abs, "slc is float32"),
        ("slc", lambda slc: slc[None], r"shape \(1, 3, 4\)"),
        ("slc", lambda slc: np.full_like(slc, np.inf), "too large"),
        ("slc", lambda slc: slc.astype(object), "damaged"),
        ("slc", np.transpose, "azimuth_m is .* Give 4"),
        ("azimuth_m", lambda axis: axis + np.array([0, 2, 0]), "azimuth_m must rise evenly"),
        ("range_m", lambda axis: 2 * axis, "range_m must rise evenly"),
        ("range_m", lambda axis: axis - axis.mean(), "absolute slant range"),
        ("metadata", lambda text: str(text).replace('"version": 1', '"version": 2'), "Upgrade"),
        ("metadata", lambda text: str(text).replace("prf_hz", "prf"), "metadata.radar"),
        ("metadata", lambda _: "[]", "does not name the format"),
    ],
)
def test_a_changed_array_is_reported(path, key, change, message):
    with np.load(path) as stored:
        arrays = dict(stored)
    np.savez(path, **arrays | {key: change(arrays[key])})
    with pytest.raises(InputError, match=rf"image\.npz.*{message}"):
        read_image(path)


def test_a_file_cut_short_or_missing_is_named(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"image\.npz"):
            read_image(path)
    path.unlink()
    with pytest.raises(InputError, match=r"image\.npz: No such file"):
        read_image(path)


def test_an_absurd_shape_is_refused(path):
    with np.load(path) as stored:
        others = {key: stored[key] for key in stored if key != "slc"}
    np.savez(path, **others)
    with zipfile.ZipFile(path, "a") as archive, archive.open("slc.npy", "w") as entry:
        header = {"descr": "<c8", "fortran_order": False, "shape": (10**8, 10**8)}
        np.lib.format.write_array_header_1_0(entry, header)
    with pytest.raises(InputError, match=r"image\.npz declares more pixels"):
        read_image(path)
