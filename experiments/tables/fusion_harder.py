"""The second stage's inputs where ships are faint, and those at anchor ride the waves."""

from _fusion import REGIMES, SCORES, table, variant
from fusion_aligned import INPUTS

from sarjax import Table

SCENES = {"scr_db": (0.0, 8.0), "riding_fraction": 1.0}
NOTE = "The dimmest ship is 0 to 8 dB over the sea, and every ship rides the waves."


def get_table(budget: str) -> Table:
    harder = {f"regimes.{r}.scenes.{key}": value for r in REGIMES for key, value in SCENES.items()}
    variants = [variant(name, budget, harder | changes) for name, changes in INPUTS.items()]
    columns = *SCORES, "screening_recall"
    return table("The second stage's inputs, in harder scenes", variants, budget, NOTE, columns)
