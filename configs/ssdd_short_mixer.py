"""AFN-YOLO as the released modules have it, with the budget and schedule of ssdd_short.

sarjax train --config ssdd_short_mixer --config.data.root=SSDD --workdir runs/ssdd_short_mixer

Score: mAP50 0.861 and mAP50:95 0.484 on SSDD's test split, from one seed.
Time: 48 minutes on two cores of an AMD EPYC.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    return _images.short_ssdd("afn_yolo_mixer")
