"""AFN-YOLO on SSDD with the AFN-YOLO paper's settings: 640 px and 300 epochs of SGD.

sarjax train --config ssdd_paper_afn --config.data.root=SSDD --workdir runs/ssdd_paper_afn

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import _images


def get_config() -> ConfigDict:
    config = _images.paper("afn_yolo")
    config.data.test_names = _images.SSDD_TEST_NAMES
    return config
