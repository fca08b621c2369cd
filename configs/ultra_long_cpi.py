"""The ultra-long CPI: 500 s at L band from 36,000 km, with smears of many kilometres.

sarjax train --config ultra_long_cpi --workdir runs/ultra_long_cpi

Not run by itself. sarjax/weights/cascade.md has the bundled cascade's score on it.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    regime = _base.regime(
        "ultra_long_cpi",
        extent_m=(40_000.0, 2400.0),
        looks=((2, 1), (12, 1), (56, 2)),
        patches=((256, 96), (1536, 192), (5120, 256), (14_400, 384)),
        margin=(16, 6),
        scatterers=96,
    )
    regime.screening.update(scenes=1, examples=9, reuse=16)
    regime.classifying.update(scenes=1, examples=12, reuse=16)
    return _base.experiment(ultra_long_cpi=regime)
