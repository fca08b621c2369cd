"""The first paper's Table 2: the cascade against other detectors."""

from _fusion import by_regime, table, variant

from sarjax import Table, Variant

# For each aperture: precision, recall, F1, mAP50, mAP75 and mAP50:95.
PAPER = {
    "YOLOv8": (
        (0.911, 0.905, 0.908, 0.922, 0.635, 0.502),
        (0.855, 0.842, 0.848, 0.866, 0.524, 0.415),
        (0.892, 0.886, 0.889, 0.906, 0.554, 0.442),
    ),
    "Complex-valued": (
        (0.942, 0.935, 0.938, 0.948, 0.721, 0.595),
        (0.908, 0.901, 0.904, 0.916, 0.635, 0.521),
        (0.865, 0.852, 0.858, 0.868, 0.552, 0.468),
    ),
    "Cascade": (
        (0.956, 0.955, 0.955, 0.964, 0.852, 0.728),
        (0.931, 0.958, 0.944, 0.961, 0.845, 0.715),
        (0.958, 0.952, 0.955, 0.964, 0.861, 0.732),
    ),
}
QUOTED = {
    "Faster R-CNN": (
        (0.885, 0.862, 0.873, 0.894, 0.586, 0.465),
        (0.782, 0.765, 0.773, 0.804, 0.452, 0.356),
        (0.694, 0.675, 0.684, 0.715, 0.355, 0.284),
    ),
    "HR-SDNet": (
        (0.936, 0.928, 0.932, 0.941, 0.672, 0.548),
        (0.884, 0.871, 0.877, 0.895, 0.565, 0.452),
        (0.775, 0.762, 0.768, 0.786, 0.426, 0.345),
    ),
    "Trans-SAR": (
        (0.938, 0.931, 0.934, 0.945, 0.685, 0.562),
        (0.895, 0.882, 0.888, 0.908, 0.582, 0.465),
        (0.812, 0.805, 0.808, 0.834, 0.485, 0.402),
    ),
    "DWTF-DETR": (
        (0.945, 0.935, 0.940, 0.950, 0.745, 0.612),
        (0.912, 0.908, 0.910, 0.924, 0.668, 0.546),
        (0.885, 0.872, 0.878, 0.883, 0.612, 0.504),
    ),
}
COMPLEX = {
    "extras": ("complex",),
    "classifying.model.complex_stem": True,
    "classifying.model.ignored_channels": (1, 2),
    "classifying.model.attention": "none",
}
AFN = {
    "classifying.model.preset": "afn_yolo",
    "classifying.model.attention": "none",
    "classifying.loss.box": "giou",
    "classifying.loss.classification": "focal",
}
ONE_STAGE = {
    "cpu": {"screening_states": True, "initial_weights": "cascade"},
    "full": {"screening_states": True, "screening.model.size": "m"},
}
NOTE = (
    "YOLOv8 is one stage, on intensity; at the cpu budget it starts from the bundled first stage. "
    "CFAR alone names no state, and none is held against it. "
    "The complex-valued network and AFN-YOLO are second stages."
)


def measured(budget: str) -> list[Variant]:
    plain = {"method": "one-stage", "seeds": (0,) if budget == "cpu" else None}
    return [
        variant("YOLOv8", budget, ONE_STAGE[budget], PAPER["YOLOv8"], **plain),
        variant("CFAR alone", budget, {}, method="cfar"),
        variant("CFAR, then the second stage", budget, {}, method="cfar-first"),
        variant("Complex-valued", budget, COMPLEX, PAPER["Complex-valued"]),
        variant("AFN-YOLO", budget, AFN),
        variant("Cascade", budget, {}, PAPER["Cascade"]),
    ]


def get_table(budget: str) -> Table:
    quoted = [Variant(name, None, paper=by_regime(figures)) for name, figures in QUOTED.items()]
    return table("The cascade and other detectors", measured(budget) + quoted, budget, NOTE)
