"""An image without phase, with its ships boxed, and any heat map or land mask over it."""

import os
import textwrap
import zlib
from collections.abc import Sequence

import matplotlib
import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from jaxtyping import Float, Real

from sarjax.boxes import Boxes
from sarjax.detection.letterbox import resized
from sarjax.figures.detections import COLOURS, INK, LAND, PAPER, hulls_of, names_of
from sarjax.figures.scale import scale_bars
from sarjax.formats.files import atomic

LONGEST_SIDE, LEAST_SIDE = 4096, 200
"""A picture is shrunk to the first. Under the second it is enlarged, if it has a scale bar."""
HULL = "#ff6bd6"
"""An oriented box lies on the ship itself, and must show against white."""
LEAST_DRAWN = 0.1
"""Weaker boxes matter to average precision, but would hide the picture."""


def draw_grey_detections(
    path: str | os.PathLike[str],
    pixels: Real[np.ndarray, "rows columns"],
    ships: Boxes,
    classes: Sequence[str],
    heat: Float[np.ndarray, "_rows _columns"] | None = None,
    land: Float[np.ndarray, "_land_rows _land_columns"] | None = None,
    spacing_m: np.ndarray | None = None,
    caption: str = "",
) -> None:
    """Writes a PNG. `pixels` run from 0 to 255. `heat` and `land`, from 0 to 1, are stretched
    over them. With `spacing_m`, between rows and between columns, it has a scale bar. Any `caption`
    goes in a strip underneath.
    """
    side = max(pixels.shape)
    scale = min(LONGEST_SIDE / side, 1.0)
    if spacing_m is not None and side < LEAST_SIDE:
        scale = 2 * LEAST_SIDE // side
    picture = backdrop(resized(pixels, scale), land)
    if heat is not None:
        colours = matplotlib.colormaps["turbo"](heat, bytes=True)[..., :3]
        picture = PIL.Image.blend(picture, PIL.Image.fromarray(colours).resize(picture.size), 0.45)
    pen, names = PIL.ImageDraw.Draw(picture), names_of(ships, classes)
    if spacing_m is not None:
        _draw_scale(pen, picture.size, spacing_m / scale)
    hulls = dict(hulls_of(ships))
    for index in np.flatnonzero(ships.scores >= LEAST_DRAWN)[::-1].tolist():
        x0, y0, x1, y1 = ships.boxes[index] * scale
        colour = COLOURS.get(names[index], COLOURS["unknown"])
        pen.rectangle((x0 - 1, y0 - 1, x1, y1), outline=colour)
        if index in hulls:
            pen.polygon((hulls[index] * scale - 0.5).ravel().tolist(), outline=HULL)
        name = f"{names[index]} " if tuple(classes) != (names[index],) else ""
        label = f"{name}{ships.scores[index]:.2f}"
        corner = max(min(x0, picture.width - pen.textlength(label)), 0), y0 - 14 if y0 > 14 else y1
        pen.text(corner, label, fill=colour, stroke_width=1, stroke_fill="black")
    with atomic(path) as temporary:
        _captioned(picture, caption).save(temporary, "PNG", compress_type=zlib.Z_RLE)


def _lettering(width: int) -> int:
    """A size of text that can be read when the whole picture is on a screen."""
    return max(width // 70, 10)


def _draw_scale(pen: PIL.ImageDraw.ImageDraw, size: tuple[int, int], spacing_m: np.ndarray) -> None:
    letters = _lettering(size[0])
    font = PIL.ImageFont.load_default(letters)
    for bar in scale_bars(size, spacing_m, letters):
        pen.line(bar.ends, "black", letters // 5 + 2)
        pen.line(bar.ends, "white", letters // 5)
        pen.text(bar.place, bar.label, "white", font, "ls", stroke_width=1, stroke_fill="black")


def _captioned(picture: PIL.Image.Image, caption: str) -> PIL.Image.Image:
    if not caption:
        return picture
    letters = _lettering(picture.width)
    lines = textwrap.wrap(caption, max(round(1.7 * picture.width / letters), 12))
    step = round(1.4 * letters)
    whole = PIL.Image.new("RGB", (picture.width, picture.height + step * len(lines) + 6), PAPER)
    whole.paste(picture)
    pen, font = PIL.ImageDraw.Draw(whole), PIL.ImageFont.load_default(letters)
    for row, line in enumerate(lines):
        pen.text((letters // 2, picture.height + 3 + row * step), line, INK, font)
    return whole


def backdrop(grey: np.ndarray, land: np.ndarray | None) -> PIL.Image.Image:
    """An 8-bit image in colour, with the land tinted."""
    picture = PIL.Image.fromarray(grey).convert("RGB")
    if land is not None:
        picture.paste(LAND, PIL.Image.fromarray((128 * land).astype(np.uint8)).resize(picture.size))
    return picture
