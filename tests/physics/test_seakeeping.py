import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracle import G, pierson_moskowitz

from sarjax.physics.motion import oscillation
from sarjax.physics.sea import Sea, draw_waves
from sarjax.physics.seakeeping import Particulars, response
from sarjax.physics.ship import Scatterers, Seaway, Ship

LENGTH, BEAM, DRAUGHT, BLOCK, ROLL_PERIOD = 142.0, 19.0, 6.0, 0.5, 10.5
HULL = Particulars(*map(np.float32, (LENGTH, BEAM, DRAUGHT, BLOCK, ROLL_PERIOD)))
SURGE, SWAY, HEAVE, ROLL, PITCH, YAW = range(6)


def rao(frequency, bearing, speed):
    waves = np.broadcast_arrays(np.atleast_1d(np.float32(frequency)), np.float32(bearing))
    return np.asarray(jax.jit(response)(HULL, *waves, np.float32(speed))).squeeze()


def jensen(frequency, bearing, speed):
    """The published magnitudes of heave and pitch."""
    k, a = frequency**2 / G, 1 - speed * frequency * np.cos(bearing) / G
    kb, kt, s = k * BLOCK * BEAM, k * DRAUGHT, np.abs(k * np.cos(bearing)) * LENGTH / 2
    damping = (2 * np.sin(kb * a**2 / 2) * np.exp(-kt * a**2)) ** 2 / kb
    gain = np.exp(-kt) * np.hypot(1 - kt, damping / a**3)
    gain /= np.hypot(1 - 2 * kt * a**2, damping / a**2)
    return gain * np.abs([np.sin(s) / s, 6 / LENGTH * (np.sin(s) - s * np.cos(s)) / s**2])


@pytest.mark.parametrize(
    ("degrees", "speed", "heave", "pitch"),
    [(180, 0, 0.21182, 0.018500), (135, 10, 1.14710, 0.039804), (90, 0, 1.08051, 0)],
)
def test_check_values(degrees, speed, heave, pitch):
    found = np.abs(rao(0.6, np.radians(degrees), speed))
    assert found[HEAVE] == pytest.approx(heave, abs=1e-5)
    assert found[PITCH] == pytest.approx(pitch, abs=1e-6)


@pytest.mark.parametrize("speed", [0.0, 7.0, 20.0])
def test_magnitudes_are_jensens_at_any_bearing(speed):
    frequency, bearing = np.random.default_rng(0).uniform([0.2, 0], [1.5, 2 * np.pi], (500, 2)).T
    found = np.abs(rao(frequency, bearing, speed))[[HEAVE, PITCH]]
    np.testing.assert_allclose(found, jensen(frequency, bearing, speed), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("bearing", [0.0, 0.7, np.pi / 2, 2.5, np.pi, 4.0])
def test_in_a_very_long_wave_the_hull_lies_on_the_water_and_moves_with_it(bearing):
    """Under `cos(w t - k.r)`, the slope is `-j k` and the water moves by `-j` along `k`."""
    frequency = 0.02
    k, along, across = frequency**2 / G, np.cos(bearing), np.sin(bearing)
    found = rao(frequency, bearing, 0.0) / [1, 1, 1, k, k, k]
    # A positive roll lifts the port side, and a positive pitch dips the bow.
    expected = [-1j * along, -1j * across, 1, -1j * across, 1j * along, -along * across]
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_short_waves_move_nothing():
    assert np.abs(rao(4.0, 2.0, 5.0)).max() < 1e-3


def test_roll_resonates_at_its_natural_period_and_lags_by_a_quarter():
    frequency = 2 * np.pi / ROLL_PERIOD
    k = frequency**2 / G
    expected = -1j * k * np.exp(-k * DRAUGHT) / (2j * 0.1)
    assert rao(frequency, np.pi / 2, 0.0)[ROLL] == pytest.approx(expected, rel=1e-4)


def test_beam_seas_and_keeping_pace_with_a_wave_have_finite_limits():
    frequency, bearing = jnp.full(2, 0.6), jnp.array([np.pi / 2, 0.0])

    def total(bearing, speed):
        return jnp.sum(response(HULL, frequency, bearing, speed).real)

    pace = jnp.asarray(G / 0.6)
    np.testing.assert_allclose(rao(0.6, 0.0, pace), rao(0.6, 0.0, pace + 1e-3), atol=1e-3)
    assert all(np.isfinite(part).all() for part in jax.jit(jax.grad(total, (0, 1)))(bearing, pace))


@pytest.mark.slow
def test_each_motions_variance_is_the_spectrum_times_the_squared_response(record_property):
    """The paper's Eq. 17, over directions as well as frequencies."""
    wind, direction, heading, speed = 12.0, 2.6, 0.4, 8.0
    sea = Sea(jnp.asarray(wind), jnp.asarray(direction))

    def variance(key):
        point = Scatterers.isotropic(jnp.zeros((1, 3)), jnp.ones(1))
        seaway = Seaway(HULL, draw_waves(key), jnp.ones(()))
        ship = Ship(point, jnp.zeros(2), jnp.asarray(heading), jnp.asarray(speed), seaway=seaway)
        return jnp.mean(oscillation(ship, sea, jnp.linspace(-250, 250, 64)) ** 2, axis=1)

    found = jax.jit(jax.vmap(variance))(jax.random.split(jax.random.key(0), 2000)).mean(axis=0)
    frequency, spread = np.linspace(0.2, 3, 400), np.linspace(-np.pi / 2, np.pi / 2, 61)
    w, angle = np.meshgrid(frequency, spread)
    gain = rao(w.ravel(), direction - heading + angle.ravel(), speed).reshape(6, *w.shape)
    density = np.abs(gain) ** 2 * pierson_moskowitz(w, wind) * 2 / np.pi * np.cos(angle) ** 2
    error = np.abs(found / np.trapezoid(np.trapezoid(density, frequency), spread) - 1).max()
    record_property("motion variance against Eq. 17, worst of six", f"{error:.1%}")
    assert error < 0.04
