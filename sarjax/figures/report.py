"""Each searched raster's picture, and one HTML page with its overview and each ship's chips.

The page needs no other file. It has no script, and its policy lets it load nothing. Every name in
it passes through `escape`.
"""

import base64
import functools
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote

import matplotlib
import numpy as np
import PIL.Image

from sarjax.boxes import Boxes
from sarjax.detection.cascade import Cascade
from sarjax.detection.chips import cut_chips
from sarjax.detection.raster import Raster, watched
from sarjax.detection.size import corners_in_raster
from sarjax.figures.detections import COLOURS, FAINT, INK, PAPER, SEA, black_level, draw_detections
from sarjax.figures.grey_detections import HULL, LEAST_DRAWN, backdrop, draw_grey_detections
from sarjax.figures.scale import scale_bars
from sarjax.formats.files import atomic
from sarjax.formats.grey_image import shades
from sarjax.formats.results.ships import FORMAT_VERSION
from sarjax.imaging.features import CHANNELS, ChipSettings
from sarjax.imaging.image import Image
from sarjax.inference import Choice

MOST_FIGURE_PIXELS = 2**24
"""A larger complex image is not held whole, and gets the plain overview."""

MOST_CARDS = 1000
MOST_ASPECT = 4.0
CHIPS = ChipSettings()
LONGEST_SIDE = 1400
MOST_NUMBERS = 100
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = f"""
body {{ background: {PAPER}; color: {INK}; font: 15px/1.45 system-ui, sans-serif;
  max-width: 1240px; margin: 0 auto; padding: 16px 20px 60px; overflow-wrap: anywhere }}
h1 {{ font-size: 26px }} h2 {{ font-size: 20px; margin: 36px 0 0 }}
p, dt, figcaption {{ color: {FAINT} }} p {{ margin: 4px 0 12px }}
.failures {{ border-left: 3px solid #ff6b6b; padding: 6px 12px 6px 30px }}
.static {{ color: {COLOURS["static"]} }} .moving {{ color: {COLOURS["moving"]} }}
.unknown {{ color: {COLOURS["unknown"]} }}
table {{ border-collapse: collapse; width: 100% }} a {{ color: {INK} }}
th, td {{ text-align: left; vertical-align: top; padding: 3px 16px 3px 0;
  border-bottom: 1px solid #1e2a3a }} th {{ color: {FAINT}; font-weight: 400 }}
.scale {{ color: #fff }} line {{ stroke: #fff; stroke-width: 4; stroke-linecap: square }}
svg {{ display: block; max-width: 100%; max-height: 86vh; margin: 0 auto; overflow: visible }}
rect {{ fill: transparent; stroke: currentColor; stroke-width: 1.5; }}
polygon {{ fill: none; stroke: {HULL}; stroke-width: 1 }}
text {{ fill: currentColor; stroke: {PAPER}; stroke-width: 4; paint-order: stroke;
  font-size: 22px; font-weight: 600 }}
.ships {{ display: grid; gap: 14px; margin-top: 18px;
  grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)) }}
article {{ background: #131c28; border-radius: 6px; padding: 10px 12px; scroll-margin: 30vh }}
article:target {{ outline: 2px solid {INK} }}
h3 {{ font-size: 15px; margin: 0 0 6px }}
h3 span {{ float: right; color: {FAINT}; font-weight: 400 }}
.panels {{ display: grid; grid-template-columns: repeat(3, 1fr); gap: 4px }}
figure {{ margin: 0 }} figure img {{ display: block; width: 100% }} figcaption {{ font-size: 12px }}
dl {{ display: grid; grid-template-columns: auto 1fr; gap: 0 12px; margin: 6px 0 0 }}
dd {{ margin: 0; font-variant-numeric: tabular-nums }}
"""


@dataclass(frozen=True)
class Entry:
    """One image's row in the index, and its section, which is empty if the page had no room."""

    title: str
    picture: str
    counts: Mapping[str, int]
    weights: str
    values: str
    section: str


