"""The three apertures at the budget for two cores: small chips, and a short schedule.

python experiments/launch.py fusion_modalities

Score: mAP50 0.939 on short_cpi, 0.926 on long_cpi and 0.962 on ultra_long_cpi, as the mean of three
    seeds of the second stage behind the bundled first stage.
    experiments/results/fusion_modalities_cpu.md has the rest.
Time: about 2 minutes for each second stage on two cores of an AMD EPYC, once its chips are stored.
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
