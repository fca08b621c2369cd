"""`sarjax evaluate --truth AIS.csv`: checking detected ships against AIS."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from sarjax.analysis.ais.matching import match_by_chip, match_by_place
from sarjax.analysis.ais.scores import ais_scores
from sarjax.cli.output import table
from sarjax.detection import THRESHOLD
from sarjax.formats.ais import read_ais
from sarjax.formats.documents import naming
from sarjax.formats.results.ships import columns_of, read_csv
from sarjax.formats.times import seconds_at

PathLike = str | os.PathLike[str]


def evaluate_ais(
    predictions: PathLike | Iterable[SimpleNamespace],
    truth: PathLike,
    *,
    threshold: float = THRESHOLD,
    time: str | None = None,
) -> dict[str, Any]:
    """Checks detected ships against AIS, as `sarjax evaluate --truth AIS.csv` does.

    Args:
        predictions: A `detections.csv` or its folder, what `detect` returns, or the `ships` of
            what `detect_files` returns.
        truth: A CSV table of AIS position reports, or of the ship in each chip.
        threshold: The lowest score that counts.
        time: That of any image that does not state its own, such as `2021-04-01T15:28:55Z`.

    Returns:
        The errors of `state`, `radial_speed`, `length`, `beam` and `axis`; the `matches`; and the
        ships `without_ais`. A measure that no ship allows is None.

    Example:
        >>> import pathlib, sarjax
        >>> import numpy as np
        >>> amplitude = np.random.default_rng(0).rayleigh(size=(128, 128))
        >>> amplitude[49:79, 62:67] = 30
        >>> np.save("chip_7.npy", amplitude)
        >>> ships = sarjax.detect("chip_7.npy", method="cfar", spacing_m=5)
        >>> _ = pathlib.Path("ais.csv").write_text("chip,length_m\\n7,150\\n")
        >>> scores = sarjax.evaluate_ais(ships, "ais.csv")
        >>> scores["matched"], round(scores["length"]["median_ratio"], 1)
        (1, 1.0)
    """
    source: PathLike = "predictions"
    if isinstance(predictions, str | os.PathLike):
        path = Path(predictions)
        beside = path.with_suffix(".csv") if path.suffix.lower() == ".json" else path
        ships = read_csv(source := path / "detections.csv" if path.is_dir() else beside)
    else:
        ships = columns_of(predictions)
    ships = {name: column[ships["score"] >= threshold] for name, column in ships.items()}
    texts, own = np.unique(ships["time"], return_inverse=True)
    given_s = math.nan if time is None else seconds_at(time, "time")
    times_s = np.array([seconds_at(t, f"{source}: time") if t else given_s for t in texts.tolist()])
    ais = read_ais(truth, times_s[np.isfinite(times_s)].tolist())
    with naming(source):
        if ais.by_chip:
            return {"ais_ships": len(ais.names)} | ais_scores(ships, match_by_chip(ships, ais))
        return ais_scores(ships, match_by_place(ships, times_s[own], ais))


def ais_table(scores: dict[str, Any]) -> str:
    """With a line for each ship that has no AIS, and none for those that have."""

    def line(ship: dict[str, Any]) -> str:
        words = [f"{ship['file_name']} {ship['part']}".strip(), f"ship {ship['ship']}"]
        words += [f"{name} {value}" for name, value in list(ship.items())[3:] if value is not None]
        return ", ".join(words)

    lists = {
        "not_covered": scores["not_covered"],
        "without_ais": [*map(line, scores["without_ais"])],
    }
    measures = {name: value for name, value in scores.items() if name != "matches"}
    return table(measures | {name: lines or "none" for name, lines in lists.items()})
