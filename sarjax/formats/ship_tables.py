"""A user's scatterers, response amplitude operators (RAOs) and measured motion, from CSV."""

import os

import jax.numpy as jnp
import numpy as np

from sarjax.errors import InputError
from sarjax.formats.documents import naming
from sarjax.formats.table import Table, read_table
from sarjax.physics.recorded import Recording
from sarjax.physics.seakeeping import MOTIONS, ResponseTable
from sarjax.physics.ship import Scatterers

MOST_SCATTERERS = 20_000
FURTHEST_M, MOST_RCS_M2, MOST_SHIFT_M = 2000, 1e12, 100

_AXES = "x_m", "y_m", "z_m"
_FREQUENCIES = "frequency_rad_per_s", "frequency_hz", "period_s"
_COLUMNS = [[f"{name}_m"] for name in MOTIONS[:3]]
_COLUMNS += [[f"{name}_deg", f"{name}_rad"] for name in MOTIONS[3:]]
"""For each motion, its column's possible names."""


def read_scatterers(path: str | os.PathLike[str]) -> Scatterers:
    """Columns `x_m`, `y_m`, `z_m`, then `rcs_m2` or `rcs_dbsm`, and optionally `phase_deg`."""
    table = read_table(path, [*_AXES, "rcs_m2", "rcs_dbsm", "phase_deg"])
    with naming(path):
        if len(table.lines) > MOST_SCATTERERS:
            raise InputError(f"it has {len(table.lines):,} rows. Give at most {MOST_SCATTERERS:,}.")
        for name, offset in map(table.one_of, _AXES):
            table.require(name, abs(offset) <= FURTHEST_M, f"Give metres, within {FURTHEST_M}.")
        name, rcs = table.one_of("rcs_m2", "rcs_dbsm")
        if name == "rcs_dbsm":
            rcs = 10 ** (np.minimum(rcs, 300) / 10)
        fix = "Give from 0 to 1e12 as rcs_m2, or up to 120 as rcs_dbsm."
        table.require(name, (rcs >= 0) & (rcs <= MOST_RCS_M2), fix)
    points = Scatterers.isotropic(np.stack([table.columns[name] for name in _AXES], axis=-1), rcs)
    _, phase = table.one_of("phase_deg", required=False)
    return points.replace(phase=jnp.asarray(np.radians(phase % 360)))


def read_motion(path: str | os.PathLike[str], origin_s: float = 0.0) -> Recording:
    """Columns `time_s` and any of the six motions. `origin_s` is the file's time at t = 0."""
    table = read_table(path, ["time_s", *(name for names in _COLUMNS for name in names)])
    with naming(path):
        _, time = table.one_of("time_s")
        rising = np.diff(time, prepend=-np.inf) > 0
        table.require("time_s", rising, "Give each time once, in rising order.")
        motions = _motions(table, "")
        motions[3:] = np.unwrap(motions[3:])  # A compass passes from 359 degrees to 0.
        return Recording.through(time - origin_s, motions)


def read_response(path: str | os.PathLike[str]) -> ResponseTable:
    """A row for each wave frequency and `heading_deg`, with each motion's amplitude and phase."""
    phases = [f"{name}_phase_deg" for name in MOTIONS]
    amplitudes = [f"{name}_per_m" for names in _COLUMNS for name in names]
    table = read_table(path, [*_FREQUENCIES, "heading_deg", *amplitudes, *phases])
    with naming(path):
        name, given = table.one_of(*_FREQUENCIES)
        table.require(name, given > 0, "Give a number above zero.")
        values = _motions(table, "_per_m").astype(complex)
        for row, phase in zip(values, phases, strict=True):
            row *= np.exp(1j * np.radians(table.one_of(phase, required=bool(row.any()))[1]))
        given, rows = np.unique(given, return_inverse=True)
        headings, columns = np.unique(table.one_of("heading_deg")[1], return_inverse=True)
        pairs, counts = np.unique(rows * headings.size + columns, return_counts=True)
        wrong = np.append((pairs != np.arange(pairs.size)) | (counts > 1), True).argmax()
        if wrong < given.size * headings.size:
            row, column = divmod(wrong, headings.size)
            raise InputError(
                f"it has {counts[pairs == wrong].sum()} rows for {name} {given[row]:g} and "
                f"heading_deg {headings[column]:g}. Give one for every such pair."
            )
        grid = np.zeros((6, given.size, headings.size), complex)
        grid[:, rows, columns] = values
        if name != "frequency_rad_per_s":
            given = 2 * np.pi * (given if name == "frequency_hz" else 1 / given)
        return ResponseTable.of(given, np.radians(headings), grid)


def _motions(table: Table, suffix: str) -> np.ndarray:
    """In metres and radians, with zeros for those that it lacks."""
    rows, found = [], False
    for names in _COLUMNS:
        name, values = table.one_of(*(name + suffix for name in names), required=False)
        most = 1e5 if len(names) > 1 else MOST_SHIFT_M
        table.require(name, abs(values) <= most, f"Give at most {most:g}, in that unit.")
        rows.append(np.radians(values) if "_deg" in name else values)
        found |= name in table.columns
    if not found:
        raise InputError(f"it has no motion. Add a column such as heave_m{suffix}.")
    return np.array(rows)
