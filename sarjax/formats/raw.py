"""Recorded raw echoes, and other matrices, in `.mat` or `.npy`. No pickles."""

import math
import os
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
import scipy.io
from jaxtyping import Complex

from sarjax.errors import InputError
from sarjax.formats.documents import known, naming
from sarjax.formats.rasters.limits import require_modules, require_room

MOST_SAMPLES = 2**30
_FEWER = "Save fewer pulses to a file."
_TOO_LARGE = f"it is larger than memory. {_FEWER}"
_BYTES_PER_SAMPLE = 32
"""While SciPy reads a matrix, it holds the two parts of each double beside their sum."""

# SciPy and NumPy let all of these out of a file that is cut short or is something else.
_DAMAGE = (
    *(EOFError, IndexError, OSError, OverflowError, TokenError, TypeError, ValueError),
    *(scipy.io.matlab.MatReadError, zlib.error),
)


def read_raw(
    path: str | os.PathLike[str], variable: str | None = None
) -> Complex[np.ndarray, "pulse sample"]:
    """The samples as complex64. A `.mat` file's one complex matrix, unless `variable` names it."""
    try:
        Path(path).open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    suffix = Path(path).suffix.lower()
    with naming(path):
        if suffix not in (".mat", ".npy"):
            raise InputError("raw echoes are read from .mat and .npy files. Give one of those.")
        if suffix == ".npy" and variable is not None:
            raise InputError("an .npy file has no named variables. Leave out --variable.")
        try:
            return _samples(open_matrix(Path(path), variable))
        except MemoryError as error:
            raise InputError(_TOO_LARGE) from error


def open_matrix(path: Path, variable: str | None = None, *, real: bool = False) -> Any:
    """An `.npy` file's array, or a `.mat` file's `variable` or one complex matrix. With `real`,
    its one real matrix will do if it has no other. A matrix of version 7.3 is read as it is sliced.
    """
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            # Mapped, so that its type and size are checked before any of it is read.
            return np.lib.format.open_memmap(path, mode="r")
        with path.open("rb") as file:
            if scipy.io.matlab.matfile_version(file)[0] < 2:
                return np.asarray(_chosen(_loaded(file, variable), variable, real))
        require_modules("a MATLAB file of version 7.3", "h5py")
        from sarjax.formats.rasters.hdf5 import mat_variables

        return _chosen(mat_variables(path), variable, real)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(_TOO_LARGE) from error
    except _DAMAGE as error:
        raise InputError(
            f"it is empty, damaged or not a {suffix} file of numbers. Save it again."
        ) from error


def _is_matrix(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) > 1


def _loaded(file: BinaryIO, variable: str | None) -> dict[str, Any]:
    """Every variable's name, with the values of `variable` or else of each matrix of numbers."""
    listed = scipy.io.whosmat(file)
    shapes = {
        name: shape
        for name, shape, kind in listed
        if (name == variable if variable else _is_matrix(shape))
        and kind not in ("cell", "struct", "object", "sparse")
    }
    for shape in shapes.values():
        _refuse_huge(shape)
    require_room(_BYTES_PER_SAMPLE * sum(map(math.prod, shapes.values())), _FEWER)
    loaded = scipy.io.loadmat(file, variable_names=list(shapes)) if shapes else {}
    return {name: loaded.get(name, np.empty(0, object)) for name, *_ in listed}


def _chosen(variables: dict[str, Any], variable: str | None, real: bool) -> Any:
    if variable is not None:
        return variables[known(variable, variables, "variable")]
    names = [name for name, array in variables.items() if _is_matrix(array.shape)]
    phased = [name for name in names if variables[name].dtype.kind == "c"]
    names, kind = (names, "matrices") if real and not phased else (phased, "complex")
    if len(names) > 1:
        raise InputError(f"{', '.join(names)} are all {kind}. Choose one with --variable.")
    if not names:
        raise InputError(
            f"it holds no complex matrix, only: {', '.join(variables) or 'nothing'}. "
            "Save the samples as one matrix of I + jQ."
        )
    return variables[names[0]]


def _refuse_huge(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_SAMPLES:
        raise InputError(f"its shape {shape} is over {MOST_SAMPLES:,} samples. {_FEWER}")


def _samples(array: Any) -> Complex[np.ndarray, "pulse sample"]:
    if array.dtype.kind != "c" or not _is_matrix(array.shape):
        raise InputError(
            f"the echoes are {array.dtype} of shape {array.shape}. "
            "Give a complex matrix of I + jQ, pulses by range samples."
        )
    _refuse_huge(array.shape)
    require_room(_BYTES_PER_SAMPLE * math.prod(array.shape), _FEWER)
    with np.errstate(over="ignore"):
        samples = np.array(array[:, :], np.complex64, order="C")
    if not (finite := np.isfinite(samples)).all():
        pulse, sample = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(
            f"pulse {pulse}, sample {sample} is not finite as complex64. "
            "Set missing samples to zero."
        )
    return samples
