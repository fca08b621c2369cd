"""What a config for labelled images amounts to: its network, its data, and their faults."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjax.data.catalogue import Entry, survey
from sarjax.detection.metrics import SIZES
from sarjax.models.cost import flop_count
from sarjax.models.yolo import parameter_count
from sarjax.workflows.recipe import Recipe


def describe_recipe(recipe: Recipe) -> dict[str, Any]:
    """Figures that JSON can hold. Every image is read, if the config names a folder."""
    architecture = recipe.architecture
    network = {
        "preset": recipe.model.get("preset", "yolov8"),
        "size": architecture.size,
        "input_px": recipe.size,
        "parameters": parameter_count(architecture),
        "gflops": flop_count(architecture, recipe.size) / 1e9,
    }
    figures = {"config": recipe.name, "seed": recipe.seed, "network": network}
    figures |= {"epochs": recipe.epochs, "batch": recipe.batch}
    if not recipe.data.root:
        return figures | {"data": "none; give its folder with --config.data.root=FOLDER"}
    catalogue = survey(recipe.data)
    return figures | {
        "data": str(catalogue.root),
        "splits": {
            name: _split(entries, recipe.data.classes, catalogue.inshore)
            for name, entries in catalogue.splits.items()
        },
        "faults": list(catalogue.faults),
        "in_two_splits": catalogue.in_two_splits(),
    }


def _split(
    entries: Sequence[Entry], classes: Sequence[str], inshore: frozenset[str]
) -> dict[str, Any]:
    boxes = np.concatenate([entry.labels.boxes for entry in entries])
    limits = np.concatenate([np.tile(e.shape[::-1], (len(e.labels.boxes), 1)) for e in entries])
    categories = np.concatenate([entry.labels.classes for entry in entries])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(-1)
    # Half a pixel spares the boxes that only rounding took over.
    outside = ((boxes[:, :2] < -0.5) | (boxes[:, 2:] > limits + 0.5)).any(-1)
    sides = [max(entry.shape) for entry in entries]
    return {
        "images": len(entries),
        "longer_side_px": [min(sides), max(sides)],
        "images_inshore": sum(entry.path.stem in inshore for entry in entries),
        "images_without_boxes": sum(not len(entry.labels.boxes) for entry in entries),
        "images_without_label_file": sum(not entry.has_label_file for entry in entries),
        "boxes": len(boxes),
        "boxes_over_the_edge": int(outside.sum()),
        "boxes_difficult": sum(int(entry.labels.is_crowd.sum()) for entry in entries),
        "mean_box_px": (boxes[:, 2:] - boxes[:, :2]).mean(0).tolist() if len(boxes) else None,
        "by_class": {name: int((categories == i).sum()) for i, name in enumerate(classes)},
        "by_size": {n: int(((areas >= a) & (areas < b)).sum()) for n, (a, b) in SIZES.items()},
    }
