"""The first paper's Table 6: what the detectors of its Table 2 cost. It needs no other runs."""

import dataclasses

from _fusion import table
from fusion_methods import measured

from sarjax import Table, Variant

COLUMNS = "scene_parameters_m", "scene_gflops", "scene_ms"
PAPER = {
    "YOLOv8": (25.8, 78.5, 18.5),
    "Complex-valued": (35.6, 155.2, 48.3),
    "Cascade": (28.4, 95.2, 42.5),
    "Faster R-CNN": (41.5, 205.3, 45.2),
    "Trans-SAR": (52.3, 180.4, 55.6),
}
NOTE = (
    "The first seed's detectors. A scene is 1024 x 1024 pixels of the short aperture. "
    "The paper's times are from an RTX 5060."
)


def get_table(budget: str) -> Table:
    variants = {variant.name: variant for variant in measured(budget)}
    variants |= {name: Variant(name, None) for name in PAPER if name not in variants}
    rows = [
        dataclasses.replace(
            variant, seeds=(0,), paper=dict(zip(COLUMNS, PAPER.get(name, ()), strict=False))
        )
        for name, variant in variants.items()
    ]
    return table("What each detector costs", rows, budget, NOTE, COLUMNS, by_regime=False)
