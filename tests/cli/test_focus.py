"""What `sarjax focus` estimates and corrects, in simulated and real echoes."""

import numpy as np
import pytest
import yaml
from products import shifted, speckle

from sarjax.cli.focus import focus_file
from sarjax.cli.main import main
from sarjax.errors import InputError
from sarjax.formats.echo_file import read_recording
from sarjax.formats.raw import read_raw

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


def test_focus_names_what_it_corrects(tmp_path, capsys):
    raw, radar = tmp_path / "raw.npy", tmp_path / "radar.yaml"
    radar.write_text(yaml.safe_dump(RADAR))
    slow, fast = (np.arange(256)[:, None] - 128) / 1250, (np.arange(64)[None] - 26) / 32e6
    rate = 2 * 7062**2 * 5.3e9 / (3e8 * 1e5)
    point = np.exp(-1j * np.pi * (rate * slow**2 + 3e13 * fast**2))
    np.save(raw, (point * (abs(slow) < 0.025) * (abs(fast) < 0.5e-6)).conj().T)
    assert main(["focus", str(raw), "--radar", str(radar), "--out", str(tmp_path / "a.npz")]) == 0
    said = capsys.readouterr().out
    assert "transposed" in said and "I and Q" in said
    with np.load(tmp_path / "a.npz") as image:
        intensity = abs(image["slc"]) ** 2
    assert intensity[127:130, 9:12].sum() > 0.8 * intensity.sum()
    _, corrections = read_recording(raw, radar, as_given=True)
    assert not corrections


@pytest.mark.slow
def test_english_bay_gives_its_published_centroid(real_data, tmp_path, record_property):
    """Even when it is saved transposed, with I and Q swapped."""
    folder = real_data / "radarsat1"
    text = (folder / "radar.yaml").read_text()
    (tmp_path / "radar.yaml").write_text(text.replace("centroid_hz: -7055.1", "ambiguity: -6"))
    samples = read_raw(folder / "english_bay_raw.mat").T
    np.save(tmp_path / "raw.npy", samples.imag + 1j * samples.real)
    echo, corrections = read_recording(tmp_path / "raw.npy", tmp_path / "radar.yaml")
    radar = echo.radar
    assert len(corrections) == 2
    record_property("English Bay's centroid, Hz", radar.doppler_centroid_hz)
    assert radar.doppler_centroid_hz == pytest.approx(-7055.1, abs=5)
