"""AFN-YOLO as the paper's text has it, with the budget and schedule of ssdd_short.

sarjax train --config ssdd_short_afn --config.data.root=SSDD --workdir runs/ssdd_short_afn

Score: mAP50 0.864 and mAP50:95 0.498 on SSDD's test split, from one seed.
Time: 34 minutes on two cores of an AMD EPYC.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.short_ssdd("afn_yolo")
