"""YOLOv8n on HRSID with the AFN-YOLO paper's settings: 640 px and 300 epochs of SGD.

sarjax train --config hrsid_paper --config.data.root=HRSID --workdir runs/hrsid_paper

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.paper("yolov8")
