"""A searched product's picture, and its part of the report."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from sarjax.boxes import Boxes
from sarjax.detection.survey import Survey
from sarjax.errors import InputError
from sarjax.figures import report
from sarjax.figures.detections import draw_detections
from sarjax.figures.grey_detections import LEAST_DRAWN, backdrop, draw_grey_detections
from sarjax.formats.grey_image import shades
from sarjax.formats.results.ships import Sighting
from sarjax.imaging.features import ChipSettings
from sarjax.imaging.image import Image
from sarjax.inference import Found, spacing_m
from sarjax.progress import progress

MOST_FIGURE_PIXELS = 2**24
"""A larger complex image is not held whole, and gets the plain overview."""

MOST_CARDS = 1000
MOST_ASPECT = 4.0
CHIPS = ChipSettings()


def illustrate(
    picture: Path, title: str, survey: Survey, found: Found, sightings: Sequence[Sighting]
) -> str:
    """Writes the picture, and returns the report's section."""
    product, ships = survey.product, found.ships
    grey = np.round(255 * _shades(survey.overview, product.for_the_eye)).astype(np.uint8)
    boxes = ships.boxes / np.tile(survey.looks[::-1], (1, 2))
    if found.chips is not None and np.prod(product.shape) <= MOST_FIGURE_PIXELS:
        pixels: Any = product.samples((0, 0), product.shape)
        image = Image(pixels, product.grid, product.radar)
        drawn = ships.boxes, ships.classes, ships.scores, found.chips
        draw_detections(picture, image, *drawn, title=title)
    else:
        shown = Boxes.of(boxes, ships.classes, ships.scores)
        draw_grey_detections(picture, grey, shown, found.names, land=survey.land)

    count = min(int(np.sum(ships.scores >= LEAST_DRAWN)), MOST_CARDS)
    chips = _chips(survey, ships.boxes[:count]) if found.chips is None else found.chips[:count]
    parts = boxes[:count] / np.tile(grey.shape[::-1], (1, 2))
    cards = list(zip(sightings[:count], parts, chips, strict=True))
    spacing = spacing_m(product)
    height, width = np.multiply(product.shape, 1 if spacing is None else spacing)
    aspect = float(np.clip(np.nan_to_num(width / height), 1 / MOST_ASPECT, MOST_ASPECT))
    summary = _summary(survey, found, count)
    return report.section(title, summary, backdrop(grey, survey.land), aspect, cards)


def _summary(survey: Survey, found: Found, shown: int) -> str:
    (rows, columns), total = survey.product.shape, len(found.ships.boxes)
    sentences = [f"{columns:,} by {rows:,} pixels."]
    if survey.product.has_phase:
        sentences.append("Azimuth runs down, and range across.")
    if (share := survey.land_share) is not None:
        sentences.append(f"{share:.0%} is masked as land, in green.")
    sentences.append(f"{total:,} found by {'; '.join(filter(None, (found.weights, found.note)))}.")
    if shown < total:
        sentences.append(f"The best {shown:,} are shown, and detections.csv lists all.")
    return " ".join(sentences)


def _shades(amplitude: np.ndarray, for_the_eye: bool) -> np.ndarray:
    return amplitude / 255 if for_the_eye else shades(np.square(amplitude / (amplitude.max() or 1)))


def _chips(survey: Survey, boxes: np.ndarray) -> Sequence[np.ndarray]:
    """All three channels where there is phase and the radar is known, and otherwise the first."""
    product, windows = survey.product, None
    with suppress(InputError):
        windows = survey.windows()
    chips = {}
    # In order down the image, as files are read.
    for index in progress(np.argsort(boxes[:, 1]).tolist(), "drawing", "ship"):
        box = boxes[index].astype(float)
        if windows is not None:
            own = windows.radar, windows.grid.middle_range_m
            chips[index] = windows.chips(box[None], CHIPS, *own)[0][0]
            continue
        side = round(CHIPS.context * max(box[2:] - box[:2])) + 2 * min(CHIPS.margin)
        x, y = np.round((box[:2] + box[2:] - side) / 2).astype(int).tolist()
        levels = _shades(survey.amplitude_with_land((y, x), (side, side)), product.for_the_eye)
        small = PIL.Image.fromarray(levels.astype(np.float32)).resize((CHIPS.size,) * 2)
        chips[index] = np.asarray(small)[..., None]
    return [chips[index] for index in range(len(boxes))]
