"""What the first batch of a new process costs, without and with the cache of compiled programs.

All figures are processor time.

    python experiments/first_batch.py
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter

STAGES = {"jaxpr_to_mlir_module": "lowering", "backend_compile": "compiling or loading"}


def first_batch() -> None:
    import sarjax

    sarjax.tune_process()
    import jax

    data, seconds = sarjax.dataset("short_cpi", "chips", batch=64), Counter()
    seconds["imports"] = time.process_time()

    def note(sign: int, event: str, *_: object, **__: object) -> None:
        if stage := STAGES.get(event.rpartition("/")[2].removesuffix("_duration")):
            seconds[stage] += sign * time.process_time()

    jax.monitoring.register_scalar_listener(functools.partial(note, -1))  # As a stage starts.
    jax.monitoring.register_event_duration_secs_listener(functools.partial(note, 1))
    jax.block_until_ready(data[0])
    total = time.process_time()
    jax.block_until_ready(data[1])
    seconds["running"] = time.process_time() - total
    seconds["tracing"] = total - seconds.total()
    print(f"{total:.1f} s:", ", ".join(f"{name} {spent:.1f}" for name, spent in seconds.items()))


if __name__ == "__main__":
    if sys.argv[1:] == ["once"]:
        first_batch()
    else:
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"XDG_CACHE_HOME": cache}
            environment.pop("JAX_COMPILATION_CACHE_DIR", None)
            for name in "cold", "cached":
                print(name, end=", ", flush=True)
                subprocess.check_call([sys.executable, __file__, "once"], env=environment)
