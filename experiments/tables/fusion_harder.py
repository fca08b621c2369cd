"""The second stage's inputs and attention where ships are faint, and all of them ride the waves."""

from _fusion import SCORES, table, variant
from _harder import HARDER, NOTE, lengthened
from fusion_aligned import INPUTS

from sarjax import Table

ATTENTION = {
    "SAR + TFD + RID, no attention": {"classifying.model.attention": "none"},
    "SAR + TFD + RID, with SE": {"classifying.model.attention": "se"},
}
STEPS = 2048
SCHEDULES = {"cpu": lengthened(STEPS), "full": {}}
NOTES = {
    "cpu": f" Each row has {STEPS:,} steps, where the first levels off on these chips.",
    "full": "",
}


def get_table(budget: str) -> Table:
    shared, rows = HARDER | SCHEDULES[budget], INPUTS | ATTENTION
    variants = [variant(name, budget, shared | changes) for name, changes in rows.items()]
    note = f"{NOTE} The attention is CBAM unless a row names another.{NOTES[budget]}"
    columns = *SCORES, "screening_recall"
    return table("The second stage in harder scenes", variants, budget, note, columns)
