"""The AFN-YOLO paper's Table 3: what the network costs, here for both of its readings."""

from _afn import CONFIGS, NOTES, SEEDS

from sarjax import Table, Variant

COLUMNS = "precision", "recall", "map50", "map", "parameters_m", "images_per_s"
BASELINE = dict(zip(COLUMNS, (0.9504, 0.9120, 0.9605, 0.6738, 3.01, 66.9), strict=True))
AFN = dict(zip(COLUMNS, (0.9769, 0.9735, 0.9875, 0.7620, 3.39, 54.3), strict=True))


def get_table(budget: str) -> Table:
    plain = CONFIGS[budget]
    afn = f"{plain}_afn"
    variants = [
        Variant("YOLOv8n", plain, data="ssdd", paper=BASELINE),
        Variant("afn_yolo", afn, data="ssdd", paper=AFN),
        Variant("afn_yolo_mixer", afn, {"model.preset": "afn_yolo_mixer"}, "ssdd", AFN),
    ]
    columns = *COLUMNS[:3], "map75", *COLUMNS[3:5], "gflops", "images_per_s"
    return Table(
        "YOLOv8n and AFN-YOLO on SSDD", variants, SEEDS[budget], columns, note=NOTES[budget]
    )
