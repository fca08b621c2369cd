"""AFN-YOLO as the released modules have it, with the budget and recipe of ssdd_short.

sarjax train --config ssdd_short_mixer --config.data.root=SSDD --workdir runs/ssdd_short_mixer
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.short_ssdd("afn_yolo_mixer")
