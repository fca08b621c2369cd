"""Timing sarjax beside its bare FFTs and beside fastsar, in one run on one machine."""

import importlib.metadata
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from sarjax.analysis.workloads import SCENE_WORKLOADS, WORKLOADS, Job, Workload, peer_is_installed
from sarjax.errors import InputError
from sarjax.runtime import cores

VERSION = 1
INSTALL_PEER = "To compare with fastsar, install it: pip install 'fastsar>=0.1.8'"

TURN_S = 0.2
"""A quick job is called again and again for this long in each of its turns."""


def benchmark(
    repeats: int = 5, workloads: Sequence[Callable[[], Workload]] = (*WORKLOADS, *SCENE_WORKLOADS)
) -> dict[str, Any]:
    """The median seconds per call of every workload, its floor and its peer, and their ratios."""
    if repeats < 1:
        raise InputError(f"repeats is {repeats}; give 1 or more")
    with_peer = peer_is_installed()
    packages = ("jax", "jaxlib", "numpy", *(["fastsar"] if with_peer else []))
    return {
        "version": VERSION,
        "device": jax.devices()[0].device_kind,
        "platform": platform.platform(),
        "cores": cores(),
        "versions": {"python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in packages},
        "repeats": repeats,
        "rows": [_row(make(), repeats, with_peer) for make in workloads],
        "notes": [] if with_peer else [INSTALL_PEER],
    }


def time_in_turns(jobs: Mapping[str, Job], repeats: int) -> dict[str, float]:
    """Median seconds per call. Jobs take turns, so that a busy spell slows them all alike, and
    each is first called once off the clock, to compile it.
    """
    for job in jobs.values():
        _seconds(job)
    calls: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            spent = 0.0
            while spent < TURN_S:
                calls[name].append(_seconds(job))
                spent += calls[name][-1]
    return {name: statistics.median(seconds) for name, seconds in calls.items()}


def format_table(result: Mapping[str, Any]) -> str:
    """The result of `benchmark` as plain text."""
    table = [["", "sarjax, ms", "bare FFTs, ms", "x FFTs", "fastsar, ms", "speed-up"]]
    columns = {"seconds": 1e3, "fft_seconds": 1e3, "times_ffts": 1}
    columns |= {"fastsar_seconds": 1e3, "speed_up": 1}
    for row in result["rows"]:
        cells = (f"{row[key] * unit:.2f}" if row[key] else "-" for key, unit in columns.items())
        table.append([row["name"], *cells])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    ]
    versions = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    machine = f"Medians on {result['device']}, {result['cores']} cores; {versions}"
    return "\n".join([*lines, "", machine, *result["notes"]])


def _row(workload: Workload, repeats: int, with_peer: bool) -> dict[str, Any]:
    jobs = {
        "own": workload.job,
        "floor": workload.floor,
        "peer": workload.peer if with_peer else None,
    }
    seconds = time_in_turns({name: job for name, job in jobs.items() if job}, repeats)
    seconds = {name: spent / workload.items for name, spent in seconds.items()}
    own, floor, peer = seconds["own"], seconds.get("floor"), seconds.get("peer")
    return {
        "name": workload.name,
        "seconds": own,
        "fft_seconds": floor,
        "times_ffts": floor and own / floor,
        "fastsar_seconds": peer,
        "speed_up": peer and peer / own,
    }


def _seconds(job: Job) -> float:
    start = time.perf_counter()
    jax.block_until_ready(job())
    return time.perf_counter() - start
