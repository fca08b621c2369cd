"""The figures of a sensitivity study."""

import math
import os
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from sarjax.formats.files import atomic
from sarjax.formats.results.sensitivity import Derivative

MOST_RANKED, PANELS_ACROSS = 8, 2
RISING, FALLING = "#c0504d", "#3b75af"
DYNAMIC_RANGE_DB = 35.0
SHOWN_ENERGY = 0.99


def ranked(derivatives: Sequence[Derivative], measure: str) -> list[Derivative]:
    """A measure's derivatives, from the greatest effect to the least."""
    own = (row for row in derivatives if row.measure == measure)
    return sorted(own, key=lambda row: -abs(row.effect))


def draw_ranking(path: str | os.PathLike[str], derivatives: Sequence[Derivative]) -> None:
    """For each measure of one ship, what a typical change of each leading parameter does to it."""
    measures = list(dict.fromkeys(row.measure for row in derivatives))
    across = min(len(measures), PANELS_ACROSS)
    down = math.ceil(len(measures) / across)
    figure = Figure((6.2 * across, 0.4 + 2.2 * down), layout="constrained")
    for place, measure in enumerate(measures, 1):
        axes, rows = figure.add_subplot(down, across, place), ranked(derivatives, measure)
        rows = rows[:MOST_RANKED]
        labels = [f"{row.parameter} {_change(row)}" for row in rows]
        errors = [(row.gradient_error or np.nan) * row.typical_change for row in rows]
        by_secant = rows[0].secant is not None
        effects = [row.effect if by_secant else row.gradient * row.typical_change for row in rows]
        colours = [RISING if effect > 0 else FALLING for effect in effects]
        axes.barh(labels, effects, xerr=errors, color=colours, ecolor="grey")
        differences = [row.finite_difference * row.typical_change for row in rows]
        axes.plot(differences, labels, "k.")
        axes.axvline(0, color="black", linewidth=0.6)
        # Rounding would otherwise fill the panel of a measure that nothing changes.
        least = 1e-4 * max(abs(rows[0].value), 1.0)
        axes.use_sticky_edges = False
        axes.update_datalim([(-least, 0), (least, 0)])
        axes.invert_yaxis()
        axes.tick_params(labelsize=8)
        error = f" ± {rows[0].value_error:.2g}" if rows[0].value_error else ""
        title = f"{measure} = {round(rows[0].value, 4) + 0.0:.5g}{error}"
        title += ", with bars by the secant" if by_secant else ""
        axes.set_title(title, fontsize=10, parse_math=False)
    figure.suptitle(
        f"Ship {derivatives[0].ship}: change by the gradient (bars) and by a difference (dots)",
        fontsize=11,
    )
    _save(path, figure)


def _change(row: Derivative) -> str:
    return f"+{row.typical_change:.3g}" + ("" if row.unit == "1" else f" {row.unit}")


def draw_sweep(
    path: str | os.PathLike[str],
    names: tuple[str, str],
    settings: Float[np.ndarray, " setting"],
    values: Float[np.ndarray, " setting"],
    errors: Float[np.ndarray, " setting"],
    gradients: Float[np.ndarray, " setting"],
) -> None:
    """`names` are the parameter's and the measure's. Errors that are NaN are not drawn."""
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    axes.errorbar(settings, values, errors, fmt="o", color=FALLING, label="value")
    reach = 0.4 * (settings[1] - settings[0]) * np.array([[-1], [1]])
    tangents = axes.plot(settings[None] + reach, values[None] + reach * gradients[None], RISING)
    tangents[0].set_label("tangent, from the gradient")
    axes.set_xlabel(names[0])
    axes.set_ylabel(names[1], parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend()
    _save(path, figure)


def draw_map(
    path: str | os.PathLike[str],
    measure: str,
    headings_deg: Sequence[float],
    winds_mps: Sequence[float],
    values: Float[np.ndarray, "wind heading"],
    direction_deg: float,
) -> None:
    """`direction_deg` is where the waves travel to."""
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(headings_deg, winds_mps, values, cmap="viridis", shading="nearest")
    figure.colorbar(mesh).set_label(measure, parse_math=False)
    axes.set(xlabel="heading_deg", ylabel="sea.wind_mps", xticks=np.arange(0, 360, 45))
    seas = (direction_deg + np.arange(0, 360, 90) - axes.get_xlim()[0]) % 360 + axes.get_xlim()[0]
    axes.secondary_xaxis("top").set_xticks(seas, ["following seas", "beam", "head seas", "beam"])
    _save(path, figure)


def draw_image_derivative(
    path: str | os.PathLike[str],
    parameter: str,
    intensity: Float[np.ndarray, "azimuth range"],
    change: Float[np.ndarray, "azimuth range"],
    step_m: tuple[float, float],
) -> None:
    """The expected image, and beside it its `change` per unit of the parameter."""
    figure = Figure((8, 5), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    (top, bottom), (near, far) = (
        step * (np.array([0, count]) - count // 2 - 0.5)
        for step, count in zip(step_m, intensity.shape, strict=True)
    )
    layout = {"extent": (near, far, bottom, top), "aspect": "auto"}
    level_db = 10 * np.log10(np.maximum(intensity, 1e-6 * intensity.max()))
    shown = left.imshow(level_db, "gray", vmin=level_db.max() - DYNAMIC_RANGE_DB, **layout)
    figure.colorbar(shown, label="dB m²")
    most = max(np.abs(change).max(), 1e-6 * intensity.max())
    shown = right.imshow(change, "RdBu_r", SymLogNorm(most / 30, vmin=-most, vmax=most), **layout)
    ticks = most * np.array([-1, -0.1, 0, 0.1, 1])
    figure.colorbar(shown, label="m² per unit", ticks=ticks, format="%.2g")
    (first, last), sides = (_central(intensity, axis, step_m[axis]) for axis in (0, 1))
    left.set(title="Expected intensity", ylabel="azimuth from the centroid, m")
    left.set(xlim=(max(sides[0], near), min(sides[1], far)))
    left.set(ylim=(min(last, bottom), max(first, top)))
    right.set_title(f"Its derivative by\n{parameter}")
    figure.supxlabel("slant range from the centroid, m", fontsize=10)
    _save(path, figure)


def _central(intensity: np.ndarray, axis: int, step_m: float) -> tuple[float, float]:
    """Where nearly all the energy lies along an axis, with a margin."""
    share = np.cumsum(intensity.sum(1 - axis)) / intensity.sum()
    low, high = np.searchsorted(share, np.array([1 - SHOWN_ENERGY, 1 + SHOWN_ENERGY]) / 2)
    margin, middle = 0.1 * (high - low) + 2, share.size // 2
    return step_m * (low - margin - middle), step_m * (high + margin - middle)


def _save(path: str | os.PathLike[str], figure: Figure) -> None:
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=100)
