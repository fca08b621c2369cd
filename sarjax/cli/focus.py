"""Focusing a file of raw echoes."""

import dataclasses
import math
import os
from argparse import Namespace
from pathlib import Path

import jax
import numpy as np

from sarjax._backend.memory import require_memory
from sarjax.cli.output import Outcome
from sarjax.errors import InputError
from sarjax.formats.grey_image import write_picture
from sarjax.formats.image_file import write_image
from sarjax.formats.radar_file import read_radar
from sarjax.formats.raw import read_echo, read_raw
from sarjax.imaging.centroid import baseband_centroid
from sarjax.imaging.chirp_scaling import focused_grid
from sarjax.imaging.image import Image
from sarjax.imaging.margins import focus_onto, focus_recorded, padded_block
from sarjax.physics.block import Block
from sarjax.physics.echo import Echo
from sarjax.scenes.acquisition import BYTES_PER_RAW_SAMPLE

_focus = jax.jit(focus_recorded)


def focus_file(
    raw: str | os.PathLike[str],
    radar: str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    variable: str | None = None,
) -> Image:
    """Writes the complex image to `out` and its picture to `picture_path(out)`, and returns it.

    Without a `radar` file, `raw` is an echo that `simulate` wrote, and gets its scene's own grid.
    If the file gives `doppler_ambiguity`, the rest of the centroid is estimated from the echoes.
    """
    if Path(out).suffix.lower() != ".npz":
        raise InputError(f"{out} does not end in .npz. Name the image, as in --out image.npz.")
    for path in (out, picture_path(out)):
        if os.path.lexists(path):
            raise InputError(f"{path} already exists. Choose another --out, or remove it.")
    image = _simulated(raw) if radar is None else _focus(_read_echo(raw, radar, variable))
    if not np.isfinite(np.asarray(image.pixels)).all():
        raise InputError(f"{raw}: the samples overflow float32 when focused. Scale them down.")
    write_image(out, image)
    try:
        write_picture(picture_path(out), image)
    except BaseException:
        Path(out).unlink()
        raise
    return image


def picture_path(out: str | os.PathLike[str]) -> Path:
    return Path(out).with_suffix(".png")


def _simulated(raw: str | os.PathLike[str]) -> Image:
    echo, grid = read_echo(raw)
    samples = math.prod(focused_grid(echo.radar, echo.block).shape)
    require_memory(BYTES_PER_RAW_SAMPLE * samples, f"Focus {raw} on a larger machine.")
    return jax.jit(focus_onto, static_argnums=1)(jax.device_put(echo), grid)


def _read_echo(
    raw: str | os.PathLike[str], radar_file: str | os.PathLike[str], variable: str | None
) -> Echo:
    recording = read_radar(radar_file)
    samples, radar = read_raw(raw, variable), recording.radar
    if samples.shape[1] < radar.pulse_samples:
        raise InputError(
            f"{raw} has {samples.shape[1]} columns, fewer than the {radar.pulse_samples} samples "
            "of one pulse. Give pulses as rows, and check pulse_s and sample_rate_hz in "
            f"{radar_file}."
        )
    if not recording.centroid_known:
        if (part := baseband_centroid(samples)) is None:
            raise InputError(
                f"The Doppler spectrum of {raw} is flat, and shows no centroid. Give "
                f"doppler_centroid_hz in place of doppler_ambiguity in {radar_file}."
            )
        centroid_hz = radar.doppler_centroid_hz + part * radar.prf_hz
        radar = dataclasses.replace(radar, doppler_centroid_hz=centroid_hz)
    block = Block(0, recording.near_range_m, samples.shape)
    padded = padded_block(radar, block).shape
    require_memory(
        BYTES_PER_RAW_SAMPLE * math.prod(padded),
        f"With its margins, {raw} is {padded[0]:,} pulses by {padded[1]:,} samples. Save fewer "
        f"to a file, or check near_range_m and prf_hz in {radar_file}.",
    )
    return Echo(jax.device_put(samples), radar, block)


def run(options: Namespace) -> Outcome:

    if options.radar is None and options.variable is not None:
        raise InputError("--variable is for a recording, which needs its radar. Give --radar.")
    image = focus_file(options.raw, options.radar, options.out, options.variable)
    rows, columns = image.grid.shape
    return Outcome(
        f"Wrote {options.out} and {picture_path(options.out)}: {rows} x {columns} pixels, "
        f"at a Doppler centroid of {image.radar.doppler_centroid_hz:.1f} Hz"
    )
