"""`sensitivity.csv`. docs/sensitivity.md describes its columns."""

import csv
import dataclasses
import os
from collections.abc import Iterable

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

    @property
    def slope(self) -> tuple[float, float | None]:
        """The best guide to a typical change, and its error: the secant if there is one, or the
        gradient, or the difference where speckle leaves that far surer.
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
