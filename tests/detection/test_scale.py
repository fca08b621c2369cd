"""The value scale of an image that states none: settled from its values, or refused."""

import itertools

import numpy as np
import PIL.Image
import pytest
import scipy.ndimage

from sarjax.detection.raster import as_raster
from sarjax.errors import InputError

SHAPE = 160, 160
LOOKS, SCENES = [1, 2, 4.4, 10], ["plain", "textured", "coast", "bordered"]


def sea(looks, scene="plain"):
    """Power with a mean of one at sea, and a ship 25 dB above it."""
    random = np.random.default_rng(0)
    power = random.gamma(looks, 1 / looks, SHAPE)
    if scene == "textured":
        texture = scipy.ndimage.gaussian_filter(random.normal(size=SHAPE), 5)
        power *= np.exp(0.4 * texture / texture.std())
    if scene == "coast":
        power[:, :90] *= 10 * random.lognormal(size=(SHAPE[0], 90))
    if scene == "bordered":
        power *= np.tri(*SHAPE, 60)
    power[100:106, 110:140] *= 300
    return power


def decibels(power):
    return 10 * np.log10(power, where=power > 0, out=np.full(power.shape, np.nan))


def in_8_bits(level_db):
    low, high = np.nanpercentile(level_db, [0.1, 100])
    counts = np.clip(1 + 254 * (level_db - low) / (high - low), 1, 255)
    return np.nan_to_num(counts).round().astype(np.uint8)


def contrast(raster, power):
    """The decibels that are read for each true one, and how closely they follow."""
    read = raster.intensity((0, 0), raster.shape)
    true_db, read_db = decibels(power)[power > 0], decibels(read)[power > 0]
    return np.polyfit(true_db, read_db, 1)[0], np.corrcoef(true_db, read_db)[0, 1]


@pytest.mark.parametrize(("looks", "scene"), [*itertools.product(LOOKS, SCENES)])
def test_every_scale_gives_the_same_power(looks, scene):
    power = sea(looks, scene)
    numbers = np.sqrt(power * 1e4).round()
    forms = [
        ("amplitude", np.sqrt(power) * 0.37),
        ("amplitude", numbers * 1e-4),
        ("amplitude", numbers.astype(np.uint16)),
        ("power", power * 0.01),
        ("power", numbers**2 * 3e-3),
        ("db", decibels(power) - 20),
        ("db", np.nan_to_num(decibels(power) + 70)),
        ("db", decibels(power) + 900),
    ]
    for values, pixels in forms:
        raster = as_raster(pixels)
        assert raster.values == values
        assert contrast(raster, power) == pytest.approx((1, 1), abs=0.01)


@pytest.mark.parametrize("values", [None, "db"])
@pytest.mark.parametrize("looks", LOOKS)
def test_decibels_in_eight_bits_get_their_step_from_the_speckle(looks, values):
    power = sea(looks)
    pixels = in_8_bits(decibels(power))
    raster = as_raster(pixels, values)
    gain, likeness = contrast(raster, power)
    assert 0.75 < gain < 1.25 and likeness > 0.99
    assert not raster.letterboxed and "dB a count" in raster.values_from
    stored = raster.as_labelled().amplitude((0, 0), SHAPE)
    assert np.array_equal(stored, pixels) == (values is None)


@pytest.mark.parametrize("scene", ["textured", "coast"])
def test_too_little_speckle_to_go_by_is_refused(scene):
    with pytest.raises(InputError, match="--values"):
        as_raster(0.01 * sea(30, scene)).amplitude((0, 0), SHAPE)


def test_filtered_sigma0_is_not_taken_for_amplitude():
    with pytest.raises(InputError, match="--values"):
        as_raster(scipy.ndimage.uniform_filter(0.01 * sea(4.4), 5)).amplitude((0, 0), SHAPE)


def test_whole_decibels_are_not_stretched():
    power = sea(2)
    raster = as_raster((decibels(power) + 50).round().astype(np.uint8))
    assert contrast(raster, power)[0] == pytest.approx(1, abs=0.01)


