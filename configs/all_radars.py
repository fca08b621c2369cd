"""One cascade for every preset, with batches sized for a large GPU.

sarjax train --config all_radars --workdir runs/all_radars

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base

# For each stage: scenes a step, examples from each, reuse and passes.
QUOTAS = {
    "short_cpi": ((12, 2, 4, 1), (12, 8, 2, 1)),
    "long_cpi": ((6, 4, 4, 1), (6, 8, 4, 1)),
    "ultra_long_cpi": ((2, 12, 8, 1), (2, 10, 4, 2)),
    "radarsat1": ((12, 3, 4, 1), (12, 8, 2, 1)),
    "sentinel1_stripmap": ((4, 3, 4, 1), (4, 8, 4, 1)),
    "gaofen3_spotlight": ((2, 6, 8, 1), (2, 10, 4, 2)),
}


def get_config() -> ConfigDict:
    config = _base.all_radars(QUOTAS)
    for stage in (config.screening, config.classifying):
        stage.schedule.steps, stage.checkpoint_every = 10_000, 2000
    return config
