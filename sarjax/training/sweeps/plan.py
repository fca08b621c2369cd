"""What a table is to hold, as its author writes it."""

import os
import runpy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sarjax.errors import InputError
from sarjax.formats.config import users_code
from sarjax.formats.documents import known

BUDGETS = ("cpu", "full")
SCORED_SPLITS = ("test", "validation")
METHODS = {
    "cascade": ("screening", "classifying"),
    "one-stage": ("screening",),
    "cfar-first": ("classifying",),
    "cfar": (),
}
"""Ways of finding ships in simulated scenes, and the networks that each has."""

COLUMNS = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "best_f1": "Best F1",
    "best_f1_precision": "Precision at the best F1",
    "best_f1_recall": "Recall at the best F1",
    "map50": "mAP50",
    "map75": "mAP75",
    "map": "mAP50:95",
    "loss": "Loss",
    "accuracy": "Accuracy",
    "screening_recall": "First stage's recall",
    "parameters_m": "Parameters, M",
    "gflops": "GFLOPs",
    "images_per_s": "Images a second",
    "minutes": "Training, min",
    "scene_parameters_m": "All parameters, M",
    "scene_gflops": "GFLOPs a scene",
    "scene_ms": "ms a scene",
}


@dataclass(frozen=True)
class Variant:
    """A row of a table, or for a cascade one row in each regime.

    Attributes:
        name: The row's label.
        config: A config's name or path. None for a row that only quotes a paper.
        changes: Values to set in it, as {"model.block": "c2f_ff"}.
        data: The name of the labelled images that it needs. Their folder is given at the launch.
        paper: Published figures by column, or for a cascade by regime and then by column.
        method: A key of `METHODS`, for a config that simulates.
        seeds: In place of the table's.

    Example:
        >>> import sarjax
        >>> sarjax.Variant("SE", "short_cpi", {"classifying.model.attention": "se"}).method
        'cascade'
    """

    name: str
    config: str | None
    changes: Mapping[str, Any] = field(default_factory=dict)
    data: str = ""
    paper: Mapping[str, Any] = field(default_factory=dict)
    method: str = "cascade"
    seeds: Sequence[int] | None = None

    def __post_init__(self) -> None:
        known(self.method, METHODS, "method")
        if self.seeds is not None:
            _require_seeds(self.seeds)


@dataclass(frozen=True)
class Table:
    """Variants, each trained once for each seed and scored on the same scenes or images.

    Attributes:
        title: Heads the table.
        variants: Its rows.
        seeds: Of the weights and the training data.
        columns: Keys of `COLUMNS`.
        count: Scenes of each regime, or images, to score. None is `evaluate`'s default.
        one_screening: Whether all cascades use the first stage of the first variant and seed.
        note: Stands under the title, to say what the budget is.
        screening_weights: Weights whose first stage all cascades use, in place of training one.
        stored: Whether the second stages share their chips, which are then kept on disk: the first
            seed's to train on, and each first stage's to score.
        by_regime: Whether each regime has its own rows.
        split: What is scored. A table that is to choose a setting takes "validation".

    Example:
        >>> import sarjax
        >>> table = sarjax.Table("Seeds", [sarjax.Variant("Default", "short_cpi")], seeds=(0, 1))
        >>> table.seeds_of(table.variants[0])
        (0, 1)
    """

    title: str
    variants: Sequence[Variant]
    seeds: Sequence[int] = (0,)
    columns: Sequence[str] = ("precision", "recall", "f1", "map50", "map75", "map")
    count: int | None = None
    one_screening: bool = False
    note: str = ""
    screening_weights: str = ""
    stored: bool = False
    by_regime: bool = True
    split: str = "test"

    def __post_init__(self) -> None:
        known(self.split, SCORED_SPLITS, "split")
        for column in self.columns:
            known(column, COLUMNS, "column")
        for key, value in (pair for variant in self.variants for pair in variant.paper.items()):
            for column in value if isinstance(value, Mapping) else (key,):
                known(column, COLUMNS, "column in paper")
        if not self.variants:
            raise InputError("variants is empty. Give at least one.")
        _require_seeds(self.seeds)
        if self.count is not None and self.count < 1:
            raise InputError(f"count is {self.count}. Give 1 or more.")

    def seeds_of(self, variant: Variant) -> Sequence[int]:
        """None for a row that is quoted, and one for a method that learns nothing."""
        seeds = () if variant.config is None else variant.seeds or self.seeds
        return seeds if METHODS[variant.method] else seeds[:1]


def _require_seeds(seeds: Sequence[int]) -> None:
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds is {seeds}. Give different numbers, as (0, 1, 2).")


def read_table(path: str | os.PathLike[str], budget: str) -> Table:
    """The table that a Python file's `get_table(budget)` returns. It may import its neighbours."""
    known(budget, BUDGETS, "budget")
    fix = "A table's file defines get_table(budget), which returns a sarjax.Table."
    sys.path.insert(0, folder := os.fspath(Path(path).parent))
    try:
        with users_code(path, fix):
            table = runpy.run_path(os.fspath(path))["get_table"](budget)
    finally:
        sys.path.remove(folder)
    if not isinstance(table, Table):
        raise InputError(f"{path}: get_table returned a {type(table).__name__}. {fix}")
    return table
