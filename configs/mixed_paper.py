"""The three apertures at the motion-defocusing paper's budget, with a second stage of size m.

sarjax train --config mixed_paper --workdir runs/mixed_paper

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import mixed


def get_config() -> ConfigDict:
    config = mixed.get_config()
    # The paper has 3,000 scenes of each aperture, so each gets a third of every batch.
    for regime in config.regimes.values():
        regime.screening.update(scenes=1, examples=5)
        regime.classifying.update(scenes=2, examples=6)
    config.regimes.ultra_long_cpi.screening.reuse = 20  # Which leaves it 3,000 different scenes.
    # 100 epochs of 9,000 scenes: a tile of each in steps of 15, and six chips in steps of 36.
    config.screening.schedule.steps = 60_000
    config.classifying.schedule.update(steps=150_000, learning_rate=0.001)
    config.classifying.model.size = "m"
    return config
