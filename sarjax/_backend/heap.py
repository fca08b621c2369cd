"""Keeping glibc's heap quick for XLA on a CPU. Importing this does not load JAX."""

import ctypes
import functools
import mmap
import os
import platform
import resource
import threading

# From glibc's malloc.h, and Linux's mman.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_NEVER = -1
_MADV_HUGEPAGE = 14
_HUGE_HEAP_BYTES = 2**33

PIECE_BYTES, WIDEST_GAP_BYTES = 2**13, 2**19
_HEADER_BYTES = 16
_MOST_PIECES = 2**31 // PIECE_BYTES

LARGE_LOWERING_S, LONG_COMPILATION_S = 0.05, 0.5


@functools.cache
def tune() -> None:
    """Stop glibc returning each step's buffers to the kernel, only to fault them in again, and
    keep its `Gaps` filled.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    import jax  # Here, so that importing this module stays instant.

    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, _NEVER)
    libc.mallopt(_M_ARENA_MAX, 1)
    _ask_for_huge_pages(libc)
    jax.monitoring.register_event_duration_secs_listener(Gaps().after)


def _ask_for_huge_pages(libc: ctypes.CDLL) -> None:
    """Grow the heap once, untouched, and mark it. A step then misses the TLB far less often."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        return
    size = min(_HUGE_HEAP_BYTES, os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4)
    libc.valloc.restype = ctypes.c_void_p
    if block := ctypes.c_void_p(libc.valloc(ctypes.c_size_t(size))):
        libc.madvise(block, ctypes.c_size_t(size), _MADV_HUGEPAGE)
        libc.free(block)


class Gaps:
    """The free blocks that compiling leaves between what it keeps.

    There are tens of thousands, and glibc walks through them by size whenever a convolution or an
    FFT takes a scratch buffer. So they are allocated, until the next large program needs the room.
    """

    def __init__(self) -> None:
        libc = ctypes.PyDLL(None)  # Which does not give up Python's lock at every call.
        self._malloc, self._free = libc.malloc, libc.free
        self._malloc.restype, self._free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        self._pieces: list[int] = []
        self._emptied, self._lock = False, threading.Lock()

    def after(self, event: str, duration_secs: float, **_: str | int) -> None:
        """Hears from JAX how long each stage of making a program took."""
        lowered = event.endswith("/jaxpr_to_mlir_module_duration")
        compiled = event.endswith("/backend_compile_duration")
        with self._lock:
            if lowered and duration_secs > LARGE_LOWERING_S:
                self.empty()
            elif compiled and (self._emptied or duration_secs > LONG_COMPILATION_S):
                self.fill()

    def fill(self) -> None:
        """glibc uses up its smallest gaps first, so a long run of pieces means none is left."""
        self.empty()  # What has been freed round the earlier pieces then joins them.
        pieces, run = self._pieces, 0
        while run < WIDEST_GAP_BYTES // PIECE_BYTES and len(pieces) < _MOST_PIECES:
            if not (piece := self._malloc(PIECE_BYTES - _HEADER_BYTES)):
                break
            run = run + 1 if run and piece - pieces[-1] == PIECE_BYTES else 1
            pieces.append(piece)
        for _ in range(run):
            self._free(pieces.pop())
        self._emptied = False

    def empty(self) -> None:
        while self._pieces:
            self._free(self._pieces.pop())
        self._emptied = True
