"""The bundled cascade on radars unlike its presets, with images that are summed in NumPy."""

import dataclasses

import numpy as np
import pytest
import tops_chips
import yaml

import sarjax
from sarjax.boxes import Boxes
from sarjax.detection.any_radar import AnyRadar, view_of
from sarjax.detection.raster import as_raster
from sarjax.formats.weights import read_preprocessing
from sarjax.imaging.backtracking import still_turns
from sarjax.imaging.image import Grid, Image

RANGE_M, SHAPE = 670e3, (1500, 280)
FINE = dataclasses.replace(
    sarjax.PRESETS["gaofen3_spotlight"].radar, carrier_hz=9.6e9, prf_hz=21e3, integration_s=3.5
)


def staring(ships):
    """Hulls of 80 points along the flight, each with its row, column, length and speed."""
    random = np.random.default_rng(0)
    step = FINE.azimuth_step_m, FINE.range_step_m
    along, across = (np.fft.fftfreq(count) for count in SHAPE)
    spectrum = np.sqrt(np.prod(SHAPE)) * (random.normal(size=(*SHAPE, 2)) @ [1, 1j])
    rate = FINE.azimuth_rate_hz_per_s(RANGE_M)
    for row, column, length_m, speed_mps in ships:
        y, x = random.uniform(-0.5, 0.5, (2, 80)) * [
            [length_m / step[0]],
            [length_m / 14 / step[1]],
        ]
        blur = np.exp(
            2j * np.pi * speed_mps / FINE.velocity_mps * (along * FINE.prf_hz) ** 2 / rate
        )
        down = np.exp(-2j * np.pi * np.outer(along, row + y)) * blur[:, None]
        echoes = 120 * (random.normal(size=(80, 2)) @ [1, 1j])
        spectrum += (down * echoes) @ np.exp(-2j * np.pi * np.outer(column + x, across))
    bands = rate * FINE.integration_s / FINE.prf_hz, FINE.bandwidth_hz / FINE.sample_rate_hz
    pixels = np.fft.ifft2(
        spectrum * np.outer(abs(along) < bands[0] / 2, abs(across) < bands[1] / 2)
    )
    pixels *= np.exp(-2j * np.pi * still_turns(FINE, SHAPE[0], 0.0, RANGE_M, deramp=False))[:, None]
    grid = Grid((-SHAPE[0] // 2 * step[0], RANGE_M - SHAPE[1] // 2 * step[1]), step, SHAPE)
    return Image(pixels.astype(np.complex64), grid, FINE)


@pytest.mark.slow
def test_a_smear_in_a_fine_spotlight_is_one_ship_and_is_not_static():
    ships = sarjax.detect(staring([(350, 70, 120, 0), (1000, 200, 140, 8)]))
    assert set(ships.weights) == {"ssdd+cascade"} and len(ships) == 2
    assert ships.classes.tolist() == (ships.moving_probability > 0.5).tolist()
    still, smeared = ships[np.argsort(ships.boxes[:, 1])]
    assert still.state == "static" and smeared.state != "static"
    assert smeared.drift_mps == pytest.approx(8, abs=smeared.drift_error_mps)
    assert smeared.y + smeared.height / 2 == pytest.approx(1000, abs=60)
    assert smeared.height * FINE.azimuth_step_m > 120


@pytest.mark.slow
def test_every_chip_of_a_tops_mosaic_is_screened(tmp_path):
    chips = [tops_chips.chip(seed, axis_deg=40, length_m=200)[0] for seed in range(3)]
    np.save(tmp_path / "mosaic.npy", np.concatenate(chips))
    (tmp_path / "radar.yaml").write_text(yaml.safe_dump(tops_chips.RADAR))
    options = sarjax.ProductOptions(radar=tmp_path / "radar.yaml")
    with sarjax.open_product(tmp_path / "mosaic.npy", options) as product:
        ships = sarjax.detect(product, weights="cascade")
    np.testing.assert_allclose(np.sort(ships.boxes[:, 1::2].mean(1)), [32, 96, 160], atol=4)


class Told:
    """Stands for a cascade or a finder of hulls, and gives these boxes."""

    def __init__(self, boxes, scores):
        self.views = read_preprocessing("cascade")
        self.ships = Boxes.of(
            np.array(boxes, float), scores=scores, moving_probability=np.full(len(scores), 0.9)
        )

    def with_views(self, views):
        return self

    def detect(self, raster, threshold):
        return self.ships[self.ships.scores >= threshold]

    def moving_probability(self, raster, boxes):
        return np.full(len(boxes), 0.2)


def test_pieces_give_way_to_the_whole_whichever_detector_boxed_it():
    smear, same, piece, weak = (
        [0, 0, 20, 400],
        [50, 0, 70, 100],
        [100, 0, 110, 30],
        [150, 0, 190, 400],
    )
    ends = [[1, 0, 19, 150], [1, 310, 19, 460]]
    hull, alone, within = [100, 0, 120, 100], [250, 0, 260, 50], [160, 100, 180, 200]
    cascade = Told([smear, same, piece, weak], [0.5, 0.6, 0.9, 0.1])
    hulls = Told([*ends, [49, 0, 71, 105], hull, alone, within], [0.9, 0.8, 0.9, 0.4, 0.3, 0.35])
    ships = AnyRadar(cascade, hulls).detect(as_raster(staring([])), 0.01)
    assert ships.boxes.tolist() == [same, smear, hull, within, alone]
    assert ships.moving_probability.tolist() == [0.9, 0.9, 0.2, 0.2, 0.2]
    assert ships.classes.tolist() == [1, 1, 0, 0, 0]
    surer = AnyRadar(cascade, hulls).detect(as_raster(staring([])), 0.55)
    assert surer.boxes.tolist() == [same]


@pytest.mark.parametrize(("preset", "smear_m"), [("long_cpi", 8e3), ("ultra_long_cpi", 40e3)])
def test_the_coarsest_tile_holds_a_long_smear_but_is_no_longer_than_it_need_be(preset, smear_m):
    sensor, like = sarjax.PRESETS[preset], read_preprocessing("cascade")[0]
    radar, lengths = sensor.radar, []
    for rows in 200, 40_000:
        raster = as_raster(np.broadcast_to(np.complex64(1), (rows, 8)))
        step = radar.azimuth_step_m, radar.range_step_m
        raster.radar, raster.grid = radar, Grid((0.0, sensor.range_m), step, (rows, 8))
        lengths.append(view_of(raster, like).looks[-1][0] * like.tile)
    assert lengths[0] == like.tile and lengths[1] * radar.azimuth_step_m > smear_m
