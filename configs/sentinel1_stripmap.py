"""Sentinel-1 in stripmap mode, unweighted, with scenes varied as real ones are.

sarjax train --config sentinel1_stripmap --workdir runs/sentinel1_stripmap

Not run by itself. sarjax/weights/cascade.md has the bundled cascade's score on it.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    regime = _base.real_world(
        "sentinel1_stripmap",
        extent_m=(1917.0, 1150.0),
        looks=((1, 1),),
        patches=((192, 160),),
        margin=(10, 10),
    )
    return _base.experiment(sentinel1_stripmap=regime)
