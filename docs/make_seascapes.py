"""Draw the manual's seascapes: the first tiles of the test split, with their oriented boxes.

python docs/make_seascapes.py
"""

from pathlib import Path

import jax
import numpy as np
import PIL.Image
import PIL.ImageDraw

import sarjax

PICTURE = Path(__file__).resolve().parent / "images" / "seascapes.png"
ACROSS, GAP = 5, 4


def draw(batch: dict[str, np.ndarray], path: Path) -> None:
    pitch = batch["image"].shape[1] + GAP
    size = ACROSS * pitch - GAP, len(batch["image"]) // ACROSS * pitch - GAP
    sheet = PIL.Image.new("RGB", size, "white")
    for row, pixels in enumerate(batch["image"]):
        tile = PIL.Image.fromarray(np.uint8(255 * pixels[..., 0])).convert("RGB")
        for corners in batch["corners"][row][batch["valid"][row]]:
            PIL.ImageDraw.Draw(tile).polygon(corners.ravel().tolist(), outline=(0, 200, 120))
        sheet.paste(tile, (row % ACROSS * pitch, row // ACROSS * pitch))
    sheet.quantize(128).save(path, optimize=True)


if __name__ == "__main__":
    sarjax.tune_process()
    draw(jax.device_get(sarjax.dataset("seascapes", batch=15, split="test")[0]), PICTURE)
