"""Small data sets of bright rectangles, in each form of label, and a recipe to suit them."""

import json

import numpy as np
import PIL.Image

WIDTH, HEIGHT = 80, 50
SPLITS = {"train": range(8), "test": range(8, 11)}

# Far quicker to compile than the real blocks.
PARTS = """
from sarjax.models.afn import FrequencyFilter
from sarjax.models.parts import BLOCKS, NECKS


def unchanged(pyramid):
    return pyramid


BLOCKS["filter"] = lambda inputs, outputs, depth, side, **_: FrequencyFilter(outputs, side)
NECKS["none"] = lambda widths, depth, **_: unchanged
"""
CHANGES = {
    "size": "64",
    "batch": "3",
    "epochs": "3",
    "checkpoint_every": "6",
    "schedule.accumulate": "2",
    "schedule.warmup_fraction": "0",
    "augmentation.closing_epochs": "1",
    "data.validation_fraction": "0.25",
    "data.records": "False",
    "model.block": "filter",
    "model.neck": "none",
}


def boxes(number):
    """Image 0 has none, and the others one or two."""
    return [[5 + number, 4, 25 + number, 14], [50, 20 + number, 60, 36 + number]][: min(number, 2)]


def write_image(path, number):
    pixels = np.random.default_rng(number).integers(5, 30, (HEIGHT, WIDTH), np.uint8)
    for x0, y0, x1, y1 in boxes(number):
        pixels[y0:y1, x0:x1] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def yolo(root):
    for split, numbers in SPLITS.items():
        for n in numbers:
            write_image(root / f"images/{split}/{n:02}.png", n)
            corners = np.reshape(boxes(n), (-1, 2, 2)) / [WIDTH, HEIGHT]
            rows = np.hstack([corners.mean(1), corners[:, 1] - corners[:, 0]])
            text = "\n".join("0 {} {} {} {}".format(*row) for row in rows)
            write(root / f"labels/{split}/{n:02}.txt", text)
    return root


def voc_text(entries, name="ship", more=""):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (f"<name>{name}</name>{more}<bndbox>{box.format(*e)}</bndbox>" for e in entries)
    return f"<annotation>{''.join(f'<object>{entry}</object>' for entry in objects)}</annotation>"


def voc(root):
    for split, numbers in SPLITS.items():
        write(root / f"ImageSets/Main/{split}.txt", "".join(f"{n:02}\n" for n in numbers))
        for n in numbers:
            write_image(root / f"JPEGImages/{n:02}.png", n)
            write(root / f"Annotations/{n:02}.xml", voc_text(boxes(n)))
    return root


def dota(root):
    for split, numbers in SPLITS.items():
        for n in numbers:
            write_image(root / f"{split}/images/{n:02}.png", n)
            # Diamonds, whose upright hulls are the boxes.
            rows = [
                f"{a} {b + 3} {c - 3} {b} {c} {d - 3} {a + 3} {d} ship 0" for a, b, c, d in boxes(n)
            ]
            text = "\n".join(["imagesource:GF3", "gsd:1.0", *rows])
            write(root / f"{split}/labelTxt/{n:02}.txt", text)
    return root


def coco_text(numbers):
    entries = [(n, [a, b, c - a, d - b]) for n in numbers for a, b, c, d in boxes(n)]
    return json.dumps(
        {
            "images": [{"id": n, "file_name": f"{n:02}.png"} for n in numbers],
            "categories": [{"id": 1, "name": "ship"}],
            "annotations": [{"image_id": n, "category_id": 1, "bbox": box} for n, box in entries],
        }
    )


def coco(root):
    """Laid out as HRSID is."""
    for split, numbers in SPLITS.items():
        write(root / f"annotations/{split}2017.json", coco_text(numbers))
        for n in numbers:
            write_image(root / f"JPEGImages/{n:02}.png", n)
    write(root / "inshore_offshore/inshore.json", coco_text([9]))
    return root
