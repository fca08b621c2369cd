"""A user's config file for a cascade, which every release accepts.

The first stage trains with AdamW and accumulation, and the second with Muon. The rate stays high,
so that the last steps move the weights far more than rounding does.
"""

import copy

from sarjax.configs import short_cpi


def get_config():
    config = short_cpi.get_config()
    config.update(seed=3, tile=64, chip=64)
    regime = config.regimes.short_cpi
    regime.update(extent_m=(300.0, 100.0), looks=((2, 2),))
    regime.training_scenes = {}
    regime.scenes.update(
        static_ships=(0, 1),
        moving_ships=(1, 1),
        classes=("patrol",),
        scatterers=16,
        scr_db=(20.0, 25.0),
    )
    regime.chips.patches = ((64, 64),)
    for name in "screening", "classifying":
        regime[name].update(scenes=1, examples=2, reuse=3, pool=2)
        config[name].model = {"size": "tiny", "neck": "none"}
        config[name].schedule.update(steps=68, learning_rate=0.03, final_fraction=0.5)
        config[name].checkpoint_every = 63
    config.screening.schedule.update(accumulate=2, warmup_fraction=0.0)
    config.classifying.schedule.update(optimiser="muon", weight_decay=0.05)
    config.regimes.twin = copy.deepcopy(regime)
    return config
