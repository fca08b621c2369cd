"""Fitting a known hull's oscillation, with no hint of it, on one small scene."""

import json

import jax
import numpy as np
import pytest
from fleets import AMPLITUDES, POINTS

from sarjax.analysis.fit import fit_oscillation
from sarjax.cli.main import main
from sarjax.errors import InputError
from sarjax.formats.image_file import write_image
from sarjax.formats.scene_file import read_scene
from sarjax.imaging.image import Image
from sarjax.imaging.margins import focus_onto
from sarjax.scenes.simulation import raw_echo

HULL = {
    "scatterers": np.column_stack([POINTS, AMPLITUDES**2]).tolist(),
    "position_m": [40, 10],
    "heading_deg": 35,
}
HEAVE = {"amplitude_m": 0.3, "period_s": 7.3, "phase_deg": 100}
ROLL = {"amplitude_deg": 2.0, "period_s": 12.6, "phase_deg": -40}
NOISE = 0.02

focused = jax.jit(lambda a, scene: focus_onto(raw_echo(a, scene), a.grid), static_argnums=0)


def scene_file(path, motion="heave", term=HEAVE, **changes):
    ship = HULL | {"motion": {motion: [term]}} | changes
    path.write_text(json.dumps({"radar": "long_cpi", "extent_m": [2400, 120], "ships": [ship]}))
    return path


def observed(written, seed=0):
    """With white noise, and a gain that the fit is not told."""
    image = focused(written.acquisition, written.scene)
    noise = NOISE * np.random.default_rng(seed).normal(size=(*image.grid.shape, 2)) @ [1, 1j]
    return image.replace(pixels=((np.asarray(image.pixels) + noise) * (3 - 4j)).astype("F"))


def flat(written):
    """An image on the scene's grid, which needs no simulation."""
    grid = written.acquisition.grid
    return Image(np.ones(grid.shape, np.complex64), grid, written.acquisition.sensor.radar)


@pytest.fixture(scope="module")
def heaving(tmp_path_factory):
    return read_scene(scene_file(tmp_path_factory.mktemp("fit") / "scene.json"))


@pytest.mark.slow
@pytest.mark.parametrize(("motion", "term"), [("heave", HEAVE), ("roll", ROLL)])
def test_the_command_finds_the_axis_and_the_swing(tmp_path, motion, term, capsys):
    write_image(
        tmp_path / "image.npz", observed(read_scene(scene_file(tmp_path / "a.json", motion, term)))
    )
    misleading = scene_file(tmp_path / "b.json", "yaw", ROLL | {"period_s": 4})
    command = ["fit", str(tmp_path / "image.npz"), "--scene", str(misleading)]
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    assert f"A {motion} explains" in capsys.readouterr().out
    report = json.loads((tmp_path / "out" / "fit.json").read_text())
    assert (report["motion"], report["determined"]) == (motion, True)
    for key, value in term.items():
        assert abs(report["estimate"][key] - value) < 4 * report["bound"][key] < 0.01 * abs(value)


@pytest.mark.slow
def test_the_bound_is_the_closed_form_for_a_phase_modulation(heaving):
    """Each pulse's phase is `k A cos(w t + p)` plus a constant, at a total signal to noise `E`."""
    acquisition, sensor = heaving.acquisition, heaving.acquisition.sensor
    fit = fit_oscillation(observed(heaving), acquisition, heaving.scene, motions=["heave"])
    energy = np.sum(np.abs(focused(acquisition, heaving.scene).pixels) ** 2) / (2 * NOISE**2)
    t, period = np.linspace(-5, 5, 1001), HEAVE["period_s"]
    angle = 2 * np.pi * t / period + np.radians(HEAVE["phase_deg"])
    slope = HEAVE["amplitude_m"] * np.sin(angle)
    k = 4 * np.pi * np.cos(sensor.incidence) / sensor.radar.wavelength_m
    information = (
        2 * energy * k**2 * np.cov([np.cos(angle), slope * 2 * np.pi * t / period**2, slope])
    )
    bounds = fit.amplitude_bound, fit.period_bound_s, fit.phase_bound
    assert bounds == pytest.approx(np.diag(np.linalg.inv(information)) ** 0.5, rel=0.1)


@pytest.mark.slow
def test_a_still_ship_and_another_hull_give_no_oscillation(heaving, tmp_path):
    known = heaving.acquisition, heaving.scene
    still = read_scene(scene_file(tmp_path / "a.json", term=HEAVE | {"amplitude_m": 0}))
    fit = fit_oscillation(observed(still), *known)
    assert (fit.matches, fit.determined) == (True, False)
    other = read_scene(scene_file(tmp_path / "b.json", heading_deg=100))
    fit = fit_oscillation(observed(other), *known)
    assert (fit.matches, fit.determined) == (False, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ship": 1}, "no ship 1"),
        ({"periods_s": (9, 3)}, "shortest"),
        ({"motions": ["rol"]}, "roll"),
    ],
)
def test_bad_settings_are_refused(heaving, settings, message):
    with pytest.raises(InputError, match=message):
        fit_oscillation(flat(heaving), heaving.acquisition, heaving.scene, **settings)


def test_an_image_of_another_grid_is_refused(heaving):
    with pytest.raises(InputError, match="extent_m"):
        fit_oscillation(flat(heaving).crop((1, 0), (99, 9)), heaving.acquisition, heaving.scene)
