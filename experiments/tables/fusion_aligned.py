"""Motion channels that lie on the image's pixels, against the paper's TFD and RID, which do not."""

from _fusion import table, variant

from sarjax import Table

WITHOUT_TFD_AND_RID = {"classifying.model.ignored_channels": (1, 2)}
MOTION = {"extras": ("motion",)}
INPUTS = {
    "SAR": WITHOUT_TFD_AND_RID,
    "SAR + TFD + RID": {},
    "SAR + motion": WITHOUT_TFD_AND_RID | MOTION,
    "SAR + TFD + RID + motion": MOTION,
}


def get_table(budget: str) -> Table:
    variants = [variant(name, budget, changes) for name, changes in INPUTS.items()]
    return table("Aligned motion channels", variants, budget)
