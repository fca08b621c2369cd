"""`sarjax export`."""

import dataclasses
import importlib.metadata
import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Array

from sarjax._backend import fourier
from sarjax.cli.output import Outcome
from sarjax.data.config import STAGES, require_side
from sarjax.detection import THRESHOLD
from sarjax.detection.cascade import SCREENING_IOU, STATES, Cascade, lowest_region_score
from sarjax.detection.detector import IOU_THRESHOLD, SIDE, Detector
from sarjax.detection.preprocessing import EVEN_DB
from sarjax.errors import InputError
from sarjax.formats.files import atomic
from sarjax.formats.folders import new_files
from sarjax.formats.rasters.limits import require_modules
from sarjax.formats.weights import read_model
from sarjax.imaging.detected import PADDING, SEA_GREY, WHITE
from sarjax.models.operations import stock_operations

MOST_ROWS = 1024


@dataclasses.dataclass(frozen=True)
class _Part:
    """One network of some weights, and what its user must know."""

    network: Any
    side: int
    preprocessing: dict[str, Any]
    classes: tuple[str, ...] = ()
    offset_px: tuple[float, float] = (0.0, 0.0)
    threshold: float = THRESHOLD


def export_onnx(
    weights: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    stage: str | None = None,
    size: int | None = None,
    batch: int = 1,
) -> dict[str, Any]:
    """Writes a network as ONNX, with its class names and preprocessing in the metadata.

    It maps `images`, as `[batch, size, size, channels]`, to each anchor's `boxes` and `scores`,
    before non-maximum suppression (NMS). This needs the extra `onnx`.

    Args:
        weights: A bundled name, a weights file, or a finished run's folder.
        out: A new file.
        stage: Of a cascade, "screening" or "classifying".
        size: The input's side. By default it is what `detect` uses in a scene.
        batch: The number of images in one call.

    Returns:
        The metadata. In the file, each value is JSON.

    Example:
        >>> import sarjax
        >>> sarjax.export_onnx("ssdd", "ssdd.onnx", size=64)["classes"]
        ['ship']
    """
    require_modules("Writing ONNX", "onnx", extra="onnx")
    from sarjax.formats.onnx_graph import onnx_model

    if batch not in range(1, MOST_ROWS + 1):
        raise InputError(f"batch is {batch}; give a whole number from 1 to {MOST_ROWS}")
    with new_files(path := Path(out)):
        part = _part(weights, stage)
        side = part.side if size is None else require_side("size", size)
        channels = getattr(getattr(part.network, "architecture", None), "channels", 1)

        def predict(images: Array) -> dict[str, Array]:
            found = part.network(images)
            boxes = found.boxes - np.tile(part.offset_px, (1, 1, 2)).astype(np.float32)
            return {"boxes": boxes, "scores": found.scores}

        with stock_operations(), fourier.undivided():
            model = onnx_model(predict, "images", (batch, side, side, channels))
        scored = model.graph.output[-1].type.tensor_type.shape.dim[-1].dim_value
        metadata = {
            "classes": list(part.classes or (STATES if scored == len(STATES) else ["ship"])),
            "preprocessing": part.preprocessing,
            "threshold": part.threshold,
        }
        model.producer_name, model.producer_version = "sarjax", importlib.metadata.version("sarjax")
        for key, value in metadata.items():
            model.metadata_props.add(key=key, value=json.dumps(value))
        with atomic(path) as temporary:
            temporary.write_bytes(model.SerializeToString())
    return metadata


def _part(weights: str | os.PathLike[str], stage: str | None) -> _Part:
    model = read_model(weights)[0]
    if isinstance(model, Detector):
        if stage is not None:
            raise InputError(f"{weights} holds one network, and no cascade. Leave out --stage.")
        preprocessing = {
            "input": "8-bit amplitude over white",
            "white": WHITE,
            "sea_grey": SEA_GREY,
            "padding_grey": PADDING,
            "resize": model.framing.scale,
            "letterbox": model.framing.size,
            "nms_iou": IOU_THRESHOLD,
        }
        return _Part(model.network, SIDE, preprocessing, model.classes, model.framing.offset_px)
    if not isinstance(model, Cascade):
        raise InputError(f"{weights} holds a network that is no detector. Give a detector's.")
    if stage not in STAGES:
        raise InputError(f"{weights} is a cascade. Give --stage {' or '.join(STAGES)}.")
    view, radars = model.views[0], [dataclasses.asdict(each) for each in model.views]
    if stage == "screening":
        scaling = "log10 of intensity over the tile's geometric mean, halved, within -1.5 to 3.5"
        steps = {"input": scaling, "level_beyond_db": EVEN_DB, "nms_iou": SCREENING_IOU}
        lowest = lowest_region_score(model, THRESHOLD)
        return _Part(model.screening, view.tile, steps | {"radars": radars}, threshold=lowest)
    score = "the square root of the best anchor's score times the region's"
    steps = {"input": "sarjax.chip", "score": score, "radars": radars}
    return _Part(model.classifying, view.chips.size, steps)


def run(options: Namespace) -> Outcome:
    settings = {key: getattr(options, key) for key in ("stage", "size", "batch")}
    export_onnx(options.weights, options.out, **settings)
    return Outcome(f"Wrote {options.out}")
