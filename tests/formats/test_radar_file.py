import dataclasses

import pytest

from sarjax.errors import InputError
from sarjax.formats.radar_file import read_radar, sensor_from
from sarjax.physics.presets import PRESETS

RADAR = """\
carrier_hz: 5.3e9
prf_hz: 1256.98
sample_rate_hz: 32.317e+6
chirp_rate_hz_per_s: -0.72135E12
pulse_s: 4175e-8
velocity_mps: 7062
near_range_m: 993513.0
doppler_centroid_hz: -7055.1
antenna_m: 15.0
"""


def test_a_radar_file_in_any_notation(tmp_path):
    (tmp_path / "radar.yaml").write_text(RADAR)
    recording = read_radar(tmp_path / "radar.yaml")
    assert (recording.radar, recording.near_range_m) == (PRESETS["radarsat1"].radar, 993513)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prf_hz", "prf", "mean prf_hz"),
        ("antenna_m: 15.0", "", "antenna_m is missing"),
        ("993513.0", "993.513", "units of near_range_m"),
        ("4175e-8", "41.75", "pulse_s"),
        ("antenna_m", "mode: spotlight\nintegration_s: 3\nantenna_m", "would alias"),
    ],
)
def test_a_mistake_in_a_radar_file(tmp_path, old, new, message):
    (tmp_path / "radar.yaml").write_text(RADAR.replace(old, new))
    with pytest.raises(InputError, match=rf"radar\.yaml: .*{message}"):
        read_radar(tmp_path / "radar.yaml")


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_unchanged(name):
    assert sensor_from(name) == sensor_from({"preset": name}) == PRESETS[name]


def test_pulse_and_bandwidth_change_one_at_a_time():
    preset = PRESETS["radarsat1"].radar
    shorter = sensor_from({"preset": "radarsat1", "pulse_s": 1e-6}).radar
    assert shorter.chirp_rate_hz_per_s == pytest.approx(-preset.bandwidth_hz / 1e-6)
    assert shorter.sample_rate_hz == preset.sample_rate_hz
    wider = sensor_from({"preset": "short_cpi", "bandwidth_hz": 300e6}).radar
    assert wider.pulse_s == PRESETS["short_cpi"].radar.pulse_s
    assert (wider.bandwidth_hz, wider.sample_rate_hz) == pytest.approx((300e6, 360e6))


def test_a_change_of_mode():
    strip = sensor_from({"preset": "long_cpi", "mode": "stripmap", "integration_s": 4}).radar
    assert (strip.mode, strip.integration_s) == ("stripmap", 4)
    spot = sensor_from({"preset": "short_cpi", "mode": "spotlight", "integration_s": 3})
    # The azimuth rate is 2 V^2 / (lambda R), 5,339 Hz/s.
    assert spot.radar.prf_hz == pytest.approx(1.2 * 5339 * 3, rel=1e-3)


def test_null_integration_asks_for_the_antenna_pattern():
    assert sensor_from({"preset": "short_cpi", "integration_s": None}).radar.integration_s is None


def test_own_fields_default_as_the_papers_presets_do():
    fields = {"carrier_hz": 9.6e9, "bandwidth_hz": 150e6, "velocity_mps": 7600, "antenna_m": 5}
    sensor = sensor_from(fields | {"altitude_m": 6e5, "incidence_deg": 30, "integration_s": 0.1})
    preset = PRESETS["short_cpi"]
    assert dataclasses.asdict(sensor.radar) == pytest.approx(dataclasses.asdict(preset.radar))
    assert sensor.range_m == pytest.approx(preset.range_m)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"carrier_hz": 9.6e9}, "lacks velocity_mps, antenna_m, altitude_m, incidence_deg, band"),
        ({"preset": "short_cpi", "bandwidth_hz": 1e8, "chirp_rate_hz_per_s": 1e14}, "Keep one"),
        ({"preset": "short_cpi", "mode": "strip map"}, "mean stripmap"),
        ({"preset": "short_cpi", "incidence_deg": 90}, "incidence_deg is 90"),
        (None, "one of short_cpi"),
    ],
)
def test_a_mistake_in_a_sensor(value, message):
    with pytest.raises(InputError, match=message):
        sensor_from(value)
