"""Refusing work that cannot fit, before the system kills it without a word."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import jax

from sarjax._backend.devices import on_cpu
from sarjax.errors import InputError

NETWORK_BYTES_PER_PIXEL = 1024
"""What the largest network needs to search an image."""

# For control groups of versions 2 and 1: where they are, their limit, their use, and the entries
# of memory.stat for cached files, which the kernel gives up when asked.
_CONTROL_GROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
# The limits that `ulimit -v` and `ulimit -d` set, and what counts against each.
_PROCESS_LIMITS = {resource.RLIMIT_AS: "VmSize:", resource.RLIMIT_DATA: "VmData:"}


def require_memory(size_bytes: int, advice: str) -> None:
    """Raises an InputError that ends with `advice`, a sentence, unless so much memory is free."""
    if size_bytes > (free := free_bytes()):
        raise InputError(
            f"This needs about {size_text(size_bytes)} of memory, and {size_text(free)} is free. "
            f"{advice}"
        )


def batch_size(side: int, most: int, on_a_cpu: int = 1) -> int:
    """How many square images a network takes in a call. On an accelerator it is the power of two
    that fills up to a quarter of its memory, whatever is in use, so that a program compiles once.
    """
    if on_cpu():
        return on_a_cpu
    each = NETWORK_BYTES_PER_PIXEL * side**2
    return min(most, 2 ** (max(device_bytes() // (4 * each), 1).bit_length() - 1))


def device_bytes() -> int:
    """All that JAX may allocate on an accelerator."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit") or free_host_bytes()


def size_text(size_bytes: int) -> str:
    if size_bytes < 2**30:
        return f"{size_bytes / 2**20:,.0f} MiB"
    return f"{size_bytes / 2**30:,.1f} GiB"


def free_bytes() -> int:
    """What JAX can still allocate on its first device."""
    use = jax.local_devices()[0].memory_stats() or {}
    if "bytes_limit" in use:
        return use["bytes_limit"] - use["bytes_in_use"]
    return free_host_bytes()


def free_host_bytes(root: Path = Path("/")) -> int:
    """The least that the machine, a container and `ulimit` leave. Off Linux, all that it has."""
    free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, KeyError):
        free = 1024 * _counters(root / "proc/meminfo")["MemAvailable:"]
    with suppress(OSError):
        free = min([free, *_allowances(root)])
    for kind, counter in _PROCESS_LIMITS.items():
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            with suppress(OSError, KeyError):
                limit -= 1024 * _counters(root / "proc/self/status")[counter]
            free = min(free, limit)
    return max(free, 0)


def _allowances(root: Path) -> Iterator[int]:
    """What is left in this process's control group, and in each one above it."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, name = line.split(":", 2)
        if controller not in _CONTROL_GROUPS:
            continue
        mount, limit, usage, prefix = _CONTROL_GROUPS[controller]
        group = Path(name.lstrip("/"))
        for folder in (root / mount / part for part in (group, *group.parents)):
            with suppress(OSError, ValueError):  # No such group here, or a limit of "max".
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = (
                    _counters(folder / "memory.stat") if (folder / "memory.stat").exists() else {}
                )
                yield left + sum(
                    stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive")
                )


def _counters(path: Path) -> dict[str, int]:
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}
