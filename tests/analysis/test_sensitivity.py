"""Studies of point scatterers, against closed forms and the full simulation."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import j0, j1

from sarjax.analysis.measures import expected_image
from sarjax.analysis.measures.coherent import Sampled
from sarjax.analysis.quality import entropy
from sarjax.analysis.sensitivity import MEASURES, Study
from sarjax.errors import InputError
from sarjax.formats.scene_file import scene_from
from sarjax.physics.presets import PRESETS
from sarjax.scenes.simulation import simulate

pytestmark = pytest.mark.unoptimised

SENSOR = PRESETS["long_cpi"]
RADAR, SHIFT_S = SENSOR.radar, SENSOR.range_m / SENSOR.radar.velocity_mps
UP, ACROSS = math.cos(SENSOR.incidence), math.sin(SENSOR.incidence)
HEAVE, PERIOD_S = "motion.heave.0.amplitude_m", 1.25
MOMENTS = MEASURES[:4]


def point(amplitude_m, period_s=PERIOD_S, **keys):
    term = {"amplitude_m": amplitude_m, "period_s": period_s}
    return {"scatterers": [[0, 0, 0, 4]], "position_m": [0, 0], "motion": {"heave": [term]}} | keys


def points(last_heave_m):
    """The ships share their shapes, and so their compiled programs."""
    ships = [point(0.4, 5), point(0, heading_deg=90), point(0.008), point(last_heave_m, 8)]
    # Pixels of half a cell sample an intensity without aliasing.
    radar = {"preset": "long_cpi", "sample_rate_hz": 100e6}
    return scene_from({"radar": radar, "extent_m": [3000, 200], "ships": ships}, "points.yaml")


@pytest.fixture(scope="module")
def scene():
    return points(0.4)


def energy(image):
    return image.intensity.sum() * math.prod(image.step_m)


OF_IMAGE = {name: name for name in MEASURES[4:]} | {"energy": energy}


def table(scene, ship, measures, names=None):
    rows = Study(scene, ship, measures).derivatives(names)
    return {(row.measure, row.parameter): row for row in rows}


@pytest.mark.slow
def test_width_against_heave(scene, record_property):
    """A smear's deviation is R / V times that of the radial speed."""
    rows = table(scene, 0, MOMENTS)
    per_metre = SHIFT_S * UP * 2 * math.pi / 5 / math.sqrt(2)
    row = rows["azimuth_width_m", HEAVE]
    record_property("width against heave", f"{row.gradient / per_metre - 1:.3%}")
    assert (row.value, row.gradient) == pytest.approx((0.4 * per_metre, per_metre), rel=0.002)
    assert row.unit == "m"
    assert row.gradient_error is None
    for row in rows.values():
        assert row.gradient == pytest.approx(row.finite_difference, rel=1e-4, abs=1e-4), row


@pytest.mark.slow
def test_shift_against_speed_from_rest(scene, record_property):
    rows = table(scene, 1, MOMENTS)
    shift = rows["azimuth_shift_m", "speed_mps"]
    record_property("shift against speed", f"{shift.gradient / (-SHIFT_S * ACROSS) - 1:.3%}")
    assert shift.value == pytest.approx(0, abs=1e-3)
    assert shift.gradient == pytest.approx(-SHIFT_S * ACROSS, rel=1e-4)
    centroid = rows["doppler_centroid_hz", "speed_mps"].gradient
    assert centroid == pytest.approx(-2 * ACROSS / RADAR.wavelength_m, rel=1e-4)
    band, rate = rows["doppler_bandwidth_hz", "radar.integration_s"], 39.11
    assert (band.value, band.gradient) == pytest.approx((10 * rate, rate), rel=0.002)
    assert all(np.isfinite([row.gradient, row.finite_difference]).all() for row in rows.values())


@pytest.mark.slow
def test_angles_are_per_degree(scene):
    found = Study(scene, 1, MOMENTS).sweep("azimuth_shift_m", "speed_mps", (0, 8))
    np.testing.assert_allclose(found.values.mean, -SHIFT_S * ACROSS * found.settings, 1e-3, 1e-3)
    np.testing.assert_allclose(found.gradients.mean, -SHIFT_S * ACROSS, 1e-3)
    # Three quarters of the last period are left over, and shift the centroid with its phase.
    row = table(scene, 3, MOMENTS)["azimuth_shift_m", "motion.heave.0.phase_deg"]
    per_radian = SHIFT_S * UP * 0.4 * -2 * math.sin(2 * math.pi * 5 / 8) / 10
    assert row.gradient == pytest.approx(per_radian * math.pi / 180, rel=0.002)


