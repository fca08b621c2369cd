"""The main run for the bundled `ssdd` weights: from `simulated`, on SSDD and seascapes together.

sarjax train --config ssdd_seascapes_gpu --config.data.root=SSDD --workdir runs/ssdd_seascapes_gpu

Score: mAP50 0.987 on SSDD's test split and 0.811 on a sample of HRSID's, from one seed.
Time: 6 minutes on an NVIDIA H200 with 16 cores, which other runs shared, after 3 to compile.
"""

from ml_collections import ConfigDict

from sarjax.configs import seascapes_gpu, ssdd_seascapes


def get_config() -> ConfigDict:
    config = ssdd_seascapes.get_config()
    config.update(size=512, batch=64, epochs=300, simulated_fraction=0.5, checkpoint_every=4000)
    config.seascapes = seascapes_gpu.get_config().seascapes
    config.augmentation.update(crop=320, mosaic=0.7, scale=0.45)
    return config
