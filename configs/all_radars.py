"""One cascade for every preset, with batches sized for a large GPU.

sarjax train --config all_radars --workdir runs/all_radars
"""

from ml_collections import ConfigDict

from sarjax.configs import _base

# For each stage: scenes a step, examples from each, and the steps that a scene serves.
QUOTAS = {
    "short_cpi": ((12, 2, 4), (12, 8, 2)),
    "long_cpi": ((6, 4, 4), (6, 8, 4)),
    "ultra_long_cpi": ((2, 12, 8), (2, 10, 8)),
    "radarsat1": ((12, 3, 4), (12, 8, 2)),
    "sentinel1_stripmap": ((4, 3, 4), (4, 8, 4)),
    "gaofen3_spotlight": ((2, 6, 8), (2, 10, 8)),
}


def get_config() -> ConfigDict:
    config = _base.experiment(**_base.regimes_of(*QUOTAS))
    for name, quotas in QUOTAS.items():
        for stage, (scenes, examples, reuse) in zip(
            ("screening", "classifying"), quotas, strict=True
        ):
            config.regimes[name][stage].update(
                scenes=scenes, examples=examples, reuse=reuse, pool=8
            )
    for stage in (config.screening, config.classifying):
        stage.schedule.update(steps=10_000, weight_decay=0.02)
        stage.checkpoint_every = 2000
    return config
