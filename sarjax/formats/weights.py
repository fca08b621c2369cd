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
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.detection.cascade import Cascade
from sarjax.detection.detector import Detector
from sarjax.detection.letterbox import Framing
from sarjax.detection.preprocessing import Preprocessing
from sarjax.errors import InputError
from sarjax.formats.config import typed, users_code
from sarjax.formats.documents import naming
from sarjax.formats.files import atomic
from sarjax.formats.migrations import current_framing, current_view
from sarjax.models.parts import Own
from sarjax.models.yolo import Architecture, Yolo

FORMAT = "sarjax weights"
FORMAT_VERSION = 3
"""Version 3 added networks of the user's own."""
DEFAULT = "cascade"
RUN_WEIGHTS = "weights.npz"
LARGEST_KERNEL = float(np.finfo(np.float16).max)
BUNDLED = Path(__file__).parents[1] / "weights"


def read_model(weights: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """What a weights file holds, in evaluation mode, and the record of its training.

    That is a `Cascade`, a `Detector`, or a network that is neither. A network of your own is
    stored by name, so `load_config` its config first.

    Args:
        weights: A bundled name, a weights file, or a finished run's folder.

    Example:
        >>> import sarjax
        >>> model, record = sarjax.read_model("ssdd")
        >>> type(model).__name__, record["name"]
        ('Detector', 'ssdd_seascapes_gpu')
    """
    networks, description = read_weights(path := weights_path(weights))
    try:
        if "views" in description:
            stages = networks["screening"], networks["classifying"]
            return Cascade(*stages, read_preprocessing(path)), description["training"]
        if "framing" not in description:
            return networks["model"], description["training"]
        framing, classes = typed(Framing, current_framing(description)), description["classes"]
        return Detector(networks["detector"], classes, framing), description["training"]
    except (InputError, KeyError) as error:
        raise InputError(
            f"{path} holds no model. Give weights that `sarjax train` wrote."
        ) from error


def read_cascade(weights: str | os.PathLike[str] = DEFAULT) -> tuple[Cascade, dict[str, Any]]:
    """A cascade, and the record of its training.

    Args:
        weights: A bundled name, a weights file, or a finished run's folder.

    Example:
        >>> import sarjax
        >>> cascade, record = sarjax.read_cascade()
        >>> cascade.classes, record["classifying"]["steps"]
        (('static', 'moving'), 6144)
    """
    read_preprocessing(weights)  # Refuses other weights before their networks are read.
    return read_model(weights)


def read_detector(weights: str | os.PathLike[str]) -> tuple[Detector, dict[str, Any]]:
    """A detector for images without phase, and the record of its training.

    Args:
        weights: A bundled name, a weights file, or a finished run's folder.

    Example:
        >>> import sarjax
        >>> sarjax.read_detector("ssdd")[0].classes
        ('ship',)
    """
    if not holds_detector(weights):
        raise InputError(
            f"{weights_path(weights)} holds no detector for images without phase. Give weights "
            "that were trained on such images."
        )
    return read_model(weights)


def holds_detector(weights: str | os.PathLike[str]) -> bool:
    return "framing" in read_description(weights_path(weights))


def read_preprocessing(weights: str | os.PathLike[str]) -> list[Preprocessing]:
    """A cascade's, without reading its networks."""
    description = read_description(path := weights_path(weights))
    try:
        return [typed(Preprocessing, current_view(fields)) for fields in description["views"]]
    except (InputError, KeyError) as error:
        raise InputError(f"{path} holds no cascade. Give one that `sarjax train` wrote.") from error


def write_model(
    path: str | os.PathLike[str],
    model: Cascade | Detector | nnx.Module,
    architectures: Sequence[Architecture | Own],
    training: Mapping[str, Any],
) -> None:
    """Writes a model, with what builds each of its networks and a record of its `training`."""
    networks: dict[str, Any] = {"model": model}
    description: dict[str, Any] = {}
    if isinstance(model, Cascade):
        networks = {"screening": model.screening, "classifying": model.classifying}
        description = {"views": list(map(dataclasses.asdict, model.views))}
    elif isinstance(model, Detector):
        networks = {"detector": model.network}
        description = {"classes": model.classes, "framing": dataclasses.asdict(model.framing)}
    write_weights(path, networks, description | {"training": dict(training)}, architectures)


def weights_path(weights: str | os.PathLike[str]) -> Path:
    """The file of a bundled name, of a finished run's folder, or of a path."""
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


def build_network(architecture: Architecture | Own, seed: int = 0, dtype: Any = jnp.float32) -> Any:
    """A new network. `dtype` is the precision that a YOLO computes in."""
    if isinstance(architecture, Architecture):
        return Yolo(architecture, rngs=nnx.Rngs(seed), dtype=dtype)
    architecture.resolved()
    fix = "Give an NNX module's class, or a function that returns a module. It is given `rngs`."
    with users_code(architecture.name, fix):
        if not isinstance(network := architecture(rngs=nnx.Rngs(seed)), nnx.Module):
            raise TypeError(f"it made a {type(network).__name__}")
    return network


def write_weights(
    path: str | os.PathLike[str],
    networks: Mapping[str, Any],
    description: Mapping[str, Any],
    architectures: Sequence[Architecture | Own] = (),
) -> None:
    """Writes named networks, and a description that JSON can hold. YOLOs need no architectures."""
    kinds = architectures or [network.architecture for network in networks.values()]
    metadata = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "networks": dict(zip(networks, map(_entry, kinds), strict=True)),
        "description": dict(description),
    }
    arrays: dict[str, Any] = {"metadata": json.dumps(metadata)}
    for name, network in networks.items():
        with naming(f"Cannot write {path}"):
            arrays |= _stored_arrays(name, network)
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def as_stored(network: nnx.Module, architecture: Architecture | Own) -> Any:
    """The network as it would be read back from a file, with its kernels rounded."""
    return _network("", _entry(architecture), _stored_arrays("", network), jnp.float32)


