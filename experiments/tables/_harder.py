"""What the tables of harder scenes share: faint ships, which all ride the waves."""

from typing import Any

from _fusion import REGIMES

SCENES = {"scr_db": (0.0, 8.0), "riding_fraction": 1.0}
HARDER = {f"regimes.{r}.scenes.{key}": value for r in REGIMES for key, value in SCENES.items()}
NOTE = "The dimmest ship is 0 to 8 dB over the sea, and every ship rides the waves."

BRIEF_STEPS, BRIEF_PASSES = 512, (1, 2, 4)
"""Those of `mixed_short`, which set how many chips are stored."""


def lengthened(steps: int, chips: int = 1) -> dict[str, Any]:
    """So many steps of `mixed_short`, over `chips` times as many chips as it stores."""
    times = steps // (BRIEF_STEPS * chips)
    pairs = zip(REGIMES, BRIEF_PASSES, strict=True)
    passes = {f"regimes.{regime}.classifying.passes": times * count for regime, count in pairs}
    return passes | {"classifying.schedule.steps": steps}
