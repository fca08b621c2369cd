"""`sarjax focus`: chirp scaling of a file of raw echoes."""

import math
import os
import warnings
from argparse import Namespace
from pathlib import Path

import jax
import numpy as np

from sarjax._backend.memory import require_memory
from sarjax.cli.output import Outcome
from sarjax.errors import InputError
from sarjax.formats.echo_file import read_echo, read_recording
from sarjax.formats.folders import new_files
from sarjax.formats.grey_image import write_picture
from sarjax.formats.image_file import write_image
from sarjax.imaging.chirp_scaling import focused_grid
from sarjax.imaging.image import Image
from sarjax.imaging.margins import focus_onto, focus_recorded
from sarjax.scenes.acquisition import BYTES_PER_RAW_SAMPLE


def focus_file(
    raw: str | os.PathLike[str],
    radar: str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    variable: str | None = None,
    *,
    as_given: bool = False,
) -> Image:
    """Focuses raw echoes by chirp scaling, as `sarjax focus` does.

    Transposed echoes, swapped I and Q and a chirp of the wrong sign are corrected, and each is
    named in a warning. Echoes that focus at another chirp rate or azimuth FM rate are refused.

    Args:
        raw: A complex matrix of pulses by range samples, in `.mat` or `.npy`.
        radar: Its radar file. With None, `raw` is an echo that `sarjax simulate` wrote, and is
            focused onto its scene's grid.
        out: A new `.npz` file for the SLC. A `.png` of it is written beside that.
        variable: The matrix to read, if a `.mat` file has several.
        as_given: Whether to leave out that check of the echoes against their radar.

    Returns:
        The SLC.

    Example:
        >>> import sarjax
        >>> import numpy as np
        >>> from pathlib import Path
        >>> np.save("raw.npy", np.ones((256, 64), np.complex64))
        >>> _ = Path("radar.yaml").write_text(
        ...     "{carrier_hz: 5.3e9, prf_hz: 1250, sample_rate_hz: 32e6, pulse_s: 1e-6,"
        ...     " chirp_rate_hz_per_s: -3e13, velocity_mps: 7062, near_range_m: 1e5,"
        ...     " antenna_m: 15}"
        ... )
        >>> sarjax.focus_file("raw.npy", "radar.yaml", "focused.npz").grid.shape
        (256, 64)
    """
    image, corrections = _focus_file(raw, radar, Path(out), variable, as_given)
    for correction in corrections:
        warnings.warn(correction, stacklevel=2)
    return image


def _focus_file(
    raw: str | os.PathLike[str],
    radar: str | os.PathLike[str] | None,
    out: Path,
    variable: str | None,
    as_given: bool,
) -> tuple[Image, list[str]]:
    if out.suffix.lower() != ".npz":
        raise InputError(f"{out} does not end in .npz. Name the image, as in --out image.npz.")
    with new_files(preview := out.with_suffix(".png"), out):
        if radar is None:
            image, corrections = _simulated(raw), list[str]()
        else:
            echo, corrections = read_recording(raw, radar, variable, as_given=as_given)
            image = jax.jit(focus_recorded)(echo)
        if not np.isfinite(np.asarray(image.pixels)).all():
            raise InputError(f"{raw}: the samples overflow float32 when focused. Scale them down.")
        write_picture(preview, image)
        write_image(out, image)
    return image, [f"Corrected in focusing {raw}: {words}." for words in corrections]


def _simulated(raw: str | os.PathLike[str]) -> Image:
    echo, grid = read_echo(raw)
    samples = math.prod(focused_grid(echo.radar, echo.block).shape)
    require_memory(BYTES_PER_RAW_SAMPLE * samples, f"Focus {raw} on a larger machine.")
    return jax.jit(focus_onto, static_argnums=1)(jax.device_put(echo), grid)


def run(options: Namespace) -> Outcome:
    if options.radar is None and options.variable is not None:
        raise InputError("--variable is for a recording, which needs its radar. Give --radar.")
    out = Path(options.out)
    image, corrections = _focus_file(
        options.raw, options.radar, out, options.variable, options.as_given
    )
    rows, columns = image.grid.shape
    wrote = (
        f"Wrote {out} and {out.with_suffix('.png')}: {rows} x {columns} pixels, "
        f"at a Doppler centroid of {image.radar.doppler_centroid_hz:.1f} Hz"
    )
    return Outcome("\n".join([*corrections, wrote]))
