import numpy as np
import pytest
import scipy.io

from sarjax.errors import InputError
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


def test_version_7_3_says_how_to_save_again(tmp_path):
    (tmp_path / "raw.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    with pytest.raises(InputError, match=r"v7\.3.*-v7"):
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
