"""The start of the bundled cascade: six presets, with the motion channels, sized for two cores.

sarjax train --config cascade_start --workdir runs/cascade_start
sarjax train --config cascade_stripmap --workdir runs/cascade_stripmap
sarjax train --config cascade --workdir runs/cascade

Score: mAP50 0.952 on short_cpi, 0.966 on long_cpi, 0.971 on ultra_long_cpi, 0.979 on
    gaofen3_spotlight, 0.694 on radarsat1 and 0.778 on sentinel1_stripmap, from one seed.
Time: 80 minutes, after 57 for the first two commands, on two cores of an AMD EPYC.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base

# For each stage: scenes a step, examples from each, reuse and passes.
QUOTAS = {
    "short_cpi": ((2, 1, 8, 1), (3, 4, 3, 2)),
    "long_cpi": ((1, 2, 6, 1), (1, 6, 2, 4)),
    "ultra_long_cpi": ((1, 3, 12, 2), (1, 5, 3, 8)),
    "radarsat1": ((1, 1, 8, 1), (1, 6, 2, 2)),
    "sentinel1_stripmap": ((1, 1, 8, 1), (1, 5, 2, 2)),
    "gaofen3_spotlight": ((1, 2, 12, 2), (1, 4, 4, 8)),
}


def get_config() -> ConfigDict:
    config = _base.all_radars(QUOTAS)
    config.update(seed=2, initial_weights="runs/cascade_stripmap")
    config.regimes.short_cpi.training_scenes.update(static_ships=(1, 4), moving_ships=(1, 4))
    for name in "radarsat1", "sentinel1_stripmap":
        config.regimes[name].training_scenes.update(static_ships=(1, 5), moving_ships=(1, 3))
    for stage, steps in (config.screening, 2048), (config.classifying, 4096):
        stage.schedule.update(steps=steps, learning_rate=0.003, decay="linear")
        stage.checkpoint_every = 200
    return config
