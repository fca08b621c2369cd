"""The `simulated` weights, trained on with SSDD and seascapes together, for two cores.

sarjax train --config ssdd_seascapes --config.data.root=SSDD --workdir runs/ssdd_seascapes

Score: mAP50 0.952 on SSDD's test split and 0.799 on a sample of HRSID's, from one seed, when it
    starts from the run of seascapes.py.
Time: 38 minutes on two cores of an AMD EPYC.
"""

from ml_collections import ConfigDict

from sarjax.configs import seascapes, ssdd_windows


def get_config() -> ConfigDict:
    config = ssdd_windows.get_config()
    config.update(size=448, epochs=40, initial_weights="simulated")
    config.seascapes = seascapes.get_config().seascapes
    config.seascapes.update(land_fraction=0.82, harbour_fraction=0.75)  # SSDD has few harbours.
    config.seed = 1  # So that its tiles are new to those weights.
    config.update(simulated_fraction=5 / 16, reuse=True)
    config.data.validation_fraction = 0.0
    config.augmentation.crop = 224
    config.schedule.learning_rate = 0.003
    return config