def values_of(raster: Raster) -> str:
    """The scale that a raster's values were read in, and how that was known."""
    return "complex" if raster.has_phase else f"{raster.values} ({raster.values_from})"


@dataclass(frozen=True)
class Searched:
    """A raster and its ships, whose boxes are in its pixels. `masked` says what is land."""

    title: str
    raster: Raster
    ships: Boxes
    choice: Choice
    masked: str

    @functools.cached_property
    def outlined(self) -> Boxes:
        return self.ships.with_fields(corners=corners_in_raster(self.raster, self.ships))

    @functools.cached_property
    def overview(self) -> tuple[np.ndarray, Boxes]:
        """It in eight bits, and the ships with their boxes and corners in its pixels."""
        overview, ships = self.raster.overview, self.outlined
        grey = np.round(255 * _shades(overview.amplitude, self.raster.eight_bit)).astype(np.uint8)
        looks = overview.looks[::-1]
        small = ships.replace(boxes=ships.boxes / np.tile(looks, 2))
        return grey, small.with_fields(corners=ships.corners / looks)


def draw_picture(path: Path, searched: Searched) -> None:
    raster, ships, choice = searched.raster, searched.outlined, searched.choice
    land = None if raster.land is None else raster.land.overview
    caption = searched.masked and f"{searched.masked} (green)"
    if _has_chips(ships, choice) and np.prod(raster.shape) <= MOST_FIGURE_PIXELS:
        pixels: Any = raster.samples((0, 0), raster.shape)
        image = Image(pixels, raster.grid, raster.radar)
        draw_detections(path, image, ships, searched.title, land, caption)
        return
    spacing, classes = _spacing_m(raster), choice.detector.classes
    spacing = None if spacing is None else spacing * raster.overview.looks
    draw_grey_detections(path, *searched.overview, classes, None, land, spacing, caption)


def section_of(searched: Searched) -> str:
    """What the page shows of one raster."""
    raster, ships, choice = searched.raster, searched.ships, searched.choice
    grey, small = searched.overview
    land = None if raster.land is None else raster.land.overview
    count = min(int(np.sum(ships.scores >= LEAST_DRAWN)), MOST_CARDS)
    best, spacing = list(ships[:count]), _spacing_m(raster)
    chips = (
        ships.chips[:count] if _has_chips(ships, choice) else _chips(raster, ships.boxes[:count])
    )
    tall, wide = np.multiply(raster.shape, 1 if spacing is None else spacing)
    aspect = float(np.clip(np.nan_to_num(wide / tall), 1 / MOST_ASPECT, MOST_ASPECT))
    size = np.round(LONGEST_SIDE * np.minimum([aspect, 1 / aspect], 1)).astype(int)
    width, height = size.tolist()
    stored = np.minimum(size, grey.shape[::-1]).tolist()
    background = backdrop(grey, land).resize(stored, PIL.Image.Resampling.BOX)
    stretch = size / grey.shape[::-1]
    outlines = list(map(_outline, best, small.boxes * np.tile(stretch, 2), small.corners * stretch))
    bars = "".join(
        '<line x1="{}" y1="{}" x2="{}" y2="{}"/><text x="{}" y="{}">{}</text>'.format(
            *bar.ends, *bar.place, bar.label
        )
        for bar in scale_bars(
            (width, height), [tall / height, wide / width], 22, spacing is not None
        )
    )
    summary = _summary(raster, choice, searched.masked, len(ships), count)
    return (
        f"<h2>{escape(searched.title)}</h2><p>{escape(summary)}</p>\n"
        f'<svg viewBox="0 0 {width} {height}" role="group" aria-label="Overview">'
        f'<image width="{width}" height="{height}" preserveAspectRatio="none" '
        f'href="{_embedded(background)}"/>\n<g class="scale">{bars}</g>'
        f"{''.join(reversed(outlines))}</svg>\n"
        f'<div class="ships">{"".join(map(_card, best, chips))}</div>'
    )


