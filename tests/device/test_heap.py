"""Filling the heap's gaps, as glibc's own account of its free blocks shows it."""

import json
import platform
import subprocess
import sys

import jax
import pytest

from sarjax._backend import heap

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is for glibc alone")

FRAGMENTED = """
import ctypes, json, random
from sarjax._backend.heap import Gaps

class Account(ctypes.Structure):
    _fields_ = [("before", 7 * ctypes.c_int), ("used", ctypes.c_int), ("after", 2 * ctypes.c_int)]

libc = ctypes.CDLL(None)
libc.malloc.restype, libc.mallinfo.restype = ctypes.c_void_p, Account
random.seed(0)
sizes = [random.randrange(20_000, 100_000) for _ in range(1000)]
blocks = [libc.malloc(size) for size in sizes]
for block in blocks[1:-1:2]:
    libc.free(ctypes.c_void_p(block))
gaps, start, taken = Gaps(), libc.mallinfo().used, []

def free_the_rest_and_fill():
    for block in blocks[::2]:
        libc.free(ctypes.c_void_p(block))
    gaps.fill()

for change in gaps.fill, gaps.fill, gaps.empty, gaps.fill, free_the_rest_and_fill:
    change()
    taken.append((libc.mallinfo().used - start) / sum(sizes[1:-1:2]))
print(json.dumps(taken))
"""


def test_the_gaps_are_filled_and_no_more_and_can_be_had_again():
    taken = json.loads(subprocess.check_output([sys.executable, "-c", FRAGMENTED]))
    assert taken == pytest.approx([0.95, 0.95, 0, 0.95, -1], abs=0.07)


@pytest.mark.parametrize(("large_s", "expected"), [(-1.0, ["empty", "fill"]), (1e3, [])])
def test_jax_tells_when_a_large_program_needs_them(monkeypatch, large_s, expected):
    calls = []

    class Watched(heap.Gaps):
        def fill(self):
            calls.append("fill")

        def empty(self):
            calls.append("empty")
            super().empty()

    monkeypatch.setattr(heap, "LARGE_LOWERING_S", large_s)
    monkeypatch.setattr(heap, "LONG_COMPILATION_S", 1e3)
    jax.monitoring.register_event_duration_secs_listener(listener := Watched().after)
    try:
        jax.jit(lambda x: x + 1).lower(1.0).compile()
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert calls == expected
