"""The second pretraining run for cascade.py, with more weight on RADARSAT-1.

sarjax train --config cascade_stripmap --workdir runs/cascade_stripmap

Score: not scored by itself; see cascade.py.
Time: 23 minutes on two cores of an AMD EPYC, with both stages training at once.
"""

from ml_collections import ConfigDict

from sarjax.configs import cascade_start


def get_config() -> ConfigDict:
    config = cascade_start.get_config()
    config.update(seed=1, initial_weights="runs/cascade_start")
    short_cpi, radarsat1 = config.regimes.short_cpi, config.regimes.radarsat1
    short_cpi.screening.update(scenes=2, examples=1, reuse=12, pool=16)
    radarsat1.screening.update(scenes=6, examples=1, reuse=20, pool=8)
    short_cpi.classifying.update(scenes=1, examples=8, reuse=6, pool=32)
    radarsat1.classifying.update(scenes=4, examples=6, reuse=8, pool=16)
    radarsat1.training_scenes.update(static_ships=(1, 5), moving_ships=(1, 3))
    short_cpi.training_scenes.beside_fraction, radarsat1.training_scenes.beside_fraction = 0.4, 0.15
    config.screening.schedule.update(steps=2000, learning_rate=1.5e-3)
    config.classifying.schedule.update(steps=2100, learning_rate=1.5e-3)
    config.screening.loss.classification_gain = 1.0
    config.classifying.loss.classification_gain = 2.5
    return config
