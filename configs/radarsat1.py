"""RADARSAT-1's fine beam, with scenes varied enough to carry over to real data.

sarjax train --config radarsat1 --workdir runs/radarsat1

Not run by itself. sarjax/weights/cascade.md has the bundled cascade's score on it.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    regime = _base.real_world(
        "radarsat1",
        extent_m=(2876.0, 2375.0),
        looks=((1, 1),),
        patches=((128, 128),),
        margin=(8, 8),
    )
    return _base.experiment(radarsat1=regime)
