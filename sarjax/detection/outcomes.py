"""Each image's true and detected ships, and their scores as a whole and by group."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sarjax.boxes import Boxes
from sarjax.detection import THRESHOLD
from sarjax.detection.metrics import match, score
from sarjax.physics.ship import STATES

FAST_MPS = 6.0
"""A radial speed whose Doppler shift stands clear of a real sensor's pointing error."""


@dataclass(frozen=True)
class Outcome:
    """One image's true and detected ships."""

    truth: Boxes
    ships: Boxes
    group: str = ""
    """Its regime, or whether it is inshore."""
    path: Path | None = None

    def __post_init__(self) -> None:
        # A large evaluation would otherwise hold every chip.
        object.__setattr__(self, "ships", self.ships.replace(fields={}))


@dataclass(frozen=True)
class Outcomes:
    """Those of a split, and the names of their classes."""

    each: Sequence[Outcome]
    classes: tuple[str, ...]
    simulated: bool = False

    @property
    def truth(self) -> list[Boxes]:
        return list(map(self._truth, self.each))

    def _truth(self, outcome: Outcome) -> Boxes:
        """A detector that has only one class is not wrong about it."""
        return outcome.truth.replace(classes=outcome.truth.classes * (len(self.classes) > 1))

    def scores(self, threshold: float = THRESHOLD) -> dict[str, Any]:
        """Of all together, and of each regime, or of inshore and offshore images, apart."""
        names = dict.fromkeys(outcome.group for outcome in self.each)
        apart = {
            name: self._summary([o for o in self.each if o.group == name], threshold)
            for name in (names if self.simulated else sorted(names))
            if (len(names) > 1 if self.simulated else "inshore" in names)
        }
        grouped = {"regimes": apart} if self.simulated and apart else apart
        return self._summary(self.each, threshold) | {"threshold": threshold} | grouped

    def _summary(self, each: Sequence[Outcome], threshold: float) -> dict[str, Any]:
        truth, found = list(map(self._truth, each)), [o.ships for o in each]
        scores = dataclasses.asdict(score(truth, found, classes=self.classes, threshold=threshold))
        ships = sum(int((~labels.crowd).sum()) for labels in truth)
        if not self.simulated:
            return scores | {"images": len(each), "ships": ships}
        first = [o.ships if o.ships.regions is None else o.ships.regions for o in each]
        proposed = np.concatenate(list(map(match, truth, first))) >= 0
        fast = np.concatenate([_fast_called_moving(outcome, threshold) for outcome in each])
        return scores | {
            "screening_recall": float(proposed.mean()) if proposed.size else None,
            "fast_called_moving": float(fast.mean()) if fast.size else None,
            "fast_ships": fast.size,
            "ships": ships,
            "scenes": len(each),
        }


def _fast_called_moving(outcome: Outcome, threshold: float) -> np.ndarray:
    """For each fast ship, whether it was found and called moving. A miss counts against it."""
    truth, ships = outcome.truth, outcome.ships
    moving = (ships.classes == STATES.index("moving")) & (ships.scores >= threshold)
    return np.append(moving, False)[match(truth, ships)][abs(truth.radial_speed_mps) > FAST_MPS]
