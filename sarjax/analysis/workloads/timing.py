"""A job to time, what it is compared with, and timing them in turns."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp

TURN_S = 0.2
"""A quick job is called again and again for this long in each of its turns."""

SETTLE_S = 0.25
"""The pause before a turn. A peer's threads spin for a while after its last call."""

Job = Callable[[], Any]


@dataclass(frozen=True)
class Workload:
    """A job whose inputs are ready, and what it is compared with."""

    name: str
    job: Job
    floor: Job | None = None
    """The FFTs that the job cannot do without."""
    peer: Job | None = None
    """The same job in fastsar."""
    items: int = 1
    """How many scenes a call makes. Times are reported for one."""
    others: Mapping[str, Job] = field(default_factory=dict)
    """Any other jobs to set beside it, by name, such as the same one in PyTorch."""
    by_processor: bool = False
    """Whether times are the processor's, summed over its cores, and not the clock's."""


def bare_ffts(shape: tuple[int, ...]) -> Job:
    """Chirp scaling's four FFTs, with nothing between them."""
    samples = jax.random.normal(jax.random.key(0), shape, jnp.complex64)
    return functools.partial(_four_ffts, samples)


def time_in_turns(
    jobs: Mapping[str, Job], repeats: int, by_processor: bool = False
) -> dict[str, float]:
    """Median seconds per call. Jobs take turns, so that a busy spell slows them all alike, and
    each is first called once off the clock, to compile it.
    """
    clock = time.process_time if by_processor else time.perf_counter
    for job in jobs.values():
        jax.block_until_ready(job())
    calls: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            spent = 0.0
            time.sleep(SETTLE_S)
            while spent < TURN_S:
                calls[name].append(_seconds(job, clock))
                spent += calls[name][-1]
    return {name: statistics.median(seconds) for name, seconds in calls.items()}


@jax.jit
def _four_ffts(samples: jax.Array) -> jax.Array:
    spectrum = jnp.fft.fft(jnp.fft.fft(samples, axis=-2), axis=-1)
    return jnp.fft.ifft(jnp.fft.ifft(spectrum, axis=-1), axis=-2)


def _seconds(job: Job, clock: Callable[[], float]) -> float:
    start = clock()
    jax.block_until_ready(job())
    return clock() - start
