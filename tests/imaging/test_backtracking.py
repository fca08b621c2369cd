import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fleets import REGIMES, acquisition_of, imaged_at, pixel_at, point, run, ship, six_motions
from oracle import Oracle, correlation

from sarjax.imaging.backtracking import backtrack, cut_patch, slow_time_s

pytestmark = pytest.mark.slow

ROWS = {"short_cpi": 384, "radarsat1": 256}
COLUMNS = 48


@pytest.mark.parametrize("regime", REGIMES)
def test_a_cropped_patch_gives_back_the_compressed_signal(regime, record_property):
    acquisition, rows = acquisition_of(regime), ROWS.get(regime, 1024)
    oracle, grid = Oracle(acquisition.sensor), acquisition.grid
    part = 0.03 if "ultra" in regime else 1.0  # so that the smear fits the patch
    azimuth_m = 0.07 * acquisition.extent_m[0]
    vessel = imaged_at(acquisition, ship(6.0 * part, 0.2, **six_motions(part)), azimuth_m, 30)
    row, column = map(round, pixel_at(acquisition, azimuth_m, oracle.centre_range + 30))
    corner = jnp.array([row - rows // 2, column - COLUMNS // 2])
    patch = jax.jit(cut_patch, static_argnums=2)(
        run(acquisition, vessel).image, corner, (rows, COLUMNS)
    )
    found = np.asarray(jax.jit(backtrack)(patch))

    closest = grid.range_m[column] + grid.step_m[1] * (np.arange(COLUMNS) - COLUMNS // 2)
    time = slow_time_s(patch.radar, float(patch.range_m), rows)
    expected = oracle.deramped(vessel, time, grid.azimuth_m[row], closest)

    # The focusing filter in place of its conjugate, even if it is then deramped with its own sign.
    u, rate = (np.arange(rows) - rows // 2) / oracle.prf, oracle.rate(closest.mean())
    centroid = acquisition.sensor.radar.doppler_centroid_hz
    forward = np.exp(2j * np.pi * (rate * (u**2 / 2 - np.outer(time, u)) - centroid * u))
    right, wrong = (correlation(s, expected) for s in (found, forward @ np.asarray(patch.pixels)))
    record_property(f"backtracking, {regime}, correlation", f"{right:.4f} (wrong sign {wrong:.2f})")
    assert right > 0.99
    assert wrong < 0.5


def test_a_patch_is_zero_beyond_the_image():
    image = run(acquisition_of("short_cpi"), point()).image
    height, width = image.grid.shape
    padded = np.pad(image.pixels, 32)
    for row, column in [(-5, -20), (height - 7, width - 3), (40, 50)]:
        patch = jax.jit(cut_patch, static_argnums=2)(image, jnp.array([row, column]), (32, 32))
        np.testing.assert_array_equal(patch.pixels, padded[row + 32 :, column + 32 :][:32, :32])
