"""Recorded raw echoes, and other matrices, in `.mat` or `.npy`. No pickles."""

import dataclasses
import math
import os
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import jax
import numpy as np
import scipy.io
from jaxtyping import Complex

from sarjax._backend.memory import require_memory
from sarjax.errors import InputError
from sarjax.formats import radar_file
from sarjax.formats.documents import known, naming
from sarjax.imaging.centroid import baseband_centroid
from sarjax.imaging.margins import padded_block
from sarjax.physics.echo import Block, Echo
from sarjax.scenes.acquisition import BYTES_PER_RAW_SAMPLE

MOST_SAMPLES = 2**30
_TOO_LARGE = "it is larger than memory. Save fewer pulses to a file."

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


def open_matrix(path: Path, variable: str | None = None, *, real: bool = False) -> np.ndarray:
    """An `.npy` file's array, or a `.mat` file's `variable` or one complex matrix. With `real`,
    its one real matrix will do if it has no other.
    """
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            # Mapped, so that its type and size are checked before any of it is read.
            return np.lib.format.open_memmap(path, mode="r")
        with path.open("rb") as file:
            return np.asarray(_from_mat(file, variable, real))
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(_TOO_LARGE) from error
    except _DAMAGE as error:
        raise InputError(
            f"it is empty, damaged or not a {suffix} file of numbers. Save it again."
        ) from error


def _from_mat(file: BinaryIO, variable: str | None, real: bool) -> Any:
    if scipy.io.matlab.matfile_version(file)[0] == 2:
        raise InputError(
            "it is a MATLAB v7.3 file, which is HDF5. Save it again with save(..., '-v7'), "
            "or as .npy."
        )
    shapes = {name: shape for name, shape, _ in scipy.io.whosmat(file)}
    if variable is not None:
        _refuse_huge(shapes[known(variable, shapes, "variable")])
        return scipy.io.loadmat(file, variable_names=[variable])[variable]
    names = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    for name in names:
        _refuse_huge(shapes[name])
    loaded = scipy.io.loadmat(file, variable_names=names) if names else {}
    phased = [name for name in names if np.iscomplexobj(loaded[name])]
    names, kind = (names, "matrices") if real and not phased else (phased, "complex")
    if len(names) > 1:
        raise InputError(f"{', '.join(names)} are all {kind}. Choose one with --variable.")
    if not names:
        raise InputError(
            f"it holds no complex matrix, only: {', '.join(shapes) or 'nothing'}. "
            "Save the samples as one matrix of I + jQ."
        )
    return loaded[names[0]]


def _refuse_huge(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_SAMPLES:
        raise InputError(
            f"its shape {shape} is over {MOST_SAMPLES:,} samples. Save fewer pulses to a file."
        )


def _samples(array: Any) -> Complex[np.ndarray, "pulse sample"]:
    array = np.asarray(array)
    if array.dtype.kind != "c" or array.ndim != 2 or min(array.shape) < 2:
        raise InputError(
            f"the echoes are {array.dtype} of shape {array.shape}. "
            "Give a complex matrix of I + jQ, pulses by range samples."
        )
    _refuse_huge(array.shape)
    with np.errstate(over="ignore"):
        samples = np.array(array, np.complex64, order="C")
    if not (finite := np.isfinite(samples)).all():
        pulse, sample = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(
            f"pulse {pulse}, sample {sample} is not finite as complex64. "
            "Set missing samples to zero."
        )
    return samples


def read_recording(
    raw: str | os.PathLike[str], radar_path: str | os.PathLike[str], variable: str | None = None
) -> Echo:
    """Recorded echoes with their radar file, checked to fit in memory once padded for focusing.

    If the file gives `doppler_ambiguity`, the baseband Doppler centroid is estimated from them.
    """
    recording = radar_file.read_radar(radar_path)
    samples, radar = read_raw(raw, variable), recording.radar
    if samples.shape[1] < radar.pulse_samples:
        raise InputError(
            f"{raw} has {samples.shape[1]} columns, fewer than the {radar.pulse_samples} samples "
            "of one pulse. Give pulses as rows, and check pulse_s and sample_rate_hz in "
            f"{radar_path}."
        )
    if not recording.centroid_known:
        if (part := baseband_centroid(samples)) is None:
            raise InputError(
                f"The Doppler spectrum of {raw} is flat, and shows no centroid. Give "
                f"doppler_centroid_hz in place of doppler_ambiguity in {radar_path}."
            )
        centroid_hz = radar.doppler_centroid_hz + part * radar.prf_hz
        radar = dataclasses.replace(radar, doppler_centroid_hz=centroid_hz)
    block = Block(0, recording.near_range_m, samples.shape)
    padded = padded_block(radar, block).shape
    require_memory(
        BYTES_PER_RAW_SAMPLE * math.prod(padded),
        f"With its margins, {raw} is {padded[0]:,} pulses by {padded[1]:,} samples. Save fewer "
        f"to a file, or check near_range_m and prf_hz in {radar_path}.",
    )
    return Echo(jax.device_put(samples), radar, block)
