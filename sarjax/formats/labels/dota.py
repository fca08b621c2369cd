"""Writing oriented boxes as DOTA's text files."""

from collections.abc import Sequence
from pathlib import Path

from sarjax.boxes import Boxes
from sarjax.formats.files import atomic


def write_dota(path: Path, ships: Boxes, classes: Sequence[str]) -> None:
    """A line for each ship: its four `corners` in pixels, clockwise, its class and 0 for easy."""
    lines = (
        f"{' '.join(f'{value:.2f}' for value in corners.ravel())} {classes[category]} 0\n"
        for corners, category in zip(ships.corners, ships.classes, strict=True)
    )
    with atomic(path) as temporary:
        temporary.write_text("".join(lines), encoding="utf-8")
