"""The three apertures at the budget for two cores: small chips, and a short schedule.

python experiments/launch.py fusion_modalities
"""

from ml_collections import ConfigDict

from sarjax.configs import mixed


def get_config() -> ConfigDict:
    config = mixed.get_config()
    config.chip = 64
    config.regimes.short_cpi.classifying.update(scenes=4, examples=4, reuse=1, passes=1)
    config.regimes.long_cpi.classifying.update(scenes=2, examples=5, reuse=1, passes=2)
    config.regimes.ultra_long_cpi.classifying.update(scenes=1, examples=6, reuse=1, passes=4)
    for name, reuse in ("short_cpi", 1), ("long_cpi", 2), ("ultra_long_cpi", 8):
        config.regimes[name].screening.reuse = reuse
    for stage, gain in (config.screening, 1.0), (config.classifying, 2.5):
        stage.schedule.update(steps=512, optimiser="muon", learning_rate=0.004, decay="linear")
        stage.schedule.weight_decay, stage.loss.classification_gain = 0.05, gain
    return config
