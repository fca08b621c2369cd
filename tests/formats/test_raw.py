from contextlib import contextmanager

import h5py
import numpy as np
import pytest
import scipy.io

from sarjax.errors import InputError
from sarjax.formats.products.opening import open_product
from sarjax.formats.raw import read_raw

ECHO = np.arange(12).reshape(3, 4) * (1 - 2j)


def test_both_formats_keep_values_and_orientation(tmp_path):
    np.save(tmp_path / "raw.npy", np.asfortranarray(ECHO).astype(">c16"))
    others = {"prf": 1e3, "window": np.ones((2, 2)), "replica": ECHO[0], "note": "text"}
    scipy.io.savemat(tmp_path / "raw.mat", others | {"data": ECHO}, do_compression=True)
    for name in ("raw.npy", "raw.mat"):
        samples = read_raw(tmp_path / name)
        assert samples.dtype == np.complex64 and np.array_equal(samples, ECHO)


def test_several_matrices_need_a_choice(tmp_path):
    scipy.io.savemat(path := tmp_path / "raw.mat", {"first": ECHO, "second": 2 * ECHO})
    assert np.array_equal(read_raw(path, "second"), 2 * ECHO)
    with pytest.raises(InputError, match=r"first, second .*--variable"):
        read_raw(path)
    with pytest.raises(InputError, match="mean second"):
        read_raw(path, "secnd")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (ECHO.real, "float64 of shape"),
        (ECHO[0], r"shape \(4,\)"),
        (np.where(ECHO.real == 6, np.nan, ECHO), "pulse 1, sample 2 is not finite"),
        (1e300 * ECHO, "not finite as complex64"),
        (ECHO.astype(object), "not a .npy file of numbers"),
    ],
)
def test_unusable_samples(tmp_path, array, message):
    np.save(tmp_path / "raw.npy", array)
    with pytest.raises(InputError, match=rf"raw\.npy: .*{message}"):
        read_raw(tmp_path / "raw.npy")


@contextmanager
def version_7_3(path):
    """HDF5 after MATLAB's header. MATLAB stores a matrix by columns, so transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("kind", ["f8", "f4", "i2"])
def test_version_7_3_is_read_as_echoes_and_as_an_image(tmp_path, kind):
    pairs = np.rec.fromarrays([ECHO.T.real, ECHO.T.imag], [("real", kind), ("imag", kind)])
    with version_7_3(path := tmp_path / "raw.mat") as file:
        file["data"], file["window"], file["prf"] = pairs, np.ones((2, 2)), [[1e3]]
        file.create_group("#refs#")
    assert np.array_equal(read_raw(path), ECHO)
    with open_product(path) as product:
        assert np.array_equal(product.samples((1, 1), (2, 3)), ECHO[1:, 1:])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"raw\.mat.*cut short"):
        read_raw(path)


@pytest.mark.parametrize(
    ("side", "complaint"),
    [(10**5, "over 1,073,741,824 samples"), (30_000, "needs about 26.8 GiB")],
)
def test_a_small_file_of_a_huge_matrix_is_refused(tmp_path, monkeypatch, side, complaint):
    monkeypatch.setattr("sarjax.formats.rasters.limits.free_host_bytes", lambda: 2**31)
    with version_7_3(tmp_path / "raw.mat") as file:
        pair = [("real", "f8"), ("imag", "f8")]
        file.create_dataset("data", (side, side), pair, chunks=(100, 100), compression="gzip")
    with pytest.raises(InputError, match=complaint):
        read_raw(tmp_path / "raw.mat")


@pytest.mark.parametrize("name", ["raw.npy", "raw.mat"])
def test_a_file_cut_short_anywhere_is_named(tmp_path, name):
    np.save(tmp_path / "raw.npy", ECHO)
    scipy.io.savemat(tmp_path / "raw.mat", {"data": ECHO})
    whole = (tmp_path / name).read_bytes()
    for length in range(0, len(whole), 3):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            read_raw(tmp_path / name)
