"""The bundled cascade, fine-tuned for Sentinel-1's stripmap alone.

sarjax train --config sentinel1_tuned --workdir runs/sentinel1_tuned

Not run from the present bundled weights, so it has no score or time. To keep the cues that
they know, add --config.extras='("motion", "radar")'.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    config = _base.all_radars({"sentinel1_stripmap": ((1, 8, 2, 1), (2, 8, 1, 2))})
    config.update(seed=3, initial_weights="cascade")
    regime = config.regimes.sentinel1_stripmap
    regime.training_scenes.update(static_ships=(1, 5), moving_ships=(1, 3))
    config.screening.schedule.update(steps=200, learning_rate=0.0005, decay="linear")
    config.classifying.schedule.update(steps=2048, learning_rate=0.002, decay="linear")
    return config
