"""What the first paper's tables share: one first stage, and all apertures in each batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from sarjax import Table, Variant

REGIMES = "short_cpi", "long_cpi", "ultra_long_cpi"
SCORES = "precision", "recall", "f1", "map50", "map75", "map"
SCORED_SCENES = 175
"""With four to eight ships each, that is over 1,000 in a regime."""

CONFIGS = {"cpu": "mixed_short", "full": "mixed_paper"}
NOTES = {
    "cpu": "The bundled first stage. Second stages of size n, on one stored set of 64 px chips.",
    "full": "One first stage. Second stages of size m, on as many chips as the paper's 100 epochs.",
}


def variant(
    name: str,
    budget: str,
    changes: Mapping[str, Any],
    figures: Sequence[Sequence[float]] = (),
    columns: Sequence[str] = SCORES,
    **rest: Any,
) -> Variant:
    """`figures` are the paper's, for each aperture."""
    return Variant(name, CONFIGS[budget], changes, paper=by_regime(figures, columns), **rest)


def by_regime(
    figures: Sequence[Sequence[float]], columns: Sequence[str] = SCORES
) -> dict[str, dict[str, float]]:
    pairs = zip(REGIMES, figures, strict=False)
    return {regime: dict(zip(columns, own, strict=True)) for regime, own in pairs}


def table(
    title: str,
    variants: Sequence[Variant],
    budget: str,
    note: str = "",
    columns: Sequence[str] = SCORES,
    **rest: Any,
) -> Table:
    shared = {"screening_weights": "cascade", "stored": True} if budget == "cpu" else {}
    options = {"one_screening": True, "note": f"{NOTES[budget]} {note}"} | shared | rest
    return Table(title, variants, (0, 1, 2), columns, SCORED_SCENES, **options)


def second_stages(
    title: str, field: str, rows: Mapping[str, Any], columns: Sequence[str], budget: str
) -> Table:
    """Each row has a value for one `field` of the second network, then the paper's figures."""
    variants = [
        variant(name, budget, {f"classifying.model.{field}": value}, figures, columns)
        for name, (value, *figures) in rows.items()
    ]
    return table(title, variants, budget, "The paper's scenes are not ours.", columns)