def write_report(
    path: str | os.PathLike[str], summary: str, entries: Sequence[Entry], failures: Sequence[str]
) -> None:
    """Writes the page, with an index if it has several images, and why the other inputs failed."""
    listed = "".join(f"<li>{escape(failure)}</li>" for failure in failures)
    head = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="generator" content="sarjax report {FORMAT_VERSION}">'
        f"<title>Ships found by sarjax</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>Ships found by sarjax</h1><p>{escape(summary)}</p>\n"
    )
    unused = f'<ul class="failures">{listed}</ul>\n' if failures else ""
    index = _index(entries) if len(entries) > 1 else ""
    sections = (
        f'<section id="image-{number}">{entry.section}</section>\n'
        for number, entry in enumerate(entries)
        if entry.section
    )
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines([head, unused, index, *sections, "</body></html>\n"])


def _index(entries: Sequence[Entry]) -> str:
    """An image that has no section links to its picture."""
    rows = ["<tr><th>Image</th><th>Found</th><th>Values</th><th>Weights</th></tr>"]
    for number, entry in enumerate(entries):
        link = f"#image-{number}" if entry.section else f"./{quote(os.fsencode(entry.picture))}"
        found = ", ".join(f"{count:,} {name}" for name, count in entry.counts.items() if count)
        texts = found or "none", entry.values, entry.weights
        cells = "".join(f"<td>{escape(text)}</td>" for text in texts)
        rows.append(f'<tr><td><a href="{link}">{escape(entry.title)}</a></td>{cells}</tr>\n')
    return f'<nav aria-label="Index"><table>{"".join(rows)}</table></nav>\n'


def _has_chips(ships: Boxes, choice: Choice) -> bool:
    return isinstance(choice.detector, Cascade) and "chips" in ships.fields


def _spacing_m(raster: Raster) -> np.ndarray | None:
    spacing = raster.spacing_m
    return spacing if spacing is not None and (np.isfinite(spacing) & (spacing > 0)).all() else None


def _outline(ship: SimpleNamespace, box: np.ndarray, corners: np.ndarray) -> str:
    """It stands a little outside the box, so as not to hide a small ship."""
    x0, y0, x1, y1 = box + np.array([-5, -5, 5, 5])
    baseline = y0 - 6 if y0 > 26 else y1 + 22
    number = f'<text x="{max(x0, 0):.0f}" y="{baseline:.0f}">{ship.ship}</text>'
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    hull = f'<polygon points="{points}"/>' if np.isfinite(corners).all() else ""
    return (
        f'<a href="#{_anchor(ship)}" class="{ship.state}"><title>Ship {ship.ship}</title>'
        f'<rect x="{x0:.1f}" y="{y0:.1f}" width="{x1 - x0:.1f}" height="{y1 - y0:.1f}"/>'
        f"{hull}{number if ship.ship <= MOST_NUMBERS else ''}</a>\n"
    )


def _card(ship: SimpleNamespace, chip: np.ndarray) -> str:
    panels = "".join(
        f'<figure><img alt="{name} of ship {ship.ship}" src="{_embedded(_coloured(values, name))}">'
        f"<figcaption>{name}</figcaption></figure>"
        for name, values in zip(CHANNELS, np.moveaxis(chip, -1, 0), strict=False)
    )
    facts = "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in _facts(ship))
    state = "state unknown" if ship.state == "unknown" else ship.state
    return (
        f'<article id="{_anchor(ship)}"><h3 class="{ship.state}">{ship.ship}. '
        f"{escape(ship.category)}, {state}<span>score {ship.score:.2f}</span></h3>"
        f'<div class="panels">{panels}</div><dl>{facts}</dl></article>\n'
    )


