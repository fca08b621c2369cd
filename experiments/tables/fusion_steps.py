"""How long the harder scenes' baseline must train, judged on validation scenes."""

from _fusion import table, variant
from _harder import HARDER, NOTE, lengthened
from fusion_aligned import INPUTS

from sarjax import Table

SCHEDULES = {
    "cpu": {f"{n:,} steps": lengthened(n) for n in (512, 1024, 2048, 4096)}
    | {f"{n:,} steps, twice the chips": lengthened(n, chips=2) for n in (2048, 4096)},
    "full": {f"{n:,} steps": {"classifying.schedule.steps": n} for n in (37_500, 75_000, 150_000)},
}


def get_table(budget: str) -> Table:
    variants = [
        variant(name, budget, HARDER | INPUTS["SAR"] | schedule, seeds=(0,))
        for name, schedule in SCHEDULES[budget].items()
    ]
    title, note = "Training length in harder scenes", f"{NOTE} The input is the image alone."
    note += " Twice the chips are that set and as many again." if budget == "cpu" else ""
    return table(title, variants, budget, note, ("f1", "map50", "map"), split="validation")
