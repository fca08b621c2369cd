"""YOLOv8n on SSDD at the budget for two cores: 320 px and 30 epochs.

sarjax train --config ssdd_short --config.data.root=SSDD --workdir runs/ssdd_short

Score: mAP50 0.906 and mAP50:95 0.516 on SSDD's test split, from one seed.
Time: 30 minutes on two cores of an AMD EPYC.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.short_ssdd("yolov8")
