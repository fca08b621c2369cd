"""The bundled cascade: a first stage for six presets, and one second stage for any radar.

sarjax train --config any_radar --workdir runs/any_radar
"""

from ml_collections import ConfigDict

from sarjax.configs import _base, _radars, cascade

# For each stage: scenes a step, examples from each, reuse and passes.
QUOTAS = {
    "short_cpi": ((8, 2, 1, 2), (16, 6, 1, 3)),
    "long_cpi": ((6, 4, 1, 2), (8, 8, 1, 3)),
    "ultra_long_cpi": ((2, 12, 1, 3), (4, 8, 1, 6)),
    "radarsat1": ((4, 3, 1, 2), (8, 6, 1, 3)),
    "sentinel1_stripmap": ((4, 3, 1, 2), (8, 6, 1, 3)),
    "gaofen3_spotlight": ((1, 8, 1, 3), (2, 8, 1, 6)),
}
DRAWN = range(12)
"""The drawn radars that it learns. Those with higher numbers are for scoring."""


def get_config() -> ConfigDict:
    config = _base.all_radars(QUOTAS)
    config.update(seed=3, initial_weights="runs/cascade", extras=("motion", "radar"))
    for name, regime in cascade.get_config().regimes.items():
        config.regimes[name].training_scenes = regime.training_scenes
    others = _base.regimes_of("sentinel1_iw")
    others |= {f"drawn_{number}": _radars.drawn_regime(number) for number in DRAWN}
    for name, regime in others.items():
        regime.screening = None
        regime.classifying.update(scenes=4, examples=4, reuse=1, passes=6)
        config.regimes[name] = regime
    for stage, steps in (config.screening, 3072), (config.classifying, 6144):
        stage.schedule.update(steps=steps, learning_rate=0.003, decay="linear")
        stage.checkpoint_every = 3072
    return config
