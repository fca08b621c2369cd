"""AFN-YOLO as the paper's text has it, with the budget and recipe of ssdd_short.

sarjax train --config ssdd_short_afn --config.data.root=SSDD --workdir runs/ssdd_short_afn
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.short_ssdd("afn_yolo")
