"""How a scene's time and memory grow with a gradient, with ten times the ships, and with ten times
the area. Memory is that of XLA's buffers. The process's peak, with the compiler's share, is given
for the first name only, as it never falls.

    python experiments/scaling.py ultra_long_cpi long_cpi short_cpi
"""

import functools
import resource
import sys
from typing import Any

import jax
import jax.numpy as jnp

from sarjax.analysis.workloads.simulator import full_regime
from sarjax.analysis.workloads.timing import time_in_turns
from sarjax.data.config import Regime
from sarjax.runtime import tune_process
from sarjax.scenes.draw import draw_scene
from sarjax.scenes.scene import Scene
from sarjax.scenes.simulation import simulate

TEN_TIMES_THE_SHIPS = {"scenes.static_ships": "(40, 40)", "scenes.moving_ships": "(40, 40)"}
# A spotlight's length is limited by its line rate, and ten ultra-long scenes would fill a laptop.
AREAS = {
    "short_cpi": ("(1000, 400)", "(2500, 1600)"),
    "long_cpi": ("(16000, 400)", "(32000, 2000)"),
    "ultra_long_cpi": ("(16000, 600)", "(40000, 2400)"),
}


def compiled(regime: Regime, gradient: bool = False) -> tuple[Any, float]:
    """A job that simulates one scene with its chips, and the gigabytes that it takes."""
    key = jax.random.key(0)
    scene = jax.jit(draw_scene, static_argnums=(1, 2))(key, regime.acquisition, regime.distribution)

    def loss(scene: Scene) -> jax.Array:
        chips = simulate(regime.acquisition, scene, key, regime.view.chips).chips
        return jnp.mean(jnp.square(chips))

    program = jax.jit(jax.grad(loss, allow_int=True) if gradient else loss).lower(scene).compile()
    memory = program.memory_analysis()
    return functools.partial(program, scene), memory.temp_size_in_bytes / 1e9


def compare(name: str, what: str, base: tuple[Any, float], other: tuple[Any, float]) -> None:
    seconds = time_in_turns({"base": base[0], "other": other[0]}, repeats=3)
    print(
        f"{name}, {what}: time x {seconds['other'] / seconds['base']:.1f} "
        f"({seconds['base']:.3f} to {seconds['other']:.3f} s), "
        f"memory x {other[1] / base[1]:.1f} ({base[1]:.2f} to {other[1]:.2f} GB)",
        flush=True,
    )


def show_peak(name: str, what: str, job: Any) -> None:
    jax.block_until_ready(job())
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if name == sys.argv[1]:
        print(f"{name}, {what}: the process's peak is {peak / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    tune_process()
    for name in sys.argv[1:]:
        base = compiled(full_regime(name))
        show_peak(name, "scene", base[0])
        gradient = compiled(full_regime(name), gradient=True)
        show_peak(name, "gradient", gradient[0])
        compare(name, "gradient", base, gradient)
        compare(name, "ships", base, compiled(full_regime(name, **TEN_TIMES_THE_SHIPS)))
        compare(name, "area", *(compiled(full_regime(name, extent_m=e)) for e in AREAS[name]))
