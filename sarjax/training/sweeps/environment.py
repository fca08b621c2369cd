"""The software and hardware that a run had."""

import importlib.metadata
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax

import sarjax
from sarjax._backend.process import cores

PACKAGES = ("sarjax", "jax", "jaxlib", "flax", "optax", "numpy")


def environment() -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {
        "versions": {"python": platform.python_version()} | versions,
        "commit": _commit(),
        "hardware": _hardware(),
    }


def _commit() -> str | None:
    """That of the clone that sarjax runs from, with "-dirty" if files differ from it."""
    root = Path(sarjax.__file__).parent.parent
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(command, cwd=root, text=True).strip()
    return None


def _hardware() -> str:
    if jax.default_backend() != "cpu":
        return f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    name = platform.machine()
    if platform.system() == "Linux":
        listed = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        name = listed[1] if listed else name
    return f"{cores()} cores of {name}"