def test_what_two_scales_share_is_refused_until_it_is_named():
    # By Legendre's duplication formula, these have one distribution.
    random = np.random.default_rng(0)
    amplitude = 2 * np.sqrt(random.gamma(2, size=SHAPE) * random.gamma(2.5, size=SHAPE))
    for values, pixels in ("amplitude", amplitude), ("power", random.gamma(4, size=SHAPE)):
        with pytest.raises(InputError, match="--values"):
            as_raster(pixels).amplitude((0, 0), SHAPE)
        raster = as_raster(pixels, values)
        expected = pixels**2 if values == "amplitude" else pixels
        np.testing.assert_allclose(raster.intensity((0, 0), SHAPE), expected, rtol=1e-5)
        assert raster.values_from == "given"


@pytest.mark.parametrize("noise", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("values", [None, "power"])
def test_denoised_sigma0_may_dip_below_zero(noise, values):
    sigma0 = 0.004 * (sea(4.4) - noise)
    read = as_raster(sigma0, values).intensity((0, 0), SHAPE)
    assert sigma0.min() < 0 < read.min() and read[sigma0 < 0].max() < 0.004 * noise
    np.testing.assert_allclose(read[sigma0 > 0], sigma0[sigma0 > 0], rtol=1e-6)
    sigma0[:20] = -9999
    with pytest.raises(InputError, match="no-data value"):
        as_raster(sigma0, values).intensity((0, 0), SHAPE)


def test_what_has_no_speckle_is_amplitude():
    y, x = np.indices(SHAPE)
    sidelobes = np.abs(np.sinc((y - 80.3) / 1.2) * np.sinc((x - 60.6) / 1.7))
    patch = np.pad(np.full((10, 30), 40.0), 50, constant_values=1)
    uniform = np.random.default_rng(0).random(SHAPE)
    for pixels in sidelobes, 1e4 * sidelobes, patch, x + 1.0, uniform, np.ones((1, 1)):
        read = as_raster(pixels).amplitude((0, 0), pixels.shape)
        np.testing.assert_allclose(read, pixels, rtol=1e-5, atol=1e-12)


def test_a_large_image_is_only_sampled():
    class Endless:
        shape, dtype, pixels_read = (20_000, 30_000), np.float32, 0

        def __getitem__(self, window):
            shape = [side.stop - side.start for side in window]
            self.pixels_read += np.prod(shape)
            return np.random.default_rng(self.pixels_read).exponential(5, shape)

    endless = Endless()
    assert as_raster(endless).values == "power" and endless.pixels_read < 300_000


@pytest.mark.parametrize(
    "name", ["sentinel1-grd/crop.tif", "ssdd/images/test/000009.jpg", "hrsid/images/P0003_*.jpg"]
)
def test_real_images_in_every_scale(real_data, name):
    with PIL.Image.open(min(real_data.glob(name))) as image:
        numbers = np.asarray(image if image.format == "TIFF" else image.convert("L"))[:400, :400]
    power = np.square(numbers + 0.5)
    forms = numbers, np.float32(numbers) / 255, power, decibels(power), in_8_bits(decibels(power))
    scales = [as_raster(pixels).values for pixels in forms]
    assert scales == ["amplitude", "amplitude", "power", "db", "db"]


def test_decibels_that_are_clipped_near_the_sea_are_used_as_stored():
    level = decibels(sea(4.4))
    low, high = np.percentile(level, [2, 98])
    grey = np.clip(255 * (level - low) / (high - low), 0, 255).round().astype(np.uint8)
    raster = as_raster(grey)
    assert raster.letterboxed and "clipped" in raster.values_from
    np.testing.assert_allclose(raster.amplitude((0, 0), grey.shape), grey, atol=1e-3)


def test_a_faint_image_of_many_looks_could_be_either_and_is_refused():
    texture = np.random.default_rng(1).gamma(15.5, 1 / 15.5, SHAPE)
    for pixels in np.sqrt(0.002 * sea(15) * texture), 0.01 * sea(30):
        with pytest.raises(InputError, match="--values"):
            as_raster(pixels).amplitude((0, 0), SHAPE)
