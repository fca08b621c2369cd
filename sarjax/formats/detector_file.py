"""A detector for images without phase in one weights file."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.errors import InputError
from sarjax.formats.cascade_file import weights_path
from sarjax.formats.config import typed
from sarjax.formats.weights import read_description, read_weights, write_weights

NETWORK = "detector"


def write_detector(
    path: str | os.PathLike[str], detector: Detector, training: Mapping[str, Any]
) -> None:
    """Writes the network, its classes and framing, and a record of the `training` that made it."""
    description = {"classes": detector.classes, "framing": dataclasses.asdict(detector.framing)}
    write_weights(path, {NETWORK: detector.network}, description | {"training": dict(training)})


def holds_detector(weights: str | os.PathLike[str]) -> bool:
    """Whether weights are for images without phase, and not a cascade."""
    return "framing" in read_description(weights_path(weights))


def read_detector(weights: str | os.PathLike[str]) -> tuple[Detector, dict[str, Any]]:
    """A detector and its training record, by bundled name, file, or a finished run's folder."""
    path = weights_path(weights)
    networks, description = read_weights(path)
    try:
        framing = typed(Framing, description["framing"])
        return Detector(networks[NETWORK], description["classes"], framing), description["training"]
    except (InputError, KeyError) as error:
        raise InputError(
            f"{path} holds no detector for images without phase. Give weights that were trained "
            "on such images."
        ) from error