def simulated(scene, ship, factor):
    """The entropy and contrast of one ship's image, with a factor on its heave."""
    ships = scene.scene.ships
    terms = ships.oscillations.replace(amplitude=ships.oscillations.amplitude * factor)
    alone = ships.scatterers.replace(amplitude=2 * jnp.eye(4)[:, ship : ship + 1])
    varied = scene.scene.replace(ships=ships.replace(oscillations=terms, scatterers=alone))
    intensity = abs(simulate(scene.acquisition, varied, scene.key).image.pixels) ** 2
    return np.array([entropy(intensity), intensity.std() / intensity.mean()])


@pytest.mark.slow
def test_peak_loss_follows_bessel_and_entropy_the_simulated_image(scene):
    """One scatterer's image is its own expectation. Its ghosts leave it J0 of its amplitude."""
    rows = table(scene, 2, OF_IMAGE, [HEAVE])
    per_metre = 4 * math.pi / RADAR.wavelength_m * UP
    beta, loss = 0.008 * per_metre, rows["peak_loss_db", HEAVE]
    assert loss.value == pytest.approx(-20 * math.log10(j0(beta)), rel=0.01)
    slope = 20 / math.log(10) * j1(beta) / j0(beta) * per_metre
    assert loss.gradient == pytest.approx(slope, rel=0.01)
    assert rows["energy", HEAVE].value == pytest.approx(4 * math.prod(SENSOR.cell_m), rel=0.02)

    slopes = (simulated(scene, 2, 1.1) - simulated(scene, 2, 0.9)) / 0.0016
    for measure, value, slope in zip(MEASURES[5:], simulated(scene, 2, 1), slopes, strict=True):
        row = rows[measure, HEAVE]
        assert row.value == pytest.approx(value, rel=0.03)
        assert row.gradient == pytest.approx(slope, rel=0.03)
        assert row.gradient == pytest.approx(row.finite_difference, rel=1e-4)


@pytest.mark.slow
def test_fringes_do_not_decide_the_ranking():
    scene = points(0.25)
    row = table(scene, 3, OF_IMAGE, [HEAVE])["entropy", HEAVE]
    trend, _ = (simulated(scene, 3, 1.1) - simulated(scene, 3, 0.9)) / 2
    assert row.effect == pytest.approx(trend, rel=0.03)
    assert row.gradient * row.typical_change != pytest.approx(trend, rel=0.2)


@pytest.mark.slow
def test_a_splat_keeps_the_energy_and_the_width(scene, monkeypatch):
    monkeypatch.setattr(expected_image, "MOST_PIXELS", 0)
    monkeypatch.setattr(expected_image, "SPLAT_CELLS", 0)
    study = Study(scene, 0, MOMENTS)
    image, change = study.image_derivative(HEAVE)
    profile, growth = (part.intensity.sum(1) * math.prod(part.step_m) for part in (image, change))
    width = study.values("azimuth_width_m", [{}]).mean[0]
    assert profile.sum() == pytest.approx(4 * math.prod(SENSOR.cell_m), rel=1e-3)
    variance = np.array([profile, growth]) @ image.azimuth_m**2 / profile.sum()
    assert variance == pytest.approx([width**2, 2 * width**2 / 0.4], rel=0.01)


@pytest.mark.slow
def test_a_sampled_measure_has_the_ship_in_the_middle(scene):
    """Its width about the image's middle is then the width about its centroid."""

    def width(image):
        profile = jnp.sum(abs(image.pixels) ** 2, axis=1)
        return jnp.sqrt(profile @ image.grid.azimuth_m**2 / profile.sum())

    study = Study(scene, 3, {"width": Sampled(width, (512, 16)), "": "azimuth_width_m"}, draws=2)
    changes = [{}, {HEAVE: 0.3, "motion.heave.0.phase_deg": 90}]
    sampled, exact = (study.values(measure, changes).mean for measure in study.measures)
    assert sampled == pytest.approx(exact, rel=0.02)
    sampled, exact = study.derivatives([HEAVE])
    slopes = sampled.gradient, sampled.finite_difference
    assert slopes == pytest.approx([exact.gradient] * 2, rel=0.03)
    with pytest.raises(InputError, match="is fixed"):
        study.values("width", [{"radar.integration_s": 9}])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ship": 4}, "no ship 4 .* from 0 to 3"),
        ({"measures": ["entropi"]}, "Did you mean entropy"),
        ({"measures": []}, "no measure"),
        ({"measures": {"mine": lambda image: image.intensity}}, "mine fails"),
        ({"measures": {"entropy": lambda image: 0.0}}, "another name"),
        ({"seas": 0}, "seas is 0"),
    ],
)
def test_bad_studies_are_refused(scene, arguments, message):
    with pytest.raises(InputError, match=message):
        Study(scene, **arguments)
