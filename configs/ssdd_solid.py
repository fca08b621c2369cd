"""The last run for the bundled `ssdd` weights, in which large hulls are often evenly bright.

sarjax train --config ssdd_solid --config.data.root=SSDD --workdir runs/ssdd_solid

Score: not scored by itself. sarjax/weights/ssdd.md has that of its mean with its start.
Time: 9 minutes on two cores of an AMD EPYC that other work shared.
"""

from ml_collections import ConfigDict

from sarjax.configs import ssdd_seascapes_gpu


def get_config() -> ConfigDict:
    config = ssdd_seascapes_gpu.get_config()
    config.update(seed=2, initial_weights="runs/ssdd_seascapes_gpu", batch=12, epochs=2)
    config.update(reuse=False)
    config.seascapes.update(
        solid_fraction=0.7, length_px=(30.0, 330.0), land_fraction=0.4, masks=False
    )
    config.schedule.update(learning_rate=0.0003, weight_decay=0.0, warmup_fraction=0.05)
    return config
