"""The short coherent processing interval (CPI): 0.1 s at X band, where motion shifts Doppler.

sarjax train --config short_cpi --workdir runs/short_cpi

Not run by itself. sarjax/weights/cascade.md has the bundled cascade's score on it.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    regime = _base.regime(
        "short_cpi",
        extent_m=(1000.0, 400.0),
        looks=((2, 2),),
        patches=((256, 256),),
        margin=(16, 12),
    )
    return _base.experiment(short_cpi=regime)
