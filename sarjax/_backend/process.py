"""Process-wide settings of XLA, its cache and the allocator. Importing this does not load JAX."""

import contextlib
import ctypes
import gc
import importlib.metadata
import importlib.util
import mmap
import os
import platform
import resource
import subprocess
import sys
from pathlib import Path

from sarjax._backend import compilation_cache

# Use YNNPACK for reductions alone. Its convolutions keep to one core, and are slower.
FUSION_OPTION = "xla_cpu_experimental_ynn_fusion_type"

VECTOR_OPTION, VECTOR_BITS = "xla_cpu_prefer_vector_width", 512
"""XLA's default of 256 leaves half of each AVX-512 register unused. Other processors ignore it."""

_FLAGS = f"--{FUSION_OPTION}=reduce --{VECTOR_OPTION}={VECTOR_BITS}"

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_NEVER = -1
_MADV_HUGEPAGE = 14  # From Linux's mman.h.
_HUGE_HEAP_BYTES = 2**33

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


def keep_freed_memory() -> None:
    """Stop glibc returning each step's buffers to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, _NEVER)
    libc.mallopt(_M_ARENA_MAX, 1)
    _ask_for_huge_pages(libc)


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """Grow the heap once, untouched, and mark it. A step then misses the TLB far less often."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        return
    size = min(_HUGE_HEAP_BYTES, os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4)
    libc.valloc.restype = ctypes.c_void_p
    if block := ctypes.c_void_p(libc.valloc(ctypes.c_size_t(size))):
        libc.madvise(block, ctypes.c_size_t(size), _MADV_HUGEPAGE)
        libc.free(block)