def _entry(architecture: Architecture | Own) -> Any:
    return architecture.entry if isinstance(architecture, Own) else dataclasses.asdict(architecture)


def _stored_arrays(name: str, network: nnx.Module) -> dict[str, np.ndarray]:
    arrays = {}
    for key, variable in _variables(name, network).items():
        value = arrays[key] = np.asarray(variable.get_value())
        if not jnp.issubdtype(value.dtype, jnp.floating):
            continue
        stored = np.float16 if value.ndim > 1 else np.float32
        if not np.all(np.abs(value) <= np.finfo(stored).max):
            raise InputError(
                f"{key} is not finite as {stored.__name__}. Train again with a lower learning_rate."
            )
        arrays[key] = value.astype(stored)
    return arrays


def read_weights(
    path: str | os.PathLike[str], *, dtype: Any = jnp.float32
) -> tuple[dict[str, Any], dict[str, Any]]:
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


def borrow_weights(network: nnx.Module, path: str | os.PathLike[str]) -> float:
    """Copies the arrays that fit into `network`, and returns their share of its numbers, which must
    be half or more. A YOLO takes from the file's first that also has one channel, or also several.
    """
    with _open(path) as (arrays, metadata):
        networks, ours = metadata["networks"], getattr(network, "architecture", None)
        alike = [name for name, fields in networks.items() if Own.of(fields)] or list(networks)
        if isinstance(ours, Architecture):
            counts = {name: fields.get("channels") for name, fields in networks.items()}
            alike = [name for name, n in counts.items() if n and (n > 1) == (ours.channels > 1)]
            if not alike:
                raise InputError(
                    f"none of its networks takes {ours.channels} channels. Give one that does."
                )
        variables = _variables(alike[0], network)
        current = {key: variable.get_value() for key, variable in variables.items()}
        stored = {key: arrays[key] for key in current if key in arrays}
        fitting = {key: value for key, value in stored.items() if value.shape == current[key].shape}
        if isinstance(ours, Architecture):
            theirs, stem = Architecture(**networks[alike[0]]), f"{alike[0]}/backbone/stem/kernel"
            if theirs.size == ours.size:
                fitting[stem] = _for_channels(arrays[stem], theirs, ours)
        share = sum(v.size for v in fitting.values()) / sum(v.size for v in current.values())
        if share < 0.5:
            raise InputError(f"it fits {share:.0%} of the network. Give weights of the same size.")
    for key, value in fitting.items():
        variables[key].set_value(jax.device_put(value.astype(current[key].dtype)))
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


def _network(name: str, fields: Any, arrays: Mapping[str, np.ndarray], dtype: Any) -> Any:
    if own := Own.of(fields):
        network = build_network(own)  # Not an abstract one, as its random keys are not stored.
    else:
        network = nnx.eval_shape(lambda: build_network(Architecture(**fields), dtype=dtype))
    for key, variable in _variables(name, network).items():
        value, expected = arrays[key], variable.get_value()
        if value.shape != expected.shape or not np.isfinite(value).all():
            raise InputError(
                f"{key} should be finite and of shape {expected.shape}. Write the weights again."
            )
        variable.set_value(jax.device_put(value.astype(expected.dtype)))
    network.eval()
    return network


def _variables(name: str, network: nnx.Module) -> dict[str, nnx.Variable]:
    return {
        "/".join(map(str, (name, *path))): node
        for path, node in nnx.iter_graph(network)
        if isinstance(node, nnx.Variable) and not isinstance(node, nnx.RngState)
    }
