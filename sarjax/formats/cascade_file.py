"""A whole cascade in one weights file, and the ones that come with sarjax."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sarjax
from sarjax.detection.cascade import Cascade
from sarjax.detection.view import View
from sarjax.errors import InputError
from sarjax.formats.config import typed
from sarjax.formats.weights import read_description, read_weights, write_weights

DEFAULT = "cascade"
RUN_WEIGHTS = "weights.npz"
BUNDLED = Path(sarjax.__file__).parent / "weights"


def write_cascade(
    path: str | os.PathLike[str], cascade: Cascade, training: Mapping[str, Any]
) -> None:
    """Writes both networks, their views, and a record of the `training` that made them."""
    networks = {"screening": cascade.screening, "classifying": cascade.classifying}
    views = [dataclasses.asdict(view) for view in cascade.views]
    write_weights(path, networks, {"views": views, "training": dict(training)})


def read_cascade(weights: str | os.PathLike[str] = DEFAULT) -> tuple[Cascade, dict[str, Any]]:
    """A cascade and its training record, by bundled name, file, or a finished run's folder."""
    networks, description = read_weights(path := weights_path(weights))
    views = _views(description, path)
    return Cascade(networks["screening"], networks["classifying"], views), description["training"]


def read_views(weights: str | os.PathLike[str]) -> list[View]:
    """A cascade's views, without reading its networks."""
    return _views(read_description(path := weights_path(weights)), path)


def _views(description: Mapping[str, Any], path: Path) -> list[View]:
    try:
        return [typed(View, view) for view in description["views"]]
    except (InputError, KeyError) as error:
        raise InputError(f"{path} holds no cascade. Give one that `sarjax train` wrote.") from error


def weights_path(weights: str | os.PathLike[str]) -> Path:
    bundled = {path.stem: path for path in BUNDLED.glob("*.npz")}
    if str(weights) in bundled:
        return bundled[str(weights)]
    path = Path(weights) / RUN_WEIGHTS if Path(weights).is_dir() else Path(weights)
    if not path.is_file():
        raise InputError(
            f"There are no weights at {path}. Give a weights file, the folder of a finished run, "
            f"or a bundled name: {', '.join(sorted(bundled))}."
        )
    return path
