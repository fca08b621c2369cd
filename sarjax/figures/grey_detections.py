"""An image without phase, with its ships boxed, and any heat map or land mask over it."""

import os
from collections.abc import Sequence

import matplotlib
import numpy as np
import PIL.Image
import PIL.ImageDraw
from jaxtyping import Float, Real

from sarjax.boxes import Boxes
from sarjax.detection.letterbox import resized
from sarjax.figures.detections import COLOURS
from sarjax.formats.files import atomic

COLOUR, LAND = "#ffd63d", "#6b7d3a"
LONGEST_SIDE = 4096
LEAST_DRAWN = 0.1
"""Weaker boxes matter to average precision, but would hide the picture."""


def draw_grey_detections(
    path: str | os.PathLike[str],
    pixels: Real[np.ndarray, "rows columns"],
    ships: Boxes,
    classes: Sequence[str],
    heat: Float[np.ndarray, "_rows _columns"] | None = None,
    land: Float[np.ndarray, "_land_rows _land_columns"] | None = None,
) -> None:
    """Writes a PNG. `pixels` run from 0 to 255. `heat` and `land`, from 0 to 1, are stretched
    over them.
    """
    scale = min(LONGEST_SIDE / max(pixels.shape), 1.0)
    picture = backdrop(resized(pixels, scale), land)
    if heat is not None:
        colours = matplotlib.colormaps["turbo"](heat, bytes=True)[..., :3]
        picture = PIL.Image.blend(picture, PIL.Image.fromarray(colours).resize(picture.size), 0.45)
    pen = PIL.ImageDraw.Draw(picture)
    for index in np.flatnonzero(ships.scores >= LEAST_DRAWN)[::-1]:
        x0, y0, x1, y1 = ships.boxes[index] * scale
        colour = COLOURS.get(classes[ships.classes[index]], COLOUR)
        pen.rectangle((x0 - 1, y0 - 1, x1, y1), outline=colour)
        name = f"{classes[ships.classes[index]]} " if len(classes) > 1 else ""
        label = f"{name}{ships.scores[index]:.2f}"
        corner = max(min(x0, picture.width - pen.textlength(label)), 0), y0 - 14 if y0 > 14 else y1
        pen.text(corner, label, fill=colour, stroke_width=1, stroke_fill="black")
    with atomic(path) as temporary:
        picture.save(temporary, "PNG", compress_level=1)


def backdrop(grey: np.ndarray, land: np.ndarray | None) -> PIL.Image.Image:
    """An 8-bit image in colour, with the land tinted."""
    picture = PIL.Image.fromarray(grey).convert("RGB")
    if land is not None:
        picture.paste(LAND, PIL.Image.fromarray((128 * land).astype(np.uint8)).resize(picture.size))
    return picture
