"""Timing sarjax beside its bare FFTs and beside fastsar, in one run on one machine."""

import functools
import importlib.metadata
import importlib.util
import math
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax._backend import devices
from sarjax._backend.batching import each
from sarjax._backend.packing import Layout
from sarjax._backend.process import cores
from sarjax.data.batches import Batch
from sarjax.data.config import Regime
from sarjax.errors import InputError
from sarjax.imaging.chirp_scaling import focus
from sarjax.imaging.features import chip
from sarjax.physics.echo import Block, Echo, echo
from sarjax.physics.geometry import PATTERN_NULLS
from sarjax.physics.radar import SPEED_OF_LIGHT, Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Scatterers, Ship
from sarjax.training.config import load_experiment
from sarjax.training.optimiser import Schedule
from sarjax.training.step import Loss, initial_state, statistics_momentum, step_function

VERSION = 1
INSTALL_PEER = "To compare with fastsar, install it: pip install 'fastsar>=0.1.8'"

TURN_S = 0.2
"""A quick job is called again and again for this long in each of its turns."""

Job = Callable[[], Any]

AIRBORNE = Sensor(
    Radar(
        carrier_hz=9.6e9,
        prf_hz=650.0,
        sample_rate_hz=125e6,
        chirp_rate_hz_per_s=100e6 / 2e-6,
        pulse_s=2e-6,
        velocity_mps=200.0,
        antenna_m=1.5,
    ),
    altitude_m=3000.0,
    incidence=math.acos(0.6),
)
BLOCK = Block(first_pulse=-512, near_range_m=4900.0, shape=(1024, 448))
"""The radar and the block that fastsar takes by default."""

SCATTERERS = 100
ACCELERATOR_BATCH = {"short_cpi": 64, "long_cpi": 64, "ultra_long_cpi": 4}
FLEET = {"static_ships": "(4, 4)", "moving_ships": "(4, 4)", "scatterers": "64"}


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


def bare_ffts(shape: tuple[int, ...]) -> Job:
    """Chirp scaling's four FFTs, with nothing between them."""
    samples = jax.random.normal(jax.random.key(0), shape, jnp.complex64)
    return functools.partial(_four_ffts, samples)


def echo_workload() -> Workload:
    """Both sides light the same points through the same antenna pattern, to its second null."""
    along, across = np.random.default_rng(0).uniform(-1, 1, (2, SCATTERERS)) * [[40.0], [100.0]]
    position = np.stack([along, across, np.zeros(SCATTERERS)], axis=-1).astype(np.float32)
    zero = jnp.zeros(())
    ship = Ship(Scatterers.isotropic(position, jnp.ones(SCATTERERS)), jnp.zeros(2), zero, zero)
    fleet = jax.tree.map(lambda leaf: leaf[None], ship)
    closest = np.hypot(AIRBORNE.ground_range_m + across, AIRBORNE.altitude_m)

    def peer() -> np.ndarray:
        from fastsar import stripmap

        return stripmap.simulate(_peer_parameters(), np.stack([along, closest], axis=-1))

    job = functools.partial(_echo, fleet, Sea(zero, zero), zero)
    return Workload(f"echo of {SCATTERERS} scatterers", job, peer=peer)


def focus_workload() -> Workload:
    """Both sides focus the same samples over one PRF of Doppler, in float32."""
    raw, radar = echo_workload().job(), AIRBORNE.radar
    samples = np.asarray(raw.samples)
    band = radar.antenna_m * radar.prf_hz / (4 * radar.velocity_mps)

    def peer() -> np.ndarray:
        from fastsar import stripmap

        return stripmap.focus_stripmap(samples, _peer_parameters(), "rda", umax=band)[0]

    name = "focus {} x {}".format(*BLOCK.shape)
    return Workload(name, functools.partial(jax.jit(focus), raw), bare_ffts(BLOCK.shape), peer)


def peer_is_installed() -> bool:
    return importlib.util.find_spec("fastsar") is not None


@jax.jit
def _four_ffts(samples: jax.Array) -> jax.Array:
    spectrum = jnp.fft.fft(jnp.fft.fft(samples, axis=-2), axis=-1)
    return jnp.fft.ifft(jnp.fft.ifft(spectrum, axis=-1), axis=-2)


@jax.jit
def _echo(fleet: Ship, sea: Sea, pointing_hz: jax.Array) -> Echo:
    return echo(AIRBORNE, BLOCK, fleet, sea, pointing_hz)


def _peer_parameters() -> Any:
    """fastsar counts delay to a pulse's centre, and sarjax to its leading edge."""
    from fastsar import stripmap

    radar = AIRBORNE.radar
    return stripmap.StripParams(
        fc=radar.carrier_hz,
        B=radar.bandwidth_hz,
        Tp=radar.pulse_s,
        fs=radar.sample_rate_hz,
        prf=radar.prf_hz,
        v=radar.velocity_mps,
        r0=AIRBORNE.range_m,
        La=radar.antenna_m,
        squint=0.0,
        na=BLOCK.shape[0],
        nr=BLOCK.shape[1],
        t0=2 * BLOCK.near_range_m / SPEED_OF_LIGHT - radar.pulse_s / 2,
        eta0=BLOCK.first_pulse / radar.prf_hz,
        extent=PATTERN_NULLS,
    )


