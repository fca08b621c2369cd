"""A training batch and its step once they are compiled, with the heap's gaps open and filled.

python experiments/heap_gaps.py
"""

import statistics

import jax

from sarjax._backend.heap import Gaps
from sarjax.analysis.workloads.batches import supply_workload
from sarjax.analysis.workloads.timing import time_in_turns
from sarjax.runtime import tune_process

TURNS = 5


def main() -> None:
    tune_process()
    jax.config.update("jax_enable_compilation_cache", False)
    jax.monitoring.clear_event_listeners()  # So that only the gaps below are ever filled.
    workload, gaps = supply_workload(), Gaps()
    jobs = {workload.name: workload.job, **workload.others}
    ratios: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(TURNS):
        gaps.empty()
        slow = time_in_turns(jobs, 1)
        gaps.fill()
        for name, seconds in time_in_turns(jobs, 1).items():
            ratios[name].append(slow[name] / seconds)
    for name, each in ratios.items():
        print(f"{name}: {statistics.median(each):.2f} times as long with the gaps open")


if __name__ == "__main__":
    main()
