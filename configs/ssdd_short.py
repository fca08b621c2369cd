"""YOLOv8n on SSDD at the budget for two cores: 320 px and 30 epochs.

sarjax train --config ssdd_short --config.data.root=SSDD --workdir runs/ssdd_short
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.short_ssdd("yolov8")
