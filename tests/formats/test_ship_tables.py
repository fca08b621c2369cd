"""Scatterers, response operators and measured motion from CSV, alone and in a scene file."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sarjax.errors import InputError
from sarjax.formats.scene_file import read_scene
from sarjax.formats.ship_tables import read_motion, read_response, read_scatterers
from sarjax.physics.motion import oscillation, wave_response
from sarjax.physics.seakeeping import MOTIONS, Particulars, response

POINTS = "x_m,y_m,z_m,rcs_m2\n-1.5,0,2,4\n30,2.25,12,100\n"
NAMED = "name,x_m,y_m,z_m,rcs_m2\nbow,9,0,2,4\nmast,1,0,12,100\n"
RAO = "period_s,heading_deg,heave_m_per_m,heave_phase_deg\n" + "".join(
    f"{period},{heading},1,0\n" for period in (0.5, 60) for heading in (0, 90, 180)
)
HEAD = "radar: long_cpi\nextent_m: [500, 60]\nsea: {wind_mps: 10}\nships:\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def rows(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.mark.parametrize(
    "text",
    [
        POINTS,
        POINTS.replace("\n", "\r\n").encode("utf-8-sig"),
        POINTS.replace(",", ";").replace(".", ","),
        POINTS.replace(",", "\t"),
        POINTS.replace("m2\n", "m2\n[m],m,,m²\n"),
        POINTS.replace(",100", ",0\N{NO-BREAK SPACE}100"),
        ",x_m,y_m,z_m,rcs_m2,remarks\n0,-1.5,0,2,4,stern\n1,30,2.25,12,100,",
        "Patrol boat, measured\n\n" + POINTS.replace("\n", ",,\n") + ",,,\n",
        'RCS (dBsm), "Z (m)",y [m],X m\n6.0206,2,0,\N{MINUS SIGN}1.5\n20, 12 ,2.25,3E+01',
    ],
)
def test_a_spreadsheets_spellings_are_the_same_scatterers(write, text):
    points = read_scatterers(write(text))
    assert points.position.tolist() == [[-1.5, 0, 2], [30, 2.25, 12]]
    assert points.amplitude.tolist() == pytest.approx([2, 10]) and not points.phase.any()


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_scatterers, "", "no header"),
        (read_scatterers, POINTS.encode("utf-16"), "CSV UTF-8"),
        (read_scatterers, POINTS.split("\n")[0], "no rows"),
        (read_scatterers, POINTS.replace("rcs_m2", "rcs"), "unknown column 'rcs'.*rcs_m2"),
        (read_scatterers, POINTS.replace("z_m", "y_m"), "y_m is given twice"),
        (read_scatterers, POINTS.replace("z_m", "phase_deg"), "no column z_m"),
        (read_scatterers, POINTS.replace("2.25", "2,25"), "line 3 has 5 cells"),
        (read_scatterers, "x_m,y_m,z_m,rcs_m2,note\n1,2,5,3,4,", "line 2 has 6 cells"),
        (read_motion, "time_s,haeve_m,roll_deg\n0,0,0", "mean heave_m"),
        (read_motion, "time_s,heave_cm,roll_deg\n0,0,0", "mean heave_m"),
        (read_scatterers, POINTS.replace("2.25", '"2,250"'), "line 3: y_m is '2,250'"),
        (read_scatterers, POINTS.replace(",", ";").replace("2.2", "2,2"), "one decimal mark"),
        (read_scatterers, POINTS.replace("2.25", "NaN"), "line 3: y_m is 'NaN'"),
        (read_scatterers, POINTS.replace(",100", ""), "line 3: rcs_m2 is empty"),
        (read_scatterers, POINTS.replace(",4", ",-4"), "line 2: rcs_m2 is -4.*rcs_dbsm"),
        (read_scatterers, POINTS.replace("m2\n", "m2\nft,m,m,m2\n"), "line 2: x_m is 'ft'"),
        (read_scatterers, NAMED + "Total,10,0,14,104", "line 4 is a 'Total' row"),
        (read_scatterers, NAMED + "Total RCS:,0,0,0,104\n,,,,", "line 4 is a 'Total RCS:' row"),
        (read_scatterers, NAMED + "Deck subtotal,0,0,0,104\naft,1,1,1,1", "line 4 is a 'Deck"),
        (read_scatterers, NAMED + "Average,5,0,7,52", "line 4 is a 'Average' row"),
        (read_scatterers, POINTS + "Total,,,104", "line 4 is a 'Total' row"),
        (read_scatterers, NAMED + "a,1,1,1,1\nb,1,1,1,1\n,12,2,16,106", "line 6 is the total"),
        (read_motion, "time_s,heave_m\n0,0\n1,0\n1,0\n2,0", "line 4: time_s is 1.*rising"),
        (read_motion, "time_s,heave_m\n0,0\n1,0", "four or more"),
        (read_motion, "time_s,roll_deg,roll_rad\n0,0,0", "say the same"),
        (read_response, RAO.replace("60,90,1,0\n", ""), "0 rows for period_s 60 and .* 90"),
        (read_response, RAO.replace("60,180,1,0\n", ""), "0 rows for period_s 60 and .* 180"),
        (read_response, RAO + "0.5,90,1,0", "2 rows for period_s 0.5"),
        (read_response, RAO.replace(",90,", ",20,"), "no heading between 20 and 180"),
        (read_response, RAO.replace("heave_phase", "roll_phase"), "no column heave_phase_deg"),
    ],
    ids=lambda value: "",
)
def test_a_mistake_names_the_file_and_the_cause(write, read, text, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read(write(text))


def test_a_scatterer_that_only_resembles_a_total_is_kept(write):
    corners = "".join(f"corner,{x},{y},0,1\n" for x in (-1, 1) for y in (-1, 1))
    text = f"name,x_m,y_m,z_m,rcs_m2\n{corners}summit,0,0,0,4"
    assert read_scatterers(write(text)).amplitude.tolist() == [1, 1, 1, 1, 2]


@pytest.mark.slow
def test_a_table_of_one_side_gives_the_closed_forms_all_round(write):
    hull, speed = Particulars(*jnp.array([51.5, 8.6, 2.3, 0.35, 7.2])), jnp.zeros(())
    exact = jax.jit(response)
    grid = np.meshgrid(np.arange(0.3, 1.21, 0.01), np.arange(0, 181, 4.0))
    frequency, heading = (axis.ravel() for axis in grid)
    values = np.asarray(exact(hull, jnp.asarray(frequency), jnp.radians(heading), speed))
    header, columns = "frequency_hz,heading_deg", [frequency / (2 * np.pi), heading]
    for axis, (name, value) in enumerate(zip(MOTIONS, values, strict=True)):
        header += f",{name}_{'m' if axis < 3 else 'deg'}_per_m,{name}_phase_deg"
        columns += [abs(value) * (1 if axis < 3 else 180 / np.pi), np.angle(value, deg=True)]
    table = read_response(write(rows(header, *columns)))

    frequency, bearing = jnp.asarray(
        np.random.default_rng(0).uniform([0.3, -9], [1.2, 9], (300, 2)).T
    )
    expected = np.asarray(exact(hull, frequency, bearing, speed))
    error = abs(np.asarray(jax.jit(type(table).__call__)(table, frequency, bearing)) - expected)
    assert np.all(error.max(axis=1) < 0.01 * abs(expected).max(axis=1))


@pytest.mark.slow
def test_own_ships_share_a_fleet_with_the_others(write):
    time = np.sort(np.random.default_rng(0).uniform(-8, 8, 300))
    heave, yaw = 0.4 * np.cos(2 * np.pi * time / 8), (2 * time) % 360
    write(rows("time_s,heave_m,yaw_deg", time + 1.7e9, heave, yaw), "log.csv")
    write(POINTS, "points.csv"), write(RAO, "buoy.csv")
    classed = "  - {hull: patrol, position_m: [0, 0], motion: waves}\n"
    own = (
        "  - {scatterers: points.csv, rao: buoy.csv, position_m: [0, 0], motion: waves}\n"
        "  - {hull: cargo, position_m: [0, 0], motion: {measured: log.csv, time_origin_s: 1.7e9}}\n"
    )
    scene = read_scene(write(HEAD + classed + own, "scene.yaml")).scene
    assert scene.ships.scatterers.amplitude[1, :3].tolist() == [2, 10, 0]

    @jax.jit
    def motions(scene, time):
        def one(ship):
            return jax.jvp(lambda t: oscillation(ship, scene.sea, t), (time,), (1 + 0 * time,))

        shares, _ = jax.vmap(lambda s: wave_response(s, s.seaway, scene.sea))(scene.ships)
        return *jax.vmap(one)(scene.ships), jnp.sqrt(jnp.sum(abs(shares) ** 2, axis=-1) / 2)

    time = np.linspace(-4.99, 4.99, 101)
    motion, rate, deviation = jax.device_get(motions(scene, time))
    alone, *_ = motions(read_scene(write(HEAD + classed, "alone.yaml")).scene, time)
    assert np.allclose(motion[0], alone[0], atol=1e-5)
    # A buoy heaves as the surface does, whose significant height is 0.21 U^2 / g.
    assert deviation[1].tolist() == pytest.approx([0, 0, 0.21 * 10.26**2 / 9.81 / 4, 0, 0, 0], 0.02)
    assert np.allclose(motion[2, 2], 0.4 * np.cos(np.pi * time / 4), atol=1e-4)
    assert np.allclose(rate[2, 2], -0.1 * np.pi * np.sin(np.pi * time / 4), atol=1e-3)
    assert np.allclose(rate[2, 5], math.radians(2), atol=1e-4)

    late = HEAD + own.replace("1.7e9", "1700000004")
    with pytest.raises(InputError, match=r"ships\.1\.motion.*lit from -5 to 5 s.*time_origin_s"):
        read_scene(write(late, "scene.yaml"))
    with pytest.raises(InputError, match=r"ships\.0\.scatterers: Cannot read .*dots\.csv"):
        read_scene(write(HEAD + own.replace("points", "dots"), "scene.yaml"))
