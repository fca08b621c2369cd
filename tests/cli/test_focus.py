"""The Doppler centroid that `sarjax focus` estimates, from simulated and real echoes."""

import numpy as np
import pytest
import yaml
from products import shifted, speckle

from sarjax.cli.focus import focus_file
from sarjax.errors import InputError
from sarjax.formats.raw import read_recording

RADAR = {"carrier_hz": 5.3e9, "prf_hz": 1250, "sample_rate_hz": 32e6, "pulse_s": 1e-6}
RADAR |= {"chirp_rate_hz_per_s": -3e13, "velocity_mps": 7062, "near_range_m": 1e5, "antenna_m": 15}


def test_focus_adds_the_estimate_to_the_ambiguity(tmp_path):
    raw, radar = tmp_path / "raw.npy", tmp_path / "radar.yaml"
    np.save(raw, shifted(speckle((256, 64)), 0.4))
    radar.write_text(yaml.safe_dump(RADAR | {"doppler_ambiguity": -2}))
    image = focus_file(raw, radar, tmp_path / "image.npz")
    assert image.radar.doppler_centroid_hz == pytest.approx(-1.6 * 1250, abs=10)

    np.save(raw, speckle((256, 64), band=2))
    with pytest.raises(InputError, match="shows no centroid"):
        focus_file(raw, radar, tmp_path / "noise.npz")
    radar.write_text(yaml.safe_dump(RADAR | {"doppler_ambiguity": 0, "doppler_centroid_hz": 0}))
    with pytest.raises(InputError, match="Keep one"):
        focus_file(raw, radar, tmp_path / "both.npz")


def test_english_bay_gives_its_published_centroid(real_data, tmp_path, record_property):
    folder = real_data / "radarsat1"
    text = (folder / "radar.yaml").read_text()
    (tmp_path / "radar.yaml").write_text(text.replace("centroid_hz: -7055.1", "ambiguity: -6"))
    radar = read_recording(folder / "english_bay_raw.mat", tmp_path / "radar.yaml", None).radar
    record_property("English Bay's centroid, Hz", radar.doppler_centroid_hz)
    assert radar.doppler_centroid_hz == pytest.approx(-7055.1, abs=5)
