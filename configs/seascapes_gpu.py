"""The bundled `simulated` weights: YOLOv8n on seascapes alone, for a GPU.

sarjax train --config seascapes_gpu --workdir runs/seascapes_gpu

Score: mAP50 0.893 on SSDD's test split and 0.815 on a sample of HRSID's. With seed 1, it is
    0.886 and 0.791.
Time: 3 minutes on an NVIDIA H200 with 16 cores, after as long to compile.
"""

from ml_collections import ConfigDict

from sarjax.configs import seascapes


def get_config() -> ConfigDict:
    config = seascapes.get_config()
    config.update(size=320, batch=64, checkpoint_every=3456)
    config.seascapes.update(land_fraction=0.75, harbour_fraction=0.7)
    config.schedule.steps = 6912
    return config
