"""Where the experiments' figures go."""

import argparse
import io
from pathlib import Path

import PIL.Image
from matplotlib.figure import Figure

from sarjax.formats.files import atomic

SCENES = Path(__file__).parent / "scenes"


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--out", type=Path, required=True, help="the folder for the pictures")
    return made


def save(figure: Figure, path: Path, colours: int = 256, vivid: bool = False) -> None:
    """Writes a PNG with a palette, which keeps speckle small enough for a repository.

    A `vivid` palette keeps the hues of thin lines, and has fewer shades.
    """
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=90)
    picture = PIL.Image.open(drawn).convert("RGB")
    with atomic(path) as temporary:
        picture.quantize(colours, PIL.Image.Quantize.FASTOCTREE if vivid else None).save(
            temporary, optimize=True
        )
    print(f"Wrote {path}")
