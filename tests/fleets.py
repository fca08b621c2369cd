"""Small scenes for the simulator's tests. They all have one shape, so a regime compiles once."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from oracle import Oracle, exact, prescribed_motion

from sarjax.physics import presets
from sarjax.physics.sea import Sea, draw_waves
from sarjax.physics.seakeeping import MOTIONS, Particulars
from sarjax.physics.ship import Oscillations, Scatterers, Seaway, Ship
from sarjax.scenes.acquisition import Acquisition
from sarjax.scenes.scene import Clutter, Scene
from sarjax.scenes.simulation import simulate

EXTENTS_M = {
    "short_cpi": (1000.0, 400.0),
    "radarsat1": (2400.0, 900.0),
    "long_cpi": (16e3, 400.0),
    "long_cpi_stripmap": (16e3, 400.0),
    "ultra_long_cpi": (4e3, 600.0),
}
REGIMES = tuple(EXTENTS_M)
SCATTERERS = 32
SILENT_DB = -250.0

POINTS = np.array(
    [
        [68.0, 0.3, 7.1],
        [41.7, -6.2, 6.0],
        [17.3, 7.9, 18.4],
        [9.6, 0.0, 37.0],
        [-12.1, -4.4, 20.2],
        [-33.8, 9.1, 5.5],
        [-52.4, -8.7, 11.9],
        [-69.5, 5.2, 1.3],
    ]
)
AMPLITUDES = np.array([1.0, 0.6, 1.7, 1.2, 0.8, 0.5, 1.4, 0.9])
DESTROYER = (142.0, 19.1, 6.15, 0.507, 10.5)
SIX_MOTIONS = {  # amplitude, period and phase
    "surge": (0.3, 9.0, 0.4),
    "sway": (0.25, 11.0, 2.0),
    "heave": (0.5, 8.0, -1.1),
    "roll": (0.04, 10.5, 0.9),
    "pitch": (0.012, 7.0, 3.0),
    "yaw": (0.008, 13.0, -2.2),
}


def six_motions(part=1.0):
    return {name: (part * a, period, phase) for name, (a, period, phase) in SIX_MOTIONS.items()}


def f32(value):
    return np.asarray(value, np.float32)


@functools.cache
def acquisition_of(regime, extent_m=None):
    sensor = presets.PRESETS[regime.removesuffix("_stripmap")]
    if regime.endswith("_stripmap"):
        sensor = presets.with_mode(sensor, "stripmap")
    return Acquisition(sensor, extent_m or EXTENTS_M[regime])


@functools.cache
def _waves():
    return jax.device_get(jax.jit(draw_waves)(jax.random.key(1)))


def ship(speed=0.0, heading=0.0, points=POINTS, amplitudes=AMPLITUDES, riding=0.0, **motions):
    """A ship at the scene's centre. Each motion is given by its amplitude, period and phase."""
    spare = SCATTERERS - len(points)
    amplitude, zero = np.pad(f32(amplitudes), (0, spare)), f32(np.zeros(SCATTERERS))
    phase = f32(np.arange(SCATTERERS) * 2.4)
    terms = f32([motions.get(name, (0.0, 1.0, 0.0)) for name in MOTIONS])
    return Ship(
        Scatterers(np.pad(f32(points), [(0, spare), (0, 0)]), amplitude, phase, zero, zero, zero),
        position=f32([0, 0]),
        heading=f32(heading),
        speed=f32(speed),
        oscillations=Oscillations(*terms.T[..., None]),
        seaway=Seaway(Particulars(*map(f32, DESTROYER)), _waves(), f32(riding)),
        position_remainder=f32([0, 0]),
    )


def point(speed=0.0, heading=0.0, **motions):
    """One scatterer of unit cross-section."""
    return ship(speed, heading, np.zeros((1, 3)), [1.0], **motions)


def accelerating(acquisition, length_m, azimuth_m=0.0, dwells=25):
    """A point at the crest of a heave that lasts `dwells` apertures, which would smear it over
    `length_m`: by Eq. 11, `V / Ka` times the swept bandwidth `2 a T / lambda`, or `R a T / V`.
    """
    oracle = Oracle(acquisition.sensor)
    dwell = oracle.dwell(oracle.centre_range)
    acceleration, period = length_m * oracle.speed / (oracle.centre_range * dwell), dwells * dwell
    nearer = acceleration * (period / (2 * np.pi)) ** 2
    crest = -2 * np.pi * oracle.middle_time(azimuth_m, oracle.centre_range) / period
    height = nearer / np.cos(oracle.incidence)
    vessel = ship(points=[[0, 0, -height]], amplitudes=[1.0], heave=(height, period, crest))
    return moved(vessel, np.array([azimuth_m, 0.0]))


def moved(vessel, position):
    remainder = f32(position - exact(f32(position)))
    return vessel.replace(position=f32(position), position_remainder=remainder)


def imaged_at(acquisition, vessel, azimuth_m, slant_m, motion=prescribed_motion):
    """The ship, moved until the middle of its image is this far from the scene's centre."""
    oracle = Oracle(acquisition.sensor)
    aim = oracle.ground(azimuth_m, slant_m)
    for _ in range(12):
        azimuth, closest = ((axis.min() + axis.max()) / 2 for axis in oracle.cloud(vessel, motion))
        miss = aim - oracle.ground(azimuth, closest - oracle.centre_range)
        vessel = moved(vessel, exact(vessel.position) + miss)
    return vessel


def scene_of(*ships, wind=9.0, direction=2.0, pointing_hz=0.0, sigma0_db=SILENT_DB, **clutter):
    """By default its clutter is far below anything that float32 can hold beside a ship."""
    settings = {"shape": 1000.0, "cnr_db": 100.0, "sigma0_db": sigma0_db} | clutter
    return Scene(
        jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *ships),
        Sea(jnp.asarray(f32(wind)), jnp.asarray(f32(direction))),
        jax.tree.map(lambda value: jnp.asarray(f32(value)), Clutter(**settings)),
        jnp.asarray(f32(pointing_hz)),
    )


def run(acquisition, vessel, seed=0, **settings):
    return simulate(acquisition, scene_of(vessel, **settings), jax.random.key(seed))


def pixels_of(acquisition, vessel, **settings):
    """In a regime's usual scene, by the program that `run` compiles. In others, without clutter."""
    if acquisition in map(acquisition_of, REGIMES):
        return np.asarray(run(acquisition, vessel, **settings).image.pixels, complex)
    assert set(settings) <= {"wind", "direction", "pointing_hz"}
    scene = scene_of(vessel, **settings).replace(clutter=None)
    return np.asarray(_pixels_alone(acquisition, scene), complex)


@functools.partial(jax.jit, static_argnums=0)
def _pixels_alone(acquisition, scene):
    """With no clutter or labels, it compiles in half the time."""
    return simulate(acquisition, scene, jax.random.key(0)).image.pixels


def pixel_at(acquisition, azimuth_m, closest_m):
    """The fractional row and column of a place."""
    (first_row, first_column), (down, across) = acquisition.grid.origin_m, acquisition.grid.step_m
    return (azimuth_m - first_row) / down, (closest_m - first_column) / across


def peak(pixels):
    return np.unravel_index(np.abs(pixels).argmax(), pixels.shape)
