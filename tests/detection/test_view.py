import dataclasses

import pytest

from sarjax.detection.view import suitable_view
from sarjax.physics.presets import PRESETS, with_mode
from sarjax.training.config import load_experiment


@pytest.fixture(scope="module")
def views():
    return [regime.view for regime in load_experiment("all_radars").regimes]


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_gets_its_own_view(views, name):
    sensor = PRESETS[name]
    assert suitable_view(views, sensor.radar, sensor.range_m).name == name


def test_a_radar_like_none_gets_no_view(views):
    sensor = PRESETS["short_cpi"]
    slow = dataclasses.replace(sensor.radar, velocity_mps=200.0)
    assert suitable_view(views, slow, 5000.0) is None
    assert suitable_view(views, with_mode(sensor, "spotlight").radar, sensor.range_m) is None
