"""Trained networks in one compressed `.npz`, without pickles.

`metadata` is JSON text: the format version, each network's architecture, and a description. Every
other key is `network/path/to/array`. Kernels, which are nearly all of the file, are float16.
Vectors stay float32, because a batch variance can lie outside float16's range at either end.
"""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

import sarjax
from sarjax.detection.cascade import Cascade
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.detection.view import View
from sarjax.errors import InputError
from sarjax.formats.config import typed
from sarjax.formats.files import atomic
from sarjax.models.yolo import Architecture, Yolo

FORMAT = "sarjax weights"
FORMAT_VERSION = 2
"""Version 1 lacks only settings that are off by default, such as a view's `extras`."""


def write_weights(
    path: str | os.PathLike[str], networks: Mapping[str, Yolo], description: Mapping[str, Any]
) -> None:
    """Writes named networks, with a description that JSON can hold."""
    metadata = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "networks": {name: dataclasses.asdict(net.architecture) for name, net in networks.items()},
        "description": dict(description),
    }
    arrays: dict[str, Any] = {"metadata": json.dumps(metadata)}
    for name, network in networks.items():
        for key, variable in _variables(name, network).items():
            value = np.asarray(variable.get_value())
            stored = np.float16 if value.ndim > 1 else np.float32
            if not np.all(np.abs(value) <= np.finfo(stored).max):
                raise InputError(
                    f"Cannot write {path}: {key} is not finite as {stored.__name__}. "
                    "Train again with a lower learning_rate."
                )
            arrays[key] = value.astype(stored)
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_weights(
    path: str | os.PathLike[str], *, dtype: Any = jnp.float32
) -> tuple[dict[str, Yolo], dict[str, Any]]:
    """The networks, in evaluation mode and computing in `dtype`, and the description."""
    with _open(path) as (arrays, metadata):
        networks = {
            name: _network(name, architecture, arrays, dtype)
            for name, architecture in metadata["networks"].items()
        }
        return networks, metadata["description"]


def read_description(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The description alone, without reading any network."""
    with _open(path) as (_, metadata):
        return metadata["description"]


def borrow_weights(network: Yolo, path: str | os.PathLike[str]) -> float:
    """Copies into `network` the arrays that fit it, from the file's first network that also takes
    one channel, or also takes several. Returns the share of its numbers that were replaced, which
    must be half or more.
    """
    with _open(path) as (arrays, metadata):
        channels, networks = network.architecture.channels, metadata["networks"]
        alike = [n for n, fields in networks.items() if (fields["channels"] > 1) == (channels > 1)]
        if not alike:
            raise InputError(f"none of its networks takes {channels} channels. Give one that does.")
        variables = _variables(alike[0], network)
        sizes = {key: variable.get_value().size for key, variable in variables.items()}
        fitting = {
            key: arrays[key].astype(np.float32)
            for key, variable in variables.items()
            if key in arrays and arrays[key].shape == variable.get_value().shape
        }
        theirs, stem = Architecture(**networks[alike[0]]), f"{alike[0]}/backbone/stem/kernel"
        if theirs.size == network.architecture.size:
            fitting[stem] = _for_channels(arrays[stem], theirs, network.architecture)
        if (share := sum(sizes[key] for key in fitting) / sum(sizes.values())) < 0.5:
            raise InputError(f"it fits {share:.0%} of the network. Give weights of the same size.")
    for key, value in fitting.items():
        variables[key].set_value(jax.device_put(value))
    return share


def _for_channels(kernel: np.ndarray, theirs: Architecture, ours: Architecture) -> np.ndarray:
    """A first layer's kernel for other inputs. One that it has not seen starts with no weight."""
    known = dict(zip(theirs.inputs, np.moveaxis(kernel.astype(np.float32), 2, 0), strict=True))
    unseen = np.zeros_like(kernel[:, :, 0], np.float32)
    return np.stack([known.get(channel, unseen) for channel in ours.inputs], axis=2)


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[tuple[Mapping[str, np.ndarray], Any]]:
    """The arrays and metadata. They load lazily, so damage may also come to light in the block."""
    fix = "Give a weights file that sarjax wrote."
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            metadata = json.loads(str(arrays["metadata"]))
            if not isinstance(metadata, dict) or metadata.get("format") != FORMAT:
                raise InputError(f"it holds no weights. {fix}")
            if metadata["version"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"its format version is {metadata['version']}, and this sarjax reads "
                    f"{FORMAT_VERSION}. Upgrade sarjax."
                )
            yield arrays, metadata
    except InputError as error:
        raise InputError(f"Cannot use {path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {fix}") from error
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or holds no weights. {fix}") from error


def _network(name: str, fields: Any, arrays: Mapping[str, np.ndarray], dtype: Any) -> Yolo:
    architecture = Architecture(**fields)
    network = nnx.eval_shape(lambda: Yolo(architecture, rngs=nnx.Rngs(0), dtype=dtype))
    for key, variable in _variables(name, network).items():
        value, expected = arrays[key], variable.get_value()
        if value.shape != expected.shape or not np.isfinite(value).all():
            raise InputError(
                f"{key} should be finite and of shape {expected.shape}. Write the weights again."
            )
        variable.set_value(jax.device_put(value.astype(expected.dtype)))
    network.eval()
    return network


def _variables(name: str, network: Yolo) -> dict[str, nnx.Variable]:
    return {
        "/".join(map(str, (name, *path))): node
        for path, node in nnx.iter_graph(network)
        if isinstance(node, nnx.Variable)
    }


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
