"""A short run of YOLOv8n on your own images, from scratch or from `initial_weights`.

sarjax train --config images --config.data.root=FOLDER --workdir runs/images

It has no score or time of its own. On SSDD it is nearly ssdd_short.py.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    config = _images.recipe()
    config.size = None  # That of the initial weights, or else 320.
    config.schedule.update(frozen=(), keep="best")
    return config
