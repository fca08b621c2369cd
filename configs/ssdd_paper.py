"""YOLOv8n on SSDD with the AFN-YOLO paper's settings: 640 px and 300 epochs of SGD.

sarjax train --config ssdd_paper --config.data.root=SSDD --workdir runs/ssdd_paper

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    config = _images.paper("yolov8")
    config.data.test_names = _images.SSDD_TEST_NAMES
    return config
