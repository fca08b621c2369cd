"""Process-wide settings of XLA, its cache and the allocator. Importing this does not load JAX."""

import contextlib
import gc
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from sarjax._backend import compilation_cache

# Use YNNPACK for reductions alone. Its convolutions keep to one core, and are slower.
FUSION_OPTION = "xla_cpu_experimental_ynn_fusion_type"

VECTOR_OPTION, VECTOR_BITS = "xla_cpu_prefer_vector_width", 512
"""XLA's default of 256 leaves half of each AVX-512 register unused. Other processors ignore it."""

_FLAGS = f"--{FUSION_OPTION}=reduce --{VECTOR_OPTION}={VECTOR_BITS}"

_WORTH_CACHING_S = 0.05  # JAX would compile anew whatever took under a second.


def cores() -> int:
    """How many this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def cache_folder() -> Path:
    """The folder for files that sarjax can always make again."""
    root = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (root if root.is_absolute() else Path.home() / ".cache") / "sarjax"


def runs_on_cpu() -> bool:
    """Whether JAX will use the CPU. Asking JAX would start it, and fix its flags."""
    if platforms := os.environ.get("JAX_PLATFORMS"):
        return platforms == "cpu"
    return not any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))


def cache_compilations() -> None:
    """Keep compiled programs between runs, up to a bound, unless a cache is already set."""
    import jax  # Here, so that importing this module stays instant.

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder() / "compiled"
    with contextlib.suppress(OSError):  # A read-only home only costs time.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Private: JAX runs what is in it.
        compilation_cache.repair(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
            jax.config.update("jax_persistent_cache_min_compile_time_secs", _WORTH_CACHING_S)
        if jax.config.values["jax_compilation_cache_max_size"] < 0:
            jax.config.update("jax_compilation_cache_max_size", compilation_cache.MOST_BYTES)


def collect_less_often() -> None:
    """Importing and tracing make millions of objects, which every collection would go over."""
    if gc.get_threshold()[0]:  # Zero turns it off.
        gc.set_threshold(*map(max, gc.get_threshold(), (50_000, 20, 20)))


def choose_flags() -> None:
    """Add sarjax's flags to XLA_FLAGS, unless the user has chosen or XLA does not know them."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    names_a_file = bool(flags) and not flags.startswith("--")
    chosen = FUSION_OPTION in flags or VECTOR_OPTION in flags
    if not names_a_file and not chosen and xla_accepts(_FLAGS):
        os.environ["XLA_FLAGS"] = f"{flags} {_FLAGS}".strip()


def xla_accepts(flag: str) -> bool:
    """Try a flag in another process, because XLA aborts on one that it does not know.

    Success is remembered for each version of jaxlib. Failure is not, as it may have other causes.
    """
    marker = cache_folder() / f"jaxlib-{importlib.metadata.version('jaxlib')}-accepts{flag}"
    with contextlib.suppress(OSError):
        if marker.exists():
            return True
    trial = subprocess.run(
        [sys.executable, "-P", "-c", "import jax; jax.numpy.ones(2).sum().block_until_ready()"],
        env=os.environ | {"XLA_FLAGS": flag, "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        check=False,
    )
    if trial.returncode != 0:
        return False
    with contextlib.suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    return True
