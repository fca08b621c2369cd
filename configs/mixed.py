"""One cascade for the motion-defocusing paper's three apertures, with all in every batch.

sarjax train --config mixed --workdir runs/mixed

Not run, so it has no score or time.
"""

from ml_collections import ConfigDict

from sarjax.configs import _base


def get_config() -> ConfigDict:
    config = _base.experiment(**_base.regimes_of("short_cpi", "long_cpi", "ultra_long_cpi"))
    short, long, ultra_long = (config.regimes[f"{n}_cpi"] for n in ("short", "long", "ultra_long"))
    for regime in (short, long):
        regime.screening.update(scenes=1, examples=4, reuse=4)
        regime.classifying.update(scenes=2, examples=8, reuse=8)
    ultra_long.screening.update(scenes=1, examples=6, reuse=32)
    ultra_long.classifying.update(scenes=1, examples=4, reuse=32)
    return config
