"""`sarjax.dataset`: from a config, a labelled folder or a mixture of them to batches."""

import dataclasses
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sarjax.data.batches import Dataset, Mixture
from sarjax.data.config import DataConfig, Source, apportion, data_config
from sarjax.data.stream import SPLITS
from sarjax.errors import InputError
from sarjax.formats.config import ConfigLike, config_names, read_config
from sarjax.formats.documents import known, naming


def dataset(
    config: ConfigLike | list[ConfigLike] | tuple[ConfigLike, ...],
    kind: str | None = None,
    batch: int | None = None,
    seed: int | None = None,
    split: str = "train",
    *,
    size: int | None = None,
    shares: Sequence[float] | None = None,
    negatives: bool = False,
    reuse: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Dataset:
    """Batches of chips or tiles, with their labels and each simulated ship's ground truth.

    A batch is a dict of arrays on the device, and depends only on these arguments and its index.
    Its `image` is `[batch, height, width, channel]`. docs/data-sets.md lists the other keys.

    Args:
        config: A config's name, the path of a config file or of a labelled folder, a `ConfigDict`
            or a loaded `Config`. A list of them gives a mixture.
        kind: "chips", each the SAR, TFD and RID of one ship, or "tiles", which are windows on the
            detected image with any number of ships. By default, chips if the config has any.
        batch: Rows in a batch. By default, as many as the config trains on.
        seed: In place of the config's.
        split: "train", "validation" or "test". They share no scene or image.
        size: The images' side in pixels, a multiple of 32, in place of the config's.
        shares: For a mixture, each config's relative part of a batch. By default they are equal.
        negatives: Whether some chips show what a first stage proposes by mistake: azimuth
            ambiguities, bright clutter and badly placed regions. Those are not `valid`.
        reuse: Whether a scene serves several batches, as the config's `reuse` and `passes` say.
            That is faster. Otherwise every batch has new scenes.
        overrides: Values to set in the config, as `{"regimes.short_cpi.scenes.wind_mps": (5, 9)}`.

    Example:
        >>> import sarjax
        >>> data = sarjax.dataset("short_cpi", kind="chips", batch=64, seed=0, split="train")
        >>> data[0]["image"].shape, data[0]["moving"].shape
        ((64, 96, 96, 3), (64,))
    """
    listed = list(config) if isinstance(config, list | tuple) else [config]
    shares = [1.0] * len(listed) if shares is None else shares
    if not listed or len(shares) != len(listed) or not all(0 < s < math.inf for s in shares):
        raise InputError("Give one config or more and, with shares, a number above 0 for each.")
    parts = [read_data(each, overrides, seed)[1] for each in listed]
    eight_bit = any(part.eight_bit for part in parts)
    kind = kind or ("tiles" if any(part.kind == "tiles" for part in parts) else "chips")
    counts = apportion(parts[0].rows(kind) if batch is None else batch, shares)
    sources: list[Source] = []
    for part, rows in zip(parts, counts, strict=True):
        part = dataclasses.replace(part, eight_bit=eight_bit)
        side = size if size or not sources else sources[0].side
        sources += part.sources(kind, rows, side, negatives, reuse)
    return open_sources(sources, split)


def open_sources(sources: Sequence[Source], split: str = "train") -> Dataset:
    known(split, SPLITS, "split")
    return Mixture([source.open(split) for source in sources])


def read_data(
    config: ConfigLike, overrides: Mapping[str, Any] | None = None, seed: int | None = None
) -> tuple[str, DataConfig, dict[str, Any]]:
    """The name, data and plain values of a config. A folder is the config `images` on it."""
    changes = dict(overrides or {}) | ({} if seed is None else {"seed": seed})
    path = Path(config) if isinstance(config, str | os.PathLike) else None
    if path is not None and config not in config_names() and path.expanduser().is_dir():
        config, changes = "images", {"data.root": path} | changes
    name, values = read_config(config, changes)
    with naming(path or name):
        return name, data_config(values), values
