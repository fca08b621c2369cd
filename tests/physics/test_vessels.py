"""Parametric vessels: their size, cross-section, shadow and gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.formats.scene_file import read_scene
from sarjax.physics.vessels import HULL_NAMES, PARTS, VESSELS, draw_particulars, draw_vessel

pytestmark = [pytest.mark.unoptimised, pytest.mark.slow]

COUNT = 2000
PART = np.repeat(list(PARTS), [round(COUNT * share) for share in PARTS.values()])


@jax.jit
def with_slope(seed, kind, length, heading):
    def drawn(length):
        hull = draw_particulars(jax.random.key(seed), kind, length)
        return draw_vessel(jax.random.key(seed + 1), kind, hull, heading, 0.8, COUNT)

    return jax.jvp(drawn, (length,), (jnp.ones(()),))


def vessel(seed, kind, length, heading):
    return jax.device_get(with_slope(seed, kind, np.float32(length), np.float32(heading)))


@pytest.mark.parametrize("kind", range(len(VESSELS)), ids=[v.name for v in VESSELS])
def test_scatterers_fill_the_hull_and_their_rcs_follows_its_length(kind):
    for seed, length in enumerate(VESSELS[kind].length):
        drawn, slope = vessel(seed, kind, length, 0.9)
        x, y, _ = drawn.scatterers.position.T
        assert np.ptp(x) == pytest.approx(length, rel=0.02)
        assert np.ptp(y) == pytest.approx(drawn.particulars.beam, rel=0.02)
        rcs = np.sum(drawn.scatterers.amplitude**2)
        assert rcs == pytest.approx(0.08 * length ** (7 / 3), rel=1e-3)
        growth = np.sum(2 * drawn.scatterers.amplitude * slope.scatterers.amplitude)
        assert growth == pytest.approx(7 / 3 * rcs / length, rel=1e-2)


def share(drawn, chosen):
    return np.sum(drawn.scatterers.amplitude[chosen] ** 2) / np.sum(drawn.scatterers.amplitude**2)


def test_the_waterline_is_on_the_radars_side_and_flashes_at_broadside():
    for heading, side in (0.0, -1), (np.pi, 1):
        broadside = vessel(3, 0, 200, heading)[0]
        _, y, z = broadside.scatterers.position[PART == "waterline"].T
        assert (np.sign(y) == side).all() and not z.any()
        oblique = vessel(3, 0, 200, heading + 0.7)[0]
        assert share(broadside, PART == "waterline") > 3 * share(oblique, PART == "waterline")
    assert (broadside.scatterers.position[PART == "multipath", 2] < 0).all()


def test_the_superstructure_shadows_the_deck_on_its_far_side():
    stern_on, bow_on = (vessel(5, 0, 200, heading)[0] for heading in (np.pi / 2, -np.pi / 2))
    x = stern_on.scatterers.position[:, 0]
    ratio = stern_on.scatterers.amplitude / bow_on.scatterers.amplitude
    house = x[PART == "house"]
    amidships = (PART == "deck") & (np.abs(stern_on.scatterers.position[:, 1]) < 8)
    ahead = amidships & (x > house.max() + 1) & (x < house.max() + 6)
    clear = amidships & (x > 0)
    assert 20 * np.log10(np.median(ratio[ahead]) / np.median(ratio[clear])) == pytest.approx(
        -15, abs=0.1
    )


def test_a_scene_file_builds_one_that_rides_the_waves(tmp_path):
    ship = "{hull: tug, particulars: {length_m: 30}, position_m: [0, 0], motion: waves}"
    (path := tmp_path / "tug.yaml").write_text(
        f"radar: short_cpi\nextent_m: [300, 100]\nsea: {{wind_mps: 9}}\nships: [{ship}]"
    )
    ships = read_scene(path).scene.ships
    assert HULL_NAMES[ships.kind[0]] == "tug" and ships.seaway.gain[0] == 1
    assert np.ptp(ships.scatterers.position[0, :, 0]) == pytest.approx(30, rel=0.02)
    assert ships.seaway.hull.beam[0] == pytest.approx(30 / 3.55)
