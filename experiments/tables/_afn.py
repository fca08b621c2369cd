"""What the AFN-YOLO paper's tables share."""

CONFIGS = {"cpu": "ssdd_short", "full": "ssdd_paper"}
SEEDS = {"cpu": (0,), "full": (0, 1, 2)}
NOTES = {
    "cpu": "30 epochs of AdamW at 320 px. The paper's figures are for 300 of SGD at 640 px.",
    "full": "300 epochs of SGD at 640 px, at 0.01 for YOLOv8n and 0.005 for AFN-YOLO.",
}
