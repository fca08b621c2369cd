"""Pretraining for cascade.py, on two stripmap radars, sized for two cores.

sarjax train --config cascade_start --workdir runs/cascade_start

Score: not scored by itself; see cascade.py.
Time: 34 minutes on two cores of an AMD EPYC.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    config = _base.experiment(**_base.regimes_of("short_cpi", "radarsat1"))
    config.regimes.short_cpi.screening.update(scenes=4, examples=1, reuse=8, pool=8)
    config.regimes.radarsat1.screening.update(scenes=2, examples=2, reuse=12, pool=8)
    for regime in config.regimes.values():
        regime.classifying.update(scenes=2, examples=8, reuse=4, pool=16)
        regime.training_scenes.beside_fraction = 0.0
    config.screening.schedule.steps, config.classifying.schedule.steps = 1200, 2000
    config.screening.checkpoint_every = config.classifying.checkpoint_every = 200
    return config
