"""Timing sarjax beside its bare FFTs and beside its peers, in one run on one machine."""

import functools
import importlib.metadata
import importlib.util
import platform
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from sarjax._backend.process import cores
from sarjax.analysis.workloads import networks
from sarjax.analysis.workloads.batches import chip_workload, first_batch_workload, supply_workload
from sarjax.analysis.workloads.simulator import (
    ACCELERATOR_BATCH,
    echo_workload,
    focus_workload,
    scene_workload,
)
from sarjax.analysis.workloads.timing import Workload, time_in_turns
from sarjax.analysis.workloads.timing import bare_ffts as bare_ffts
from sarjax.errors import InputError
from sarjax.formats.rasters.limits import installed

VERSION = 1
INSTALL_PEER = "To compare with fastsar, install it: pip install 'fastsar>=0.1.8'"

WORKLOADS: tuple[Callable[[], Workload], ...] = (
    focus_workload,
    echo_workload,
    chip_workload,
    functools.partial(chip_workload, by_processor=True),
    supply_workload,
    first_batch_workload,
    *(functools.partial(scene_workload, name) for name in ACCELERATOR_BATCH),
    networks.search_workload,
    networks.network_workload,
    networks.step_workload,
)


def benchmark(
    repeats: int = 5, workloads: Sequence[Callable[[], Workload]] = WORKLOADS
) -> dict[str, Any]:
    """Time the simulator and the detector, beside their bare FFTs and any peers that are installed.

    Args:
        repeats: How many turns each job gets.
        workloads: Functions that each prepare one job. By default, all that `sarjax benchmark` has.

    Returns:
        The device, the versions, and `rows` of median seconds per call and their ratios. A row's
        `other_seconds` has by name whatever else it is set beside, such as PyTorch.

    Example:
        >>> import sarjax
        >>> from sarjax.analysis.benchmark import Workload, bare_ffts
        >>> result = sarjax.benchmark(1, [lambda: Workload("FFTs", bare_ffts((8, 8)))])
        >>> [(row["name"], row["seconds"] > 0) for row in result["rows"]]
        [('FFTs', True)]
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}; give 1 or more")
    with_peer = peer_is_installed()
    packages, notes = (["fastsar"], []) if with_peer else ([], [INSTALL_PEER])
    for peer, needed in networks.PEERS.items():
        if installed(*needed):
            packages.append(needed[-1])
        else:
            notes.append(f"To compare with {peer}, install it: pip install {' '.join(needed)}")
    return {
        "version": VERSION,
        **machine("jax", "jaxlib", "numpy", *packages),
        "repeats": repeats,
        "rows": [time_workload(make(), repeats, with_peer) for make in workloads],
        "notes": notes,
    }


def machine(*packages: str) -> dict[str, Any]:
    """The device and the system in use, and the versions of Python and of `packages`."""
    versions = {name: importlib.metadata.version(name) for name in packages}
    return {
        "device": jax.devices()[0].device_kind,
        "platform": platform.platform(),
        "cores": cores(),
        "versions": {"python": platform.python_version()} | versions,
    }


def peer_is_installed() -> bool:
    return importlib.util.find_spec("fastsar") is not None


def format_table(result: Mapping[str, Any]) -> str:
    """The result of `benchmark` as plain text."""
    table = [["", "sarjax, ms", "bare FFTs, ms", "x FFTs", "peer, ms", "speed-up"]]
    columns = {"seconds": 1e3, "fft_seconds": 1e3, "times_ffts": 1}
    columns |= {"fastsar_seconds": 1e3, "speed_up": 1}
    for row in result["rows"]:
        cells = (f"{row[key] * unit:.2f}" if row[key] else "-" for key, unit in columns.items())
        table.append([row["name"], *cells])
        for name, seconds in row["other_seconds"].items():
            ratio = seconds / row["seconds"]
            table.append([f"  beside {name}", "", "", "", f"{1e3 * seconds:.2f}", f"{ratio:.2f}"])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    ]
    versions = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    footer = f"Medians on {result['device']}, {result['cores']} cores; {versions}"
    return "\n".join([*lines, "", footer, *result["notes"]])


def time_workload(workload: Workload, repeats: int, with_peer: bool = False) -> dict[str, Any]:
    """One row of the benchmark."""
    jobs = {
        "own": workload.job,
        "floor": workload.floor,
        "peer": workload.peer if with_peer else None,
    }
    jobs |= {f"beside {name}": job for name, job in workload.others.items()}
    timed = {name: job for name, job in jobs.items() if job}
    seconds = time_in_turns(timed, repeats, workload.by_processor)
    seconds = {name: spent / workload.items for name, spent in seconds.items()}
    own, floor, peer = seconds["own"], seconds.get("floor"), seconds.get("peer")
    return {
        "name": workload.name,
        "seconds": own,
        "fft_seconds": floor,
        "times_ffts": floor and own / floor,
        "fastsar_seconds": peer,
        "speed_up": peer and peer / own,
        "other_seconds": {name: seconds[f"beside {name}"] for name in workload.others},
    }