def _facts(ship: SimpleNamespace) -> list[tuple[str, str]]:
    middle = ship.x + ship.width / 2, ship.y + ship.height / 2
    facts = [("Seen at", _place(ship.longitude, ship.latitude, *middle))]
    if ship.length_m is not None:
        facts.append(("Length, beam", f"{ship.length_m:.0f} m, {ship.beam_m:.0f} m"))
    elif ship.length_px is not None:
        facts.append(("Length, beam", f"{ship.length_px:.0f} px, {ship.beam_px:.0f} px"))
    if ship.axis_deg is not None:
        north = ship.bearing_deg is not None
        angle, start = (ship.bearing_deg, "north") if north else (ship.axis_deg, "straight down")
        facts.append(("Axis", f"{angle:.0f}° ± {ship.axis_error_deg:.0f}° from {start}"))
    if ship.moving_probability is not None:
        facts.append(("Chance of moving", f"{ship.moving_probability:.0%}"))
    if (speed := ship.radial_speed_mps) is not None:
        way, error = "away from" if speed > 0 else "toward", ship.radial_speed_error_mps
        true = ship.corrected_longitude, ship.corrected_latitude, ship.corrected_x, ship.corrected_y
        facts.append(("Radial speed", f"{abs(speed):.1f} ± {error:.1f} m/s {way} the radar"))
        if ship.corrected_x is not None:
            facts.append(("Corrected to", _place(*true)))
    return facts


def _place(
    longitude: float | None, latitude: float | None, x: float | None, y: float | None
) -> str:
    if longitude is None or latitude is None:
        return f"x {x:.0f}, y {y:.0f}"
    north, east = "NS"[latitude < 0], "EW"[longitude < 0]
    return f"{abs(latitude):.5f}° {north}, {abs(longitude):.5f}° {east}"


def _anchor(ship: SimpleNamespace) -> str:
    return f"ship-{ship.image_id}-{ship.ship}"


def _coloured(values: np.ndarray, channel: str) -> PIL.Image.Image:
    black, colours = black_level(values), SEA if channel == "SAR" else matplotlib.colormaps["magma"]
    return PIL.Image.fromarray(colours((values - black) / (1 - black), bytes=True)[..., :3])


def _embedded(picture: PIL.Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _summary(raster: Raster, choice: Choice, masked: str, total: int, shown: int) -> str:
    sentences = [f"{raster.shape[1]:,} by {raster.shape[0]:,} pixels, read as {values_of(raster)}."]
    if raster.has_phase:
        slant = "slant " * (raster.geolocation is None)
        sentences.append(f"Azimuth runs down, and {slant}range across.")
    if masked:
        sentences.append(f"{masked} (green).")
    sentences.append(f"Weights: {'; '.join(filter(None, (choice.name, choice.note)))}.")
    sentences.append(f"{total:,} found.")
    if shown < total:
        sentences.append(f"The best {shown:,} are shown, and detections.csv lists all.")
    return " ".join(sentences)


def _shades(amplitude: np.ndarray, eight_bit: bool) -> np.ndarray:
    return amplitude / 255 if eight_bit else shades(np.square(amplitude / (amplitude.max() or 1)))


def _chips(raster: Raster, boxes: np.ndarray) -> Sequence[np.ndarray]:
    """All three channels where there is phase and the radar is known, and otherwise the first."""
    chips, has_radar = {}, raster.has_radar
    # In order down the image, as files are read.
    for index in watched(np.argsort(boxes[:, 1]).tolist(), "drawing", "ship"):
        box = boxes[index].astype(float)
        if has_radar:
            own = raster.radar, raster.grid.middle_range_m
            chips[index] = np.asarray(cut_chips(raster, box[None], CHIPS, *own).shown)[0]
            continue
        side = round(CHIPS.context * max(box[2:] - box[:2])) + 2 * min(CHIPS.margin)
        x, y = np.round((box[:2] + box[2:] - side) / 2).astype(int).tolist()
        levels = _shades(raster.amplitude((y, x), (side, side), with_land=True), raster.eight_bit)
        small = PIL.Image.fromarray(levels.astype(np.float32)).resize((CHIPS.size,) * 2)
        chips[index] = np.asarray(small)[..., None]
    return [chips[index] for index in range(len(boxes))]
