"""The simulator's stages, beside their bare FFTs and beside fastsar."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sarjax._backend import devices
from sarjax._backend.batching import each
from sarjax.analysis.workloads.timing import Workload, bare_ffts
from sarjax.data.config import Regime
from sarjax.imaging.chirp_scaling import focus
from sarjax.imaging.features import chips_of
from sarjax.physics.echo import Block, Echo, gridded_echo
from sarjax.physics.geometry import PATTERN_NULLS
from sarjax.physics.radar import SPEED_OF_LIGHT, Radar, Sensor
from sarjax.physics.sea import Sea
from sarjax.physics.ship import Scatterers, Ship
from sarjax.training.config import load_experiment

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


@jax.jit
def _echo(fleet: Ship, sea: Sea, pointing_hz: jax.Array) -> Echo:
    return gridded_echo(AIRBORNE, BLOCK, fleet, sea, pointing_hz).echo()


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

    @jax.jit
    def whole(indices: jax.Array) -> object:
        scenes = each(lambda index: regime.stream(0)(index)[1], indices)
        return scenes.replace(chips=chips_of(scenes.image, scenes.labels.boxes, regime.view.chips))

    job = functools.partial(whole, jnp.arange(count))
    rows, columns = regime.acquisition.grid.shape
    floor = bare_ffts((count, rows, columns))
    return Workload(f"{name} scene, {rows} x {columns}", job, floor, items=count)
