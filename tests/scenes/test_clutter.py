import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fleets import (
    REGIMES,
    SIX_MOTIONS,
    acquisition_of,
    imaged_at,
    moved,
    pixel_at,
    pixels_of,
    point,
    run,
    scene_of,
    ship,
)
from oracle import Oracle
from scipy import stats
from scipy.ndimage import uniform_filter1d

from sarjax.imaging.image import doppler_offsets_hz
from sarjax.scenes.clutter import texture
from sarjax.scenes.simulation import simulate

pytestmark = pytest.mark.slow

NO_SHIP = ship(amplitudes=np.zeros(8))


def seas(acquisition, count, **settings):
    settings = {"sigma0_db": -20.0} | settings
    return np.array([pixels_of(acquisition, NO_SHIP, seed=n, **settings) for n in range(count)])


@pytest.mark.parametrize("shape", [1.0, 3.0, 10.0])
def test_intensity_has_the_k_distributions_moments(shape, record_property):
    intensity = np.abs(seas(acquisition_of("radarsat1"), 8, shape=shape)) ** 2
    intensity /= intensity.mean()
    expected = 2 * (1 + 1 / shape), 6 * (1 + 1 / shape) * (1 + 2 / shape)
    second, third = np.divide([np.mean(intensity**2), np.mean(intensity**3)], expected)
    record_property(f"K moments over theory, shape {shape:g}", f"{second:.3f}, {third:.3f}")
    assert second == pytest.approx(1, abs=0.03)
    assert third == pytest.approx(1, abs=0.1)


def test_texture_is_gamma_with_the_papers_correlation_lengths(record_property):
    acquisition, shape = acquisition_of("radarsat1"), 1.7
    draw = jax.jit(jax.vmap(lambda key: texture(key, acquisition, jnp.asarray(shape))))
    uniform = stats.gamma.cdf(draw(jax.random.split(jax.random.key(0), 16)), shape, scale=1 / shape)
    assert stats.kstest(uniform[:, ::4, ::2].ravel(), "uniform").statistic < 0.015
    # White noise under a Gaussian kernel of width s is correlated by exp(-d^2 / 4 s^2).
    normal, lengths = stats.norm.ppf(uniform), []
    for axis, lag in ((0, 6), (1, 2)):
        likeness = np.mean(normal * np.roll(normal, lag, axis + 1)) / np.mean(normal**2)
        lengths.append(lag / np.sqrt(-4 * np.log(likeness)) / acquisition.sensor.cell_pixels[axis])
    record_property("texture correlation lengths, cells", np.round(lengths, 3))
    np.testing.assert_allclose(lengths, [3.0, 1.5], rtol=0.03)


@pytest.mark.parametrize("regime", REGIMES)
def test_speckle_has_a_still_points_spectrum_and_sigma_noughts_level(regime, record_property):
    """Looked at far from the middle, where in spotlight the Doppler centroid has drifted."""
    acquisition = acquisition_of(regime)
    oracle, grid, azimuth = (
        Oracle(acquisition.sensor),
        acquisition.grid,
        0.3 * acquisition.extent_m[0],
    )
    pointing_hz = 80.0 if regime == "radarsat1" else 0.0
    target = pixels_of(
        acquisition, moved(point(), oracle.ground(azimuth, 0)), pointing_hz=pointing_hz
    )
    sea = seas(acquisition, 4, pointing_hz=pointing_hz)
    row = round(pixel_at(acquisition, azimuth, 0)[0])

    def marginals(pixels):
        window = pixels[..., row - 80 : row + 80, :] * np.hanning(160)[:, None]
        power = np.mean(np.abs(np.fft.fft2(window)) ** 2, axis=0)
        return power.sum(axis=1) / power.sum(), power.sum(axis=0) / power.sum()

    shared = [
        np.minimum(*(uniform_filter1d(part, 5, mode="wrap") for part in pair)).sum()
        for pair in zip(marginals(target[None]), marginals(sea), strict=True)
    ]
    # A surface is a point in every pixel, each with that pixel's ground area times sigma-nought.
    area = np.prod(grid.step_m) / np.sin(oracle.incidence)
    level = np.mean(np.abs(sea) ** 2) / (0.01 * area * np.sum(np.abs(target) ** 2))
    record_property(
        f"speckle, {regime}, shared Doppler and range spectrum, level",
        np.round([*shared, level], 3),
    )
    assert min(shared) > 0.96
    assert level == pytest.approx(1, abs=0.03)


def test_noise_is_white_and_as_far_below_the_clutter_as_asked():
    acquisition = acquisition_of("short_cpi")
    quiet = seas(acquisition, 2)
    noise = seas(acquisition, 2, cnr_db=6.0) - quiet
    assert 10 * np.log10(quiet.var() / noise.var()) == pytest.approx(6.0, abs=0.1)
    assert abs(np.mean(noise[:, 1:] * noise[:, :-1].conj())) < 0.01 * noise.var()


def test_a_ratio_sets_the_clutter_below_the_ships_mean_in_its_box(record_property):
    acquisition = acquisition_of("short_cpi")
    vessel = imaged_at(acquisition, ship(6.0, 0.7, **SIX_MOTIONS), 0, 0)
    result, alone = (
        run(acquisition, vessel, sigma0_db=None, scr_db=12.0),
        pixels_of(acquisition, vessel),
    )
    left, top, right, bottom = np.round(result.labels.boxes[0]).astype(int)
    ratio = np.mean(np.abs(alone[top:bottom, left:right]) ** 2) / np.var(
        result.image.pixels - alone
    )
    record_property("ship over clutter where 12 dB is asked", f"{10 * np.log10(ratio):.2f}")
    assert 10 * np.log10(ratio) == pytest.approx(12.0, abs=0.5)


def test_the_sea_has_its_own_doppler_within_the_band_that_is_kept():
    acquisition = acquisition_of("radarsat1")
    scene = scene_of(NO_SHIP, sigma0_db=-20.0, doppler_hz=150.0).replace(kept_band=jnp.asarray(0.7))
    image = simulate(acquisition, scene, jax.random.key(0)).image
    spectrum = np.mean(np.abs(np.fft.fft(image.pixels, axis=0)) ** 2, axis=1)
    offsets, prf_hz = doppler_offsets_hz(image.radar, len(spectrum)), image.radar.prf_hz
    assert spectrum[np.abs(offsets) > 0.351 * prf_hz].max() < 1e-6 * spectrum.mean()
    strong = spectrum > 0.7 * np.quantile(spectrum, 0.95)
    assert np.average(offsets[strong], weights=spectrum[strong]) == pytest.approx(150, abs=20)
