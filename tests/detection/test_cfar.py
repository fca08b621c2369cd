import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from fleets import acquisition_of
from uneven import CLEAR, UNEVEN

from sarjax.detection.cfar import Cfar, log_quantiles
from sarjax.errors import InputError
from sarjax.scenes.clutter import sea_and_noise
from sarjax.scenes.scene import Clutter


def k_amplitudes(shape, looks, size=(512, 512), seed=0):
    random = np.random.default_rng(seed)
    intensity = random.gamma(shape, 1 / shape, size) * random.gamma(looks, 1 / looks, size)
    return np.sqrt(intensity, dtype=np.float32)


@pytest.mark.parametrize("shape", [0.3, 1.0, 7.0])
def test_single_look_quantiles_match_the_bessel_function(shape):
    rates = (0.5, 1e-2, 1e-6, 1e-10)
    root = np.sqrt(shape * np.exp(log_quantiles(1.0, shape, 0.0, rates)))
    exceeded = 2 * root**shape * scipy.special.kv(shape, 2 * root) / scipy.special.gamma(shape)
    np.testing.assert_allclose(exceeded, rates, rtol=0.01)


@pytest.mark.parametrize(("shape", "cnr_db"), [(0.5, 20), (2, 20), (10, 20), (1, 0)])
@pytest.mark.slow
def test_the_false_alarm_rate_on_simulated_clutter_is_as_asked(shape, cnr_db, record_property):
    acquisition = acquisition_of("radarsat1", (5753.0, 4750.0))
    clutter = Clutter(jnp.float32(shape), jnp.float32(cnr_db))
    draw = jax.jit(sea_and_noise, static_argnums=1)
    sea = np.abs(draw(jax.random.key(7), acquisition, clutter, jnp.float32(0)))
    sea *= np.logspace(0, 0.5, sea.shape[1], dtype=np.float32)[None]
    for rate in 1e-3, 1e-4:
        ratio = np.mean(Cfar(rate).excess(sea) > 0) / rate
        record_property(f"false alarms over {rate:g}, shape {shape}", round(ratio, 2))
        assert 0.5 < ratio < 2


def test_the_looks_need_not_be_known_and_ships_do_not_raise_the_threshold():
    amplitude = k_amplitudes(3, 4.4)
    sea = np.ones(amplitude.shape, bool)
    for corner in range(20, 480, 80):
        sea[corner : corner + 50, corner : corner + 20] = False
    amplitude[~sea] *= 30
    assert 0.5e-3 < np.mean(Cfar(1e-3).excess(amplitude)[sea] > 0) < 2e-3


@pytest.mark.parametrize("gain", [1e-25, 1.0, 1e25])
def test_ships_are_boxed_in_any_unit_and_beside_missing_data(gain):
    amplitude = k_amplitudes(4, 1, (200, 300))
    ships = [[100, 40, 108, 70], [111, 40, 119, 70], [200, 150, 240, 156]]
    for x0, y0, x1, y1 in ships:
        amplitude[y0:y1, x0:x1] = 30
    amplitude[:, :90] = 0
    found = Cfar()(amplitude * np.float32(gain))
    assert sorted(found.boxes.tolist()) == ships
    assert ((found.scores > 0.5) & (found.scores < 1)).all()


def test_a_ships_scatterers_are_joined_across_a_gap_in_metres():
    amplitude = k_amplitudes(4, 1, (128, 128))
    amplitude[30:33, 40:43] = amplitude[30:33, 60:63] = 30
    assert Cfar()(amplitude, np.array([10.0, 1.0])).boxes.tolist() == [[40, 30, 63, 33]]
    assert len(Cfar()(amplitude, np.array([1.0, 10.0])).boxes) == 2


@pytest.mark.parametrize("pixels", [np.zeros((40, 40)), np.ones((40, 40)), np.ones((1, 1))])
def test_a_blank_image_has_no_ships(pixels):
    assert len(Cfar()(pixels.astype(np.float32)).boxes) == 0


@pytest.mark.parametrize("rate", [0, 0.5, np.nan])
def test_an_impossible_rate_is_refused(rate):
    with pytest.raises(InputError, match="false_alarm_rate"):
        Cfar(rate)


def hull(shape, middle, angle_deg, length=30, beam=6):
    y, x = np.indices(shape) + 0.5
    along = (x - middle[0] + 1j * (y - middle[1])) * np.exp(-1j * np.radians(angle_deg))
    return (np.abs(along.real) < length / 2) & (np.abs(along.imag) < beam / 2)


@pytest.mark.parametrize("spacing_m", [None, 2.0, 10.0])
@pytest.mark.parametrize(("angle_deg", "offset"), [(90, 9j), (0, 9j), (40, 9j), (90, 33)])
def test_two_ships_3_px_apart_are_two_at_any_pixel_size(spacing_m, angle_deg, offset):
    amplitude, apart = k_amplitudes(8, 4, (160, 160)), offset * np.exp(1j * np.radians(angle_deg))
    hulls = [hull(amplitude.shape, (70 + z.real, 70 + z.imag), angle_deg) for z in (0j, apart)]
    amplitude[hulls[0] | hulls[1]] *= 15
    found = Cfar()(amplitude, spacing_m and np.full(2, spacing_m))
    places = [np.argwhere(one)[:, ::-1] for one in hulls]
    assert sorted(found.boxes.tolist()) == sorted([*p.min(0), *p.max(0) + 1] for p in places)


def test_a_smear_of_which_only_parts_pass_is_one_box():
    amplitude = k_amplitudes(8, 1, (400, 400))
    amplitude[50:350, 40:46] *= 2.5
    for top in 50, 150, 320:  # The same bright parts, with and without a smear between them.
        amplitude[top : top + 30, 40:46] = amplitude[top : top + 30, 110:116] = 15
    apart = [[110, top, 116, top + 30] for top in (50, 150, 320)]
    assert sorted(Cfar()(amplitude).boxes.tolist()) == [[40, 50, 46, 350], *apart]


@pytest.mark.parametrize("change", list(UNEVEN))
def test_an_uneven_sea_costs_no_ship_elsewhere_and_adds_none(change):
    amplitude, ships = k_amplitudes(8, 1), [[x, y, x + 3, y + 6] for x, y in CLEAR]
    for x0, y0, x1, y1 in ships:
        amplitude[y0:y1, x0:x1] = 6.5  # About 3 dB over the threshold.
    found = Cfar()(np.abs(UNEVEN[change](amplitude)).astype(np.float32))
    assert sorted(found.boxes.tolist()) == sorted(ships)
