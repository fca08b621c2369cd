"""The long CPI: 10 s at S band from 10,000 km, where waves smear a moving ship.

sarjax train --config long_cpi --workdir runs/long_cpi

Not run by itself. sarjax/weights/cascade.md has the bundled cascade's score on it.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    regime = _base.regime(
        "long_cpi",
        extent_m=(16_000.0, 400.0),
        looks=((1, 1), (10, 1)),
        patches=((128, 128), (512, 160), (2560, 160)),
        margin=(10, 8),
    )
    return _base.experiment(long_cpi=regime)
