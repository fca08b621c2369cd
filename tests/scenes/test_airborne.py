"""An aircraft's radar, whose PRF the ships outrun, checked against the simulated pixels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sarjax
from sarjax.formats.radar_file import sensor_from

RADAR = {"carrier_hz": 9.6e9, "bandwidth_hz": 50e6, "velocity_mps": 120, "antenna_m": 2.5}
RADAR |= {"altitude_m": 4000, "incidence_deg": 55}


def regime(radar=RADAR, **changes):
    changes = {f"regimes.short_cpi.{key}": value for key, value in changes.items()}
    return sarjax.load_config("short_cpi", changes | {"regimes.short_cpi.radar": radar}).regimes[0]


@pytest.mark.slow
@pytest.mark.unoptimised
@pytest.mark.parametrize("speed", [0.0, 1.1, -4.5, 9.0, 16.0])
def test_a_ship_that_outruns_the_prf_is_boxed_where_it_shows(speed):
    """Half the PRF is 1.1 m/s over the ground here."""
    acquisition = sarjax.Acquisition(sensor_from(RADAR), (300.0, 150.0), reach_m=30.0)
    places = np.float32([[[-12, 0, 2], [0, 3, 6], [15, 0, 3]]])
    points, zero = sarjax.Scatterers.isotropic(places, np.ones((1, 3), "f4")), jnp.zeros(())
    ship = sarjax.Ship(points, jnp.zeros((1, 2)), jnp.float32([np.pi / 2]), jnp.float32([speed]))
    scene = sarjax.Scene(ship, sarjax.Sea(zero, zero), None, zero)
    found = jax.device_get(sarjax.simulate(acquisition, scene, jax.random.key(0)))
    intensity = abs(found.image.pixels) ** 2
    x0, y0, x1, y1 = np.round(found.labels.boxes[0]).astype(int)
    assert found.labels.valid[0]
    assert intensity[y0:y1, x0:x1].sum() > 0.75 * intensity.sum()
    assert x1 - x0 < 20 and y1 - y0 < 130


def test_the_layout_follows_the_radar_unless_it_is_given():
    usual, own = regime("short_cpi"), regime()
    assert (usual.acquisition.extent_m, usual.view.chips) == ((1000, 400), sarjax.ChipSettings())
    carrier_px = 317 / own.view.radar.azimuth_step_m
    assert own.acquisition.grid.shape[0] > 2 * carrier_px
    assert own.view.chips.patches[-1][0] > 1.4 * carrier_px
    assert own.view.looks[-1][0] * own.view.tile > carrier_px
    slow = regime(**{"scenes.moving_ships": (0, 0), "training_scenes": {}})
    assert slow.acquisition.extent_m < own.acquisition.extent_m
    given = regime(extent_m=(900, 300), **{"chips.patches": ((64, 64),)})
    assert given.acquisition.extent_m == (900, 300)
    assert given.view.chips.patches[0] == (64, 64)
    assert given.view.chips.patches[-1][0] > carrier_px
