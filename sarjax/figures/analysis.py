"""The figures of a sensitivity study."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from sarjax.analysis.ranking import INTERVAL, negligible
from sarjax.analysis.sensitivity import Study, Sweep, ranked
from sarjax.analysis.subject import INTEGRATION
from sarjax.formats.files import atomic
from sarjax.formats.results.reports import Derivative

MOST_RANKED, PANELS_ACROSS = 8, 2
RISING, FALLING = "#c0504d", "#3b75af"
DYNAMIC_RANGE_DB = 35.0
SHOWN_ENERGY = 0.99
HEADINGS_DEG, WINDS_MPS = tuple(range(0, 360, 30)), (4, 7, 10, 13, 16)


def draw_study(
    place: Callable[[str], Path],
    study: Study,
    rows: Sequence[Derivative],
    sweep: str | None,
    span: tuple[float, float] | None,
    heading_map: bool,
) -> None:
    """Writes a ship's figures. By default the sweep is by its first measure's top parameter."""
    measure, prefix = rows[0].measure, f"ship_{study.subject.index}"
    strongest = (row.parameter for row in ranked(rows, measure) if row.parameter != INTEGRATION)
    name = sweep or next(strongest)
    _save(place(f"{prefix}_ranking.png"), _ranking(rows))
    _save(place(f"{prefix}_sweep.png"), _sweep(study.sweep(measure, name, span), name, measure))
    _save(place(f"{prefix}_derivative.png"), _image_derivative(study, name))
    if heading_map and study.subject.rides:
        _save(place(f"{prefix}_map.png"), _map(study, measure))


def _save(path: Path, figure: Figure) -> None:
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=100)


def _ranking(derivatives: Sequence[Derivative]) -> Figure:
    """For each measure of one ship, what a typical change of each leading parameter does to it."""
    measures = list(dict.fromkeys(row.measure for row in derivatives))
    across = min(len(measures), PANELS_ACROSS)
    down = math.ceil(len(measures) / across)
    figure = Figure((6.2 * across, 0.4 + 2.2 * down), layout="constrained")
    for place, measure in enumerate(measures, 1):
        axes, rows = figure.add_subplot(down, across, place), ranked(derivatives, measure)
        rows = rows[:MOST_RANKED]
        shared = Counter(row.rank for row in ranked(derivatives, measure))
        labels = [
            f"{row.parameter} {_change(row)}  {'=' * (shared[row.rank] > 1)}{row.rank}"
            for row in rows
        ]
        errors = [np.nan if r.effect_high is None else r.effect_high - r.effect for r in rows]
        by_secant, effects = rows[0].secant is not None, [row.effect for row in rows]
        colours = [RISING if effect > 0 else FALLING for effect in effects]
        axes.barh(labels, effects, xerr=errors, color=colours, ecolor="grey")
        differences = [row.finite_difference * row.typical_change for row in rows]
        axes.plot(differences, labels, "k.")
        axes.axvline(0, color="black", linewidth=0.6)
        # Rounding would otherwise fill the panel of a measure that nothing changes.
        least = negligible(rows[0].value)
        axes.use_sticky_edges = False
        axes.update_datalim([(-least, 0), (least, 0)])
        axes.invert_yaxis()
        axes.tick_params(labelsize=8)
        error = f" ± {rows[0].value_error:.2g}" if rows[0].value_error else ""
        title = f"{measure} = {round(rows[0].value, 4) + 0.0:.5g}{error}"
        title += ", with bars by the secant" if by_secant else ""
        title += f", from {rows[0].draws} draws" if rows[0].draws > 1 else ""
        axes.set_title(title, fontsize=10, parse_math=False)
    figure.suptitle(
        f"Ship {derivatives[0].ship}: effects with {INTERVAL:.0%} intervals, finite differences "
        "(dots) and ranks (= is a tie)",
        fontsize=10,
    )
    return figure


def _change(row: Derivative) -> str:
    return f"+{row.typical_change:.3g}" + ("" if row.unit == "1" else f" {row.unit}")


def _sweep(sweep: Sweep, parameter: str, measure: str) -> Figure:
    settings, values, gradients = sweep.settings, sweep.values.mean, sweep.gradients.mean
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    axes.errorbar(settings, values, sweep.values.error, fmt="o", color=FALLING, label="value")
    reach = 0.4 * (settings[1] - settings[0]) * np.array([[-1], [1]])
    tangents = axes.plot(settings[None] + reach, values[None] + reach * gradients[None], RISING)
    tangents[0].set_label("tangent, from the gradient")
    axes.set_xlabel(parameter)
    axes.set_ylabel(measure, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _map(study: Study, measure: str) -> Figure:
    values = study.map(measure, HEADINGS_DEG, WINDS_MPS).mean
    direction_deg = study.subject.parameter("sea.direction_deg").value
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(HEADINGS_DEG, WINDS_MPS, values, cmap="viridis", shading="nearest")
    figure.colorbar(mesh).set_label(measure, parse_math=False)
    axes.set(xlabel="heading_deg", ylabel="sea.wind_mps", xticks=np.arange(0, 360, 45))
    seas = (direction_deg + np.arange(0, 360, 90) - axes.get_xlim()[0]) % 360 + axes.get_xlim()[0]
    axes.secondary_xaxis("top").set_xticks(seas, ["following seas", "beam", "head seas", "beam"])
    return figure


def _image_derivative(study: Study, parameter: str) -> Figure:
    """The expected image, and beside it its derivative."""
    image, slope = study.image_derivative(parameter)
    intensity, change = np.asarray(image.intensity), np.asarray(slope.intensity)
    step_m = image.step_m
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
    return figure


def _central(intensity: np.ndarray, axis: int, step_m: float) -> tuple[float, float]:
    """Where nearly all the energy lies along an axis, with a margin."""
    share = np.cumsum(intensity.sum(1 - axis)) / intensity.sum()
    low, high = np.searchsorted(share, np.array([1 - SHOWN_ENERGY, 1 + SHOWN_ENERGY]) / 2)
    margin, middle = 0.1 * (high - low) + 2, share.size // 2
    return step_m * (low - margin - middle), step_m * (high + margin - middle)