def full_regime(name: str, **changes: str) -> Regime:
    """A named regime in which every scene has eight ships of 64 scatterers."""
    overrides = {f"scenes.{key}": value for key, value in FLEET.items()} | changes
    keyed = {f"regimes.{name}.{key}": value for key, value in overrides.items()}
    return load_experiment(name, keyed).regimes[0]


def scene_workload(name: str) -> Workload:
    """One scene at a time on a CPU, and a batch on an accelerator."""
    regime = full_regime(name)
    count = 1 if devices.on_cpu() else ACCELERATOR_BATCH[name]

    def whole(index: jax.Array) -> object:
        _, simulation = regime.stream(0)(index)
        cut = functools.partial(chip, simulation.image, settings=regime.view.chips)
        return simulation.replace(chips=each(cut, simulation.labels.boxes))

    job = functools.partial(jax.jit(functools.partial(each, whole)), jnp.arange(count))
    rows, columns = regime.acquisition.grid.shape
    floor = bare_ffts((count, rows, columns))
    return Workload(f"{name} scene, {rows} x {columns}", job, floor, items=count)


WORKLOADS: tuple[Callable[[], Workload], ...] = (
    focus_workload,
    echo_workload,
    *(functools.partial(scene_workload, name) for name in ACCELERATOR_BATCH),
)


def training_job(network: nnx.Module, schedule: Schedule, loss: Loss, batch: Batch) -> Job:
    """Each call takes one more training step on `batch`, and returns its loss."""
    layout = Layout.of(network)
    step = step_function(layout, schedule, loss, statistics_momentum(network, layout))
    state = devices.copied(initial_state(layout, *layout.pack(network, np), schedule))

    def job() -> jax.Array:
        nonlocal state
        state, metrics = step(state, batch)
        return metrics["loss"].total

    return job


def benchmark(
    repeats: int = 5, workloads: Sequence[Callable[[], Workload]] = WORKLOADS
) -> dict[str, Any]:
    """Time each stage of the simulator beside its bare FFTs, and beside fastsar if it is installed.

    Args:
        repeats: How many turns each job gets.
        workloads: Functions that each prepare one job. By default: focusing, the echo, and a scene
            of each of the three regimes.

    Returns:
        The device, the versions, and `rows` of median seconds per call and their ratios.

    Example:
        >>> import sarjax
        >>> from sarjax.analysis.benchmark import Workload, bare_ffts
        >>> result = sarjax.benchmark(1, [lambda: Workload("FFTs", bare_ffts((8, 8)))])
        >>> [(row["name"], row["seconds"] > 0) for row in result["rows"]]
        [('FFTs', True)]
    """
    if repeats < 1:
        raise InputError(f"repeats is {repeats}; give 1 or more")
    with_peer = peer_is_installed()
    return {
        "version": VERSION,
        **machine("jax", "jaxlib", "numpy", *(["fastsar"] if with_peer else [])),
        "repeats": repeats,
        "rows": [time_workload(make(), repeats, with_peer) for make in workloads],
        "notes": [] if with_peer else [INSTALL_PEER],
    }


def machine(*packages: str) -> dict[str, Any]:
    """The device and the system in use, and the versions of Python and of `packages`."""
    versions = {name: importlib.metadata.version(name) for name in packages}
    return {
        "device": jax.devices()[0].device_kind,
        "platform": platform.platform(),
        "cores": cores(),
        "versions": {"python": platform.python_version()} | versions,
    }


def time_in_turns(jobs: Mapping[str, Job], repeats: int) -> dict[str, float]:
    """Median seconds per call. Jobs take turns, so that a busy spell slows them all alike, and
    each is first called once off the clock, to compile it.
    """
    for job in jobs.values():
        _seconds(job)
    calls: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            spent = 0.0
            while spent < TURN_S:
                calls[name].append(_seconds(job))
                spent += calls[name][-1]
    return {name: statistics.median(seconds) for name, seconds in calls.items()}


def format_table(result: Mapping[str, Any]) -> str:
    """The result of `benchmark` as plain text."""
    table = [["", "sarjax, ms", "bare FFTs, ms", "x FFTs", "fastsar, ms", "speed-up"]]
    columns = {"seconds": 1e3, "fft_seconds": 1e3, "times_ffts": 1}
    columns |= {"fastsar_seconds": 1e3, "speed_up": 1}
    for row in result["rows"]:
        cells = (f"{row[key] * unit:.2f}" if row[key] else "-" for key, unit in columns.items())
        table.append([row["name"], *cells])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    ]
    versions = ", ".join(f"{name} {version}" for name, version in result["versions"].items())
    footer = f"Medians on {result['device']}, {result['cores']} cores; {versions}"
    return "\n".join([*lines, "", footer, *result["notes"]])


def time_workload(workload: Workload, repeats: int, with_peer: bool = False) -> dict[str, Any]:
    """One row of the benchmark."""
    jobs = {
        "own": workload.job,
        "floor": workload.floor,
        "peer": workload.peer if with_peer else None,
    }
    seconds = time_in_turns({name: job for name, job in jobs.items() if job}, repeats)
    seconds = {name: spent / workload.items for name, spent in seconds.items()}
    own, floor, peer = seconds["own"], seconds.get("floor"), seconds.get("peer")
    return {
        "name": workload.name,
        "seconds": own,
        "fft_seconds": floor,
        "times_ffts": floor and own / floor,
        "fastsar_seconds": peer,
        "speed_up": peer and peer / own,
    }


def _seconds(job: Job) -> float:
    start = time.perf_counter()
    jax.block_until_ready(job())
    return time.perf_counter() - start
