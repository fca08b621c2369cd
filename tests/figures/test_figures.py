import numpy as np
import PIL.Image
import pytest
from matplotlib.colors import to_hex

from sarjax.boxes import Boxes
from sarjax.figures.detections import COLOURS, detections_figure, draw_detections, multilook
from sarjax.formats.grey_image import write_picture
from sarjax.imaging.image import Grid, Image
from sarjax.physics.presets import PRESETS


def image(pixels):
    grid = Grid((-100.0, 7e5), (2.0, 1.0), pixels.shape)
    return Image(pixels.astype(np.complex64), grid, PRESETS["short_cpi"].radar)


def sea(shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ np.array([1, 1j]) / np.sqrt(2)


def picture(tmp_path, pixels):
    write_picture(tmp_path / "picture.png", image(pixels))
    with PIL.Image.open(tmp_path / "picture.png") as file:
        assert file.mode == "L"
        return np.asarray(file).astype(int)


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_a_picture_has_the_images_pixels_at_any_scale(tmp_path, scale):
    pixels = sea((60, 40))
    pixels[10:13, 30:33], pixels[0], pixels[1] = 100, np.nan, 0
    grey = picture(tmp_path, scale * pixels)
    assert grey.shape == (60, 40) and (grey[10:13, 30:33] == 255).all() and not grey[:2].any()
    # The sea's median is 41.6 dB below the ship, and 6 dB above black.
    assert np.median(grey[2:]) == pytest.approx(255 * 6 / 47.6, abs=1)


def test_one_glint_does_not_black_out_the_sea(tmp_path):
    pixels = sea((60, 40))
    pixels[5, 5] = 1e6
    assert np.median(picture(tmp_path, pixels)) > 30


def test_rounding_noise_and_blank_images_are_black(tmp_path):
    pixels = 1e-6 * sea((60, 40))
    pixels[10:13, 30:33] = 1
    assert np.count_nonzero(picture(tmp_path, pixels)) == 9
    assert not picture(tmp_path, np.full((4, 4), np.nan)).any()


def test_multilooking_skips_no_pixel_and_keeps_the_mean():
    assert np.allclose(multilook(np.ones((103, 7)), (10, 20)), np.ones((10, 7)))
    for row in range(103):
        power = np.zeros((103, 7))
        power[row, 6] = 1
        assert multilook(power, (10, 3)).max() >= 1 / 33


def test_a_point_ship_in_a_long_image_shows_inside_its_box():
    pixels = sea((14_000, 64))
    pixels[9001, 20] = 30
    axes = detections_figure(image(pixels), Boxes.of([[18, 8999, 23, 9004]], [1], [0.9])).axes[0]
    (outline,), (shown,) = axes.patches, axes.images
    assert outline.get_center() == pytest.approx((-100 + 2 * 9001, 20 - 32))
    assert to_hex(outline.get_edgecolor()) == COLOURS["moving"]
    values, (left, right, near, far) = shown.get_array(), shown.get_extent()
    row, column = np.unravel_index(values.argmax(), values.shape)
    azimuth = left + (right - left) * (column + 0.5) / values.shape[1]
    assert outline.get_bbox().contains(azimuth, near + (far - near) * (row + 0.5) / values.shape[0])


@pytest.mark.parametrize("ships", [0, 2])
def test_each_ship_gets_three_panels(tmp_path, ships):
    found = np.tile([5.0, 5, 15, 25], (ships, 1)), np.arange(ships), np.full(ships, 0.5)
    arguments = (
        image(sea((60, 40))),
        Boxes.of(*found, chips=np.zeros((ships, 64, 64, 3))),
        r"a$\b$.npz",
    )
    assert len(detections_figure(*arguments).axes) == 1 + 3 * ships
    draw_detections(tmp_path / "ships.png", *arguments)
    with PIL.Image.open(tmp_path / "ships.png") as file:
        assert file.width == 1680
