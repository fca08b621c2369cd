"""The second stage's inputs and attention where ships are faint, and all of them ride the waves."""

from _fusion import REGIMES, SCORES, table, variant
from fusion_aligned import INPUTS

from sarjax import Table

SCENES = {"scr_db": (0.0, 8.0), "riding_fraction": 1.0}
ATTENTION = {
    "SAR + TFD + RID, no attention": {"classifying.model.attention": "none"},
    "SAR + TFD + RID, with SE": {"classifying.model.attention": "se"},
}
NOTE = (
    "The dimmest ship is 0 to 8 dB over the sea, and every ship rides the waves. "
    "The attention is CBAM unless a row names another."
)


def get_table(budget: str) -> Table:
    harder = {f"regimes.{r}.scenes.{key}": value for r in REGIMES for key, value in SCENES.items()}
    rows = INPUTS | ATTENTION
    variants = [variant(name, budget, harder | changes) for name, changes in rows.items()]
    columns = *SCORES, "screening_recall"
    return table("The second stage in harder scenes", variants, budget, NOTE, columns)
