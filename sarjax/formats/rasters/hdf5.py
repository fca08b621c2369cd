"""Matrices in HDF5 files, such as MATLAB's of version 7.3, read a window at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sarjax.errors import InputError
from sarjax.formats.rasters.limits import MOST_BLOCK_BYTES

_NOT_NUMBERS = (b"char", b"logical")


@contextmanager
def guarded() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"it is cut short, damaged or lacks a field ({str(error)[:120]}). Get it again."
        ) from error


class Matrix:
    """A data set that slices like an array. A pair of fields is a complex number."""

    def __init__(self, stored: Any, transposed: bool = False) -> None:
        self._stored, self._order = stored, -1 if transposed else 1
        self.shape: tuple[int, ...] = stored.shape[:: self._order]
        paired = len(stored.dtype.names or ()) == 2
        self.dtype = np.dtype(np.complex64) if paired else stored.dtype

    def close(self) -> None:
        self._stored.file.close()

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        stored = self._stored
        if math.prod(stored.chunks or ()) * stored.dtype.itemsize > MOST_BLOCK_BYTES:
            raise InputError(
                f"it is stored in pieces of over {MOST_BLOCK_BYTES // 2**20} MiB. Save it in "
                "smaller chunks, as with h5repack."
            )
        with guarded():
            values = stored[window[:: self._order]]
        if names := values.dtype.names:
            parts, values = values, np.empty(values.shape, np.complex64)
            with np.errstate(over="ignore"):
                values.real, values.imag = (parts[name] for name in names)
        return values.T if self._order < 0 else values


def mat_variables(path: Path) -> dict[str, Matrix]:
    """Those that hold numbers. MATLAB stores each transposed. The file closes with the last."""
    with guarded():
        file = h5py.File(path, "r")
        own = (name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink))
        return {
            name: Matrix(item, transposed=True)
            for name in own
            if isinstance(item := file[name], h5py.Dataset)
            and item.shape
            and (item.dtype.kind in "cfiu" or item.dtype.names == ("real", "imag"))
            and item.attrs.get("MATLAB_class") not in _NOT_NUMBERS
        }
