"""The bundled cascade: a first stage for six presets, and one second stage for any radar.

sarjax train --config any_radar --workdir runs/any_radar

Score: sarjax/weights/cascade.md has each radar's. It starts from the run of cascade.py.
Time: 6 minutes on an NVIDIA H200 with 16 cores, after as long to compile.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base, _radars, cascade

# For each stage: scenes a step, examples from each, reuse and passes.
QUOTAS = {
    "short_cpi": ((8, 2, 1, 4), (16, 6, 1, 7)),
    "long_cpi": ((6, 4, 1, 3), (8, 8, 1, 12)),
    "ultra_long_cpi": ((2, 12, 1, 5), (4, 8, 1, 12)),
    "radarsat1": ((4, 3, 1, 5), (8, 6, 1, 9)),
    "sentinel1_stripmap": ((4, 3, 1, 4), (8, 6, 1, 9)),
    "gaofen3_spotlight": ((1, 8, 1, 5), (2, 8, 1, 12)),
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
        regime.classifying.update(scenes=4, examples=4, reuse=1, passes=12)
        config.regimes[name] = regime
    for stage, steps in (config.screening, 3072), (config.classifying, 6144):
        stage.schedule.update(steps=steps, learning_rate=0.003, decay="linear")
        stage.checkpoint_every = 3072
    return config
