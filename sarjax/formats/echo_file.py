"""Simulated raw echoes: an `.npy` matrix, and beside it what is needed to focus it."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sarjax.errors import InputError
from sarjax.formats import radar_file
from sarjax.formats.config import typed
from sarjax.formats.documents import naming, read_document, refuse_newer
from sarjax.formats.files import atomic
from sarjax.formats.raw import read_raw
from sarjax.imaging.image import Grid
from sarjax.physics.echo import Block, Echo
from sarjax.physics.radar import Radar

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class _Description:
    version: int
    radar: Radar
    block: Block
    grid: Grid


def write_echo(path: str | os.PathLike[str], echo: Echo, grid: Grid) -> None:
    """Writes the samples, and a `.json` of how they were sampled and of the image's `grid`.

    A stripmap's samples are those of a real recording, so it gets a radar file too, in `.yaml`.
    """
    path = Path(path)
    description = _Description(FORMAT_VERSION, echo.radar, echo.block, grid)
    texts = {".json": json.dumps(dataclasses.asdict(description), indent=1) + "\n"}
    if echo.block.spot is None:
        fields = {"version": radar_file.FORMAT_VERSION} | dataclasses.asdict(echo.radar)
        fields["near_range_m"] = float(echo.block.near_range_m)
        texts[".yaml"] = yaml.safe_dump(fields, sort_keys=False)
    for suffix, text in texts.items():
        with atomic(path.with_suffix(suffix)) as temporary:
            temporary.write_text(text, encoding="utf-8")
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.save(file, np.asarray(echo.samples, np.complex64))


def read_echo(path: str | os.PathLike[str]) -> tuple[Echo, Grid]:
    """What `write_echo` wrote, with the samples in a NumPy array."""
    beside = Path(path).with_suffix(".json")
    samples: Any = read_raw(path)
    if not beside.exists():
        raise InputError(
            f"{path} has no {beside.name} beside it, as simulated echoes do. Give --radar."
        )
    document = read_document(beside)
    with naming(beside):
        refuse_newer(document, FORMAT_VERSION)
        described = typed(_Description, document)
        if samples.shape != described.block.shape:
            raise InputError(
                f"block.shape is {described.block.shape}, and {path} is {samples.shape}. "
                "Give the two as sarjax simulate wrote them."
            )
    return Echo(samples, described.radar, described.block), described.grid
