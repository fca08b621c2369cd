"""A short run of YOLOv8n on your own images, with COCO, VOC, YOLO or DOTA labels.

sarjax train --config images --config.data.root=FOLDER --workdir runs/images

It has no score or time of its own. On SSDD it is nearly ssdd_short.py.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.recipe()
