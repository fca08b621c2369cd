"""Whole scenes for the benchmark: drawn, simulated, labelled, and cut into region tensors."""

import functools

import jax
import jax.numpy as jnp

from sarjax.batching import each
from sarjax.imaging.features import chip
from sarjax.workflows.experiment import Regime, load_experiment
from sarjax.workflows.workloads import Workload, bare_ffts

ACCELERATOR_BATCH = {"short_cpi": 64, "long_cpi": 64, "ultra_long_cpi": 4}
FLEET = {"static_ships": "(4, 4)", "moving_ships": "(4, 4)", "scatterers": "64"}


def full_regime(name: str, **changes: str) -> Regime:
    """A named regime in which every scene has eight ships of 64 scatterers."""
    overrides = {f"scenes.{key}": value for key, value in FLEET.items()} | changes
    keyed = {f"regimes.{name}.{key}": value for key, value in overrides.items()}
    return load_experiment(name, keyed).regimes[0]


def scene_workload(name: str) -> Workload:
    """One scene at a time on a CPU, and a batch on an accelerator."""
    regime = full_regime(name)
    count = 1 if jax.default_backend() == "cpu" else ACCELERATOR_BATCH[name]

    def whole(index: jax.Array) -> object:
        _, simulation = regime.stream(0)(index)
        cut = functools.partial(chip, simulation.image, settings=regime.view.chips)
        return simulation.replace(chips=each(cut, simulation.labels.boxes))

    job = functools.partial(jax.jit(functools.partial(each, whole)), jnp.arange(count))
    rows, columns = regime.acquisition.grid.shape
    floor = bare_ffts((count, rows, columns))
    return Workload(f"{name} scene, {rows} x {columns}", job, floor, items=count)


SCENE_WORKLOADS = [functools.partial(scene_workload, name) for name in ACCELERATOR_BATCH]
