"""Gaofen-3's 1 m spotlight, in which rolling ships look like butterflies.

sarjax train --config gaofen3_spotlight --workdir runs/gaofen3_spotlight

Not run by itself. sarjax/weights/cascade.md has the bundled cascade's score on it.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    regime = _base.regime(
        "gaofen3_spotlight",
        extent_m=(2440.0, 430.0),
        looks=((4, 3), (16, 3)),
        patches=((256, 192), (1024, 512), (3072, 512)),
        margin=(24, 16),
        scatterers=256,
    )
    regime.screening.update(scenes=1, examples=8, reuse=16)
    regime.classifying.update(scenes=1, examples=12, reuse=16)
    return _base.experiment(gaofen3_spotlight=regime)
