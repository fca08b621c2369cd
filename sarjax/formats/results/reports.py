"""The analysis commands' results: `sensitivity.csv`, `motion.json` and `fit.json`."""

import csv
import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from sarjax.formats.files import atomic

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Derivative:
    """One measure of one ship, and its slope per `unit` of one parameter.

    Errors are standard errors of the mean over draws, or None where nothing was drawn twice.
    """

    ship: int
    parameter: str
    unit: str
    measure: str
    value: float
    gradient: float
    finite_difference: float
    value_error: float | None
    gradient_error: float | None
    finite_difference_error: float | None
    parameter_value: float
    typical_change: float
    secant: float | None = None
    """The slope over a typical change to each side, where fringes can make a tangent mislead."""
    draws: int = 1
    """How many seas or SLCs were averaged."""
    rank: int | None = None
    """By the size of the effect. Parameters that the draws cannot tell apart share one."""
    effect_low: float | None = None
    effect_high: float | None = None
    """The ends of the 95 % interval of `effect`."""

    @property
    def slope(self) -> tuple[float, float | None]:
        """The best estimate of the trend, with its standard error.

        That is the secant if there is one, or else the gradient, unless the finite difference's
        error is under half of the gradient's.
        """
        if self.secant is not None:
            return self.secant, None
        error, other = self.gradient_error, self.finite_difference_error
        if error is not None and other is not None and other < error / 2:
            return self.finite_difference, other
        return self.gradient, error

    @property
    def effect(self) -> float:
        """How much a typical change of the parameter changes the measure, to first order."""
        return self.slope[0] * self.typical_change


def write_derivatives(path: str | os.PathLike[str], derivatives: Iterable[Derivative]) -> None:
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*(field.name for field in dataclasses.fields(Derivative)), "version"])
        for row in map(dataclasses.astuple, derivatives):
            cells = (f"{cell + 0.0:.8g}" if isinstance(cell, float) else cell for cell in row)
            writer.writerow([*cells, FORMAT_VERSION])


def write_motion(path: str | os.PathLike[str], kind: str, report: Mapping[str, Any]) -> None:
    """Writes a report under its format's name and version. docs/refocusing.md lists the keys."""
    document = {"format": f"sarjax {kind}", "version": FORMAT_VERSION, **report}
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n", "utf-8")
