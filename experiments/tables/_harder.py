"""What the tables of harder scenes share: faint ships, which all ride the waves."""

from typing import Any

from _fusion import CONFIGS, REGIMES

from sarjax import load_experiment

SCENES = {"scr_db": (0.0, 8.0), "riding_fraction": 1.0}
HARDER = {f"regimes.{r}.scenes.{key}": value for r in REGIMES for key, value in SCENES.items()}
NOTE = "The dimmest ship is 0 to 8 dB over the sea, and every ship rides the waves."


def lengthened(steps: int, chips: int = 1) -> dict[str, Any]:
    """So many steps of the `cpu` config, over `chips` times as many chips as it stores."""
    brief = load_experiment(CONFIGS["cpu"])
    times, rest = divmod(steps, least := chips * brief.classifying.schedule.steps)
    if rest:
        raise ValueError(f"steps is {steps}. Give a multiple of {least}")
    passes = {
        f"regimes.{regime.name}.classifying.passes": times * regime.classifying.passes
        for regime in brief.regimes
    }
    return passes | {"classifying.schedule.steps": steps}
