"""One HTML page with each input's overview and each ship's pictures, which needs no other file.

It has no script, and its policy lets it load nothing. Every name in it passes through `escape`.
"""

import base64
import io
import os
from collections.abc import Sequence
from html import escape

import matplotlib
import numpy as np
import PIL.Image

from sarjax.figures.detections import COLOURS, FAINT, INK, PAPER, SEA, black_level
from sarjax.figures.grey_detections import COLOUR
from sarjax.formats.files import atomic
from sarjax.formats.results.ships import FORMAT_VERSION, Sighting
from sarjax.imaging.features import CHANNELS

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
.unknown {{ color: {COLOUR} }}
svg {{ display: block; max-width: 100%; max-height: 86vh; margin: 0 auto; overflow: visible }}
rect {{ fill: transparent; stroke: currentColor; stroke-width: 1.5; }}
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


def section(
    title: str,
    summary: str,
    overview: PIL.Image.Image,
    aspect: float,
    ships: Sequence[tuple[Sighting, np.ndarray, np.ndarray]],
) -> str:
    """One input. `aspect` is its width over its height. With each ship go its box, in parts of the
    overview's sides, and its chip, from 0 to 1, whose channels are the first of `CHANNELS`.
    """
    size = np.round(LONGEST_SIDE * np.minimum([aspect, 1 / aspect], 1)).astype(int)
    width, height = size.tolist()
    stored = overview.resize(np.minimum(size, overview.size).tolist(), PIL.Image.Resampling.BOX)
    outlines = [_outline(ship, box * np.tile(size, 2)) for ship, box, _ in reversed(ships)]
    cards = [_card(ship, chip) for ship, _, chip in ships]
    return (
        f"<section><h2>{escape(title)}</h2><p>{escape(summary)}</p>\n"
        f'<svg viewBox="0 0 {width} {height}" role="group" aria-label="Overview">'
        f'<image width="{width}" height="{height}" preserveAspectRatio="none" '
        f'href="{_embedded(stored)}"/>\n{"".join(outlines)}</svg>\n'
        f'<div class="ships">{"".join(cards)}</div></section>\n'
    )


def write_report(
    path: str | os.PathLike[str], summary: str, sections: Sequence[str], failures: Sequence[str]
) -> None:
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
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines([head, unused, *sections, "</body></html>\n"])


def _outline(ship: Sighting, box: np.ndarray) -> str:
    """It stands a little outside the box, so as not to hide a small ship."""
    x0, y0, x1, y1 = box + np.array([-5, -5, 5, 5])
    baseline = y0 - 6 if y0 > 26 else y1 + 22
    number = f'<text x="{max(x0, 0):.0f}" y="{baseline:.0f}">{ship.ship}</text>'
    return (
        f'<a href="#{_anchor(ship)}" class="{ship.state}"><title>Ship {ship.ship}</title>'
        f'<rect x="{x0:.1f}" y="{y0:.1f}" width="{x1 - x0:.1f}" height="{y1 - y0:.1f}"/>'
        f"{number if ship.ship <= MOST_NUMBERS else ''}</a>\n"
    )


def _card(ship: Sighting, chip: np.ndarray) -> str:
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


def _facts(ship: Sighting) -> list[tuple[str, str]]:
    middle = ship.x + ship.width / 2, ship.y + ship.height / 2
    facts = [("Seen at", _place(ship.longitude, ship.latitude, *middle))]
    if ship.length_m is not None:
        facts.append(("Length", f"{ship.length_m:.0f} m"))
    if (speed := ship.radial_speed_mps) is not None:
        way = "away from" if speed > 0 else "toward"
        true = ship.corrected_longitude, ship.corrected_latitude, ship.corrected_x, ship.corrected_y
        facts.append(("Radial speed", f"{abs(speed):.1f} m/s {way} the radar"))
        facts.append(("Corrected to", _place(*true)))
    return facts


def _place(
    longitude: float | None, latitude: float | None, x: float | None, y: float | None
) -> str:
    if longitude is None or latitude is None:
        return f"x {x:.0f}, y {y:.0f}"
    north, east = "NS"[latitude < 0], "EW"[longitude < 0]
    return f"{abs(latitude):.5f}° {north}, {abs(longitude):.5f}° {east}"


def _anchor(ship: Sighting) -> str:
    return f"ship-{ship.image_id}-{ship.ship}"


def _coloured(values: np.ndarray, channel: str) -> PIL.Image.Image:
    black, colours = black_level(values), SEA if channel == "SAR" else matplotlib.colormaps["magma"]
    return PIL.Image.fromarray(colours((values - black) / (1 - black), bytes=True)[..., :3])


def _embedded(picture: PIL.Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
