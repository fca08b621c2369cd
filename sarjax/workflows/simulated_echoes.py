"""Focusing the raw echoes that `simulate` wrote, in either mode, onto their scene's own grid."""

import math
import os
from pathlib import Path

import jax

from sarjax.errors import InputError
from sarjax.figures.picture import write_picture
from sarjax.formats.echo_file import read_echo
from sarjax.formats.image_file import write_image
from sarjax.imaging.chirp_scaling import focused_grid
from sarjax.imaging.image import Image
from sarjax.imaging.margins import focus_onto
from sarjax.scenes.acquisition import BYTES_PER_RAW_SAMPLE
from sarjax.workflows.focus import picture_path
from sarjax.workflows.memory import require_memory

_focus = jax.jit(focus_onto, static_argnums=1)


def focus_simulated(raw: str | os.PathLike[str], out: str | os.PathLike[str]) -> Image:
    """Writes the ships' image, without clutter, to `out` and its picture beside it."""
    if Path(out).suffix.lower() != ".npz":
        raise InputError(f"{out} does not end in .npz. Name the image, as in --out image.npz.")
    for path in (out, picture_path(out)):
        if os.path.lexists(path):
            raise InputError(f"{path} already exists. Choose another --out, or remove it.")
    echo, grid = read_echo(raw)
    samples = math.prod(focused_grid(echo.radar, echo.block).shape)
    require_memory(BYTES_PER_RAW_SAMPLE * samples, f"Focus {raw} on a larger machine.")
    image = _focus(jax.device_put(echo), grid)
    write_image(out, image)
    write_picture(picture_path(out), image)
    return image
